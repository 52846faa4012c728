"""The targets, and which backend writes each. Backends are imported on demand, so that commands start fast."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from fgpt.config import PYTHON_TARGETS
from fgpt.options import Options

if TYPE_CHECKING:
    from fgpt.ir.nodes import Program

_FORTRAN_BACKENDS = {
    "fortran": "plain",
    "tapenade": "tapenade.pipeline",
    "openacc": "offload.folder",
    "openmp": "offload.folder",
}


def generate(program: Program, target: str, options: Options) -> dict[str, str | bytes]:
    """The files of the output folder, by their path inside it."""
    if target in PYTHON_TARGETS:
        from fgpt.backends.python.package import package
        from fgpt.backends.python.translate import translate

        return package(translate(program, target, options), options)
    backend = import_module(f"fgpt.backends.fortran.{_FORTRAN_BACKENDS[target]}")
    return dict(backend.generate(program, target, options))
