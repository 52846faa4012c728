"""What the plans of all procedures of one program share."""

from collections.abc import Callable, Hashable, Set
from hashlib import blake2b
from typing import TypeVar

from fgpt.backends.arrays.plan.scope import Request
from fgpt.ir import nodes as n
from fgpt.ir.analysis import outside
from fgpt.ir.analysis.dependence import LoopClass
from fgpt.ir.analysis.directives import Directives
from fgpt.ir.analysis.reach import Reach
from fgpt.ir.passes.derivatives.solvers import FixedPoint, Root, Solver
from fgpt.ir.passes.pipeline import Lowered
from fgpt.ir.walk import bodies, find, header, holds, parts, root, statements
from fgpt.options import Options

T = TypeVar("T")
_INPUT = 60  # the weight of a READ: it is worth a branch, since its results may be large
TRACEABLE = (*n.NUMBERS, n.Base.LOGICAL)  # the types of JAX's arrays
CARRIED = (*TRACEABLE, n.Base.CHARACTER)  # and those that can pass through a compiled loop


def _allocated_at_times(program: n.Program) -> set[n.Symbol | None]:
    """The arrays that a procedure allocates only on some of its ways, but for those that it makes on first use."""

    def allocated(body: n.Body) -> set[n.Symbol | None]:
        return {root(stmt.target) for stmt in statements(body) if isinstance(stmt, n.Allocate)}

    found: set[n.Symbol | None] = set()
    for stmt in (x for each in program.procedures.values() for x in statements(each.body, n.If)):
        if isinstance(stmt, n.If) and not any(x.name == "allocated" for x in find(stmt.condition, n.Intrinsic)):
            found |= allocated(stmt.body) ^ allocated(stmt.otherwise)
    return found


