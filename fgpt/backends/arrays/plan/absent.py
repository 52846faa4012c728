"""Code that no point takes still runs under its mask, where it must not touch what is absent or not allocated."""

from typing import Any

from fgpt.backends.arrays.plan.place import Place
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import pairs
from fgpt.ir.walk import children, header, outermost, root, symbols


def doubtful(at: Place, stmt: n.Stmt) -> list[n.Symbol]:
    """What the statement itself cannot do without, and no IF around it has asked for.

    That is any optional argument. Most allocatable arrays are always there, so they count only under a traced switch.
    """
    optional = at.scope.speculative and any(argument.optional for argument in at.procedure.args)
    if not optional and not at.scope.switched:
        return []
    used: dict[n.Symbol, None] = {}
    asked: set[n.Symbol | None] = set()
    stack: list[Any] = [header(stmt)]
    while stack:
        match node := stack.pop():
            case n.Var(symbol):
                used |= dict.fromkeys([outermost(symbol), symbol])
            case n.Intrinsic("present" | "allocated", (subject, *_)):
                asked.add(root(subject))
            case n.Call() | n.FunctionCall() if callee := at.effects.callee(node):
                stack += [x for f, x in pairs(node, callee) if not (outermost(f).optional or f.allocatable)]
            case n.Intrinsic("merge", (_, _, test)) | n.Binary("and" | "or", test, _) if test and at.of(test).fixed:
                stack.append(test)  # Python evaluates the others only if it must
            case n.Intrinsic(name, args) | n.IntrinsicCall(name, args):
                needed = [not each.optional for each in intrinsics.TABLE[name].signature if each.name != "kind"]
                stack += [arg for arg, flag in zip(args, needed, strict=False) if arg and flag]
            case _:
                stack += children(node)
    reshaped = at.effects.of(at.procedure.body).reshapes
    arrays = {x for x in used if at.scope.switched and x.allocatable and x.rank and not (x.temporary or x in reshaped)}
    found = (x for x in used if (x.optional or x in arrays) and x not in asked)
    return [x for x in found if presence([x]) not in at.scope.switches]


def presence(variables: list[n.Symbol]) -> n.Expr:
    tests = (intrinsics.make("present" if x.optional else "allocated", n.Var(x)) for x in variables)
    return build.connect("and", tests)


def is_switch(at: Place, condition: n.Expr) -> bool:
    """Whether it tests only options that the procedure is given, such as the number of a scheme."""
    written = at.effects.of(at.procedure.body).writes
    return all(not (x.rank or x.part_of or x.type.base in n.REALS or x in written) for x in symbols(condition))
