"""Compare a translation with the original."""
