"""Types, and the constants, conversions and operands that have them."""
