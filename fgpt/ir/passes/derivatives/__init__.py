"""Rewrites for the derivatives of loops that solve equations."""
