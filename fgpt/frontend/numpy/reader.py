"""The state of one entry while it is read: its names, the calls in progress, and how paths part and meet."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fgpt.frontend.numpy.builder import Builder, Gap
from fgpt.frontend.numpy.declarations import Declarations
from fgpt.frontend.numpy.errors import Ended, Unsupported
from fgpt.frontend.numpy.joins import Edge, Junction, Key, Names, reachable
from fgpt.frontend.numpy.sources import Constant, File, Function
from fgpt.frontend.numpy.values import Opaque, Value, constant, leaves
from fgpt.ir import nodes as n
from fgpt.ir.errors import Problem

RESULT = "result "


@dataclass
class Loop:
    name: str
    edges: list[Edge] = field(default_factory=list)


@dataclass
class Frame:
    """One call. `path` is the same whenever that call is read again."""

    file: File
    path: tuple[Hashable, ...] = ()
    function: Function | None = None
    outer: tuple[Key, ...] = ()  # what the callers still need
    during: frozenset[str] = frozenset()  # the names that are needed in or after the current statement
    after: frozenset[str] = frozenset()
    loops: list[Loop] = field(default_factory=list)
    returns: Loop = field(default_factory=lambda: Loop(""))

    def live(self, names: Iterable[str]) -> tuple[Key, ...]:
        return (*self.outer, *((self.path, name) for name in sorted(names)))


class Reader:
    """Calls and loops hold expressions and statements. They read those with `evaluate`, `block` and `assign`."""

    def __init__(self, key: str, declarations: Declarations, frame: Frame, *parts: Callable[..., Any]) -> None:
        self.evaluate, self.block, self.assign = (partial(part, self) for part in parts)
        self.declarations, self.frame = declarations, frame
        self.b = Builder(key, self._live_values)
        self.prologue = self.b.gap()  # works out the arrays at the top level of the files
        self.names: Names = {}
        self.constants: dict[Constant, Any] = {}
        self.guesses: dict[Hashable, dict[Key, Any]] = {}  # what each loop was last found to change
        self.problems: list[Problem] = []
        self.conditional = False  # the current statement may not run
        self.unrolled: tuple[int, ...] = ()  # the trip of each enclosing loop over a tuple
        self.general = False  # in the second reading of a loop; see `Builder.hope_natural`

    def _live_values(self) -> Iterator[Value]:
        keys = reachable(self.frame.live(self.frame.after), [self.names])
        return leaves([self.names.get(key) for key in keys])

    @contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        old = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(old)

    def key(self, name: str) -> Key:
        return self.frame.path, name

    def get(self, key: Key) -> Any:
        if key not in self.names:
            raise Unsupported(f"{key[1]} is used before it has a value", "Assign to it first.")
        thing = self.names[key]
        if isinstance(thing, Opaque):
            raise Unsupported(thing.reason, thing.hint)
        return thing

    def bind(self, key: Key, thing: Any) -> None:
        self.names[key] = self.b.named(thing, key[1])

    def report(self, error: Unsupported) -> None:
        if str(error):
            self.problems.append(Problem(self.b.pos, str(error), error.hint))

    def edge(self) -> Edge:
        return Edge(dict(self.names), self.b.shared, self.b.facts.given(), self.b.gap())

    def branch(self, test: n.Expr, yes: Callable[[], Any], no: Callable[[], Any], live: Iterable[str]) -> None:
        b, keys = self.b, self.frame.live(live)
        if (known := constant(Value(test))) is not None:
            (yes if known else no)()
            return
        junction, names, shared = Junction(b), self.names, b.shared
        edges, bodies = [], []
        for holds, part in ((True, yes), (False, no)):
            self.names, b.shared = dict(names), shared
            with b.into() as body, self.using(conditional=True):
                bodies.append((Gap(body),))
                b.learn(test, holds)
                try:
                    part()
                    edges.append(self.edge())
                except Ended:
                    continue
        b.pos = junction.pos
        b.emit(n.If(test, *bodies))
        if not edges:
            raise Ended
        self.names = junction.join(edges, keys)

    def either(self, test: n.Expr, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        """The value of one of two expressions. Only that one is worked out."""
        name = "choice "
        key = self.key(name)
        self.branch(test, lambda: self.bind(key, yes()), lambda: self.bind(key, no()), {*self.frame.during, name})
        return self.get(key)
