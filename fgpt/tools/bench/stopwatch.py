"""Times one call of a generated package. `fgpt bench` runs it in a process of its own."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fgpt.replay import snapshot
from fgpt.replay.cases import Case
from fgpt.replay.derivatives import Function
from fgpt.replay.drivers import loading
from fgpt.replay.snapshot import Snapshot

GRADIENT = "gradient"


@dataclass
class Timing:
    seconds: float = 0.0  # 0 if it did not run
    first: float = 0.0  # with tracing and compiling
    peak_bytes: int = 0  # 0 where the system does not tell
    problems: list[str] = field(default_factory=list)


@dataclass
class Job:
    folder: Path
    scratch: Path
    search: Path
    case: Case  # the last call is timed
    state: Sequence[str] = ()
    wrt: Sequence[str] = ()  # if any, the gradient is timed
    of: Sequence[str] = ()


def repeats(seconds: float) -> int:
    """About a second's worth."""
    return int(np.clip(1 / max(seconds, 1e-9), 3, 30))


def peak_bytes(process: int | str = "self") -> int:
    """Not from getrusage, which would count the parent's memory too."""
    status = Path(f"/proc/{process}/status")
    found = re.search(r"VmHWM:\s*([0-9]+)", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else 0


def measure(prepare: Callable[[], Callable[[], Any]]) -> Timing:
    """Only what `prepare` returns is timed."""

    def once() -> float:
        action = prepare()
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    first, second = once(), once()
    return Timing(min(second, *(once() for _ in range(repeats(second) - 1))), first, peak_bytes())


def run(job: Job) -> tuple[Timing, Snapshot | None]:
    """The timing, and the call's results."""
    with loading.imported(job.folder, job.scratch, job.search) as package, package.session(job.state) as session:
        for call in job.case[:-1]:
            session.call(snapshot.read(call.given))
        given = snapshot.read(job.case[-1].recorded)
        function = Function(package, session.model, given, job.of)
        given.after = {}  # so that the expected results take no memory
        if job.wrt:
            return _gradient(function, job.wrt), None
        return _call(package, session.model, given), session.call(given)


def _call(package: loading.Package, model: Any, given: Snapshot) -> Timing:
    name, arguments = package.entry(given.entry).name, package.arguments(given.entry, given.before)
    model = package.with_state(model, given.before)
    if package.target == "numpy":

        def prepare() -> Callable[[], Any]:
            method = getattr(model.replace(), name)  # a copy, since the call changes it
            return lambda: method(**arguments)

        return measure(prepare)
    import jax

    jax.clear_caches()  # type: ignore[no-untyped-call]  # an earlier call may have compiled the same entry
    # In a time loop the arrays are on the device already.
    arguments |= {
        k: jax.device_put(v) for k, v in arguments.items() if isinstance(v, np.ndarray) and v.dtype.kind == "f"
    }
    return measure(lambda: lambda: _finished(getattr(model, name)(**arguments)))


def _gradient(function: Function, wrt: Sequence[str]) -> Timing:
    """Of the sum of the squares of all outputs."""
    import jax

    def turned(arrays: dict[str, Any]) -> dict[str, Any]:  # snapshots have Fortran's shape whatever the layout
        return {name: data.T if function.package.reversed else data for name, data in arrays.items()}

    inputs = jax.device_put(turned({name: value.data for name in wrt if (value := function.call.before[name])}))
    gradient = jax.jit(jax.grad(lambda x: sum((y**2).sum() for y in turned(function(turned(x))).values())))
    return measure(lambda: lambda: _finished(gradient(inputs)))


def _finished(results: Any) -> None:
    sys.modules["jax"].block_until_ready(results)
