"""Rewrites that make XLA's CPU code faster."""
