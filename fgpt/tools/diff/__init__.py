"""`fgpt diff`: compare files of results."""
