"""How Fortran names are spelled in the interface of a generated package."""

from __future__ import annotations

import keyword
import re

_RESERVED = frozenset([*keyword.kwlist, "self", "model", "replace", "replaced", "stop"])
_RESERVED_CLASSES = frozenset([*keyword.kwlist, "Model", "FortranStop"])


def python_name(name: str) -> str:
    """The name of an argument, field, variable, group or method. Different names stay different."""
    return _avoid(name, _RESERVED)


def fortran_name(name: str) -> str:
    """The name that `python_name` turns into this one."""
    return name[:-1] if name.endswith("_") and name.rstrip("_") in _RESERVED else name


def class_name(name: str) -> str:
    """`soil_layer` becomes `SoilLayer`. Different names stay different."""
    return _avoid(re.sub(r"(?:^|_)([a-z])", lambda match: match[1].upper(), name), _RESERVED_CLASSES)


def _avoid(name: str, reserved: frozenset[str]) -> str:
    # A Fortran `lambda_` moves on too, since `lambda` has taken its place.
    return name.replace("$", "_S_") + ("_" if name.rstrip("_") in reserved else "")
