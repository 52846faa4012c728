"""Reads a generated NumPy package, edited or not, into the IR. Nothing in it is imported or run.

The reader follows the code as Python would, with symbolic values. Calls are expanded in place, every assignment to a
name makes a new variable, and array statements become loops that the array backend vectorises again.
"""

from __future__ import annotations

from fgpt.options import Options


def is_package(options: Options) -> bool:
    """Whether a generated package is among the sources."""
    return any((source / "_runtime").is_dir() and (source / "model.py").is_file() for source in options.sources)
