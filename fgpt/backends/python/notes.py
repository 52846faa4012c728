"""What `fgpt translate` tells of a JAX package: where it is not compiled, or not compiled well, and why."""

from collections.abc import Iterable, Iterator

from fgpt.backends.python.interface import Form
from fgpt.ir import nodes as n
from fgpt.ir.analysis import outside
from fgpt.ir.errors import NOWHERE, Position, Problem
from fgpt.ir.walk import full_name

FILE = "NOTES.txt"


def _note(pos: Position, text: str) -> str:
    return f"{pos.site}: note: {text}"


def numpy_only(entry: n.Procedure, pos: Position, cause: str) -> str:
    return _note(entry.pos if pos == NOWHERE else pos, f"{entry.name} runs in NumPy, not under jit: {cause}.")


def loading(entry: n.Procedure, cause: n.Stmt | n.Procedure) -> str:
    if isinstance(cause, n.Io | n.IntrinsicCall):
        why = f"it is start-up, and reads a file with this {outside.title(cause)}"
        return numpy_only(entry, cause.pos, f"{why}. If it is a step, pass --dynamic {entry.name}")
    return _note(entry.pos, f"the main program {entry.name} runs in NumPy. Name its start-up and its step as entries.")


def slow_forms(entry: n.Procedure, forms: Iterable[Form]) -> Iterator[str]:
    for form in (form for form in forms if form.slow):
        if form.form == "at once":
            yield _note(form.pos, f"a call of {entry.name} that gets here is not jitted: {form.reason}.")
        else:
            yield _note(form.pos, f"this loop is unrolled, so the JAX program grows with its trips: {form.reason}.")


def static_progress(entry: n.Procedure, names: Iterable[n.Symbol], cause: Problem) -> str:
    listed = ", ".join(sorted(map(full_name, names)))
    text = f"{entry.name} compiles anew at each call and cannot go into lax.scan, since it changes the static {listed}"
    return _note(cause.pos, f"{text}. Otherwise, {cause.message}.")


def first_call(entry: n.Procedure, changed: Iterable[n.Symbol]) -> str:
    names = sorted({full_name(symbol) for symbol in changed if not symbol.hidden}) or ["a pointer or a bound"]
    listed = ", ".join([*names[:4], *["..."] * (len(names) > 4)])
    text = f"{entry.name} may change the structure of the model, since it allocates or sets the static {listed}"
    return _note(entry.pos, f"{text}. If its first call does, make that call before lax.scan.")
