"""What a tree's index knows of each unit without reading its file again."""

from __future__ import annotations

from fgpt.frontend.source.statement import Unit


def keys(unit: Unit) -> list[str]:
    """Under which a top-level unit is looked up."""
    inner = [f"inner {name}" for procedure in unit.contains for name in (procedure.name, *procedure.entries)]
    if unit.kind == "module":
        return [f"module {unit.name}", *inner]
    if unit.kind == "submodule":
        return [f"submodule of {unit.ancestor}", *inner]
    if unit.kind == "block data":
        return ["block data"]
    return [f"external {name}" for name in (unit.name, *unit.entries)]


def procedures(unit: Unit) -> dict[str, Unit]:
    """The procedures of a top-level unit that can be entries, by key."""
    module = unit.kind in ("module", "submodule")
    prefix = f"{unit.ancestor or unit.name}." if module else ""
    inner = unit.contains if module else [unit] * (unit.kind != "block data")
    return {prefix + name: procedure for procedure in inner for name in (procedure.name, *procedure.entries)}
