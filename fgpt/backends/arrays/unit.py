"""What the translations of all procedures of one program share."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import procedures, scans
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.files import Files
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.layout import Layout
from fgpt.backends.arrays.variants import Variant, Variants
from fgpt.backends.python import literals
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear
from fgpt.ir.analysis.dependence import Dependences, LoopClass
from fgpt.ir.analysis.directives import Directives
from fgpt.ir.analysis.effects import is_print
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.else_if_chains import split_chain
from fgpt.ir.passes.derivatives.solvers import Solver
from fgpt.ir.passes.loops.counters import count_by_subscript
from fgpt.ir.passes.loops.last_values import note_trips
from fgpt.ir.passes.loops.output_lists import split_list
from fgpt.ir.passes.loops.scalarise import scalarise
from fgpt.ir.passes.pipeline import Lowered
from fgpt.ir.walk import bodies, find, header, statements
from fgpt.options import Options

Rewrite = tuple[n.Body, list[n.Symbol]]  # statements, and the temporaries that they add


class Unit:
    def __init__(self, lowered: Lowered, jax: bool, options: Options) -> None:
        self.lowered, self.program, self.jax, self.options = lowered, lowered.program, jax, options
        self.dependences = Dependences(self.program)
        self.effects, self.flow = self.dependences.effects, self.dependences.flow
        self.layout = Layout(self.program)
        self.place_of, self.record_name = self.layout.place_of, self.layout.record_name
        self.needed: set[n.Symbol] = set()  # JAX: what must not be traced
        self.may_stop = any(build.contains(procedure, n.Stop) for procedure in self.program.procedures.values())
        self.tables, self.files = literals.Tables(), Files(self.program, jax, self.layout)
        self.variants = Variants(self, partial(procedures.translate, self))
        self.stops: dict[str, int] = {}
        self.slices: dict[tuple[n.Symbol, n.Symbol, tuple[int, Linear]], n.Symbol] = {}
        self.noted: dict[tuple[int, n.Symbol], n.Symbol] = {}  # the trip that each loop's leftovers come from
        self.chained: set[int] = set()  # the IFs around the parts of long chains
        self._classes: dict[int, LoopClass] = {}
        self._rewrites: dict[tuple[int, str], Rewrite] = {}
        self._generations: dict[int, int] = {}
        self._flags: dict[int, n.Symbol] = {}
        self._weights: dict[str, int] = {}
        self._sequential = {
            id(loop)
            for key, procedure in self.program.procedures.items()
            for loop in statements(procedure.body)
            if isinstance(loop, n.Do) and not lowered.loops[key, loop.name].independent
        }

    # ------------------------------------------------------------ procedures

    def parameters(self, procedure: n.Procedure, entry: bool = False) -> list[n.Symbol]:
        """A scalar that is only a result is not passed in."""
        exposed, replaced = self.flow.procedure(procedure)

        def is_output(s: n.Symbol) -> bool:
            plain = not (s.rank or s.optional or s.allocatable or s.type.base in (n.Base.CHARACTER, n.Base.DERIVED))
            return plain and s in replaced and s not in exposed

        return [s for s in procedure.args if not s.part_of and (entry or not is_output(s))]

    def returned(self, procedure: n.Procedure) -> list[n.Symbol]:
        """Records, and in NumPy arrays, are changed in place unless they are allocatable."""
        written = self.effects.procedure(procedure).writes
        changed = [s for s in procedure.args if s in written and not s.part_of]
        returned = [s for s in changed if s.allocatable or not (s.type.derived or (s.rank and not self.jax))]
        return [*filter(None, [procedure.result]), *returned]

    def reference(self, variant: Variant) -> c.Code:
        return self.files.reference(variant.function)

    def constant(self, frame: Frame, symbol: n.Symbol) -> c.Code:
        """A scalar of a procedure is bound at its start; any other constant, once in its file."""
        local = not symbol.rank and symbol.owner not in self.program.modules
        if local and frame.name(symbol) in frame.constants:
            return c.name(frame.name(symbol))
        if not local and (known := self.files.constant(symbol)):
            return known
        value = constants.evaluate(n.Var(symbol))
        if value is None:
            raise refuse(symbol.pos, f"the value of {symbol.name} cannot be worked out", "Make it a variable.")
        if symbol.rank:
            code = c.text(self.tables.source(value, symbol.type, symbol.name))
        else:
            code = v.strong(v.literal(value, symbol.type)).code
        if not local:
            return self.files.add_constant(symbol, code, frame.procedure)
        frame.constants[frame.name(symbol)] = code
        return c.name(frame.name(symbol))

    def stop_number(self, message: str) -> int:
        return self.stops.setdefault(message, len(self.stops) + 1)

    def weight(self, body: n.Body) -> int:
        """Roughly how many statements it runs; a loop that is not independent counts for several trips."""
        total = 0
        for stmt in body:
            inner = sum(self.weight(part) for part in bodies(stmt))
            repeated = isinstance(stmt, n.While) or id(stmt) in self._sequential
            total += inner * (8 if repeated else 1) + (not bodies(stmt) and not isinstance(stmt, n.Comment | n.Check))
            for callee in find(header(stmt), n.ProcedureRef):
                if callee.key not in self._weights:
                    self._weights[callee.key] = 100
                    self._weights[callee.key] = self.weight(self.program.procedures[callee.key].body)
                total += self._weights[callee.key]
        return total

    # ------------------------------------------------------------ loops

    def classify(self, frame: Frame, loop: n.Do) -> LoopClass:
        return self._classes.get(id(loop)) or self.lowered.loops[frame.procedure.key, loop.name]

    def directives(self, loop: n.Do | n.While) -> Directives:
        return self.lowered.directives.get(loop.pos, Directives())

    def solver(self, frame: Frame, loop: n.Do | n.While) -> Solver | None:
        return self.lowered.solvers.get((frame.procedure.key, loop.name))

    def flag(self, stmt: n.Stmt) -> n.Symbol:
        """The variable that tells which lanes are still in a loop, or have taken a branch."""
        return self._flags.setdefault(id(stmt), n.Symbol("taken" if isinstance(stmt, n.If) else "active", n.LOGICAL))

    def scalarised(self, frame: Frame, stmt: n.Stmt) -> Rewrite | None:
        """The statement element by element; None if that is no simpler."""
        generation = self._generations.get(id(stmt), 0) + 1
        if generation > 3 or isinstance(stmt, n.While):
            return None
        if (id(stmt), "elements") not in self._rewrites:
            scope = build.Scope(frame.procedure)
            listed = isinstance(stmt, n.Io) and is_print(stmt) and frame.jax
            body = (split_list if listed else scalarise)(stmt, scope, self.effects)  # type: ignore[arg-type]
            if body == (stmt,):
                return None
            body = tuple(map(count_by_subscript, body))
            self._adopt(frame, stmt, "elements", (body, scope.added))
            old = {id(inner) for inner in statements([stmt])}
            for inner in statements(body):
                if id(inner) not in old:
                    self._generations[id(inner)] = generation
                    if isinstance(inner, n.Do) and not inner.name:
                        self._classes[id(inner)] = self.dependences.classify(inner, frame.procedure)
        return self._rewrites[id(stmt), "elements"]

    def as_while(self, frame: Frame, loop: n.Do) -> Rewrite:
        """For bounds that have no hull: each lane gets its own counter."""
        if (id(loop), "while") not in self._rewrites:
            test = build.connect("and", [*filter(None, [loop.running]), scans.within(loop, loop.var)])
            step = n.Assign(loop.var, build.convert(build.add(loop.var, loop.step), loop.var.type), pos=loop.pos)
            start = n.Assign(loop.var, loop.start, pos=loop.pos)
            self._adopt(frame, loop, "while", ((start, n.While(test, (*loop.body, step), loop.name, pos=loop.pos)), []))
        return self._rewrites[id(loop), "while"]

    def noting_trips(self, frame: Frame, loop: n.Do) -> Rewrite:
        """For an independent loop with leftovers: one in which they are taken from the trip that is noted."""
        if (id(loop), "noted") not in self._rewrites:
            kind = self.classify(frame, loop)
            noted = note_trips(loop, kind.leftovers, frame.procedure)
            reductions = kind.reductions | dict.fromkeys(noted.trips.values(), "max")
            last = (*kind.last, *kind.leftovers)
            self._classes[id(noted.loop)] = replace(kind, last=last, reductions=reductions, leftovers=())
            self.noted |= {(id(noted.loop), symbol): trip for symbol, trip in noted.trips.items()}
            self._adopt(frame, loop, "noted", ((*noted.before, noted.loop, *noted.after), noted.temporaries))
        return self._rewrites[id(loop), "noted"]

    def short_chains(self, frame: Frame, stmt: n.If) -> Rewrite:
        if (id(stmt), "chains") not in self._rewrites:
            scope = build.Scope(frame.procedure)
            body = split_chain(stmt, scope)
            self.chained.update(map(id, body))
            self._adopt(frame, stmt, "chains", (body, scope.added))
        return self._rewrites[id(stmt), "chains"]

    def _adopt(self, frame: Frame, stmt: n.Stmt, form: str, rewrite: Rewrite) -> None:
        self._rewrites[id(stmt), form] = rewrite
        frame.live.add(rewrite[0], frame.live.after(stmt))
