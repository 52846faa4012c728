"""Statements other than loops."""

import ast
from dataclasses import replace
from typing import Any

from fgpt.frontend.numpy import calls, expressions, indexing, loops, operators, sources
from fgpt.frontend.numpy.errors import STATE_HINT, Ended, Fails, Unsupported
from fgpt.frontend.numpy.library.arrays import as_array
from fgpt.frontend.numpy.liveness import assigned
from fgpt.frontend.numpy.reader import RESULT, Reader
from fgpt.frontend.numpy.values import Library, Opaque, Record, Value, describe, memory, number, operand
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear

_WORDS = {"FunctionDef": "a nested function", "ClassDef": "a class", "Try": "`try`", "Match": "`match`"}


def block(r: Reader, body: list[ast.stmt]) -> None:
    frame, b = r.frame, r.b
    assert frame.function
    liveness = frame.function.liveness
    for stmt in body:
        b.pos, frame.after = frame.file.pos(stmt), liveness.after[stmt]
        frame.during = frame.after | liveness.before[stmt]
        for text in frame.file.comments_above(stmt.lineno):
            if not loops.is_directive(text):
                b.emit(n.Comment(f" {text}"))
        try:
            _statement(r, stmt)
        except Unsupported as error:
            if isinstance(error, Fails) and r.conditional:
                b.stop(str(error))
                raise Ended from None
            r.report(error)
            r.names |= {r.key(name): Opaque() for name in assigned([stmt])}
            if isinstance(stmt, ast.Return):
                _return(r, Opaque())


def _statement(r: Reader, stmt: ast.stmt) -> None:
    match stmt:
        case ast.Assign(targets, value):
            thing = expressions.evaluate(r, value)
            if len(targets) > 1 or isinstance(targets[0], ast.Tuple | ast.List) or calls.may_write(r, targets):
                thing = r.b.named(thing, targets[0].id if isinstance(targets[0], ast.Name) else "item")
            for target in targets:
                assign(r, target, thing)
        case ast.AnnAssign(target, _, value):
            if value:
                assign(r, target, expressions.evaluate(r, value))
        case ast.AugAssign():
            _augment(r, stmt)
        case ast.Expr(value):
            expressions.evaluate(r, value)
        case ast.If(test, body, otherwise):
            after, condition = r.frame.after, operators.truth(expressions.evaluate(r, test))
            r.branch(condition, lambda: block(r, body), lambda: block(r, otherwise), after)
        case ast.For() | ast.While():
            loops.loop(r, stmt)
        case ast.Break() | ast.Continue():
            if not r.frame.loops:
                raise Unsupported("this jump is not in a loop")
            r.frame.loops[-1].edges.append(r.edge())
            r.b.emit((n.Exit if isinstance(stmt, ast.Break) else n.Cycle)(r.frame.loops[-1].name))
            raise Ended
        case ast.Return(value):
            _return(r, value and expressions.evaluate(r, value))
        case ast.Raise(error):
            r.b.stop(_message(error))
            raise Ended
        case ast.Assert(test, text):
            with r.b.only_if(build.negate(operators.truth(expressions.evaluate(r, test)))):
                r.b.stop(f"AssertionError: {_message(text or test)}")
        case ast.With([ast.withitem(ast.Call(f), None)], body) if expressions.evaluate(r, f) == Library(
            "numpy.errstate"
        ):
            block(r, body)
        case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
            for name in assigned(targets):
                r.names.pop(r.key(name), None)
        case ast.Import() | ast.ImportFrom():
            r.names |= {r.key(name): Opaque() for name in sources.imports(stmt)}
            raise Unsupported("an import inside a function is not supported", "Move it to the top of the file.")
        case ast.Global() | ast.Nonlocal():
            raise Unsupported("a function cannot assign to a name outside it", STATE_HINT)
        case ast.Pass():
            pass
        case _:
            if isinstance(stmt, ast.FunctionDef | ast.ClassDef):
                r.names[r.key(stmt.name)] = Opaque()
            raise Unsupported(f"{_WORDS.get(type(stmt).__name__, 'this statement')} cannot be translated")


def _return(r: Reader, thing: Any) -> None:
    assert r.frame.function
    r.names[r.key(RESULT)] = r.b.named(thing, r.frame.function.source.name)
    r.frame.returns.edges.append(r.edge())
    r.b.emit(n.Exit(r.frame.returns.name))
    raise Ended


