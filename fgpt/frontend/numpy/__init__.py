"""Reads a generated NumPy package, edited or not, into the IR. Nothing in it is imported or run.

The reader follows the code as Python would, with symbolic values. Calls are expanded in place, every assignment to a
name makes a new variable, and array statements become loops that the array backend vectorises again.
"""
