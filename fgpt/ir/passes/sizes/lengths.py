"""Chooses the arrays whose extents vary, and for each one storage of the most that they can be."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis import outside
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.analysis.varying import Varying, new_extents
from fgpt.ir.errors import NOWHERE, refuse
from fgpt.ir.passes.sizes.limits import Limits, ProgramLimits
from fgpt.ir.passes.sizes.lists import inline_lists, name_lists
from fgpt.ir.passes.sizes.sections import copy_sections, ragged_dummies
from fgpt.ir.passes.sizes.uses import Held, Holder, home_of


def traced_procedures(flow: Flow) -> list[str]:
    """What only reads files to start the model up runs on NumPy, where sizes need no bound."""
    effects = flow.effects
    entries = map(effects.program.procedures.__getitem__, effects.program.entries)
    return effects.reached([entry.key for entry in entries if entry.unit != "program" and not _loads(entry, flow)])


def _loads(entry: n.Procedure, flow: Flow) -> bool:
    exposed, written = flow.procedure(entry)[0], flow.effects.procedure(entry).writes
    steps = any(s.rank and s.type.base in n.REALS and (s in exposed or not s.is_state) for s in written)
    return not steps and any(map(outside.is_input, outside.reached(entry.body, flow.effects)))


def hold_at_bounds(program: n.Program, bounds: Mapping[str, str]) -> n.Program:
    keys, everyone = traced_procedures(analyse(program).flow), list(program.procedures)
    varying = Varying(analyse(program).flow, keys)

    def prepare(step: Callable[..., n.Procedure], *args: Any) -> bool:
        nonlocal program, varying
        old, effects = program, analyse(program).effects
        program = build.each_procedure(old, lambda p: step(p, effects, varying, *args) if p.key in keys else p)
        varying = varying if program is old else Varying(analyse(program).flow, keys)
        return program is not old

    while prepare(inline_lists):
        pass
    prepare(name_lists)
    dummies = ragged_dummies(analyse(program).effects, varying, everyone)
    prepare(copy_sections, dummies)
    flow = analyse(program).flow
    held: dict[str, dict[n.Symbol, Held]] = {key: {} for key in program.procedures}
    for (key, dummy), axes in dummies.items():
        held[key][dummy] = _dummy(dummy, axes)

    def stored(key: str, symbol: n.Symbol, axis: int) -> n.Expr | None:
        given = (key, symbol) in dummies and axis in dummies[key, symbol]
        return build.inquiry("size", held[key][symbol].storage, axis) if given else None

    limits, unused = ProgramLimits(flow, varying, everyone, stored), dict.fromkeys(bounds)
    for key in keys:
        procedure = program.procedures[key]
        for symbol in (s for s in (*procedure.locals, procedure.result) if s and s.rank and not s.is_state):
            names = [name for name in bounds if name.lower() in (symbol.name, f"{procedure.name}.{symbol.name}")]
            unused = {name: None for name in unused if name not in names}
            bound = build.integer(int(bounds[names[0]])) if names else None
            if varying.axes(symbol, key, True) and (found := _local(symbol, limits.of(key), bound)):
                held[key][symbol] = found
    for name in unused:
        raise refuse(
            NOWHERE,
            f"--bound {name}: the entries use no local array of this name",
            "Give it as NAME or PROCEDURE.NAME.",
        )
    if not any(held.values()):
        return program
    passed = _passed_limits(held, limits)
    return build.each_procedure(program, lambda p: Holder(p, held, passed, limits).run())


def _dummy(dummy: n.Symbol, axes: list[int]) -> Held:
    """It counts from 1 along those axes, since its own lower bound may vary too."""
    dims = tuple(n.Dim(build.ONE if axis in axes else dim.lower) for axis, dim in enumerate(dummy.dims))
    storage = n.Var(replace(dummy, dims=dims, intent=dummy.intent if dummy.intent == "in" else None))
    lengths = {axis: _length(dummy, axis, axes, storage=n.Storage.DUMMY, intent="in", hidden=True) for axis in axes}
    return Held(storage, {axis: (build.ONE, size) for axis, size in lengths.items()}, lengths)


def _length(array: n.Symbol, axis: int, axes: list[int], **more: Any) -> n.Var:
    name = f"{array.name.rstrip('_')}_length{axis + 1 if len(axes) > 1 else ''}"
    return n.Var(n.Symbol(name, n.INTEGER, owner=array.owner, pos=array.pos, **more))


def _local(symbol: n.Symbol, limits: Limits, bound: n.Expr | None) -> Held | None:
    procedure, varying = limits.procedure, limits.program.varying
    if symbol.part_of or symbol.type.base is n.Base.DERIVED or symbol.storage is not n.Storage.LOCAL:
        return None
    if symbol.type.base is n.Base.CHARACTER and not symbol.type.length:
        return None
    if symbol.allocatable:
        return _allocatable(symbol, limits, bound) if symbol is not procedure.result else None
    axes, dims = varying.axes(symbol, procedure.key), list(symbol.dims)
    calls = limits.program.sites[procedure.key] if symbol is procedure.result else []
    if not axes or any(isinstance(call, n.Call) for _, call, _ in calls):
        return None
    if symbol is procedure.result and (
        procedure.key in limits.effects.program.entries or varying.at_all([d.lower for d in dims])
    ):
        return None
    ends = {axis: (dims[axis].lower or build.ONE, dims[axis].upper or build.ZERO) for axis in axes}
    for axis, (low, high) in ends.items():
        least, most = limits.limit(low, False), limits.limit(high, True)
        if bound and least and limits.is_steady(low):
            most = build.subtract(build.add(least, bound), 1)
        elif bound and most:
            least = build.add(build.subtract(most, bound), 1)
        if least is None or most is None:
            return None
        dims[axis] = n.Dim(least, most)
    return Held(n.Var(replace(symbol, dims=tuple(dims))), ends)


def _allocatable(symbol: n.Symbol, limits: Limits, bound: n.Expr | None) -> Held | None:
    array, effects = n.Var(symbol), limits.effects
    sizing = [(s, loops) for s, loops in limits.statements if new_extents(s) and s.target == array]  # type: ignore[attr-defined]
    looped = any(isinstance(loop, n.Stmt) for _, loops in sizing for loop in loops)
    axes = limits.program.varying.axes(symbol, limits.procedure.key, looped)
    if not axes or not sizing:
        return None
    home = home_of(limits.procedure.body, symbol, False)[1]
    surely = bool(new_extents(home))  # allocated
    for stmt, _ in limits.statements:
        surely &= not isinstance(stmt, n.Deallocate) or stmt.target != array
        given = [f for f, actual in effects.arguments(walk.header(stmt)) if actual == array]
        if any(f.allocatable or (f.optional and not surely) or f.storage is n.Storage.LOCAL for f in given):
            return None
        sides = [walk.root(side) for side in (stmt.target, stmt.value)] if isinstance(stmt, n.Move) else []
        if symbol in sides and not all(s and s.storage is n.Storage.LOCAL and not s.part_of for s in sides):
            return None
    extents = []
    for axis in range(symbol.rank):
        alike = {new_extents(stmt)[axis] for stmt, _ in sizing}
        in_place = len(sizing) == 1 and home is sizing[0][0]
        if axis not in axes and len(alike) == 1 and (in_place or limits.is_steady([*alike])):
            extents.append(alike.pop())
        elif most := (bound if axis in axes else None) or limits.extent(array, axis):
            axes, extents = sorted({*axes, axis}), [*extents, most]
        else:
            return None
    lengths = {axis: _length(symbol, axis, axes) for axis in axes}
    return Held(n.Var(replace(symbol)), {axis: (build.ONE, size) for axis, size in lengths.items()}, lengths, extents)


def _passed_limits(held: dict[str, dict[n.Symbol, Held]], limits: ProgramLimits) -> list[n.Symbol]:
    """Those that are used after all."""
    trees = [(each.extents, each.storage.symbol.dims) for own in held.values() for each in own.values()]
    found = [symbol for symbol in walk.symbols(trees) if symbol in limits.passed]
    for symbol in found:
        found += [s for s in walk.symbols([*limits.passed[symbol].values()]) if s in limits.passed and s not in found]
    return found
