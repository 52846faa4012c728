"""What `fgpt inspect` finds out about entries, or about every procedure of a tree."""
