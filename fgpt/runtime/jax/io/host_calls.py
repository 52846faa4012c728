"""Files, libraries and clocks in compiled code: each call is a callback, in order, whose results are traced."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...intrinsics.strings import set_substring
from ...io import files
from ...io.transfer import Transfer, as_array
from ...model.lost_derivatives import DIFFERENTIATED, MOVING, with_mode
from ...model.stop import FortranStop
from ...model.variables import copy
from ..derivatives.rules import REWRITES, is_protecting
from ..operations.faults import current_faults
from ..operations.hooks import compiling
from ..operations.host import EFFECTS, call_host
from ..operations.jaxprs import with_constants
from ..operations.lists import Flags, Values, chosen, replaced
from ..operations.on_demand import decoded, typed
from ..operations.silence import Output
from ..operations.stop import RUNNING, running
from ..operations.text import Text, encode, is_text
from ..operations.values import is_traced, per_device
from .statements import current_call, now

# A real that is to be set goes to the host as one of these NaNs. Where it comes back, the old value stays.
_UNSET: dict[int, Any] = {4: np.uint32(0x7FC0_F6F7), 8: np.uint64(0x7FF8_0000_F6F7_0001)}


def on_host(function: Callable[..., Any], *args: Any, sets: Sequence[int] = (), **options: Any) -> Any:
    """Call an intrinsic or library routine `where` that holds. It gives new values for the arguments that it `sets`."""
    where, site = options.pop("where", True), options.pop("at", options.get("site", ""))
    given = [None if place in sets else arg for place, arg in enumerate(args)]

    def perform(olds: Values, values: Values) -> Values:
        outputs = dict(zip(sets, olds, strict=True))
        new = function(*(outputs.get(place, value) for place, value in enumerate(values)), **options)
        return [new] if len(sets) == 1 else list(new) if sets else []

    new = _call(where, _Task(perform, site), [args[place] for place in sets], given)
    return new[0] if len(new) == 1 else tuple(new)


def io_on_host(action: str, /, *items: Any, sets: Mapping[str, Any] | None = None, **specifiers: Any) -> Any:
    """An I/O statement. The result has the `items` that it read, and each of the specifiers that it `sets`."""
    where, site, sets = specifiers.pop("where", True), specifiers.get("site", ""), sets or {}
    count = len(items) if action == "read" else 0

    def perform(olds: Values, values: Any) -> Values:
        (written, given), new = values, list[Any]()
        if action in ("read", "write"):
            group, outcome = given.pop("nml", None), Transfer(action, **{"fmt": None} | given)
            if group:
                outcome.namelist(group[0], dict(group[1]))
            new = [outcome.get(old) for old in olds[:count]]
            for item in written:
                outcome.put(item)
            outcome.end()
        else:
            outcome = files.file(action, **given)  # type: ignore[assignment]
        answers = zip(sets, olds[count:], strict=True)
        return new + [
            old if name == "iomsg" and not outcome.iostat else getattr(outcome, name) for name, old in answers
        ]

    if "nml" in specifiers:  # a pytree would sort the names
        specifiers["nml"] = specifiers["nml"][0], list(specifiers["nml"][1].items())
    follows = action == "read" and "rec" not in specifiers and "pos" not in specifiers
    task = _Task(perform, site, follows or (action == "open" and "unit" in specifiers), follows)
    new = _call(where, task, [*items[:count], *sets.values()], (items[count:], specifiers))
    return SimpleNamespace(**{name: value for name, value in zip(sets, new[count:], strict=True)}, items=new[:count])


@dataclass(frozen=True)
class _Task:
    perform: Callable[[Values, Any], Values]  # from the old values of its results, and its inputs, to the new ones
    site: str
    takes_unit: bool = False  # the members of a vmap cannot do different things with one unit
    follows: bool = False  # it reads on from where the last READ ended


class _Failure(str):
    """Stands among an entry's messages for the error that a statement meets when it runs."""

    text = ""

    def __str__(self) -> str:
        return self.text


def _call(where: Any, task: _Task, olds: Values, inputs: Any) -> Values:
    call = current_call()
    mask = where & running(call.m.stop)
    if not is_traced(mask) and not mask:
        return olds
    if task.follows and jax.sharding.get_abstract_mesh().manual_axes:
        raise RuntimeError(f"{task.site}: each device would read the next record here. Read it outside shard_map.")
    arrays = [_as_numbers(old) for old in olds]
    kinds = [jax.core.ShapedArray(array.shape, array.dtype) for array in arrays]
    given = [Text(x) if is_text(old) else None if _is_real(x) else x for x, old in zip(arrays, olds, strict=True)]
    leaves, structure = jax.tree.flatten((given, inputs))
    passed = tuple(isinstance(leaf, jax.Array) for leaf in leaves)
    operands, fixed = list(map(typed, chosen(leaves, passed))), replaced(leaves, passed, [None] * len(leaves))

    def rebuild(values: Values) -> Any:
        return decoded(jax.tree.unflatten(structure, replaced(fixed, passed, [value[()] for value in values])))

    def perform(values: Values) -> Values:
        given, inputs = rebuild(values)
        each = zip(given, kinds, strict=True)
        before = [_unset(kind) if x is None else copy(x) if is_text(x) else np.array(x)[()] for x, kind in each]
        return [_as_result(*each) for each in zip(task.perform(before, inputs), given, kinds, strict=True)]

    if not compiling() and not any(map(is_traced, (mask, *operands))):
        now(task.site, "")
        results = list(
            map(
                jnp.asarray,
                with_mode(DIFFERENTIATED * is_protecting(), perform)([np.asarray(value) for value in operands]),
            )
        )
    else:
        number, failure = _failure(task.site)
        operation = _HostCall(task, perform, lambda values: rebuild(values)[1][1].get("unit"), kinds, failure)
        failed, *results = operation(jnp.asarray(mask, bool), *operands)
        call.has_output = True
        if number:
            call.m.stop = jnp.where(failed, np.int32(number), call.m.stop)
    return [_merged(mask, *each) for each in zip(results, arrays, map(is_text, olds), strict=True)]


