"""Rewrites that make loops, or prepare them to run all their trips at once."""
