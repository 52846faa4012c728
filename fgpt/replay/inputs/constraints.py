"""What a default input must respect: which integers are sizes, and which arrays the code allocates itself."""

from collections.abc import Iterator
from typing import Any

from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import libraries, mpi
from fgpt.replay.variables import Variables


class Roles:
    def __init__(self, variables: Variables) -> None:
        lower: set[n.Symbol] = set()
        upper: set[n.Symbol] = set()
        allocated: set[n.Symbol] = set()
        freed: set[n.Symbol] = set()
        communicators: set[n.Symbol] = set()
        ranks: set[n.Symbol] = set()
        flows: list[tuple[n.Symbol, n.Symbol]] = []  # the first takes its value from the second
        for procedure in variables.procedures:
            dims = [dim for symbol in (*procedure.args, *procedure.locals) for dim in symbol.dims]
            for node in walk.walk(procedure.body):
                match node:
                    case n.Do():
                        upper.update(_named(node.start if (constants.integer(node.step) or 1) < 0 else node.stop))
                    case n.Range():
                        upper.update(_named(node.stop))
                    case n.Allocate():
                        dims += node.dims
                        allocated.update(filter(None, [walk.last_name(node.target)]))
                    case n.Deallocate():
                        freed.update(filter(None, [walk.last_name(node.target)]))
                    case n.IntrinsicCall(name) if name.startswith("mpi_"):
                        given = libraries.arguments(node)
                        communicators.update(_named([given.get("comm"), given.get("comm_old")]))
                        ranks.update(_named([given.get("root"), given.get("dest"), given.get("source")]))
                    case n.Assign(target, value) if (a := walk.last_name(target)) and (b := walk.last_name(value)):
                        flows.append((a, b))
            passed = variables.effects.arguments(procedure.body)
            flows += [(formal, b) for formal, actual in passed if (b := walk.last_name(actual))]
            lower.update(_named([dim.lower for dim in dims]))
            upper.update(_named([dim.upper for dim in dims]))
        for found in (lower, upper, allocated, freed, communicators, ranks):
            while more := {source for target, source in flows if target in found} - found:
                found |= more
        self.sizes = upper - lower
        self.unallocated = allocated - freed
        types = (t for module in variables.program.modules.values() for t in module.types if t.name == "mpi_comm")
        communicators.update(field for type in types for field in type.fields)
        self.of_mpi = dict.fromkeys(communicators, mpi.VALUES["mpi_comm_world"]) | dict.fromkeys(ranks, 0)


def _named(tree: Any) -> Iterator[n.Symbol]:
    for node in walk.walk(tree):
        if isinstance(node, n.Var | n.Component) and not node.rank:
            yield node.symbol if isinstance(node, n.Var) else node.field
