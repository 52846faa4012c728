"""Checks the invariants that `nodes` and `forms` state. A failure is a fault in fgpt, never in its input."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.errors import Position
from fgpt.ir.forms import TYPED, Form


class InvalidIR(AssertionError):
    pass


def verify(program: n.Program, form: Form = TYPED, when: str = "") -> None:
    """Raise InvalidIR, listing every broken invariant."""
    faults = [f"the entry {key} is missing" for key in program.entries if key not in program.procedures]
    shared = {s for module in program.modules.values() for s in _members(module.symbols, module.commons)}
    for module in program.modules.values():
        checker = _Checker(program, module.name, module.pos, shared)
        checker.declarations(module.symbols)
        checker.require(all(name in program.modules for name in module.uses), "a module that it uses is missing")
        faults += checker.faults
    for key, procedure in program.procedures.items():
        checker = _Checker(program, key, procedure.pos, shared)
        checker.require(key == procedure.key, f"it is listed under another key than {procedure.key}")
        checker.procedure(procedure)
        for kind in form.gone:
            checker.require(not walk.holds(procedure, kind), f"it still has {getattr(kind, '__name__', kind)}")
        for fault, test in form.faults.items():
            checker.require(not test(procedure), f"it still has {fault}")
        faults += checker.faults
    if faults:
        raise InvalidIR("\n".join([f"invalid IR {when}", *dict.fromkeys(faults)]))


def _members(symbols: Iterable[n.Symbol | None], commons: Iterable[n.Common]) -> Iterator[n.Symbol]:
    yield from filter(None, symbols)
    yield from (member for common in commons for member in common.members)


def _same(a: n.Type, b: n.Type) -> bool:
    """Records may differ by extension."""
    return a.polymorphic or (a.base, a.kind, a.derived) == (b.base, b.kind, b.derived)


class _Checker:
    def __init__(self, program: n.Program, place: str, pos: Position, shared: set[n.Symbol]) -> None:
        self.program, self.place, self.pos, self.shared = program, place, pos, shared
        self.visible: set[n.Symbol] = set()
        self.open: dict[str, bool] = {}  # the named constructs around a statement, and whether each is a loop
        self.faults: list[str] = []

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            self.faults.append(f"{self.pos}: {self.place}: {fault}")

    def procedure(self, procedure: n.Procedure) -> None:
        self.require(not procedure.module or procedure.module in self.program.modules, "its module is missing")
        self.require(not procedure.host or procedure.host in self.program.procedures, "its host is missing")
        scope: n.Procedure | None = procedure
        while scope:
            self.visible.update(_members((*scope.args, scope.result, *scope.locals), scope.commons))
            scope = self.program.procedures.get(scope.host)
        given = (arg for arg in procedure.args if walk.outermost(arg) is not procedure.result)
        self.require(all(arg.storage is n.Storage.DUMMY for arg in given), "an argument is not a dummy")
        self.declarations(list(_members((*procedure.args, procedure.result, *procedure.locals), procedure.commons)))
        self.expressions(procedure.equivalences)
        everything = list(walk.statements(procedure.body))
        labels = Counter(one.number for one in everything if isinstance(one, n.Label))
        names = Counter(one.name for one in everything if isinstance(one, n.Do | n.While | n.Block) and one.name)
        self.require(all(count == 1 for count in (labels + names).values()), "a label or construct name is repeated")
        self.require(all(one.number in labels for one in everything if isinstance(one, n.Goto)), "a label is missing")
        self.body(procedure.body)

    def declarations(self, symbols: Iterable[n.Symbol]) -> None:
        for symbol in symbols:
            self.expressions((symbol.dims, symbol.type.length, symbol.init))
            if symbol.init:
                fits = _same(symbol.type, symbol.init.type) and symbol.init.rank in (0, symbol.rank)
                self.require(fits, f"the initial value of {symbol.name} does not fit it")
            self.require(symbol.init or symbol.storage is not n.Storage.PARAMETER, f"{symbol.name} has no value")

    def body(self, body: n.Body) -> None:
        for stmt in body:
            self.pos = stmt.pos
            own = [var.symbol for var in _introduced(stmt) if var.symbol not in self.visible]
            self.visible.update(own)
            self.declarations(own)
            self.expressions(walk.header(stmt))
            self.statement(stmt)
            name = stmt.name if isinstance(stmt, n.Do | n.While | n.Block) else ""
            if name:
                self.open[name] = not isinstance(stmt, n.Block)
            for inner in walk.bodies(stmt):
                self.body(inner)
            self.open.pop(name, None)
            self.visible.difference_update(own)

    def statement(self, stmt: n.Stmt) -> None:
        match stmt:
            case n.Assign(target, value):
                self.require(walk.root(target), "the target of an assignment is not a variable")
                self.require(_same(target.type, value.type), "a value is not converted to its target's type")
                self.require(value.rank in (0, target.rank), "an assignment's ranks differ")
            case n.If(condition) | n.While(condition):
                self.require(condition.type.base is n.Base.LOGICAL and not condition.rank, "a condition is not logical")
            case n.Where(mask):
                self.require(mask.type.base is n.Base.LOGICAL and mask.rank, "a mask is not a logical array")
            case n.Do(var, start, stop, step):
                self.require(var.type.base is n.Base.INTEGER, "a loop variable is not an integer")
                self.require(
                    all(e.type == var.type and not e.rank for e in (start, stop, step)), "a loop's limits differ"
                )
            case n.Select(value, cases):
                given = [
                    e for c in cases for v in c.values for e in ((v.start, v.stop) if isinstance(v, n.Range) else [v])
                ]
                self.require(all(e.type == value.type for e in given if e), "a case has not its selector's type")
            case n.Exit(name):
                self.require(name in self.open, f"EXIT leaves no construct named {name!r}")
            case n.Cycle(name):
                self.require(self.open.get(name), f"CYCLE is in no loop named {name!r}")
            case n.Call(callee, args):
                self.call(callee, args, None)

    def expressions(self, tree: object) -> None:
        nodes = list(walk.walk(tree))
        indices = {node.var.symbol for node in nodes if isinstance(node, n.ImpliedDo)}
        for node in nodes:
            if isinstance(node, n.Var):
                symbol = walk.outermost(node.symbol) if node.symbol.is_state else node.symbol
                known = symbol in self.visible or symbol in self.shared or symbol in indices
                self.require(known, f"no scope lists {node.symbol.name}")
            elif isinstance(node, n.Expr):
                self.expression(node)

    def expression(self, node: n.Expr) -> None:
        match node:
            case n.Binary(op, left, right):
                power = op == "**" and right.type.base is n.Base.INTEGER and left.type.base in n.REALS
                self.require(op in (*n.ARITHMETIC, *n.COMPARISONS, *n.CONNECTIVES, "//"), f"unknown operator {op}")
                self.require(left.type == right.type or power, f"the operands of {op} differ in type")
                self.require(left.rank == right.rank or not (left.rank and right.rank), f"the ranks of {op} differ")
                self.require(op not in n.ARITHMETIC or left.type.base in n.NUMBERS, f"{op} is not given numbers")
                self.require((op in n.CONNECTIVES) == (left.type.base is n.Base.LOGICAL), f"{op} and logicals")
            case n.Index(base, subscripts):
                rank = base.field.rank if isinstance(base, n.Component) else base.rank
                self.require(rank == len(subscripts), "the subscripts do not fit the array")
                given = [s for s in subscripts if isinstance(s, n.Expr)]
                self.require(all(s.type.base is n.Base.INTEGER for s in given), "a subscript is not an integer")
            case n.Component(base, field):
                self.require(base.type.derived and field in base.type.derived.fields, f"no component {field.name}")
            case n.Structure(values, type):
                self.require(type.derived and len(values) == len(type.derived.fields), "a constructor lacks values")
            case n.ArrayConstructor(items, type):
                given = [item for item in items if isinstance(item, n.Expr)]
                self.require(all(_same(type, item.type) for item in given), "a constructor's item is not converted")
            case n.ProcedureRef(key):
                self.require(key in self.program.procedures, f"the procedure {key} is missing")
            case n.Binding(on, name):
                self.require(on.type.derived and name in on.type.derived.bindings, f"the binding {name} is missing")
            case n.FunctionCall(callee, args, type):
                self.call(callee, args, type)

    def call(self, callee: n.Expr, args: tuple[n.Expr | None, ...], result: n.Type | None) -> None:
        self.require(callee.type.base is n.Base.PROCEDURE, "what is called is not a procedure")
        procedure = self.program.procedures.get(callee.key) if isinstance(callee, n.ProcedureRef) else None
        if procedure:
            if procedure.result and not result and args and (last := args[-1]):
                args, result = args[:-1], last.type
            self.require(len(args) == len(procedure.args), f"{procedure.key} is given too few or too many arguments")
            self.require(result == (procedure.result and procedure.result.type), f"{procedure.key} has another result")
            for dummy, value in zip(procedure.args, args, strict=False):
                added = dummy.hidden or dummy.part_of  # by a pass, which leaves it out with what it stands beside
                null = isinstance(value, n.Intrinsic) and value.name == "null"
                fits = null or _same(dummy.type, value.type) if value else dummy.optional or added
                self.require(fits, f"the argument {dummy.name} of {procedure.key} does not fit")


def _introduced(stmt: n.Stmt) -> Iterable[n.Var]:
    """The names that a construct brings with it."""
    if isinstance(stmt, n.SelectType):
        return [case.name for case in (*stmt.cases, stmt.default) if case]
    return stmt.locals if isinstance(stmt, n.Block) else stmt.names if isinstance(stmt, n.Associate) else ()
