"""After a mismatch: the first procedure call whose results the translation does not reproduce.

A translation may do many calls of a procedure at once, so calls cannot be paired one to one. Instead, every real value
that a call of the Fortran changed must turn up among those which the translated procedure handed back.
"""

import functools
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fgpt.backends.names import python_name
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal
from fgpt.replay import snapshot
from fgpt.replay.cases import Case
from fgpt.replay.comparison.compare import Tolerances, same, typical
from fgpt.replay.drivers.loading import Package
from fgpt.replay.drivers.reference import EXACT, Fortran
from fgpt.replay.snapshot import Array, Value, Values, component
from fgpt.replay.variables import Variables

Seen = dict[str, list[Array]]  # by procedure: the reals that its translation produced


@dataclass
class _Return:
    """The end of one call of a Fortran procedure."""

    key: str
    number: int
    callers: list[str]
    before: Values
    after: Values = field(default_factory=dict)

    def changes(self) -> Iterator[tuple[str, Value, Array]]:
        """Each real variable, and which of its elements the call set."""
        for name, value in self.after.items():
            if value and value.data.dtype.kind == "f":
                old = self.before.get(name)
                kept = same(old.data, value.data) if old and old.data.shape == value.data.shape else False
                yield name, value, np.isfinite(value.data) & np.logical_not(kept)


def traced(fortran: Fortran, case: Case) -> Path:
    """Make the calls with every procedure recording its results. The file has the trace of the last."""
    try:
        executable = fortran.build(EXACT, trace="all")
    except Refusal:  # some pure procedures have to stay pure
        executable = fortran.build(EXACT, trace="impure")
    with executable.session() as session:
        for call in case:
            session.call(snapshot.read(call.given))
        return session.output.rename(executable.path.with_name("trace.fgpt"))


def _returns(trace: Path) -> Iterator[_Return]:
    stack: list[_Return] = []
    counts: Counter[str] = Counter()
    done: _Return | None = None
    for section, name, value in snapshot.items(trace):
        if section not in ("enter", "leave"):
            continue
        if name:
            (done.after if done else stack[-1].before)[name] = value
            continue
        if done:
            yield done
        assert value
        key, done = value.data.item().decode(), None
        if section == "enter":
            counts[key] += 1
            stack.append(_Return(key, counts[key], [call.key for call in stack], {}))
        else:
            done = stack.pop()
    if done:
        yield done


def seen_in_fortran(trace: Path) -> Seen:
    seen: Seen = {}
    for call in _returns(trace):
        seen.setdefault(call.key, []).extend(value.data.ravel() for _, value, _ in call.changes())
    return seen


def seen_in_python(package: Package, variables: Variables, case: Case) -> Seen:
    """`package` must be freshly imported: JAX keeps the functions that it has traced."""
    seen: Seen = {}
    for key, function in list(_functions(package, variables)):
        written = [s for s in variables.effects.procedure(variables.program.procedures[key]).writes if s.is_state]
        places = [found[:2] for s in written if (found := package.declared(f"{s.owner}.{s.name}"))]
        wrapper = _recording(function, functools.partial(_keep, seen, key), places)
        for module in _modules(package):
            vars(module).update({name: wrapper for name, value in vars(module).items() if value is function})
    with package.session(()) as session, suppress(Exception):  # what was seen up to a failure still tells
        for call in case:
            seen.clear()
            session.call(snapshot.read(call.given))
    return seen


def _keep(seen: Seen, key: str, *values: Any) -> None:
    seen.setdefault(key, []).extend(np.unique(np.asarray(value)) for value in values)


def _modules(package: Package) -> list[Any]:
    prefix = package.module.__name__ + "."
    return [m for name, m in sys.modules.items() if name.startswith(prefix) and not name.startswith(prefix + "_")]


def _functions(package: Package, variables: Variables) -> Iterator[tuple[str, Callable[..., Any]]]:
    """The generated functions, each with the key of the procedure that it came from."""
    for module in _modules(package):
        for name, function in vars(module).items():
            own = inspect.isfunction(function) and function.__module__ == module.__name__
            if own and (procedure := origin(variables, module.__name__.rpartition(".")[2], name)):
                yield procedure.key, function


def origin(variables: Variables, file: str, function: str) -> n.Procedure | None:
    """The procedure that a generated function came from, judging by its name and that of its file."""
    fitting = [procedure for procedure in variables.procedures if _fit(procedure, function)]
    return max(fitting, key=lambda p: (_fit(p, function), p.module.rstrip("_") == file.rstrip("_")), default=None)


def _fit(procedure: n.Procedure, function: str) -> int:
    """How much of a function's name is the procedure's. Variants of a procedure add a suffix."""
    names = (python_name(procedure.name), "_".join(procedure.key.split(".")[-2:]))
    return max((len(name) for name in names if f"{function}_".startswith(name.rstrip("_") + "_")), default=0)


def _recording(function: Callable[..., Any], keep: Callable[..., None], state: list[tuple[str, str]]) -> Any:
    @functools.wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        result = function(*args, **keywords)
        groups = [(getattr(args[0], group, None), name) for group, name in state if args]
        reals = list(
            _reals([result, *args, *keywords.values(), *(getattr(group, name, None) for group, name in groups)])
        )
        if any(hasattr(value, "aval") for value in reals):
            sys.modules["jax"].debug.callback(keep, *reals)
        else:
            keep(*reals)
        return result

    return wrapper


def _reals(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for item in value.flat if isinstance(value, np.ndarray) else value:
            yield from _reals(item)
    elif hasattr(type(value), "_variables"):
        yield from _reals([getattr(value, name) for name in value._variables])
    elif isinstance(value, float) or getattr(getattr(value, "dtype", None), "kind", "") == "f":
        yield value


def first_divergence(
    trace: Path, seen: Seen, procedures: Mapping[str, n.Procedure], tolerances: Tolerances
) -> tuple[str, str] | None:
    """The procedure, and a sentence about the call. None if every traced procedure agrees."""
    produced = {key: np.unique(np.concatenate([[-np.inf, np.inf], *arrays])) for key, arrays in seen.items()}
    for call in _returns(trace):
        for name, value, changed in call.changes() if call.key in produced else ():
            have, wanted = produced[call.key], np.where(changed, value.data, 0.0)
            above = np.searchsorted(have, wanted)
            gap = np.minimum(have[above] - wanted, wanted - have[above - 1])
            # An intermediate may lose digits that the outputs do not, so it gets more room than they do.
            rtol, atol = replace(tolerances, by_name={}).of(component(name), value.data.dtype)
            lost = changed & (gap > atol + 10 * rtol * np.maximum(np.abs(wanted), typical(value.data)))
            if lost.any():
                index = tuple(map(int, np.argwhere(lost)[0]))
                procedure = procedures[call.key]
                path = " > ".join(key.rpartition(".")[2] for key in (*call.callers, call.key))
                detail = f"the Fortran sets {name}{value.subscripts(index)} = {value.data[index]}"
                return (
                    call.key,
                    f"{procedure.name} ({procedure.pos}), its call {call.number}, by way of {path}: {detail}",
                )
    return None
