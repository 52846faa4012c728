"""The functions behind an entry. A JAX package has some in NumPy too: start-up, and what JAX cannot compile."""

from collections.abc import Callable
from dataclasses import replace

from fgpt.backends.arrays.axes import Facts
from fgpt.backends.arrays.plan.context import Context
from fgpt.backends.arrays.plan.scope import Request
from fgpt.backends.names import python_name
from fgpt.backends.python.functions import Functions
from fgpt.backends.python.interface import NUMPY_FOLDER, Function
from fgpt.backends.python.layout import Layout
from fgpt.backends.python.modules import Modules
from fgpt.ir import nodes as n
from fgpt.ir.passes.pipeline import Lowered
from fgpt.options import Options

_INIT = '''"""In NumPy: start-up, and any call that JAX cannot compile."""

from .. import _types as _types
'''


def entry_request(context: Context, entry: n.Procedure, is_traced: Callable[[n.Symbol], bool]) -> Request:
    effect = context.effects.procedure(entry)
    symbols = [*entry.args, *(s for s in {**effect.reads, **effect.writes} if s.is_state)]
    facts = tuple((s, Facts(traced=is_traced(s))) for s in symbols)
    return Request(entry.key, (), facts, entry=True, on_device=context.jax and "io" in effect.actions)


def function_of(context: Context, modules: Modules, request: Request) -> Function:
    made = modules.functions[request]
    returned = tuple(python_name(symbol.name) for symbol in context.returned(made.procedure))
    return Function(modules.file(made), modules.names[made], made.printed.signature.takes_state, returned)


class InNumpy:
    """The same program as a NumPy package would have it, so that it changes its arrays in place."""

    def __init__(self, lowered: Lowered, options: Options, layout: Layout) -> None:
        self.context = Context(lowered, False, replace(options, dump_ir=None))
        self.functions = Functions(self.context)
        self.modules = Modules(lowered.program, layout, self.functions.printed)
        self.requests: dict[str, Request] = {}

    def add(self, entry: n.Procedure) -> bool:
        request = entry_request(self.context, entry, lambda _: False)
        if not self.functions.outcome(request).obstacle:
            self.requests[entry.key] = request
        return entry.key in self.requests

    def write(self) -> dict[str, str | bytes]:
        if not self.requests:
            return {}
        files = {"__init__.py": _INIT, **self.modules.write(self.requests.values())}
        return {f"{NUMPY_FOLDER}/{name}" if name.endswith(".py") else name: text for name, text in files.items()}

    def function(self, entry: n.Procedure) -> Function | None:
        request = self.requests.get(entry.key)
        return request and function_of(self.context, self.modules, request)
