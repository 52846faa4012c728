"""Rewrites of calls: who is called, where in a statement, and with which arguments present."""
