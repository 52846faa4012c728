"""Where paths meet, a name whose values differ gets one new variable, and each path ends by copying into it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from fgpt.frontend.numpy import integers
from fgpt.frontend.numpy.builder import Builder, Sharing, same_size
from fgpt.frontend.numpy.dtypes import promoted
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.values import Axis, Memory, Opaque, Record, Value, describe, leaves, memory, whole
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.ranges import Facts
from fgpt.ir.walk import symbols

Key = tuple[Hashable, str]  # a call or a record, and a name in it
Names = dict[Key, Any]


@dataclass(frozen=True)
class Edge:
    """The end of one path."""

    names: Names
    shared: Sharing
    facts: Facts
    gap: list[n.Stmt]


@dataclass(frozen=True)
class Plan:
    """What the new variable must be able to hold."""

    type: n.Type
    weak: bool
    narrowest: int
    optional: bool
    sizes: tuple[n.Expr | None, ...]  # None where the paths differ
    rooms: tuple[n.Expr | None, ...]


def reachable(roots: Iterable[Key], states: Sequence[Names]) -> dict[Key, None]:
    """These names, and the attributes of the records that they refer to."""
    found = dict.fromkeys(roots)
    waiting = [names.get(key) for key in found for names in states]
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, tuple):
            waiting += thing
        elif isinstance(thing, Record) and thing.fields and (thing.key, thing.fields[0]) not in found:
            keys = [(thing.key, field) for field in thing.fields]
            found |= dict.fromkeys(keys)
            waiting += [names.get(key) for key in keys for names in states]
    return found


def same(a: Any, b: Any) -> bool:
    return a is b or bool(a == b)


class Junction:
    """The variables of one place where paths meet. It is made before the statement that parts them."""

    def __init__(self, b: Builder) -> None:
        self.b, self.pos, self.before, self.age = b, b.pos, b.gap(), len(b.locals)
        self.variables: Names = {}

    # ------------------------------------------------------------ planning

    def _is_older(self, expr: n.Expr) -> bool:
        return all(self.b.locals.get(symbol, -1) < self.age for symbol in symbols(expr))

    def plan(self, name: str, given: Sequence[tuple[Any, Facts]], roomy: bool = True) -> Any:
        """For the things that the paths bring, each with what is known on its path."""
        things = [thing for thing, _ in given]
        if opaque := [thing for thing in things if isinstance(thing, Opaque)]:
            return opaque[0]
        if all(isinstance(thing, tuple) and len(thing) == len(things[0]) for thing in things):
            return tuple(self.plan(name, [(x[k], known) for x, known in given], roomy) for k in range(len(things[0])))
        values = [(thing, known) for thing, known in given if isinstance(thing, Value) and thing.mask is None]
        if not values and all(same(thing, things[0]) for thing in things) and not any(leaves(things[0])):
            return things[0]
        texts = {value.base is n.Base.CHARACTER for value, _ in values}
        if len(texts) != 1 or len(values) + things.count(None) < len(things):
            kinds = " or ".join(dict.fromkeys(map(describe, things)))
            return Opaque(f"{name} is {kinds}, depending on the path taken", "Assign to its parts, or use two names.")
        held = [value for value, _ in values]
        type, weak = promoted(held), all(value.weak for value in held)
        if weak and any(integers.is_huge(value.element) for value in held):
            return Opaque("this Python integer might outgrow 64 bits", "Make it an np.int64 or a float.")
        axes = [self._axis(k, values, roomy) for k in range(max(value.rank for value in held))]
        return Plan(
            n.INTEGER8 if weak and type.base is n.Base.INTEGER else type,  # see `integers`
            weak,
            min(value.rank if value.narrowest is None else value.narrowest for value in held),
            len(held) < len(things) or any(value.present for value in held),
            tuple(size for size, _ in axes),
            tuple(room for _, room in axes),
        )

    def _axis(self, k: int, values: Sequence[tuple[Value, Facts]], roomy: bool) -> tuple[n.Expr | None, n.Expr | None]:
        axes = [(value.axes[k], known) for value, known in values if k < value.rank]
        for axis, _ in axes:
            usable = self._is_older(axis.size) and self._is_older(axis.room)
            if usable and all(same_size(facts, axis.size, other.size) for other, facts in axes):
                return axis.size, axis.room
        rooms = [axis.room for axis, _ in axes]
        return None, reduce(self._larger, rooms) if roomy and all(map(self._is_older, rooms)) else None

    def _larger(self, a: n.Expr, b: n.Expr) -> n.Expr:
        """On any path, since an array with this room may be declared on entry."""
        with self.b.into(facts=Facts()):
            return self.b.larger(a, b)

    def make(self, name: str, plan: Any) -> Any:
        if isinstance(plan, tuple):
            return tuple(self.make(name, part) for part in plan)
        if not isinstance(plan, Plan):
            return plan
        b = self.b
        symbol = b.variable(name, plan.type, plan.rooms)
        if symbol.allocatable and plan.rooms and all(plan.rooms):
            self.before.append(n.Allocate(n.Var(symbol), build.dims_of(filter(None, plan.rooms)), pos=self.pos))
        sizes = [size or n.Var(b.variable(f"{name}_size", n.INTEGER)) for size in plan.sizes]
        return replace(
            whole(n.Var(symbol), [Axis(size, room or size) for size, room in zip(sizes, plan.rooms, strict=True)]),
            weak=plan.weak,
            present=n.Var(b.variable(f"has_{name}", n.LOGICAL)) if plan.optional else None,
            narrowest=plan.narrowest if plan.narrowest < len(sizes) else None,
        )

    # ------------------------------------------------------------ copying

    def _pairs(self, edge: Edge) -> list[tuple[Value, Value | None]]:
        found: list[tuple[Value, Value | None]] = []

        def add(target: Any, source: Any) -> None:
            if isinstance(target, tuple) and isinstance(source, tuple):
                for pair in zip(target, source, strict=False):
                    add(*pair)
            elif isinstance(target, Value) and (source is None or isinstance(source, Value)):
                found.append((target, source))

        for key, target in self.variables.items():
            if key in edge.names:
                add(target, edge.names[key])
        return found

    def copy(self, edge: Edge) -> None:
        """All at once: one variable's new value may be another's old one."""
        b = self.b
        pairs = [(target, source) for target, source in self._pairs(edge) if not same(target, source)]
        scalars: list[tuple[n.Expr, Value]] = []
        for target, source in pairs:
            if target.present:
                scalars.append((target.present, Value((source.present or build.TRUE) if source else build.FALSE)))
            for k, axis in enumerate(target.axes):
                if not self._is_older(axis.size):
                    if source and k >= source.rank:
                        raise Unsupported("both the rank and the size of an array depend on the path taken")
                    scalars.append((axis.size, Value(source.axes[k].size if source else build.ZERO)))
            if source and not target.axes:
                scalars.append((target.element, source))
        arrays = [(target, source) for target, source in pairs if source and target.axes]
        changed = {memory(x)[0] for x in (*(x for x, _ in scalars), *(target.element for target, _ in arrays))}

        def safe(target: n.Expr, source: Value, own_too: bool = False) -> Value:
            risky = changed if own_too else changed - {memory(target)[0]}
            return b.hold(source, "old") if risky & symbols([source.element, source.present]).keys() else source

        b.pos = self.pos
        with b.into(edge.gap, edge.facts):
            scalars = [(target, safe(target, source)) for target, source in scalars]
            for target, source in [(x, safe(x.element, y, self._is_resized(x))) for x, y in arrays]:
                axes = (*source.axes, *target.axes[source.rank :])
                with b.only_if(source.present):
                    if self._is_resized(target):
                        array = n.Var(memory(target.element)[0])
                        b.emit(n.Allocate(array, build.dims_of(axis.size for axis in axes)))
                    # The sizes are known to agree, but the variable's own spelling shows that all of it is written.
                    sized = [x if self._is_older(x.size) else y for x, y in zip(target.axes, axes, strict=True)]
                    b.store(replace(target, axes=tuple(sized)), source)
            for place, source in scalars:
                with b.only_if(source.present):
                    b.store(Value(place), source)

    def _is_resized(self, target: Value) -> bool:
        return not all(self._is_older(axis.room) for axis in target.axes)

    def sharing(self, edge: Edge, kept: Iterable[Any]) -> Sharing:
        """Which variables may be one array in Python, after the meeting. `kept` has what was not copied."""
        origins: dict[Memory, Memory] = {
            memory(target.element): memory(source.element)
            for target, source in self._pairs(edge)
            if source and source.axes
        }
        if not origins and not edge.shared:
            return frozenset()
        holders: dict[Memory, set[Memory]] = {}
        lasting = {memory(value.element) for value in leaves(tuple(kept)) if value.axes}
        lasting |= {path for path in {*origins.values()}.union(*edge.shared) if path[0] in self.b.read_only}
        for holder, origin in (*origins.items(), *((path, path) for path in lasting)):
            holders.setdefault(origin, set()).add(holder)
        groups = [*holders.values(), *({x for path in pair for x in holders.get(path, ())} for pair in edge.shared)]
        return frozenset(frozenset((x, y)) for group in groups for x in group for y in group if x != y)

    # ------------------------------------------------------------ after a branch or a call

    def join(self, edges: Sequence[Edge], live: Iterable[Key]) -> Names:
        """The names from here on."""
        b = self.b
        if len(edges) == 1:
            b.shared, b.facts = edges[0].shared, edges[0].facts.given()
            return edges[0].names
        kept: Names = {}
        for key in reachable(live, [edge.names for edge in edges]):
            given = [(edge.names[key], edge.facts) for edge in edges if key in edge.names]
            if any(not same(thing, given[0][0]) for thing, _ in given):
                self.variables[key] = self.make(key[1], self.plan(key[1].strip(), given))
            elif given:
                kept[key] = given[0][0]
        for edge in edges:
            self.copy(edge)
        b.shared = frozenset().union(*(self.sharing(edge, kept.values()) for edge in edges))
        # What is dead stays where it is the same on all paths, for the expression that is being worked out.
        rest = {k: x for k, x in edges[0].names.items() if all(edge.names.get(k, edge) is x for edge in edges)}
        return rest | kept | self.variables
