"""Each COMMON block gets one declaration, in a module of its own, so that its variables have one name everywhere.

The block stays a COMMON block with the same layout. A view that cuts it differently is tied on by EQUIVALENCE.
"""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.declarations import rewrite_procedure
from fgpt.ir.errors import refuse
from fgpt.ir.names import fresh
from fgpt.ir.passes.storage.sharing import fixed_shape, layout, size_in_bytes, width

_HINT = "Declare the block in the same way in every procedure."


def unify_commons(program: n.Program) -> n.Program:
    units = [unit for unit in program.scopes if isinstance(unit, n.Module) or unit.unit != "block data"]
    views: dict[str, list[n.Common]] = {}
    for common in (common for unit in units for common in unit.commons):
        views.setdefault(common.name, []).append(common)
    if not views:
        return program
    taken = {*program.modules, *views, *(procedure.name for procedure in program.procedures.values())}
    same: dict[n.Symbol, n.Expr] = {}
    modules, data = {}, {}
    for name, found in views.items():
        module = _module(fresh(f"{name or 'blank'}_common", taken), found, same)
        members = {member for view in found for member in view.members}
        groups = [g for unit in units for g in unit.equivalences if not members.isdisjoint(walk.symbols(g))]
        extra = {
            s: replace(s, dims=_fixed(s), storage=n.Storage.COMMON, owner=name)
            for s in walk.symbols(groups)
            if s not in same and s.storage is not n.Storage.PARAMETER
        }
        same |= {old: n.Var(new) for old, new in extra.items()}
        equivalences = (*module.equivalences, *walk.substitute(tuple(groups), same))
        modules[module.name] = replace(module, symbols=(*module.symbols, *extra.values()), equivalences=equivalences)
        for view in [view for view in found if any(member.init for member in view.members)][:1]:
            key, copy = fresh(f"{name}_data", taken), n.Common(name, tuple(map(replace, view.members)))
            data[key] = n.Procedure(key, key, commons=(copy,), unit="block data", pos=view.members[0].pos)
        for member in members:
            member.init = None

    def renamed(node: Any) -> Any:
        return same.get(node.symbol, node) if isinstance(node, n.Var) else node

    def change(procedure: n.Procedure) -> n.Procedure:
        if procedure.unit == "block data":
            return procedure
        kept = tuple(group for group in procedure.equivalences if walk.root(group[0]) not in same)
        return replace(rewrite_procedure(procedure, renamed), commons=(), equivalences=kept)

    program = build.each_procedure(program, change)
    return replace(program, modules=modules | program.modules, procedures=program.procedures | data)


def _module(name: str, views: list[n.Common], same: dict[n.Symbol, n.Expr]) -> n.Module:
    """Adds to `same` what each member of a view goes by from now on."""
    for symbol in (symbol for view in views for symbol in view.members if symbol.type.derived or symbol.pointer):
        raise refuse(symbol.pos, f"Tapenade cannot take `{symbol.name}` in a COMMON block", "Put it in a module.")
    whole = max(views, key=lambda view: max((at + size_in_bytes(s) for s, at in layout(view).items()), default=0))
    members = {replace(symbol, dims=_fixed(symbol), init=None): at for symbol, at in layout(whole).items()}
    named, groups = {(at, s.type, s.dims, size_in_bytes(s)): s for s, at in members.items()}, []
    for old, start in (place for view in views for place in layout(view).items()):
        if (key := (start, old.type, _fixed(old), size_in_bytes(old))) not in named:
            named[key] = replace(old, dims=_fixed(old), init=None)
            groups.append((_element(named[key], 0), _at(start, old, members)))
        same[old] = n.Var(named[key])
    block, symbols = n.Common(whole.name, tuple(members)), tuple({**members, **dict.fromkeys(named.values())})
    return n.Module(name, symbols, (), (block,), tuple(groups), pos=symbols[0].pos)


def _at(start: int, wanted: n.Symbol, members: dict[n.Symbol, int]) -> n.Expr:
    end = start + size_in_bytes(wanted)
    under = [(at, symbol) for symbol, at in members.items() if at < end and start < at + size_in_bytes(symbol)]
    if under and all(symbol.type == wanted.type for _, symbol in under):
        before, rest = divmod(start - under[0][0], width(wanted))
        if before >= 0 and not rest:
            return _element(under[0][1], before)
    raise refuse(wanted.pos, f"`{wanted.name}` has another type elsewhere in its COMMON block", _HINT)


def _element(array: n.Symbol, before: int) -> n.Expr:
    subscripts = []
    for axis, extent in enumerate(fixed_shape(array)):
        before, at = divmod(before, extent)
        subscripts.append(build.add(build.lower(n.Var(array), axis), at))
    return n.Index(n.Var(array), tuple(subscripts)) if subscripts else n.Var(array)


def _fixed(symbol: n.Symbol) -> tuple[n.Dim, ...]:
    dims = tuple(replace(dim, lower=dim.lower or build.ONE) for dim in symbol.dims)
    return walk.map_children(dims, lambda bound: constants.fold(bound) or bound)
