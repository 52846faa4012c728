"""The variables that a loop hands from trip to trip, and the lanes that they must have for that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import order, texts
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame, is_member
from fgpt.backends.arrays.values import Facts
from fgpt.ir import nodes as n


def tried(frame: Frame, stmt: n.Stmt, form: str, attempt: Callable[[], None], mine: Callable[[v.Varies], bool]) -> bool:
    """Translate a statement in one form. If that fails for a reason of its own making, undo it."""
    key = (id(stmt), form, frame.axes)
    if key in frame.demoted:
        return False
    facts, length, known = dict(frame.facts), len(frame.out), dict(frame.known)
    try:
        attempt()
    except v.Varies as error:
        if not mine(error):
            raise
        frame.facts, frame.known = facts, known
        del frame.out[length:]
        frame.demoted[key] = error
        frame.guesses.clear()
        return False
    return True


def kept(frame: Frame, body: n.Body, live: frozenset[n.Symbol], arrays: bool = False) -> list[n.Symbol]:
    """What the body changes and later code needs. With `arrays`, these count even if only their shape lasts."""
    return [s for s in frame.writes(body) if frame.is_kept(s, live) or (arrays and (s.rank or s.allocatable))]


def settle(
    frame: Frame, key: n.Stmt, body: n.Body, carried: Sequence[n.Symbol], run: Callable[[], None], traced: bool = False
) -> c.Suite:
    """Translate a body that may run any number of times, until it leaves its variables as it found them."""
    entry = dict(frame.facts)
    scratch = [s for s in frame.writes(body) if s not in carried and not (s.rank or s.allocatable)]
    scratch = [symbol for symbol in scratch if symbol.type.base in _NUMBERS]
    for symbol in scratch:
        if symbol not in frame.live.before(body[0]):
            entry.pop(symbol, None)
    head, axes = {}, frame.axes
    for symbol in carried:
        guess = frame.guesses.get(id(key), {}).get(symbol)
        facts = entry.get(symbol, Facts()).join(guess if guess and set(guess.lanes) <= set(axes) else None)
        head[symbol] = replace(facts, traced=True) if traced else facts
    while True:
        frame.facts = entry | head
        with frame.suite() as out:
            run()
        grown = {symbol: facts.join(frame.facts.get(symbol)) for symbol, facts in head.items()}
        if grown == head:
            break
        head = grown
    frame.guesses[id(key)] = head
    for facts_now, suite in ((frame.facts, out), (entry, frame.out)):
        frame.facts = facts_now
        with frame.using(out=suite):
            for symbol, facts in head.items():
                frame.conform(symbol, facts)
    for symbol in scratch:
        entry.pop(symbol, None)
    return tuple(out)


_NUMBERS = (n.Base.INTEGER, n.Base.REAL, n.Base.COMPLEX, n.Base.LOGICAL)


class Carry:
    """The variables that pass through a body which JAX traces as a function."""

    def __init__(self, frame: Frame, body: n.Body, symbols: list[n.Symbol]) -> None:
        self.frame, self.body = frame, body
        effect = frame.effects.of(body)
        self.hidden = {"m.stop": "stopped"} if "stop" in effect.actions else {}
        if frame.order.held and order.is_seen(frame, effect):
            self.hidden["m._held"] = "held"
        self.texts = [s for s in symbols if s.type.base is n.Base.CHARACTER]
        self.symbols = [s for s in symbols if s.type.base in _NUMBERS]
        self.others = [s for s in symbols if s.type.base not in _NUMBERS and s not in self.texts]

    def settle(
        self, key: n.Stmt, run: Callable[[], None], more: Sequence[n.Symbol] = (), certain: bool = False
    ) -> c.Suite:
        """A body that is `certain` to run when it is traced may set a string of the model to a known text."""
        frame = self.frame
        for symbol in self.texts:
            if certain and is_member(symbol) and symbol not in frame.unit.flow.body(self.body).exposed:
                continue
            if symbol.rank or symbol in frame.unit.needed or is_member(symbol) or symbol in frame.live.at_exit:
                raise v.Varies(f"the string {symbol.name}", traced=True)
            texts.forget(frame, symbol)
        reshaped: set[n.Symbol] = set()
        with frame.using(reshaped=reshaped, on_device=True):
            suite = settle(frame, key, self.body, [*self.symbols, *more], run, traced=True)
        for symbol in (*self.others, *(s for s in self.symbols if s in reshaped)):
            raise v.Varies(f"the allocation of {symbol.name}", traced=True)
        return suite

    def values(self) -> list[c.Code]:
        return [*map(self.frame.peek, self.symbols), *map(c.name, self.hidden)]

    def _names(self, symbols: Sequence[n.Symbol]) -> list[str]:
        frame = self.frame
        return [frame.fresh(s.name, ("carry", s)) if is_member(s) else frame.name(s) for s in symbols]

    def define(
        self, name: str, first: list[str], last: list[str], suite: c.Suite, before: list[c.Code], after: list[c.Code]
    ) -> None:
        """Emit the function. `first` and `last` are its other parameters; `before` and `after`, its other results."""
        frame, names = self.frame, self._names(self.symbols)
        with frame.suite() as out:
            for symbol, parameter in zip(self.symbols, names, strict=True):
                frame.poke(symbol, c.name(parameter))
            for path, stem in self.hidden.items():
                names.append(frame.fresh(stem, stem))
                frame.bind(path, c.name(names[-1]))
        end = c.returning([*before, *self.values(), *after], always_tuple=True)
        frame.out.append(c.Def(name, (*first, *names, *last), (*out, *suite, end)))

    def call(self, code: c.Code, arrays: Sequence[n.Symbol], extra: Sequence[c.Code] = ()) -> None:
        """Emit the call that runs it, and gives back `extra`, the carry, and then `arrays`."""
        frame = self.frame
        symbols = [*self.symbols, *arrays]
        targets = [
            peeked if (peeked := frame.peek(symbol)).text == frame.name(symbol) else c.name(name)
            for symbol, name in zip(symbols, self._names(symbols), strict=True)
        ]
        count = len(self.symbols)
        ordered = (*extra, *targets[:count], *map(c.name, self.hidden), *targets[count:])
        frame.out.append(c.Line(code, ordered, unpack=True))
        for symbol, target in zip(symbols, targets, strict=True):
            frame.poke(symbol, target)
