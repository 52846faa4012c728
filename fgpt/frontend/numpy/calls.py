"""Calls. A function of the package is read again at each, so its arguments are the caller's own arrays and records."""

import ast
import inspect
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fgpt.frontend.numpy import library, records
from fgpt.frontend.numpy.builder import Gap
from fgpt.frontend.numpy.errors import STATE_HINT, Ended, Unsupported
from fgpt.frontend.numpy.joins import Junction
from fgpt.frontend.numpy.library.arrays import shape
from fgpt.frontend.numpy.reader import RESULT, Frame, Loop, Reader
from fgpt.frontend.numpy.sources import Class, Constant, Function
from fgpt.frontend.numpy.values import Library, Opaque, Record, Rows, Value, describe, leaves, memory, whole
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.ranges import Facts
from fgpt.ir.walk import symbols


def call(r: Reader, node: ast.Call) -> Any:
    callee = r.evaluate(node.func)
    names = [keyword.arg for keyword in node.keywords if keyword.arg]
    if len(names) < len(node.keywords):
        raise Unsupported("** in a call cannot be translated", "Name the arguments.")
    if callee == Library("print"):
        node = _printed(node)
    if isinstance(callee, Library):
        library.check(callee.name)
    given = [*node.args, *(keyword.value for keyword in node.keywords)]
    if isinstance(callee, library.Method) and may_write(r, given):
        callee = replace(callee, owner=r.b.named(callee.owner, "values"))
    values = in_order(r, given)
    args = values[: len(values) - len(names)]
    keywords = dict(zip(names, values[len(args) :], strict=True))
    key = (*r.frame.path, node, *r.unrolled)
    match callee:
        case Function():
            return inline(r, callee, args, keywords, key)
        case Class():
            return records.made(r, key, r.declarations.derived(callee), (), args, keywords)
        case library.Method("array", Class() as record):
            axes = shape(r.b, args[0]) if args else ()
            return records.made(r, key, r.declarations.derived(record), axes, args[1:], keywords)
        case Library("ft.Parts"):
            return records.parts(r, key, keywords)
        case Library("ft.table"):
            return r.b.table(r.declarations.table(node))
        case Library():
            return library.call(r.b, callee.name, args, keywords)
        case library.Method():
            return library.call(r.b, callee.name, (callee.owner, *args), keywords)
    raise Unsupported(f"{describe(callee)} cannot be called")


def _printed(node: ast.Call) -> ast.Call:
    """The parts of an f-string are printed one after another."""
    parts = [part for arg in node.args for part in (arg.values if isinstance(arg, ast.JoinedStr) else [arg])]
    return ast.Call(node.func, [x.value if isinstance(x, ast.FormattedValue) else x for x in parts], node.keywords)


