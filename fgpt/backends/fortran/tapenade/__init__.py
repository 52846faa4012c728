"""`--to tapenade`: the isolated Fortran, in the subset that Tapenade differentiates correctly."""

from __future__ import annotations

from fgpt.backends.fortran.tapenade.pipeline import generate

__all__ = ["generate"]
