"""From sources to the IR."""
