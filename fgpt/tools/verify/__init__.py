"""`fgpt verify`: compare a translation with the original."""
