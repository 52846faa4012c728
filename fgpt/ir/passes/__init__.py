"""Rewrites that take a program and return an equivalent, simpler one."""
