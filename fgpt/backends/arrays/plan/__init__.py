"""Decides the form of each loop and branch, and along which lanes each variable varies. It makes no code."""
