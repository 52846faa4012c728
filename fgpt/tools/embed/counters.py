"""Module integers that the rest of the model may advance, such as a date.

An entry that only reads one takes it for a setting, and JAX would compile anew for each of its values.
"""

import re

from fgpt.graphs import reached
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.binding import BindingTimes
from fgpt.ir.passes.pipeline import lower
from fgpt.options import Options
from fgpt.replay.instrument.workspace import Workspace

_ADVANCE = re.compile(r"\b(\w+)\s*=(?!=)[^,]*?\b\1\s*[-+]")


def counters(program: n.Program, workspace: Workspace, options: Options) -> list[str]:
    """Their names, for --dynamic. Sizes stay static, and so do switches, unless some statement counts them up."""
    lowered = lower(program, options, for_jax=True)
    times = BindingTimes(lowered.analyses.flow, options.static, options.dynamic)
    texts = (statement.text.lower() for _, _, unit in workspace.units() for statement in unit.statements)
    advanced = {name for text in texts for name in _ADVANCE.findall(text)}
    bodies = [procedure.body for procedure in lowered.program.procedures.values()]
    tested = walk.symbols([branch.condition for body in bodies for branch in walk.find(body, n.If)])
    switches = set(reached(tested, lambda symbol: times.sources.get(symbol, ())))
    return sorted(
        f"{symbol.owner}.{walk.full_name(symbol)}"
        for symbol in times.static_state() - times.needed - times.wanted
        if symbol.type.base is n.Base.INTEGER and not (symbol.rank or symbol.hidden or symbol.tag or symbol.fixed)
        if symbol not in switches or walk.full_name(symbol).rpartition("%")[2] in advanced
    )
