"""One entry, with all that it calls, as one procedure."""

import ast
from typing import Any

from fgpt.backends.names import fortran_name
from fgpt.frontend.numpy import calls, expressions, records, statements
from fgpt.frontend.numpy.declarations import Declarations
from fgpt.frontend.numpy.errors import Ended, Unsupported
from fgpt.frontend.numpy.reader import Frame, Reader
from fgpt.frontend.numpy.signatures import Signature
from fgpt.frontend.numpy.values import Record, Value, describe
from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal

_CALLER = ("caller",)


def procedure(declarations: Declarations, signature: Signature) -> n.Procedure:
    function, name = signature.function, fortran_name(signature.name)
    frame = Frame(function.file, _CALLER, during=frozenset({*signature.arguments, "model "}))
    r = Reader(name, declarations, frame, expressions.evaluate, statements.block, statements.assign)
    r.b.pos = pos = function.file.pos(function.source)
    model = r.names[_CALLER, "model "] = _model(r)
    for key, symbol in signature.arguments.items():
        r.names[_CALLER, key] = records.given(r, n.Var(symbol))
        if signature.declared and key not in signature.written:
            r.b.read_only[symbol] = f"{key} is an input of {name}", 'Use a .copy(), or declare it intent="inout".'
    start = dict(r.names)
    try:
        given = [*[model] * signature.takes_state, *(start[_CALLER, key] for key in signature.arguments)]
        returned = calls.inline(r, function, given, {}, _CALLER)
        _finish(r, signature, start, returned)
    except Ended:
        pass
    except Unsupported as error:
        r.report(error)
    if r.problems:
        raise Refusal(r.problems)
    _keep_outputs(r, signature, start)
    result = signature.result[1] if signature.result else None
    arguments = tuple(signature.arguments.values())
    body, declared = r.b.finish({symbol.name for symbol in (*arguments, *filter(None, [result]))})
    doc = (ast.get_docstring(function.source) or "").partition("\n\n")
    text = doc[2].rpartition("\n\n")[0] if doc[0].startswith(("SUBROUTINE", "FUNCTION", "PROGRAM")) else "".join(doc)
    module = fortran_name(function.file.name)
    return n.Procedure(name, name, arguments, result, declared, body, module, doc=text, pos=pos, end=pos)


def _model(r: Reader) -> Record:
    model = Record("model", tuple(r.declarations.groups))
    for name, variables in r.declarations.groups.items():
        r.names["model", name] = group = Record(("model", name), tuple(variables))
        r.names |= {(group.key, key): records.given(r, n.Var(symbol)) for key, symbol in variables.items()}
    return model


def _finish(r: Reader, signature: Signature, start: dict[Any, Any], returned: Any) -> None:
    if not signature.declared:
        _infer_outputs(r, signature, returned)
    count = len(signature.returns)
    if count > 1 and (not isinstance(returned, tuple) or len(returned) != count):
        raise Unsupported(f"{signature.name} must return {', '.join(signature.returns)}", "Or change ENTRIES.")
    outputs = dict(zip(signature.returns, returned if count > 1 else [returned], strict=False))
    results = records.Results(r, start)
    if signature.result:
        key, symbol = signature.result
        old = records.given(r, n.Var(symbol))
        start |= {key: thing for key, thing in r.names.items() if key not in start}
        results.add(key, n.Var(symbol), old, outputs.get(key), False)
    for key, symbol in signature.arguments.items():
        old, count = start[_CALLER, key], len(results.changes)
        results.add(key, n.Var(symbol), old, outputs.get(key, old), False)
        if signature.declared and key not in signature.written:
            del results.changes[count:]  # the caller never sees them
    for name, variables in r.declarations.groups.items():
        group = "model", name
        if r.names[group] != start[group]:
            raise Unsupported(f"m.{name} itself is replaced", "Assign to its variables.")
        for key, symbol in variables.items():
            results.add(f"m.{name}.{key}", n.Var(symbol), start[group, key], r.names[group, key], True)
    results.store()


def _infer_outputs(r: Reader, signature: Signature, returned: Any) -> None:
    """A function returns nothing, one value, or new values for those of its arguments that its last line names."""
    last = signature.function.source.body[-1]
    value = last.value if isinstance(last, ast.Return) else None
    names = [ast.unparse(item) for item in (value.elts if isinstance(value, ast.Tuple) else filter(None, [value]))]
    if returned is None:
        return
    if names and set(names) <= signature.arguments.keys():
        signature.returns = tuple(names)
        return
    hint = "Declare the entry and its outputs in ENTRIES."
    if not isinstance(returned, Value) or not all(r.b.is_declarable(axis.size) for axis in returned.axes):
        raise Unsupported(f"the outputs of {signature.name} do not follow from {describe(returned)}", hint)
    dims = build.dims_of(axis.size for axis in returned.axes)
    symbol = n.Symbol("result", returned.stored_type, dims, owner=r.b.key, pos=r.b.pos)
    signature.result, signature.returns = ("result", symbol), ("result",)


def _keep_outputs(r: Reader, signature: Signature, start: dict[Any, Any]) -> None:
    """The method gives back what the NumPy one does, even if no statement changes it."""
    written = {walk.root(getattr(stmt, "target", None)) for stmt in walk.statements(r.b.finished())}
    idle = [signature.arguments[key] for key in signature.arguments if key in signature.written]
    state = [symbol for variables in r.declarations.groups.values() for symbol in variables.values()]
    if signature.writes_state and not written & set(state):
        idle += sorted(state, key=lambda symbol: (symbol.allocatable, symbol.type.base is not n.Base.REAL))[:1]
    for symbol in idle:
        if symbol not in written and symbol.intent != "out":
            test = "present" if symbol.optional else "allocated" if symbol.allocatable else ""
            with r.b.only_if(intrinsics.make(test, n.Var(symbol)) if test else None):
                r.b.emit(n.Assign(n.Var(symbol), n.Var(symbol)))
