"""The arrays that a scan takes apart: each trip gets its own slices of them, and never sees the whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fgpt.backends.arrays.axes import Facts
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear

Position = tuple[int, Linear]  # a dimension, and the offset from the counter along it


@dataclass(frozen=True)
class Window:
    """The slice at `counter + offset`, and for a written array those of the trips before."""

    array: n.Symbol
    dimension: int
    offset: Linear
    slices: tuple[n.Symbol, ...]
    revises: bool = False  # a trip changes the slices behind it too

    @property
    def changed(self) -> tuple[n.Symbol, ...]:
        return self.slices if self.revises else self.slices[:1]


@dataclass
class Slices:
    counter: n.Symbol
    read: list[Window] = field(default_factory=list)
    write: list[Window] = field(default_factory=list)
    written: dict[n.Symbol, tuple[n.Symbol, ...]] = field(default_factory=dict)
    arrays: dict[n.Symbol, dict[Position, n.Symbol]] = field(default_factory=dict)

    def facts(self, arrays: Mapping[n.Symbol, Facts]) -> dict[n.Symbol, Facts]:
        """Of the slices, as a trip starts."""
        found: dict[n.Symbol, Facts] = {}
        for window in (*self.read, *self.write):
            whole = arrays[window.array]
            padded = whole.padded and window.dimension != window.array.rank - 1
            found |= dict.fromkeys(window.slices, Facts(whole.lanes, True, padded=padded))
        return found

    def resolve(self, expr: n.Expr) -> n.Expr:
        """The reference in terms of a slice, if there is one for it."""
        if isinstance(expr, n.Index) and isinstance(expr.base, n.Var) and expr.base.symbol in self.arrays:
            key = position(expr, self.counter)
            if key and (symbol := self.arrays[expr.base.symbol].get(key)):
                rest = (*expr.subscripts[: key[0]], *expr.subscripts[key[0] + 1 :])
                # The scan gives NaN for a slice that is out of range, so only the other subscripts are in doubt.
                doubts = tuple(axis - (axis > key[0]) for axis in expr.or_nan if axis != key[0])
                return n.Index(n.Var(symbol), rest, doubts) if rest else n.Var(symbol)
        return expr


def position(expr: n.Expr | None, counter: n.Symbol) -> Position | None:
    if not isinstance(expr, n.Index) or not isinstance(expr.base, n.Var) or expr.or_nan == n.RUNS_ON:
        return None
    for dimension, subscript in enumerate(expr.subscripts):
        if isinstance(subscript, n.Expr) and not subscript.rank and counter in (form := linear(subscript)).symbols():
            parts = form.split(counter)
            if parts and parts[0] == 1:
                return dimension, parts[1]
    return None
