"""Which procedure a call means, and whether its arguments fit."""