class Context:
    def __init__(self, lowered: Lowered, jax: bool, options: Options) -> None:
        self.lowered, self.program, self.jax, self.options = lowered, lowered.program, jax, options
        analyses = lowered.analyses
        self.effects, self.flow, self.dependences = analyses.effects, analyses.flow, analyses.dependences
        self.liveness, self.ranges = analyses.liveness, analyses.ranges
        self.reach = Reach(self.effects)
        self.needed: Set[n.Symbol] = frozenset()  # JAX: what must not be traced
        self.may_stop = any(holds(procedure, n.Stop) for procedure in self.program.procedures.values())
        self.lacking = _allocated_at_times(lowered.jumping)
        self.slices: dict[n.Symbol, tuple[n.Symbol, int]] = {}  # the array and the axis that a scan takes each from
        self.classes: dict[int, LoopClass] = {}  # of the loops that rewrites have made
        self._added: dict[Hashable, n.Symbol] = {}
        self._weights: dict[str, int] = {}
        self._bodies: dict[int, tuple[n.Body, int]] = {}  # the weight of each; the body keeps the key's identity
        self._digests: dict[str, bytes] = {}

    def kept(self, request: Request, what: str, compute: Callable[[], T]) -> T:
        """Keeps work on one version of a procedure for later runs. A dump must see all the work done."""
        if self.options.dump_ir or not self.program.cache:
            return compute()
        procedure = self.program.procedures[request.key]
        return self.effects.kept(procedure, (what, request, self.jax, self.may_stop, self._needs(procedure)), compute)

    def _needs(self, procedure: n.Procedure) -> bytes:
        """A digest of what is `needed` or `lacking` in it and in all that it calls. The whole program decides that."""
        if procedure.key not in self._digests:
            self._digests[procedure.key] = b""  # nothing is kept of a recursive one
            effect = self.effects.procedure(procedure)
            own = (*procedure.args, *filter(None, [procedure.result]), *procedure.locals, *effect.reads, *effect.writes)
            flags = bytes((x in self.needed) + 2 * (x in self.lacking) for each in own for x in (each, *parts(each)))
            inner = (self._needs(self.program.procedures[key]) for key in self.effects.calls[procedure.key])
            self._digests[procedure.key] = blake2b(b"".join([flags, *inner]), digest_size=16).digest()
        return self._digests[procedure.key]

    def parameters(self, procedure: n.Procedure, entry: bool = False) -> list[n.Symbol]:
        """A scalar that is only a result is not passed in."""
        exposed, replaced = self.flow.procedure(procedure)

        def is_output(s: n.Symbol) -> bool:
            plain = not (s.rank or s.optional or s.allocatable) and s.type.base in TRACEABLE
            return plain and s in replaced and s not in exposed

        return [s for s in procedure.args if not s.part_of and (entry or not is_output(s))]

    def returned(self, procedure: n.Procedure) -> list[n.Symbol]:
        """Records, and in NumPy arrays, are changed in place unless they are allocatable."""
        written = self.effects.procedure(procedure).writes
        changed = [s for s in procedure.args if s in written and not s.part_of]
        returned = [s for s in changed if s.allocatable or not (s.type.derived or (s.rank and not self.jax))]
        return [*filter(None, [procedure.result]), *returned]

    def weight(self, procedure: n.Procedure, body: n.Body) -> int:
        """Roughly how many statements it runs; a loop that is not independent counts for several trips."""
        if id(body) not in self._bodies:
            self._bodies[id(body)] = body, self._weigh(procedure, body)
        return self._bodies[id(body)][1]

    def _weigh(self, procedure: n.Procedure, body: n.Body) -> int:
        total = 0
        for stmt in body:
            if inner := bodies(stmt):
                kind = self.lowered.loops.get((procedure.key, stmt.name)) if isinstance(stmt, n.Do) else None
                repeated = isinstance(stmt, n.While) or (kind and not kind.independent)
                total += sum(self.weight(procedure, part) for part in inner) * (8 if repeated else 1)
            else:
                total += _INPUT if outside.is_input(stmt) else not isinstance(stmt, n.Comment | n.Check)
            for callee in find(header(stmt), n.ProcedureRef) if holds(stmt, n.ProcedureRef) else ():
                if callee.key not in self._weights:
                    self._weights[callee.key] = 100  # for a recursive call
                    called = self.program.procedures[callee.key]
                    self._weights[callee.key] = self.weight(called, called.body)
                total += self._weights[callee.key]
        return total

    def loop_class(self, procedure: n.Procedure, loop: n.Do | n.While) -> LoopClass:
        return self.classes.get(id(loop)) or self.lowered.loops[procedure.key, loop.name]

    def directives(self, loop: n.Do | n.While) -> Directives:
        return self.lowered.directives.get(loop.pos, Directives())

    def solver(self, procedure: n.Procedure, loop: n.Do | n.While) -> Solver | None:
        return self.lowered.solvers.get((procedure.key, loop.name))

    def is_solved(self, procedure: n.Procedure, loop: n.Do | n.While) -> bool:
        """Whether the loop is differentiated at its solution."""
        return isinstance(self.solver(procedure, loop), Root | FixedPoint)

    def variable(self, key: Hashable, name: str, type: n.Type, dims: tuple[n.Dim, ...] = ()) -> n.Symbol:
        """A mask or a slice. It is the same one each time that its statement is planned."""
        if key not in self._added:
            self._added[key] = n.Symbol(name, type, dims, temporary=True)
        return self._added[key]

    def whole(self, symbol: n.Symbol) -> n.Symbol:
        """The array that a slice is taken from, or the variable itself."""
        while symbol in self.slices:
            symbol = self.slices[symbol][0]
        return symbol


def is_member(symbol: n.Symbol) -> bool:
    """Whether it is an attribute of some object, which callees and loop bodies change in place."""
    return symbol.is_state or symbol.part_of is not None


def may_be_absent(symbol: n.Symbol) -> bool:
    """Whether it is a component of a record that may be absent or not allocated."""
    record = symbol.part_of
    return record is not None and (record.optional or record.allocatable or may_be_absent(record))
