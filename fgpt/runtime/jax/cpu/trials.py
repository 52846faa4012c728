"""A loop on a few elements that may call Python, as for a warning, is first tried as a kernel.

If a call turns out to be due, the loop starts again in its usual form, which is about seven times slower.
"""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax

from ..loops.sweep import Sweep
from ..operations.lists import Values
from ..operations.operation import Operation
from .calls_out import Notes, noting
from .tuning import Tuner
from .widths import CALL, is_narrow, sizes_in

_LEAST = 100  # operations in a trip; the kernel is compiled in addition
_FEW = 32  # elements in most of its values, below which starting each operation costs more than doing it
_COPIED = 8  # elements that are kept for starting again, at most, for each operation that the loop does
_QUIET = Tuner(True, narrow=True)


def on_trial(tuner: Tuner, operation: Operation, closed: Any, args: Values) -> Values | None:
    if not _gains(operation, args):
        return None

    results, notes = noting(_note, jax.make_jaxpr(partial(_QUIET.function, closed))(), (), {0: [np.False_]})
    return lax.cond(*notes[0], lambda: [*tuner.function(closed)], lambda: results)  # type: ignore[no-any-return]


def _gains(operation: Operation, args: Values) -> bool:
    assert operation.body
    sizes = [*sizes_in(operation.body.jaxpr)]
    if CALL not in sizes or len(sizes) < _LEAST or np.median(sizes) > _FEW or not is_narrow(sizes):
        return False
    inner = (eqn.params["operation"].body for eqn in operation.body.jaxpr.eqns if eqn.primitive.name == "fortran")
    parts = ([*sizes_in(body.jaxpr)] for body in inner if body)
    if any(CALL in part and len(part) > 0.8 * len(sizes) for part in parts):  # so one warning costs only that loop
        return False
    kept = sum(np.size(args[place]) for place in operation.overwrites)
    return bool(kept <= _COPIED * len(sizes) * (operation.trips if isinstance(operation, Sweep) else 1))


def _note(eqn: Any, values: Values, notes: Notes) -> tuple[list[Any], Notes]:
    if eqn.primitive.name == "fortran":
        spelt = jax.make_jaxpr(partial(_QUIET.operation, eqn.params["operation"]))
        return noting(_note, spelt(*(atom.aval for atom in eqn.invars)), values, notes)
    due = notes[0][0] | values[0] if eqn.primitive.name == "error" else np.True_
    return [np.zeros(atom.aval.shape, atom.aval.dtype) for atom in eqn.outvars], {0: [due]}
