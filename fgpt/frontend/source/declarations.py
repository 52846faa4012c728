"""Type declarations and DATA, whose values may be long tables that fparser should not scan."""

import re
from typing import Any

from fparser.two import Fortran2003 as f

from fgpt.frontend.source.build import Malformed, node, sequence, word
from fgpt.frontend.source.expressions import Parser, expression
from fgpt.frontend.source.grammar import rule
from fgpt.frontend.source.tables import literals
from fgpt.frontend.source.text import NAME, TYPE_SPEC, outline, remembered, split

_HEAD = re.compile(rf"({TYPE_SPEC})\s*(?:(?:,(.*?))?::|,)?\s*")
_ENTITY = re.compile(rf"({NAME})\s*(\( *\))?\s*(?:\*\s*([0-9]+|\( *\))\s*(\( *\))?)?\s*(?:(=>?)(.*))?")
_INTRINSIC_AS_TYPE = re.compile(
    r"type\s*\(\s*((?:integer|real|complex|logical|character|double\s*precision)\b(?!\$).*)\)", re.I
)
_DATA_SET = re.compile(r"\s*,?([^/]+)/([^/]*)/\s*")


@remembered
def type_spec(text: str) -> Any:
    text = re.sub(r"(?i)^double\s*", "double ", text)
    if match := _INTRINSIC_AS_TYPE.fullmatch(text.strip()):
        return type_spec(match[1])
    return f.Declaration_Type_Spec(re.sub(r"(?i)^byte", "integer(1)", text).strip())


def declaration(text: str, shape: str) -> Any:
    head = _HEAD.match(shape)
    if not head:
        raise Malformed
    attributes = None
    if head[2] is not None:
        items = [_attribute(piece) for piece in split(text[slice(*head.span(2))], head[2])]
        attributes = sequence(rule("Attr_Spec_List"), items)
    entities = [_entity(piece) for piece in split(text[head.end() :], shape[head.end() :])]
    spec = type_spec(text[: head.end(1)])
    return node(rule("Type_Declaration_Stmt"), spec, attributes, sequence(f.Entity_Decl_List, entities))


@remembered
def _attribute(text: str) -> Any:
    if match := re.fullmatch(r"(?i)dimension\s*\((.*)\)", text):
        return node(f.Dimension_Attr_Spec, "DIMENSION", _array_spec(match[1]))
    return rule("Attr_Spec")(text)


@remembered
def _array_spec(text: str) -> Any:
    axes = split(text, outline(text))
    if axes == [".."]:
        raise Malformed("an assumed-rank array cannot be translated", "Write a generic with a specific for each rank.")
    if axes[0].endswith("*") and axes[1:]:  # the implied shape of a named constant
        return sequence(f.Explicit_Shape_Spec_List, [f.Array_Spec(axis) for axis in axes])
    return f.Array_Spec(text.strip())


@remembered
def _entity(text: str) -> Any:
    match = _ENTITY.fullmatch(outline(text))
    if not match:
        raise Malformed
    name, dims, length, late_dims, _, value = (text[slice(*match.span(group))] for group in range(1, 7))
    dims = dims or late_dims
    return node(
        f.Entity_Decl,
        word(f.Name, name),
        _array_spec(dims[1:-1]) if dims else None,
        f.Char_Length(length) if length else None,
        node(f.Initialization, match[5], expression(value)) if match[5] else None,
    )


def data(text: str, shape: str) -> Any:
    sets: list[Any] = []
    at = len("data")
    while at < len(text) or not sets:
        match = _DATA_SET.match(shape, at)
        if not match:
            raise Malformed
        objects, values = (text[slice(*match.span(group))].strip() for group in (1, 2))
        sets.append(node(f.Data_Stmt_Set, f.Data_Stmt_Object_List(objects), literals(values) or _values(values)))
        at = match.end()
    return node(f.Data_Stmt, *sets)


def _values(text: str) -> Any:
    parser = Parser(text)
    values: list[Any] = []
    while not values or parser.accept(","):
        value = _constant(parser)
        values.append(node(f.Data_Stmt_Value, value, _constant(parser)) if parser.accept("*") else value)
    parser.expect("")
    return sequence(f.Data_Stmt_Value_List, values)


def _constant(parser: Parser) -> Any:
    if parser.token in ("+", "-"):
        return node(f.Level_2_Unary_Expr, parser.take(), parser.primary())
    return parser.primary()
