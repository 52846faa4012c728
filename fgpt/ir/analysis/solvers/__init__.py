"""Recognises loops that solve equations, by searching or by converging."""
