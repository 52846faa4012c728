"""A program that replays snapshots: a runner for each entry, and the main program that calls them."""

from dataclasses import replace

from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import by_storage
from fgpt.ir.errors import Position, Problem, Refusal, refuse
from fgpt.ir.intrinsics.libraries import F08
from fgpt.ir.printer import show
from fgpt.ir.printer.statements import StatementPrinter
from fgpt.replay.instrument.copies import free_form
from fgpt.replay.instrument.procedures import allow_output, executable, is_pure
from fgpt.replay.instrument.state import Instrumenter, type_text
from fgpt.replay.instrument.transfer import Item, Scope, alias_of, guarded, indented
from fgpt.replay.instrument.workspace import Folder, Workspace
from fgpt.replay.templating import render
from fgpt.replay.variables import Variables, arguments, name_of

DRIVER = "fgpt_replay.f90"


def with_driver(
    workspace: Workspace, variables: Variables, trace: bool = False, trace_pure: bool = True, flushes: bool = False
) -> Folder:
    """With `trace`, every procedure also records what it wrote, each time that it ends. `flushes` needs gfortran."""
    _check(variables, workspace)
    instrumenter = Instrumenter(workspace, variables, ("get", "put"))
    _demote_programs(workspace, variables)
    if trace:
        _trace(instrumenter, trace_pure)
    external = []
    for number, entry in enumerate(variables.entries, 1):
        found = workspace.unit(entry)
        runner = _Runner(instrumenter.scope(found[1] if found else None), entry).lines(number)
        if entry.module:
            instrumenter.transfers.contain(entry.module, _home(workspace, entry), runner)
        else:
            external += runner
    folder = instrumenter.folder()
    bodies = [procedure.body for procedure in variables.program.procedures.values()]
    mpi = {call.name.removesuffix(F08) for call in walk.find(bodies, n.IntrinsicCall) if call.name.startswith("mpi_")}
    main = render("driver.f90", entries=[entry.key for entry in variables.entries], mpi=mpi, flushes=flushes)
    folder.add(DRIVER, main + free_form(external))
    return folder


def _home(workspace: Workspace, entry: n.Procedure) -> Position:
    found = workspace.unit(entry)
    statements = workspace.top(found[1]).statements if found else []
    return statements[0].pos if statements else entry.pos


def _check(variables: Variables, workspace: Workspace) -> None:
    problems = []
    for entry in variables.entries:
        hint = f"Verify a routine that calls {entry.name} instead."
        if not workspace.unit(entry):
            message = f"{entry.name} is internal, so no driver can call the original"
            problems.append(Problem(entry.pos, message, "Verify its host, or pass --reference isolated."))
        for name, symbol in arguments(entry).items():
            derived = symbol.type.derived
            reason = variables.obstacle(symbol)
            if derived and derived.owner not in variables.program.modules:
                reason = "no module defines its type"
            if reason:
                problems.append(Problem(symbol.pos, f"the driver cannot pass {name} to {entry.name}: {reason}", hint))
    if problems:
        raise Refusal(problems)


def _demote_programs(workspace: Workspace, variables: Variables) -> None:
    """The driver is the main program. One that is an entry becomes a subroutine, one that holds an entry a module."""
    for key, copy, unit in workspace.units():
        if unit.kind == "program" and key in variables.program.modules:
            if key in variables.program.entries:
                hint = "Verify them one at a time."
                raise refuse(unit.header.pos, f"no driver can call both {key} and its internal procedures", hint)
            if any(p.module == key and not (p.host or workspace.unit(p)) for p in variables.procedures):
                message = f"no driver can call the internal procedures of {key}, which use its statement functions"
                raise refuse(unit.header.pos, message, "Pass --reference isolated.")
            copy.replace(unit.header, [f"module {key}"])
            copy.replace(unit.end, ["end module"])
            for statement in executable(unit, variables.program):
                copy.replace(statement, ())
        elif unit.kind == "program" and key in variables.program.entries:
            copy.replace(unit.header, [f"subroutine fgpt_program_{unit.name[:40]}"])
            if unit.end.label:
                copy.insert(unit.contains_statement or unit.end, [f"{unit.end.label} continue"])
            copy.replace(unit.end, ["end subroutine"])
            for statement in unit.statements:
                if statement.text.lower() == "stop":
                    copy.replace(statement, [f"{statement.label or ''} return".strip()])
        elif unit.kind == "program":
            for statement in unit.all_statements():
                copy.replace(statement, ())


