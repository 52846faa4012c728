"""Data pointers go, for targets that have no addresses or cannot restore them."""