def _failure(site: str) -> tuple[int, _Failure | None]:
    """A statement that fails acts as a STOP of this number. Outside an entry there is none, and it raises."""
    if (faults := current_faults.get()) is None:
        return int(RUNNING), None
    if (key := _Failure(f"{site}: failed")) not in faults.messages:
        faults.messages.append(key)
    place = faults.messages.index(key)
    return place + 1, faults.messages[place]  # type: ignore[return-value]


def _is_real(array: Any) -> bool:
    return array.dtype.kind in "fc"


def _as_numbers(old: Any) -> Any:
    return encode(old) if is_text(old) else old if isinstance(old, jax.Array) else as_array(old)


def _as_result(new: Any, old: Any, kind: Any) -> Any:
    if is_text(old):
        return encode(set_substring(old, None, None, new), kind.shape[-1])
    return np.asarray(new, kind.dtype).reshape(kind.shape)


def _unset(kind: Any) -> Any:
    part = np.finfo(kind.dtype).dtype
    return np.full((*kind.shape, kind.dtype.itemsize // part.itemsize), _UNSET[part.itemsize]).view(kind.dtype)[..., 0][
        ()
    ]


def _merged(mask: Any, new: Any, old: Any, text: bool) -> Any:
    if _is_real(new):
        bits = _UNSET[new.real.dtype.itemsize]
        mask = mask & (lax.bitcast_convert_type(new.real, bits.dtype) != bits)
    merged = jnp.where(mask, new, old)
    return Text(merged) if text else merged


def _spread(array: Any, members: tuple[int, ...]) -> Any:
    return np.broadcast_to(array, members + array.shape[len(members) :])


@dataclass(frozen=True, eq=False, repr=False)
class _HostCall(Output):
    """From a mask and operands, to whether the call failed and its results.

    Under vmap there is one callback, and members that ask for the same share one call.
    """

    task: _Task
    perform: Callable[[Values], Values]
    unit: Callable[[Values], Any]
    kinds: Values
    failure: _Failure | None
    members: tuple[int, ...] = ()  # the sizes of the vmaps, whose axes every argument has in front

    effects = EFFECTS

    def types(self, *args: Any) -> Values:
        kinds = [jax.core.ShapedArray((), np.dtype(bool)), *self.kinds]
        return [jax.core.ShapedArray((*self.members, *kind.shape), kind.dtype) for kind in kinds]

    def compute(self, *args: Any) -> Values:
        kinds = self.types()
        return lax.cond(  # type: ignore[no-any-return]
            jnp.any(args[0]),
            lambda: list(map(per_device, call_host(self.run, kinds, *args))),
            lambda: [per_device(jnp.zeros(kind.shape, kind.dtype)) for kind in kinds],
        )

    def run(self, *args: Any) -> Values:
        rank, results = len(self.members), [np.zeros(kind.shape, kind.dtype) for kind in self.types()]
        mask, *operands = (_spread(arg, self.members) for arg in args)
        alike: dict[tuple[bytes, ...], list[tuple[int, ...]]] = {}
        for member in filter(mask.__getitem__, np.ndindex(self.members)):
            alike.setdefault(tuple(x[member].tobytes() for x in operands if rank), []).append(member)
        calls = [([x[(*members[0], ...)] for x in operands], members) for members in alike.values()]
        shared = self.task.takes_unit and len({int(self.unit(values)) for values, _ in calls}) < len(calls)
        if shared or (self.task.follows and not mask.all()):
            raise RuntimeError(f"{self.task.site}: the members of a vmap share this unit, but do not use it alike.")
        for values, members in calls:
            try:
                found = [False, *self.perform(values)]
            except FortranStop as error:
                if self.failure is None:
                    raise
                self.failure.text, found = str(error), [True]
            if not rank and not found[0]:  # a record may be a whole file, which is worth no further copy
                return [np.False_, *found[1:]]
            for member in members:
                for result, value in zip(results, found, strict=False):
                    result[member] = value
        return results

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self.in_mode(MOVING)(*args), [None] * (1 + len(self.kinds))

    def in_mode(self, mode: int) -> _HostCall:
        return replace(self, perform=with_mode(mode, self.perform))

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        size = next(len(arg) for arg, has_axis in zip(args, batched, strict=True) if has_axis)
        args = [arg if has_axis else arg[None] for arg, has_axis in zip(args, batched, strict=True)]
        return replace(self, members=(size, *self.members))(*args), (True,) * (1 + len(self.kinds))

    def silent(self, *args: Any) -> Values:
        """No input stands in a compiled loop, so these are statuses, handles and times."""
        return [per_device(jnp.zeros(kind.shape, kind.dtype)) for kind in self.types()]


def _differentiated(jaxpr: Any, constants: Values) -> Any:
    """The same function, whose calls know that it is differentiated. None if it has none."""
    calls = {id(eqn): call for eqn in jaxpr.eqns if isinstance(call := eqn.params.get("operation"), _HostCall)}
    if not calls:
        return None
    params = {key: {"operation": call.in_mode(DIFFERENTIATED)} for key, call in calls.items()}
    equations = [eqn.replace(params=params.get(id(eqn), eqn.params)) for eqn in jaxpr.eqns]
    return with_constants(jaxpr.replace(eqns=equations), constants)


REWRITES.append(_differentiated)
