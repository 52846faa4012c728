"""A plan's kernels, regions and updates, spelled as directives."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from fgpt.backends.fortran.offload import places
from fgpt.backends.fortran.offload.nodes import Kernel, Launch, Region, Update
from fgpt.ir import nodes as n
from fgpt.ir.printer.statements import Directive
from fgpt.ir.walk import calls, find, map_bodies

_OPERATORS = {"and": ".and.", "or": ".or."}
_WITH_FRAMES = ("sin", "cos", "tan", "gamma", "log_gamma")  # of the device's C library, beside the Bessel functions
Part = str | n.Expr


@dataclass(frozen=True)
class Dialect:
    """A clause is given up to its first item."""

    sentinel: str
    parallel: str
    present: str
    data: str
    transfers: Mapping[tuple[bool, bool], str]  # by (copied in, copied out)
    updates: tuple[str, str]  # to the host and to the device
    routine: str

    def directive(self, *parts: Part, declares: bool = False) -> Directive:
        return Directive(self.sentinel, parts, declares)


OPENACC = Dialect(
    sentinel="$acc",
    parallel="parallel loop gang vector default(none)",
    present="present(",
    data="data",
    transfers={(True, False): "copyin(", (True, True): "copy(", (False, True): "copyout(", (False, False): "create("},
    updates=("update if_present self(", "update if_present device("),
    routine="routine seq",
)
OPENMP = Dialect(
    sentinel="$omp",
    parallel="target teams distribute parallel do",
    present="map(alloc: ",
    data="target data",
    transfers={
        (True, False): "map(to: ",
        (True, True): "map(tofrom: ",
        (False, True): "map(from: ",
        (False, False): "map(alloc: ",
    },
    updates=("target update from(", "target update to("),
    routine="declare target",
)


def _clause(opening: str, items: Iterable[n.Expr | n.Symbol]) -> list[Part]:
    parts: list[Part] = []
    for item in items:
        parts += [", " if parts else f" {opening}", n.Var(item) if isinstance(item, n.Symbol) else item]
    return [*parts, ")"] if parts else []


class _Speller:
    """gfortran cannot map a component without its whole record, so each goes by an ASSOCIATE name."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def body(self, body: n.Body, aliases: Mapping[n.Expr, n.Var]) -> n.Body:
        return tuple(new for stmt in body for new in self._statement(stmt, aliases))

    def _statement(self, stmt: n.Stmt, aliases: Mapping[n.Expr, n.Var]) -> Iterable[n.Stmt]:
        match stmt:
            case Kernel():
                return self._kernel(stmt.launch, aliases)
            case Region():
                return self._region(stmt, aliases)
            case Update():
                return self._update(stmt, aliases)
        return (map_bodies(stmt, lambda inner: self.body(inner, aliases)),)

    def _region(self, region: Region, aliases: Mapping[n.Expr, n.Var]) -> n.Body:
        new, dialect = _aliases(region.arrays), self.dialect
        clauses = [
            part
            for directions, opening in dialect.transfers.items()
            for part in _clause(opening, (new.get(p, p) for p, own in region.arrays.items() if own == directions))
        ]
        inner = self.body(region.body, {**aliases, **new})
        start, end = dialect.directive(dialect.data, *clauses), dialect.directive(f"end {dialect.data}")
        return _associated(new, start, *inner, end)

    def _kernel(self, launch: Launch, aliases: Mapping[n.Expr, n.Var]) -> n.Body:
        dialect = self.dialect
        clauses: list[Part] = [" simd"] if dialect is OPENMP and not _needs_stack(launch) else []
        clauses += [f" collapse({launch.depth})"] if launch.depth > 1 else []
        clauses += _clause(dialect.present, (aliases.get(place, place) for place in launch.arrays))
        clauses += _clause("firstprivate(", launch.values) + _clause("private(", launch.private)
        for op in dict.fromkeys(launch.reductions.values()):
            reduced = (symbol for symbol, own in launch.reductions.items() if own == op)
            clauses += _clause(f"reduction({_OPERATORS.get(op, op)}: ", reduced)
        clauses += _clause(dialect.transfers[True, True], launch.reductions)
        clauses += _clause(dialect.transfers[False, True], launch.results)
        loop = places.map_paths(launch.loop, lambda place: aliases.get(place, place))
        return dialect.directive(dialect.parallel, *clauses), loop

    def _update(self, update: Update, aliases: Mapping[n.Expr, n.Var]) -> Iterator[n.Stmt]:
        opening = self.dialect.updates[update.to_device]
        plain: list[n.Expr] = []
        for item in update.items:
            place = places.path(item)
            new = _aliases([] if place in aliases else [place])
            named: n.Expr = {**aliases, **new}.get(place, place)
            if isinstance(item, n.Index):
                # gfortran copies a whole column for `a(i:i, k:k)`, and in OpenMP 8 bytes for `a(i, k)` of any type.
                first, *others = item.subscripts
                if self.dialect is OPENMP and isinstance(first, n.Expr):
                    first = n.Range(first, first)
                named = n.Index(named, (first, *others))
            if places.existence(place) or new or isinstance(item, n.Index):
                yield places.if_it_exists(place, *_associated(new, self._transfer(opening, [named])))
            else:
                plain.append(named)
        if plain:
            yield self._transfer(opening, plain)

    def _transfer(self, opening: str, items: list[n.Expr]) -> Directive:
        first, *rest = _clause(opening, items)
        return self.dialect.directive(str(first).lstrip(), *rest)


def _needs_stack(launch: Launch) -> bool:
    """Without SIMD, gfortran uses one thread of each warp. With it, each has 128 bytes of stack, and nothing checks."""
    return (
        any(calls(launch.loop))
        or any(symbol.rank or symbol.type.derived for symbol in launch.private)
        or any(
            call.name in _WITH_FRAMES or call.name.startswith("bessel") or call.type.base is n.Base.COMPLEX
            for call in find(launch.loop, n.Intrinsic)
        )
        or any(power.op == "**" and power.type.base is n.Base.COMPLEX for power in find(launch.loop, n.Binary))
    )


def _aliases(arrays: Iterable[n.Expr]) -> dict[n.Expr, n.Var]:
    components = [place for place in arrays if isinstance(place, n.Component)]
    return {p: n.Var(n.Symbol(places.joined_name(p), p.type, (n.Dim(),) * p.rank)) for p in components}


def _associated(aliases: Mapping[n.Expr, n.Var], *body: n.Stmt) -> n.Body:
    return (n.Associate(tuple(aliases.values()), tuple(aliases), body),) if aliases else body


def spell(procedure: n.Procedure, dialect: Dialect, on_device: bool) -> n.Procedure:
    if on_device:
        return replace(procedure, body=(dialect.directive(dialect.routine, declares=True), *procedure.body))
    return replace(procedure, body=_Speller(dialect).body(procedure.body, {}))
