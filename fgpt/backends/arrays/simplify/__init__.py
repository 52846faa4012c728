"""Named rewrites of array IR that keep every value, and bring the code closer to what a person would write."""