def _arguments(r: Reader, function: Function, args: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    spec, kind = function.source.args, inspect.Parameter
    if spec.vararg or spec.kwarg or function.source.decorator_list:
        raise Unsupported(f"{function.source.name} has a decorator, *args or **kwargs", "Write a plain function.")
    kinds = [kind.POSITIONAL_ONLY] * len(spec.posonlyargs) + [kind.POSITIONAL_OR_KEYWORD] * len(spec.args)
    defaults = [*[None] * (len(kinds) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]
    parameters = [
        kind(parameter.arg, how, default=default or kind.empty)
        for parameter, how, default in zip(
            function.parameters, [*kinds, *[kind.KEYWORD_ONLY] * len(spec.kwonlyargs)], defaults, strict=True
        )
    ]
    try:
        bound = inspect.Signature(parameters).bind(*args, **keywords).arguments
    except TypeError as error:
        raise Unsupported(f"in the call of {function.source.name}: {error}", "Fix the call.") from None
    for parameter in parameters:
        if parameter.name not in bound:
            default = Constant(function.file, f"{function.source.name}_{parameter.name}", parameter.default)
            bound[parameter.name] = constant_value(r, r.declarations.defaults.setdefault(parameter.default, default))
    return bound


def inline(
    r: Reader, function: Function, args: Sequence[Any], keywords: dict[str, Any], path: tuple[Hashable, ...]
) -> Any:
    b, caller, name = r.b, r.frame, function.source.name
    path = (*path, function)
    if path.count(function) > 1:
        raise Unsupported(f"{name} is recursive", "Write it as a loop.")
    r.names |= {(path, key): b.named(thing, key) for key, thing in _arguments(r, function, args, keywords).items()}
    frame = Frame(function.file, path, function, caller.live(caller.during), returns=Loop(b.label(name)))
    junction = Junction(b)
    with r.using(frame=frame), b.into() as body:
        b.emit(n.Comment(f" {function.file.name}.{name}"))
        with suppress(Ended):
            r.block(function.node.body)
            r.names[path, RESULT] = None
            frame.returns.edges.append(r.edge())
    b.pos = junction.pos
    edges = frame.returns.edges
    if body and body[-1] == n.Exit(frame.returns.name):
        body.pop()
    b.emit(n.Block((Gap(body),), name=frame.returns.name) if len(edges) > 1 or _jumps(body, edges) else Gap(body))
    if not edges:
        raise Ended
    r.names = junction.join(edges, frame.live([RESULT]))
    try:
        return r.get((path, RESULT))
    finally:
        r.names = {key: thing for key, thing in r.names.items() if key[0] != path}


def _jumps(body: list[n.Stmt], edges: Sequence[Any]) -> bool:
    """Whether the only return is not at the end."""
    return bool(edges) and not (isinstance(body[-1], Gap) and body[-1].filling is edges[0].gap)


def constant_value(r: Reader, found: Constant) -> Any:
    """What a name at the top level of a file stands for. Reals and tables keep their names."""
    if found not in r.constants:
        b, pos = r.b, r.b.pos
        r.constants[found] = Opaque(f"{found.name} is defined by itself")
        saved = b.loops, b.hopes
        b.pos, b.loops, b.hopes = found.file.pos(found.node), [], None
        try:
            with r.using(frame=Frame(found.file, (found,)), names={}, conditional=False), b.into(facts=Facts()) as body:
                r.constants[found] = _parameter(r, found, r.evaluate(found.node))
            r.prologue += body
        except Unsupported as error:
            r.report(error)
            r.constants[found] = Opaque()
        finally:
            b.pos, (b.loops, b.hopes) = pos, saved
    if isinstance(thing := r.constants[found], Opaque):
        raise Unsupported(thing.reason)
    return thing


def _parameter(r: Reader, found: Constant, thing: Any) -> Any:
    if isinstance(thing, Record):
        raise Unsupported("a record cannot be made outside a function", STATE_HINT)
    if isinstance(thing, Value) and not thing.view and thing.present is None:
        path = memory(thing.element)
        init = path[0].init if path and replace(thing, view=True) == whole(n.Var(path[0]), thing.axes) else None
        if not thing.axes and thing.base is n.Base.REAL and constants.evaluate(thing.element) is not None:
            init = thing.element
        if init is not None:
            dims = path[0].dims if thing.axes else ()
            symbol = r.declarations.parameter(found, thing.type, dims, init)
            thing = replace(whole(n.Var(symbol), thing.axes), weak=thing.weak)
    thing = r.b.named(thing, found.name)
    for symbol in symbols([value.element for value in leaves(thing) if value.axes]):
        r.b.read_only[symbol] = f"{found.file.name}.{found.name} is a constant", STATE_HINT
    return thing


def may_write(r: Reader, nodes: Sequence[ast.AST]) -> bool:
    """Whether these may call a function of the package, which could change an array in place."""
    for node in (inner for outer in nodes for inner in ast.walk(outer) if isinstance(inner, ast.Call)):
        top = node.func
        while isinstance(top, ast.Attribute):
            top = top.value
        if isinstance(top, ast.Name):
            if r.key(top.id) in r.names:
                if top is node.func:
                    return True
            elif not isinstance(r.frame.file.find(top.id), Library | None):
                return True
    return False


def in_order(r: Reader, nodes: Sequence[ast.expr]) -> tuple[Any, ...]:
    """From left to right. A formula reads its arrays only when it is used, so a later call needs it held."""
    last = max((k for k in range(1, len(nodes)) if may_write(r, [nodes[k]])), default=0)
    found: list[Any] = []
    for k, node in enumerate(nodes):
        thing = r.evaluate(node.value if isinstance(node, ast.Starred) else node)
        thing = r.b.named(thing, "values") if k < last else thing
        if isinstance(node, ast.Starred) and not isinstance(thing, tuple | Rows):
            raise Unsupported(f"{describe(thing)} cannot be unpacked with *", "Pass its items one by one.")
        found += thing if isinstance(node, ast.Starred) and isinstance(thing, tuple) else [thing]
    return tuple(found)
