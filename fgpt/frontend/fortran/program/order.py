"""An order in which the files of a program compile."""

from collections.abc import Iterable, Iterator

from fgpt.frontend.fortran import syntax
from fgpt.frontend.source.statement import Unit
from fgpt.frontend.source.tree import SourceTree
from fgpt.graphs import reached


def compile_order(tree: SourceTree, units: Iterable[Unit]) -> tuple[str, ...]:
    """A file compiles only after every module that anything in it uses, reached or not."""
    members = {unit.header.pos.file: unit for unit in units}

    def providers(unit: Unit) -> Iterator[Unit]:
        for name in dict.fromkeys(filter(None, [unit.ancestor, *unit.uses])):
            yield from [other for other in tree.candidates(f"module {name}") if not other.problem][:1]
        for other in tree.candidates(f"submodule of {unit.ancestor}"):
            yield from [other] if other.name in syntax.words(unit.header.text) else []

    def before(file: str) -> list[str]:
        neighbours = [unit for unit in tree.file_units(tree.file_of(members[file])) if unit.header.pos.file == file]
        found = {other.header.pos.file: other for unit in neighbours for other in providers(unit)}
        members.update(found)
        return list(found)

    return tuple(reached(sorted(members), before))