class _Runner:
    """Reads the arguments and state, calls the entry, and writes them before and after."""

    def __init__(self, scope: Scope, entry: n.Procedure) -> None:
        self.scope, self.entry = scope, entry
        self.items = [
            # An unallocated actual argument is an absent one.
            Item(name, f"fgpt_a{i}", replace(symbol, optional=False, allocatable=not self._is_pointer(symbol)))
            for i, (name, symbol) in enumerate(arguments(entry).items(), 1)
        ]
        for item in self.items:
            item.symbol.pointer = not item.symbol.allocatable
            if item.symbol.type.base is n.Base.CHARACTER and constants.integer(item.symbol.type.length) is None:
                item.symbol.type = replace(item.symbol.type, length=None)

    def _is_pointer(self, symbol: n.Symbol) -> bool:
        return symbol.pointer and symbol is not self.entry.result

    def lines(self, number: int) -> list[str]:
        entry, scope = self.entry, self.scope
        dummies = self.items[: len(entry.args)]
        name = f"fgpt_program_{entry.name[:40]}" if entry.unit == "program" else entry.name
        call = f"{name}({', '.join(item.code for item in dummies)})"
        before = [*scope.put(dummies), "call fgpt_put_state()"]
        timed = ["call fgpt_tick()", f"{self.items[-1].code} = {call}" if entry.result else f"call {call}"]
        once = ["call fgpt_section('before')", *scope.get(dummies), "call fgpt_get_state()"]
        once += [*guarded("fgpt_run == 1", before), *timed, "call fgpt_tock()"]
        body = [f"nullify ({item.code})" for item in dummies if item.symbol.pointer]
        body += ["do fgpt_run = 1, fgpt_repeat", *indented(once), "end do"]
        body += ["call fgpt_section('after')", *scope.put(self.items), "call fgpt_put_state()"]
        originals = arguments(entry).values()
        declarations = ["integer :: fgpt_run", *map(self._declaration, self.items, originals)]
        declarations += [] if entry.module else self._interface(name)
        return [f"subroutine fgpt_run_{number}() bind(c)", *indented(scope.block(body, declarations)), "end subroutine"]

    def _type(self, symbol: n.Symbol, polymorphic: bool, length: str) -> str:
        derived = symbol.type.derived
        if derived is None:
            return type_text(symbol.type, length)
        name = self.scope.imported(derived.owner, derived.name, alias_of(derived))
        return f"{'class' if polymorphic else 'type'}({name})"

    def _declaration(self, item: Item, original: n.Symbol) -> str:
        type = self._type(item.symbol, original.type.polymorphic, ":")
        storage = "pointer" + ", contiguous" * original.contiguous if item.symbol.pointer else "allocatable, target"
        return f"{type}, {storage} :: {item.code}{_colons(original.rank)}"

    def _interface(self, name: str) -> list[str]:
        entry = self.entry
        lines = []
        for symbol in sorted(arguments(entry).values(), key=lambda s: (s is entry.result, s.rank)):
            length = ":" if symbol.allocatable or symbol.pointer else "*"
            if symbol is entry.result and symbol.type.length:
                length = self._size(symbol.type.length)
            type = self._type(symbol, symbol.type.polymorphic, length)
            own = name if symbol is entry.result else symbol.name
            lines.append(f"{', '.join([type, *StatementPrinter().attributes(symbol)])} :: {own}{self._dims(symbol)}")
        word = "function" if entry.result else "subroutine"
        head = f"{word} {name}({', '.join(symbol.name for symbol in entry.args)})"
        head += "" if entry.bind_c is None else f" bind(c, name={show(n.Literal(entry.bind_c or name, n.STRING))})"
        return ["interface", *indented([head, *indented(["import", *lines]), f"end {word}"]), "end interface"]

    def _dims(self, symbol: n.Symbol) -> str:
        if not by_storage(symbol):
            return _colons(symbol.rank)
        if symbol is not self.entry.result:
            return "(*)"
        return f"({', '.join(':'.join(self._size(e) for e in (d.lower, d.upper) if e) for d in symbol.dims)})"

    def _size(self, expr: n.Expr) -> str:
        """A bound of the result. The dummies that it asks about are declared with assumed shape or are scalars."""

        def settle(node: n.Node) -> n.Node:
            if isinstance(node, n.Var) and node.symbol.storage is n.Storage.MODULE:
                self.scope.imported(node.symbol.owner, node.symbol.name)
            return (isinstance(node, n.Expr) and not node.rank and constants.fold(node)) or node

        return show(walk.rewrite(expr, settle))


def _colons(rank: int) -> str:
    return f"({', '.join(':' * rank)})" if rank else ""


def _trace(instrumenter: Instrumenter, pure_too: bool) -> None:
    variables = instrumenter.variables
    traced = []
    for procedure in variables.procedures:
        hooks = instrumenter.hooks_of(procedure)
        if not hooks or hooks.unit.entries or (is_pure(hooks.unit) and not pure_too):
            continue
        traced.append(hooks.unit)
        mentioned = walk.symbols(procedure.body)
        written = [s for s in variables.effects.procedure(procedure).writes if s in mentioned and _traceable(s)]
        for section, lines in (("enter", hooks.entering), ("leave", hooks.leaving)):
            scope = instrumenter.scope(hooks.unit)
            items = [
                Item(procedure.name if s is procedure.result else name_of(s), _visible(scope, s, i), s)
                for i, s in enumerate(written)
                if not variables.obstacle(s) and (section == "leave" or s is not procedure.result)
            ]
            lines += scope.block(guarded(f"fgpt_trace('{section}', '{procedure.key}')", scope.put(items)))
    allow_output(instrumenter.workspace, traced)


def _traceable(symbol: n.Symbol) -> bool:
    return not (symbol.pointer or (symbol.dims and symbol.dims[-1].assumed_size) or symbol.storage is n.Storage.COMMON)


def _visible(scope: Scope, symbol: n.Symbol, number: int) -> str:
    if symbol.storage is n.Storage.MODULE:
        return scope.imported(symbol.owner, symbol.name, f"fgpt_v{number}")
    return symbol.name
