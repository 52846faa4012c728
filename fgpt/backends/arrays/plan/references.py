"""The lanes of elements and sections, and the bounds of the arrays that hold them."""

from dataclasses import replace

from fgpt.backends.arrays.axes import FIXED, Facts
from fgpt.backends.arrays.plan.place import Place
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear


def of_reference(at: Place, expr: n.Expr) -> Facts:
    expr = at.sliced(expr)
    array = expr.base if isinstance(expr, n.Index) else expr
    found = at.known(array.symbol) if isinstance(array, n.Var) else at.of(array)
    if array is expr and not found.padded:
        return Facts(found.lanes, found.traced) if found.unset else found
    found = Facts(found.lanes, found.traced)
    for dimension, subscript in enumerate(subscripts(expr)):
        low = lower(array, dimension)
        if isinstance(subscript, n.Range):
            section = unpadded_range(at, array, dimension, subscript)
            if not is_plain(at, section, low):
                at.require_fixed(length(at, array, dimension, section), "the length of this section", ragged=True)
                found |= at.of(build.subtract(section.start or low, low)) | at.of(section.step or build.ONE)
        elif subscript.rank:
            found |= at.of(subscript) | at.of(low)
        else:
            form = linear(subscript, False)
            for term in (form if isinstance(low, n.Literal) else form - linear(low, False)).terms:
                found |= at.of(term)
    return found


def subscripts(expr: n.Expr) -> tuple[n.Expr | n.Range, ...]:
    return expr.subscripts if isinstance(expr, n.Index) else (n.Range(),) * expr.rank


def lower(array: n.Expr, dimension: int) -> n.Expr:
    return (array.symbol.dims[dimension].lower if isinstance(array, n.Var) else None) or build.ONE


def is_padded(at: Place, array: n.Expr, dimension: int) -> bool:
    return isinstance(array, n.Var) and dimension == array.rank - 1 and at.known(array.symbol).padded


def capacity(array: n.Var) -> n.Expr:
    """The last extent of the array that holds a padded variable."""
    return n.Intrinsic("size", (array, build.integer(-1)), n.INTEGER, 0)


def stored_upper(at: Place, array: n.Expr, dimension: int) -> n.Expr:
    """The upper bound of the Python array."""
    if is_padded(at, array, dimension):
        assert isinstance(array, n.Var)
        return build.subtract(build.add(lower(array, dimension), capacity(array)), 1)
    if isinstance(array, n.Var) and (end := at.cut_end(array.symbol, dimension)):
        return end
    declared = isinstance(array, n.Var) and array.symbol.dims[dimension].lower
    return build.upper(array, dimension) if declared else build.inquiry("size", array, dimension)


def unpadded_range(at: Place, array: n.Expr, dimension: int, section: n.Range) -> n.Range:
    """A section without an end goes to the array's bound, not to the end of its storage."""
    if section.stop is None and is_padded(at, array, dimension):
        return n.Range(section.start, build.upper(array, dimension), section.step)
    return section


def is_plain(at: Place, section: n.Range, low: n.Expr) -> bool:
    """Whether it is one Python slice in all lanes."""
    given = [part for part in (section.start, section.stop, section.step) if part]
    return not given or all(at.of(part).fixed for part in (*given, low))


def length(at: Place, array: n.Expr, dimension: int, section: n.Range) -> n.Expr:
    stop = section.stop or stored_upper(at, array, dimension)
    return build.trips(section.start or lower(array, dimension), stop, section.step or build.ONE)


def with_padding(at: Place, actual: n.Expr) -> n.Expr:
    """An array whose last extent is not fixed, taken to the end of its storage."""
    index = n.Index(actual, subscripts(actual)) if isinstance(actual, n.Var) and actual.rank else actual
    if not isinstance(index, n.Index) or not isinstance(index.base, n.Var):
        return actual
    places = [i for i, part in enumerate(index.subscripts) if isinstance(part, n.Range) or part.rank]
    last = index.subscripts[places[-1]] if places else None
    if not isinstance(last, n.Range) or linear(last.step or build.ONE).value != 1:
        return actual
    start, stop = last.start or build.ONE, last.stop or build.upper(index.base, places[-1])
    if at.of(build.subtract(stop, start)).fixed or not at.of(start).fixed:
        return actual
    rest = n.Range(last.start, stored_upper(at, index.base, places[-1]))
    return replace(index, subscripts=(*index.subscripts[: places[-1]], rest, *index.subscripts[places[-1] + 1 :]))


def view_extents(at: Place, view: n.View) -> tuple[n.Expr | None, ...]:
    """A last extent that is not fixed takes all that is left."""
    last = view.extents[-1]
    return (*view.extents[:-1], last if last and at.of(last).fixed else None)


def of_view(at: Place, view: n.View) -> Facts:
    base, offset, extents = at.of(with_padding(at, view.base)), at.of(view.offset), view_extents(at, view)
    shape = FIXED
    for extent in filter(None, extents):
        shape |= at.of(extent)
    if not shape.fixed or offset.lanes or (offset.traced and not extents[-1]):
        at.block("the shape of this argument", offset, shape)
    return Facts(base.lanes, base.traced or offset.traced)
