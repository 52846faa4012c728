"""The range analysis of a lowered program, in which every subscript that is evaluated has been proved or checked."""

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.ranges import Facts, Walker
from fgpt.ir.walk import children, header, holds


class Ranges(Walker):
    """The facts at each statement of a procedure, whoever calls it."""

    def __init__(self, effects: Effects, procedure: n.Procedure) -> None:
        super().__init__(effects)
        self._at: dict[int, Facts] = {}
        self._body, self._last = procedure.body, Facts()  # the first keeps the statements' identities in use
        self.body(procedure.body)

    def at(self, stmt: n.Stmt) -> Facts:
        """What holds wherever the statement starts to run; nothing, for one that is not the procedure's own."""
        return self._at.get(id(stmt)) or Facts()

    def statement(self, stmt: n.Stmt) -> n.Body:
        if isinstance(stmt, n.While):  # its test runs again before each trip
            self.forget_loop(stmt)
        self._learn(stmt)
        if not self._last.is_copy_of(self.facts):
            self._last = self.facts.given()
        self._at[id(stmt)] = Facts() if id(stmt) in self._at else self._last
        return (self.inside(stmt),)

    def _learn(self, stmt: n.Stmt) -> None:
        """The subscripts of one array tell how large others are."""
        for index in evaluated(header(stmt)) if isinstance(stmt, n.Assign | n.If) else ():
            array = index.base
            if not isinstance(array, n.Var) or index.or_nan:
                continue
            for axis, subscript in enumerate(index.subscripts):
                if isinstance(subscript, n.Expr) and not subscript.rank:
                    low, high = (linear(end) for end in (build.lower(array, axis), build.upper(array, axis)))
                    self.facts.add(linear(subscript) - low)
                    self.facts.add(high - linear(subscript))
        for each in terms(stmt.condition, "or") if isinstance(stmt, n.Check) else ():
            # A check that stands before its loops holds once they run.
            *conditions, fault = forms = list(map(_margin, terms(each, "and")))
            if conditions and fault and None not in forms:
                self.facts.add(fault * -1 - 1, frozenset(filter(None, conditions)))


def _margin(test: n.Expr) -> Linear | None:
    """What is at least zero where the test holds."""
    if isinstance(test, n.Binary) and test.op in ("<", ">") and test.left.type.base is n.Base.INTEGER and not test.rank:
        return (linear(test.left) - linear(test.right)) * (1 if test.op == ">" else -1) - 1
    return None


def terms(condition: n.Expr, op: str) -> list[n.Expr]:
    """The operands of a chain of .AND. or of .OR."""
    if isinstance(condition, n.Paren):
        return terms(condition.operand, op)
    if isinstance(condition, n.Binary) and condition.op == op:
        return [*terms(condition.left, op), *terms(condition.right, op)]
    return [condition]


def evaluated(node: n.Node) -> list[n.Index]:
    """The references that are surely in range."""
    if isinstance(node, n.ImpliedDo) or (isinstance(node, n.Intrinsic) and node.name == "merge"):
        return []
    if isinstance(node, n.Binary) and node.op in ("and", "or"):
        compares = any(isinstance(side, n.Binary) and _is_counting(side) for side in (node.left, node.right))
        return [] if compares else evaluated(node.left)
    inner = [index for child in children(node) if holds(child, n.Index) for index in evaluated(child)]
    return [node, *inner] if isinstance(node, n.Index) else inner


def _is_counting(test: n.Binary) -> bool:
    return test.left.type.base is n.Base.INTEGER and not isinstance(test.left, n.Index)
