"""fparser's Fortran 2008 statement rules, with `expressions` in place of its expression rules."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from fparser.two import Fortran2003 as f
from fparser.two import Fortran2008
from fparser.two.parser import ParserFactory
from fparser.two.utils import Base

from fgpt.frontend.source.build import Malformed
from fgpt.frontend.source.expressions import expression

_LOCK = threading.RLock()


def rule(name: str) -> Any:
    return getattr(Fortran2008, name, None) or getattr(f, name)


def _expression(text: str) -> Any:
    try:
        return expression(text)
    except Malformed:
        return None  # fparser goes on to its next rule


def _reference(text: str) -> Any:
    result = _expression(text)
    return result if isinstance(result, f.Name | f.Part_Ref | f.Data_Ref | f.Array_Section) else None


_MATCHES = {f.Expr: _expression, f.Data_Ref: _reference}


@cache
def _subclasses() -> dict[str, list[Any]]:
    theirs = Base.subclasses
    ParserFactory().create(std="f2008")
    ours, Base.subclasses = Base.subclasses, theirs
    return {**ours, **{cls.__name__: [] for cls in _MATCHES}}


@contextmanager
def installed() -> Iterator[None]:
    """fparser keeps its grammar in its classes. It is put back afterwards, for other users in this process."""
    with _LOCK:
        if Base.subclasses is _subclasses():
            yield
            return
        subclasses, Base.subclasses = Base.subclasses, _subclasses()
        matches = {cls: vars(cls)["match"] for cls in _MATCHES}
        for cls, match in _MATCHES.items():
            cls.match = staticmethod(match)
        try:
            yield
        finally:
            Base.subclasses = subclasses
            for cls, match in matches.items():
                cls.match = match
