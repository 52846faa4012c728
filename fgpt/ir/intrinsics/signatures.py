"""Matching the arguments of a call with a signature, and typing the result."""

import dataclasses
from collections.abc import Sequence

from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import values
from fgpt.ir.intrinsics.table import Parameter, Spec

Actuals = Sequence[tuple[str | None, n.Expr]]
Bound = dict[str, n.Expr]

_RANKS = {"0": "a scalar", "1": "an array of rank 1", "2": "an array of rank 2", "+": "an array"}


class Mismatch(Exception):
    """The arguments do not suit the intrinsic. It carries a message, and perhaps a hint."""


def convert(expr: n.Expr, type: n.Type) -> n.Expr:
    return expr if expr.type == type else n.Convert(expr, type)


def integer(value: int) -> n.Literal:
    return n.Literal(value, n.INTEGER)


def bind(signature: Sequence[Parameter], actuals: Actuals) -> Bound:
    """The arguments by keyword, in the signature's order, checked and converted to their common type."""
    names = [p.name for p in signature]
    given: Bound = {}
    queue = list(names)
    for keyword, value in actuals:
        if keyword is None:
            if queue[:2] == ["dim", "mask"] and value.type.base is n.Base.LOGICAL:
                queue.pop(0)
            if not queue:
                raise Mismatch(f"it takes at most {len(names)} arguments")
            keyword = queue.pop(0)
        if keyword not in names:
            raise Mismatch(f"it has no argument `{keyword}`", f"Its arguments are: {', '.join(names)}.")
        if keyword in given:
            raise Mismatch(f"the argument `{keyword}` is given twice")
        given[keyword] = value
    for p in signature:
        _check(p, given.get(p.name))
    if "value" in given and given["value"].type.base in n.NUMBERS and given["array"].type.base in n.NUMBERS:
        given["value"] = convert(given["value"], given["array"].type)  # as gfortran's FINDLOC, even if that rounds it
    given |= _to_common_type({p.name: given[p.name] for p in signature if p.common and p.name in given})
    return {name: given[name] for name in names if name in given}


def _check(p: Parameter, value: n.Expr | None) -> None:
    if value is None:
        if not p.optional:
            raise Mismatch(f"the argument `{p.name}` is missing")
    elif p.bases and value.type.base not in p.bases:
        wanted = " or ".join(base.value for base in p.bases)
        raise Mismatch(f"the argument `{p.name}` must be {wanted}, not {value.type.base.value}")
    elif p.rank and (value.rank == 0 if p.rank == "+" else value.rank != int(p.rank)):
        raise Mismatch(f"the argument `{p.name}` must be {_RANKS[p.rank]}")


def _to_common_type(group: Bound) -> Bound:
    types = [value.type for value in group.values()]
    bases = {type.base for type in types}
    if len(bases) > 1 and not bases <= set(n.NUMBERS):
        raise Mismatch(f"the arguments {' and '.join(f'`{name}`' for name in group)} must have the same type")
    if not bases & {*n.NUMBERS, n.Base.LOGICAL}:
        return group
    base = max(bases, key=n.NUMBERS.index) if len(bases) > 1 else types[0].base
    kind = max(type.kind for type in types if type.base is not n.Base.INTEGER or len(bases) == 1)
    return {name: convert(value, n.Type(base, kind)) for name, value in group.items()}


def with_kind(base: n.Base, given: Bound, default: int) -> n.Type:
    """The type that KIND= asks for."""
    kind = constants.integer(given["kind"]) if "kind" in given else default
    if kind is None:
        raise Mismatch("its KIND argument is not a constant")
    if not values.has_dtype(n.Type(base, kind)) or (base is n.Base.CHARACTER and kind != 1):
        hint = "Integers and logicals may have kind 1, 2, 4 or 8, reals kind 4 or 8, and characters kind 1."
        raise Mismatch(f"{base.value}(kind={kind}) is not supported", hint)
    return n.Type(base, kind)


def call(spec: Spec, given: Bound) -> n.Intrinsic:
    """The typed node for arguments that `bind` has matched."""
    if spec.name in ("max", "min"):
        args: tuple[n.Expr | None, ...] = tuple(given.values())
    else:
        args = tuple(given.get(name) for name in spec.params)
    _check_dim(spec, given)
    return n.Intrinsic(spec.name, args, _result_type(spec, given), _result_rank(spec, given))


def _result_type(spec: Spec, given: Bound) -> n.Type:
    match spec.result:
        case "integer":
            return with_kind(n.Base.INTEGER, given, 4)
        case "logical":
            return n.LOGICAL
        case "string":
            return n.STRING
        case "letter":
            return dataclasses.replace(with_kind(n.Base.CHARACTER, given, 1), length=integer(1))
    if not given:
        return n.INTEGER  # NULL() takes its type from where it stands
    type = given[next((p.name for p in spec.signature if p.common), spec.params[0])].type
    if spec.result == "complex":
        return n.Type(n.Base.COMPLEX, type.kind)
    if spec.result == "part" and type.base is n.Base.COMPLEX:
        return n.Type(n.Base.REAL, type.kind)
    return n.STRING if spec.name in ("max", "min") and type.base is n.Base.CHARACTER else type


def _check_dim(spec: Spec, given: Bound) -> None:
    if "dim" in given and (dim := constants.integer(given["dim"])) is not None:
        rank = given[spec.params[0]].rank + (spec.name == "spread")
        if not 1 <= dim <= rank:
            raise Mismatch(f"DIM={dim} is outside 1 to {rank}")


def _conformable(operands: Sequence[n.Expr]) -> int:
    shapes = [constants.shape(x) for x in operands if x.rank]
    if len({len(shape) for shape in shapes}) > 1:
        raise Mismatch("its array arguments have different ranks")
    if len(shapes) > 1 and any(len(set(extents) - {None}) > 1 for extents in zip(*shapes, strict=True)):
        raise Mismatch("its array arguments have different shapes")
    return max((x.rank for x in operands), default=0)


def _result_rank(spec: Spec, given: Bound) -> int:
    operands = list(given.values())
    if spec.category == "elemental":
        return _conformable(operands)
    rank = operands[0].rank if operands else 0
    if "array" in given and "mask" in given:
        _conformable([given["array"], given["mask"]])
    if spec.category in ("reduction", "location"):
        return rank - 1 if "dim" in given else int(spec.category == "location")
    match spec.name:
        case "lbound" | "ubound" | "shape" | "pack":
            return int("dim" not in given)
        case "transpose" | "cshift" | "eoshift" | "null":
            return rank
        case "spread":
            return rank + 1
        case "unpack":
            return _conformable([given["mask"], given["field"]])
        case "transfer":
            return int("size" in given or given["mold"].rank > 0)
        case "matmul" | "dot_product":
            return _product_rank(spec, *operands)
        case "reshape":
            if not (size := constants.shape(given["shape"])[0]):
                raise Mismatch("the size of its SHAPE argument must be a positive constant")
            return size
    return 0


def _product_rank(spec: Spec, a: n.Expr, b: n.Expr) -> int:
    if spec.name == "matmul" and (a.rank, b.rank) not in ((1, 2), (2, 1), (2, 2)):
        raise Mismatch("it needs two matrices, or a matrix and a vector")
    if len({constants.shape(a)[-1], constants.shape(b)[0]} - {None}) > 1:
        raise Mismatch("the extents that it sums over differ")
    return a.rank + b.rank - 2
