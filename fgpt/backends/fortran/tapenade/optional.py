"""OPTIONAL dummies go: a procedure gets one copy for each set of arguments that its callers give."""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.declarations import rewrite_procedure, with_own_symbols
from fgpt.ir.passes.calls.presence import is_deferred, is_looped, split_calls

Given = tuple[bool | None, ...]  # for each dummy; None where only the run can tell


def split_on_presence(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """Split the calls that become loops, every intrinsic, and every call that is given an allocatable or a pointer."""

    def also(call: Any, actual: n.Expr) -> bool:
        return isinstance(call, n.Intrinsic) or is_deferred(actual)

    return split_calls(procedure, effects, lambda call, _: is_looped(call, effects), also)


def specialise(program: n.Program) -> n.Program:
    """Entries keep their dummies. Internal procedures must have been lifted."""
    return _Specialiser(program).run()


class _Specialiser:
    def __init__(self, program: n.Program) -> None:
        self.program = program
        self.keys: dict[tuple[str, Given], str] = {}
        self.waiting: list[tuple[str, Given]] = []

    def run(self) -> n.Program:
        made: dict[str, list[n.Procedure]] = {key: [] for key in self.program.procedures}
        for key, procedure in self.program.procedures.items():
            if key in self.program.entries or procedure.unit == "block data":
                self._key(key, tuple(None if dummy.optional else True for dummy in procedure.args))
        while self.waiting:
            key, given = self.waiting.pop(0)
            made[key].append(self._copy(self.program.procedures[key], given))
        return replace(self.program, procedures={p.key: p for copies in made.values() for p in copies})

    def _key(self, key: str, given: Given) -> str:
        if (key, given) not in self.keys:
            choice, count = key, 1
            while choice in self.keys.values() or (count > 1 and choice in self.program.procedures):
                count += 1
                choice = f"{key}_{count}"
            self.keys[key, given] = choice
            self.waiting.append((key, given))
        return self.keys[key, given]

    def _copy(self, procedure: n.Procedure, given: Given) -> n.Procedure:
        key = self.keys[procedure.key, given]
        procedure = with_own_symbols(procedure, constants=False)
        known = {dummy: there for dummy, there in zip(procedure.args, given, strict=True) if dummy.optional}
        for symbol, there in known.items():
            symbol.optional = there is None
            if there is False:  # code that a flag guards may still name it
                symbol.storage, symbol.intent, symbol.by_value, symbol.contiguous = n.Storage.LOCAL, None, False, False
                symbol.dims = symbol.dims if symbol.allocatable else build.dims_of([build.ONE] * symbol.rank)
                symbol.type = replace(symbol.type, length=build.ONE if symbol.type.base is n.Base.CHARACTER else None)
        procedure = rewrite_procedure(procedure, lambda node: _decided(node, known))
        procedure = rewrite_procedure(procedure, lambda node: self._call(node, known))
        absent = [symbol for symbol, there in known.items() if there is False]
        args = tuple(dummy for dummy in procedure.args if dummy not in absent)
        name = procedure.name + key.removeprefix(procedure.key)
        return replace(procedure, key=key, name=name, args=args, locals=(*procedure.locals, *absent))

    def _call(self, call: Any, known: dict[n.Symbol, bool | None]) -> Any:
        if not isinstance(call, n.Call | n.FunctionCall) or not isinstance(call.callee, n.ProcedureRef):
            return call
        dummies = self.program.procedures[call.callee.key].args
        given = tuple(not d.optional or _is_given(a, d, known) for a, d in zip(call.args, dummies, strict=True))
        args = tuple(arg for arg, there in zip(call.args, given, strict=True) if there is not False)
        return replace(call, callee=n.ProcedureRef(self._key(call.callee.key, given)), args=args)


def _is_given(actual: n.Expr | None, dummy: n.Symbol, known: dict[n.Symbol, bool | None]) -> bool | None:
    if actual is None:
        return False
    if isinstance(actual, n.Var) and known.get(actual.symbol, True) is not True:
        return known[actual.symbol]
    symbol = walk.last_name(actual) if isinstance(actual, n.Var | n.Component) else None
    return None if symbol and symbol.allocatable and not dummy.allocatable else True  # unallocated counts as absent


def _decided(node: Any, known: dict[n.Symbol, bool | None]) -> Any:
    match node:
        case n.Intrinsic("present", (n.Var(symbol),)) if (there := known.get(symbol)) is not None:
            return n.Literal(there, node.type)
        case n.Paren(n.Literal(bool()) as value):
            return value
        case n.Unary("not", n.Literal() as value):
            return build.negate(value)
        case n.Binary("and" | "or" as op, left, right) if not node.rank:
            for one, other in ((left, right), (right, left)):
                if isinstance(one, n.Literal) and not any(walk.find(other, n.FunctionCall)):
                    return other if one.value == (op == "and") else one
        case n.If(n.Literal(value)) if not any(walk.find(node, n.Label)):
            return node.body if value else node.otherwise
    return node
