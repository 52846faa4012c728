"""Rewrites of variables: derived types, pointers, COMMON, allocation and bounds."""
