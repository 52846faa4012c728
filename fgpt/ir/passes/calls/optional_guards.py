"""For JAX, which computes both sides of a branch: test that an OPTIONAL argument is present before it is used.

The Fortran may rely on a switch that JAX traces, such as an integer argument or a saved flag.
"""

from dataclasses import replace

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.walk import find, header, map_bodies, symbols, walk


def guard_optionals(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    if not any(argument.optional for argument in procedure.args):
        return procedure
    asked = _asked(procedure.body)

    def guarded(stmt: n.Stmt, conditions: tuple[n.Expr, ...]) -> n.Stmt:
        saved = any(s.is_state and s.type.base is n.Base.LOGICAL for s in symbols(conditions))
        tested = _asked(conditions) | (set() if saved else asked)
        unsure = [s for s in _used(header(stmt), effects) if conditions and s not in tested | _asked(header(stmt))]
        tests = [intrinsics.make("present", n.Var(symbol)) for symbol in unsure]
        inner = (*conditions, *tests, *([stmt.condition] if isinstance(stmt, n.If) else []))
        if not isinstance(stmt, n.Where | n.Forall):
            stmt = map_bodies(stmt, lambda body: [guarded(each, inner) for each in body])
        if not unsure:
            return stmt
        message = n.Literal(f"{' or '.join(symbol.name for symbol in unsure)} is used, but is absent", n.STRING)
        return n.If(build.connect("and", tests), (stmt,), (n.Stop(message, True, pos=stmt.pos),), pos=stmt.pos)

    return replace(procedure, body=tuple(guarded(stmt, ()) for stmt in procedure.body))


def _asked(tree: object) -> set[n.Symbol]:
    return {symbol for call in find(tree, n.Intrinsic) if call.name == "present" for symbol in symbols(call)}


def _used(stmt: n.Stmt, effects: Effects) -> list[n.Symbol]:
    """The optional arguments that a statement cannot do without. It may hand one on as optional, or MERGE it away."""
    spared: set[n.Symbol] = set()
    for node in walk(stmt):
        if isinstance(node, n.Call | n.FunctionCall):
            callee = effects.callee(node)
            spared.update(symbols([a for f, a in pairs(node, callee) if f.optional] if callee else node))
        elif isinstance(node, n.Intrinsic | n.IntrinsicCall):
            spared.update(arg.symbol for arg in node.args[1:] if isinstance(arg, n.Var))
            spared.update(symbols(node) if node.name == "merge" else ())
        elif isinstance(node, n.Binary) and node.op in ("and", "or"):
            spared.update(symbols(node))
    plain = isinstance(stmt, n.Assign | n.Call | n.If)
    return [symbol for symbol in symbols(stmt) if plain and symbol.optional and symbol not in spared]
