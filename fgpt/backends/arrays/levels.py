"""The arrays that a scan takes apart: each trip gets its own slices of them, and never sees the whole."""

from __future__ import annotations

from dataclasses import dataclass, field

from fgpt.backends.arrays import expressions, references
from fgpt.backends.arrays.frame import Frame
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.walk import root, statements

_FURTHEST = 3  # trips behind the one being written


@dataclass(frozen=True)
class Level:
    """The slices at `counter + offset`, and for a written array those of the trips before."""

    array: n.Symbol
    dimension: int
    offset: Linear
    slices: tuple[n.Symbol, ...]
    revises: bool = False  # a trip changes the slices behind it too

    @property
    def changed(self) -> tuple[n.Symbol, ...]:
        return self.slices if self.revises else self.slices[:1]


@dataclass
class Levels:
    counter: n.Symbol
    read: list[Level] = field(default_factory=list)
    write: list[Level] = field(default_factory=list)
    written: dict[n.Symbol, tuple[n.Symbol, ...]] = field(default_factory=dict)
    arrays: dict[n.Symbol, dict[tuple[int, Linear], n.Symbol]] = field(default_factory=dict)

    def resolve(self, expr: n.Expr) -> n.Expr:
        """The reference in terms of a slice, if there is one for it."""
        if isinstance(expr, n.Index) and isinstance(expr.base, n.Var) and expr.base.symbol in self.arrays:
            key = _key(expr, self.counter)
            if key and (symbol := self.arrays[expr.base.symbol].get(key)):
                rest = (*expr.subscripts[: key[0]], *expr.subscripts[key[0] + 1 :])
                # The scan gives NaN for a slice that is out of range, so only the other subscripts are in doubt.
                doubts = tuple(axis - (axis > key[0]) for axis in expr.or_nan if axis != key[0])
                return n.Index(n.Var(symbol), rest, doubts) if rest else n.Var(symbol)
        return expr


def _key(expr: n.Expr | None, counter: n.Symbol) -> tuple[int, Linear] | None:
    if not isinstance(expr, n.Index) or not isinstance(expr.base, n.Var):
        return None
    for dimension, subscript in enumerate(expr.subscripts):
        parts = linear(subscript).split(counter) if isinstance(subscript, n.Expr) and not subscript.rank else None
        if parts and parts[0] == 1:
            return dimension, parts[1]
    return None


def find_levels(frame: Frame, loop: n.Do, step: int | None) -> Levels:
    levels, effect = Levels(loop.var.symbol), frame.effects.of(loop)
    uses: dict[n.Symbol, dict[tuple[tuple[int, Linear] | None, bool], None]] = {}
    private: set[n.Symbol] = set()
    for stmt in statements(loop.body):
        private.update(frame.unit.classify(frame, stmt).private if isinstance(stmt, n.Do) else ())
        for access in frame.effects.accesses(stmt):
            expr = access.expr.base if isinstance(access.expr, n.View) else access.expr
            expr = expr and references.sliced(frame, expr)
            key = _key(expr, levels.counter)
            if key and (key[1].symbols() & effect.writes.keys() or not expressions.value(frame, key[1].expr()).fixed):
                key = None
            symbol = root(expr) or access.symbol
            if symbol.rank and symbol.type.base not in (n.Base.CHARACTER, n.Base.DERIVED):
                uses.setdefault(symbol, {})[key, access.write] = None
    for symbol, found in uses.items():
        facts = frame.facts.get(symbol)
        if facts is None or symbol in effect.reshapes:
            continue
        reads, writes = ([key for key, write in found if write == wanted] for wanted in (False, True))
        if not writes:
            _add_reads(frame, levels, symbol, [key for key in reads if key] if facts.traced else [])
        elif step and _original(frame, symbol) not in private:
            _add_written(frame, levels, symbol, writes, reads, step)
    return levels


def _original(frame: Frame, symbol: n.Symbol) -> n.Symbol:
    while symbol in frame.slices:
        symbol = frame.slices[symbol]
    return symbol


def _add_reads(frame: Frame, levels: Levels, array: n.Symbol, keys: list[tuple[int, Linear]]) -> None:
    levels.read += [Level(array, *key, (_slice(frame, levels, array, key),)) for key in keys]


def _add_written(
    frame: Frame,
    levels: Levels,
    array: n.Symbol,
    writes: list[tuple[int, Linear] | None],
    reads: list[tuple[int, Linear] | None],
    step: int,
) -> None:
    # The write that leads the sweep.
    written = max(writes, key=lambda key: key[1].constant * step if key else 0)
    if written is None:
        return
    dimension, offset = written
    gaps = [(offset - key[1]).value if key and key[0] == dimension else None for key in (*reads, *writes)]
    if any(gap is None or gap % step or gap // step > _FURTHEST for gap in gaps):
        return
    lags = [(gap or 0) // step for gap in gaps]
    # A slice that is ahead of the sweep still has the value from before the loop.
    _add_reads(frame, levels, array, [(dimension, offset - lag * step) for lag in lags if lag < 0])
    slices = [_slice(frame, levels, array, (dimension, offset - lag * step)) for lag in range(max([0, *lags]) + 1)]
    levels.write.append(Level(array, dimension, offset, tuple(slices), revises=len(writes) > 1))
    levels.written[array] = levels.write[-1].changed


def _slice(frame: Frame, levels: Levels, array: n.Symbol, key: tuple[int, Linear]) -> n.Symbol:
    dimension, offset = key
    known = frame.unit.slices
    if (array, levels.counter, key) not in known:
        shift = (
            ""
            if offset.value == 0
            else "_near"
            if offset.value is None
            else f"{'pm'[offset.value < 0]}{abs(offset.value)}"
        )
        dims = tuple(
            n.Dim(dim.lower or build.ONE, None if array.changing_bounds else dim.upper)
            for axis, dim in enumerate(array.dims)
            if axis != dimension
        )
        name = f"{array.name.rstrip('_')}_{levels.counter.name.rstrip('_')}{shift}"
        known[array, levels.counter, key] = n.Symbol(name, array.type, dims)
    symbol = levels.arrays.setdefault(array, {})[key] = known[array, levels.counter, key]
    frame.slices[symbol] = array
    return symbol
