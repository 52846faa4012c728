"""From a plan to the simplified array IR of one function."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.build.builder import Callees
from fgpt.backends.arrays.build.functions import FunctionBuilder
from fgpt.backends.arrays.plan.context import Context
from fgpt.backends.arrays.plan.steps import Plan
from fgpt.backends.arrays.simplify.constants import propagate_constants
from fgpt.backends.arrays.simplify.control import flatten_branches, straighten_control
from fgpt.backends.arrays.simplify.dead import remove_dead_code
from fgpt.backends.arrays.simplify.sections import share_sections
from fgpt.backends.arrays.simplify.selections import merge_selections
from fgpt.backends.arrays.simplify.temporaries import inline_temporaries

# Removing dead code also finds what each traced body must be handed, which flat branches would hide.
PASSES: tuple[Callable[[a.Suite, bool], a.Suite], ...] = (
    remove_dead_code,
    propagate_constants,
    remove_dead_code,
    inline_temporaries,
    merge_selections,
    inline_temporaries,
    share_sections,
    straighten_control,
    remove_dead_code,
    flatten_branches,
)


def stages(context: Context, plan: Plan, callees: Callees) -> Iterator[tuple[str, a.Function]]:
    """The function as it is built, and after each pass."""
    function = FunctionBuilder(context, plan.request, callees).build(plan)
    yield "build", function
    for simplify in PASSES:
        function = replace(function, body=simplify(function.body, context.jax))
        yield simplify.__name__, function
