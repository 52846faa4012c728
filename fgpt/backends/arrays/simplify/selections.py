"""Makes one `where` of the two values that an IF and its ELSE give a variable."""

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a

_REACH = 12  # statements; a formula that moved further would be hard to find beside its Fortran


def merge_selections(body: a.Suite, jax: bool) -> a.Suite:
    out: list[a.Statement] = []
    for statement in body:
        match statement := a.map_suites(statement, lambda suite: merge_selections(suite, jax)):
            case a.Bind((a.Ref(x) as target,), a.Elementwise("where", operands=(mask, new, a.Ref(y))) as value) if (
                x is y
            ):
                place = _source(out, x) if x not in mask.uses | new.uses and not value.acts else None
                merged = _merged(out[place], mask, new) if place is not None else None
                if merged and merged.axes == value.axes:
                    del out[place or 0]
                    statement = a.Bind((target,), merged)
        out.append(statement)
    return tuple(out)


def _source(body: list[a.Statement], variable: a.Variable) -> int | None:
    """The statement that gave it its value, if that can move to the end."""
    changed: set[a.Variable] = set()
    for place in reversed(range(len(body))[-_REACH:]):
        match statement := body[place]:
            case a.Bind((a.Ref(bound),), value, False) if bound is variable:
                noted = any(isinstance(x, a.Note) and x.trailing for x in body[place + 1 : place + 2])
                return None if noted or value.acts or not changed.isdisjoint(value.uses) else place
            case a.Bind(targets, value) if not value.acts and all(isinstance(x, a.Ref) for x in targets):
                changed |= statement.changes
                if variable in changed or variable in value.uses:
                    return None
            case a.Note():
                pass
            case _:  # it may change an array in place, under another name
                return None
    return None


def _merged(source: a.Statement, mask: a.Expr, new: a.Expr) -> a.Expr | None:
    assert isinstance(source, a.Bind)
    old, test = source.value, make.negation(mask)
    if isinstance(old, a.Elementwise) and old.op == "where":
        return make.where(test, old.operands[1], new) if old.operands[0] == test else None
    if isinstance(mask, a.Elementwise) and mask.op == "not":
        return make.where(test, old, new)
    return make.where(mask, new, old) if old.depth <= 2 else None