def _message(error: ast.expr | None) -> str:
    match error:
        case ast.Constant(str(text)):
            return text
        case ast.Call(kind, [first, *_]):
            name = ast.unparse(kind).rpartition(".")[2]
            return _message(first) if name == "FortranStop" else f"{name}: {_message(first)}"
        case ast.BinOp(left, ast.Add()):
            return _message(left)
    return ast.unparse(error) if error else ""


def assign(r: Reader, target: ast.expr, thing: Any) -> None:
    match target:
        case ast.Name(name):
            r.bind(r.key(name), thing)
        case ast.Tuple(parts) | ast.List(parts):
            for part, item in zip(parts, r.b.named(_unpacked(r, thing, len(parts)), "item"), strict=True):
                assign(r, part, item)
        case ast.Attribute(owner, name):
            r.bind(_field(expressions.evaluate(r, owner), name), thing)
        case ast.Subscript():
            _store(r, _place(r, target), as_array(r.b, thing))
        case _:
            raise Unsupported("this cannot be assigned to")


def _unpacked(r: Reader, thing: Any, count: int) -> tuple[Any, ...]:
    if isinstance(thing, Value) and thing.axes and linear(thing.axes[-1].size).value in (None, count):
        r.b.require_equal(thing.axes[-1].size, build.integer(count))
        return tuple(indexing.subscript(r.b, thing, number(k)) for k in range(count))
    if not isinstance(thing, tuple) or len(thing) != count:
        raise Unsupported(f"{describe(thing)} cannot be unpacked into {count} names", "Fix the number of names.")
    return thing


def _field(owner: Any, name: str) -> tuple[Any, str]:
    if isinstance(owner, sources.File):
        raise Unsupported(f"{owner.name}.{name} is a constant", STATE_HINT)
    if owner is None:
        raise Fails("None has no attributes", "Give it a value first.")
    if not isinstance(owner, Record) or name not in owner.fields:
        raise Unsupported(f"no attribute {name} is declared here", "Declare it in model.py or _types.py.")
    return owner.key, name


def _place(r: Reader, target: ast.Subscript) -> Value:
    array = expressions.evaluate(r, target.value)
    if isinstance(array, tuple):
        raise Unsupported("a list cannot be changed", "Use an array.")
    if not operand(array).view:
        raise Unsupported("this writes to a temporary copy, which is lost", "Index the array in one pair of brackets.")
    return indexing.subscript(r.b, array, expressions.subscripts(r, target.slice))


def _store(r: Reader, place: Value, value: Value) -> None:
    if value.axes and value.mask != place.mask:
        message = "an array can be assigned through a mask only if it is indexed by the same mask"
        raise Unsupported(message, "Write a[mask] = b[mask], or np.copyto(a, b, where=mask).")
    r.b.write(place, value, place.mask)


def _augment(r: Reader, stmt: ast.AugAssign) -> None:
    target, b = stmt.target, r.b
    if isinstance(target, ast.Subscript):
        key, place = None, _place(r, target)
    elif isinstance(target, ast.Name):
        key = r.key(target.id)
        place = operand(r.get(key))
    else:
        key = _field(expressions.evaluate(r, target.value), target.attr)
        place = operand(r.get(key))
    old = b.hold(place) if not place.view and calls.may_write(r, [stmt.value]) else place
    new = operand(expressions.arithmetic(r, stmt.op, old, expressions.evaluate(r, stmt.value)))
    if key and not place.axes:
        r.bind(key, new)
        return
    order = (n.Base.LOGICAL, n.Base.INTEGER, n.Base.REAL, n.Base.COMPLEX, n.Base.CHARACTER)
    if place.axes and place.narrowest != 0 and order.index(new.base) > order.index(place.base):
        raise Unsupported(
            f"NumPy cannot update {describe(place)} with {describe(new)}", "Give the array a wider dtype."
        )
    if key and place.narrowest == 0:
        # A scalar is replaced and an array changed in place, which comes to the same only if nothing else sees it.
        r.frame.after -= {key[1]} if isinstance(target, ast.Name) else set()
        r.names[key] = None
        if any(memory(value.element) in b.aliases(place) for value in b.live()):
            raise Unsupported("this may change an array in place or replace a scalar", "Start with an array.")
        r.bind(key, new)
    elif key and place.mask is not None:
        b.write(replace(place, mask=None), new, place.mask)
    else:
        _store(r, place, new)
