"""The table from which `ft.add_generics` makes a method for each generic name."""

from fgpt.backends.names import class_name, python_name
from fgpt.backends.python.declarations import spell
from fgpt.ir import nodes as n
from fgpt.ir.declarations import derived_types
from fgpt.ir.walk import lineage


def table(program: n.Program) -> str:
    """Of a program that still has its types apart. With each specific stand the classes that its records may have."""
    types = derived_types(program)

    def classes(type: n.Type) -> tuple[str, ...]:
        return tuple(class_name(t.name) for t in types if type.derived in (lineage(t) if type.polymorphic else [t]))

    related = {ancestor for type in types if type.parent for ancestor in lineage(type)}
    lines = []
    for generic, keys in program.generics.items():
        lines.append(f"    {spell(python_name(generic))}: {{")
        for procedure in map(program.procedures.__getitem__, keys):
            records = (dummy for dummy in procedure.args if dummy.type.derived in related)
            allowed = ", ".join(f"{spell(python_name(s.name))}: {spell(classes(s.type))}" for s in records)
            lines.append(f"        {spell(python_name(procedure.name))}: {{{allowed}}},")
        lines.append("    },")
    return "\n".join(["GENERICS = ft.add_generics(Model, ENTRIES, {", *lines, "})"]) if lines else ""
