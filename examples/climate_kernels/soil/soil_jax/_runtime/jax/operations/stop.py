"""STOP and failed checks. Compiled code carries the number of a message, and the entry raises it at its end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...model.stop import FortranStop
from . import hooks
from .callbacks import raise_if
from .carry import scope
from .faults import FIRST_FAULT, NO_FAULT, Faults, current_faults
from .lists import Flags, Values, chosen, present, replaced, spread
from .operation import Operation
from .values import TALLY, as_array, is_traced, select

RUNNING = np.int32(0)


class Stopped(Exception):
    """Tracing reached a STOP that is certain. `number` is for `check_stop`."""

    def __init__(self, number: int, exact: Any = None) -> None:
        super().__init__(number)
        self.number, self.exact = number, exact  # the second is traced, if the data chooses the message


def running(code: Any, trips: int | None = None) -> Any:
    """While faults are held, for each of these many trips, or else for the first."""
    if trips is not None:
        return jnp.broadcast_to(code == RUNNING, (trips,))
    return (code[0] if np.ndim(code) else code) == RUNNING


def release_faults(left: Any, code: Any = RUNNING) -> Any:
    """That loop ends. The Fortran never gets to the trips after the first that `left` it. Gives the stop code."""
    found = current_faults.get() or Faults([])
    found.none = NO_FAULT
    if np.ndim(found.code):
        found.code = jnp.max(jnp.where(np.arange(len(found.code)) <= _first(left), found.code, NO_FAULT), initial=0)
    if not is_traced(code) and not np.any(code):
        return RUNNING
    return jnp.take(code, _first(left), mode="clip") if np.ndim(code) else code


def _first(mask: Any) -> Any:
    last = np.iinfo(np.int32).max
    return jnp.min(jnp.where(mask, np.arange(np.size(mask), dtype=np.int32), last), initial=last)


def _by_trip(mask: Any, axis: int | None) -> Any:
    """Whether it holds anywhere, or in each of the trips along that axis."""
    others = tuple(each for each in range(np.ndim(mask)) if each != axis)
    return jnp.max(jnp.asarray(mask, TALLY), others, initial=0) if is_traced(mask) else TALLY.type(np.any(mask, others))


def _is_certain(reached: Any) -> bool:
    return not is_traced(reached) and bool(np.ravel(reached)[0]) and not scope.get().conditional


def stop(code: Any, mask: Any, number: int, exact: Any = None, trips: int | None = None) -> Any:
    """The stop code after a STOP that is reached where `mask` holds. The first STOP wins.

    `exact` is the number of its message with a stop code that is no constant, as `stop_message` gives it.
    While faults are held, `trips` is their axis in the mask, and a STOP ends the later trips too.
    """
    if exact is not None and not is_traced(exact):
        number, exact = int(exact) or number, None
    new = np.int32(number) if exact is None else exact
    if not is_traced(mask):
        if not np.any(mask):
            return code
        if _is_certain(_by_trip(mask, trips)):
            raise Stopped(number, exact) if is_traced(code) or running(code) else Stopped(int(np.ravel(code)[0]))
        _note_due(number)
    if trips is None:
        return select((code == RUNNING) & (jnp.any(mask) if is_traced(mask) else True), new, as_array(code))
    return jnp.where((code == RUNNING) & (np.arange(len(code)) >= _first(_by_trip(mask, trips))), new, code)


def _note_due(number: int) -> None:
    if found := current_faults.get():
        found.due = found.due or number


def check_stop(code: Any, stops: Sequence[str], results: Any) -> Any:
    """`results`, unless `code` says that the Fortran stopped. Whatever uses a result or its derivative checks."""
    if not is_traced(code):
        _raise_stop(stops, code)
        return results
    leaves, structure = jax.tree.flatten(results)
    traced = tuple(is_traced(leaf) for leaf in leaves)
    if not any(traced):
        # Only a declared effect keeps a check that nothing depends on. It slows every call, so it is the last resort.
        _Alarm(stops)(code)
        return results
    return jax.tree.unflatten(structure, replaced(leaves, traced, _StopCheck(stops)(code, *chosen(leaves, traced))))


def _raise_stop(stops: Sequence[str], codes: Any) -> None:
    for code in np.ravel(codes):
        if code:
            raise FortranStop(str(stops[code - 1]))


class _StopCheck(Operation):
    """The identity on all but its first argument, the stop code."""

    def __init__(self, stops: Sequence[str]) -> None:
        self.stops = stops

    def compute(self, *args: Any) -> Values:
        codes, *values = args
        if not is_traced(codes):
            _raise_stop(self.stops, codes)
            return values
        first = codes.ravel()[jnp.argmax(codes.ravel() != RUNNING)] if codes.ndim else codes
        numbers = range(1, len(self.stops) + 1)
        flag = raise_if(first != RUNNING, first, self._error, numbers, waits=False, effects=self.effects)
        return [jnp.where(flag, jnp.zeros_like(value), value) for value in values]

    def _error(self, number: Any) -> Exception:
        return FortranStop(str(self.stops[number - 1]))

    def types(self, *args: Any) -> Values:
        return args[1:]

    def prune(self, used: Flags) -> tuple[Operation, Flags, Flags]:
        return self, (True, *used), used

    def _tie(self, code: Any, values: Values) -> Values:
        given = present(values)
        return spread(given, self(code, *chosen(values, given)))

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self(*args), self._tie(args[0], tangents[1:])

    def transpose(self, cotangents: Values, args: Values) -> Values:
        return [None, *self._tie(args[0], cotangents)]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return self(*args), batched[1:]


class _Alarm(_StopCheck):
    effects = frozenset(jax.make_jaxpr(lambda: jax.debug.callback(lambda: None))().effects)


@contextmanager
def collecting(messages: list[str], m: Any = None) -> Iterator[Faults]:
    """For the run of an entry. New messages join the list."""
    token = current_faults.set(found := Faults(messages, m))
    try:
        yield found
    finally:
        current_faults.reset(token)


def fail_if(condition: Any, message: str, trips: int | None = None) -> None:
    if not is_traced(condition) and not np.any(condition):
        return
    if _is_certain(failed := _by_trip(condition, trips)):
        raise FortranStop(message)
    found = current_faults.get()
    if found is None:  # a procedure that is called without its model
        check_stop(jnp.any(condition).astype(np.int32), [message], ())
        return
    if message not in found.messages:
        found.messages.append(message)
    if not is_traced(condition):
        _note_due(found.messages.index(message) + 1)
    code = TALLY.type(FIRST_FAULT - found.messages.index(message))
    found.add(jnp.asarray(failed) * code)


def with_faults(code: Any, faults: Faults) -> Any:
    """The number to raise. A STOP comes first, since what was computed after it means nothing."""
    if faults.code is NO_FAULT:
        return code
    number = jnp.where(faults.code > 0, FIRST_FAULT + 1 - jnp.asarray(faults.code, np.int32), RUNNING)
    return number if code is RUNNING else select(running(code), number, as_array(code))


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Halt:
    """In place of results, where a STOP is certain. The code before it still runs, since it may print."""

    number: int
    error: Exception | None = None  # with no number: what tracing met, which counts if nothing has stopped before it


def _run_entry(function: Callable[[], Any], m: Any, messages: list[str]) -> tuple[Any, Any]:
    m.stop = RUNNING
    with hooks.output_of(m), collecting(messages, m) as faults:
        try:
            results = function()
        except Stopped as certain:
            m.stop = release_faults(False, m.stop)
            number = np.int32(certain.number) if certain.exact is None else certain.exact
            if is_traced(m.stop) or is_traced(number):
                m.stop = select(running(m.stop), number, as_array(m.stop))
            results = _Halt(certain.number)
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
            # Tracing goes on past a STOP that the data decides, with the very sizes that it guards against.
            m.stop = release_faults(False, m.stop)
            if not is_traced(code := with_faults(m.stop, faults)) and not faults.due:
                raise
            m.stop = select(running(code), np.int32(faults.due), as_array(code))
            results = _Halt(faults.due, error)
    if isinstance(results, _Halt):
        return results, m.stop if is_traced(m.stop) else None
    code = with_faults(m.stop, faults)
    return results, None if code is RUNNING else code


def _finish_entry(results: Any, code: Any, messages: list[str]) -> Any:
    if isinstance(results, _Halt):
        jax.effects_barrier()  # type: ignore[no-untyped-call]
        number = results.number if code is None or is_traced(code) else int(code)
        raise results.error if results.error and not number else FortranStop(str(messages[number - 1]))
    # Outside our own jit, a plain call can raise at once, with no callback.
    return results if code is None else check_stop(code, messages, results)


hooks.run_entry, hooks.finish_entry = _run_entry, _finish_entry
