"""`fgpt bench`: time a translation beside the original."""
