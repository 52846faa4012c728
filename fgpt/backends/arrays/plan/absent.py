"""Code that no point takes still runs under its mask, where it must not touch an argument that is absent."""

from typing import Any

from fgpt.backends.arrays.plan.place import Place
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import pairs
from fgpt.ir.walk import children, header, outermost, root


def doubtful(at: Place, stmt: n.Stmt) -> list[n.Symbol]:
    """The optional arguments that the statement itself cannot do without, and that no IF around it has asked for."""
    if not at.scope.speculative or not any(argument.optional for argument in at.procedure.args):
        return []
    used: dict[n.Symbol, None] = {}
    asked: set[n.Symbol | None] = set()
    stack: list[Any] = [header(stmt)]
    while stack:
        match node := stack.pop():
            case n.Var(symbol):
                used[outermost(symbol)] = None
            case n.Intrinsic("present", (subject, *_)):
                asked.add(root(subject))
            case n.Call() | n.FunctionCall() if callee := at.effects.callee(node):
                stack += [actual for formal, actual in pairs(node, callee) if not outermost(formal).optional]
            case n.Intrinsic("merge", (_, _, test)) | n.Binary("and" | "or", test, _) if test and at.of(test).fixed:
                stack.append(test)  # Python evaluates the others only if it must
            case n.Intrinsic(name, args) | n.IntrinsicCall(name, args):
                needed = [not each.optional for each in intrinsics.TABLE[name].signature if each.name != "kind"]
                stack += [arg for arg, flag in zip(args, needed, strict=False) if arg and flag]
            case _:
                stack += children(node)
    return [x for x in used if x.optional and x not in asked and presence([x]) not in at.scope.switches]


def presence(symbols: list[n.Symbol]) -> n.Expr:
    return build.connect("and", [intrinsics.make("present", n.Var(symbol)) for symbol in symbols])
