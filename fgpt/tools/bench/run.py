"""`fgpt bench`: the time and memory of a call in optimised Fortran, in each translation, and of its gradient."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from fgpt.config import PYTHON_TARGETS, Config
from fgpt.ir.errors import NOWHERE, refuse
from fgpt.options import Options
from fgpt.replay import snapshot
from fgpt.replay.baseline import Baseline
from fgpt.replay.cases import Case
from fgpt.replay.comparison.judge import Replay
from fgpt.replay.derivatives import differentiable
from fgpt.replay.drivers import gfortran
from fgpt.replay.reports.results import Check
from fgpt.replay.reports.text import finding, table
from fgpt.replay.settings import Settings
from fgpt.tools.bench import stopwatch
from fgpt.tools.bench.stopwatch import GRADIENT, Job, Timing

OPTIMISED = ("-O3", "-march=native")
_BRIEF = 2e-4  # seconds: a shorter call shows Python's overhead more than the code's speed
# glibc would hand work arrays back to the system after each call, and page faults would double the Fortran's time.
_WARM_HEAP = {"MALLOC_TRIM_THRESHOLD_": str(2**32), "MALLOC_MMAP_MAX_": "0"}


@dataclass
class Benchmark:
    timings: dict[str, dict[str, Timing]] = field(default_factory=dict)  # by entry, then "fortran" and each target
    notes: list[str] = field(default_factory=list)

    def speed(self, entry: str, target: str) -> float:
        """How many times as fast as the Fortran."""
        return self.timings[entry]["fortran"].seconds / self.timings[entry][target].seconds

    @property
    def status(self) -> int:
        return int(any(timing.problems for timings in self.timings.values() for timing in timings.values()))

    def __str__(self) -> str:
        return "\n\n".join([*map(self._table, self.timings), "\n".join(self.notes)])

    def _table(self, entry: str) -> str:
        timings = self.timings[entry]
        rows = [["", "time", "first call", "peak memory", ""]]
        for name, timing in timings.items():
            if not timing.seconds:
                continue
            remark = (
                " ".join([Path(gfortran.command()[0]).name, *gfortran.understood(OPTIMISED)])
                if name == "fortran"
                else "RESULTS DIFFER"
            )
            if name == GRADIENT and not timing.problems:
                remark = f"costs {timing.seconds / timings['jax'].seconds:.2f} JAX calls"
            elif name != "fortran" and not timing.problems:
                remark = f"{self.speed(entry, name):.2f} times the speed of the Fortran"
            memory = f"{timing.peak_bytes / 1e6:.0f} MB" * bool(timing.peak_bytes)
            rows.append([name, _duration(timing.seconds), _duration(timing.first), memory, remark])
        problems = [f"{name}: {problem}" for name, timing in timings.items() for problem in timing.problems]
        return "\n  ".join([entry, *table(rows, (1, 2, 3)), *problems])


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms" * bool(seconds)


def bench(
    options: Options, targets: Sequence[str], config: Config, settings: Settings, all_cores: bool, forward_only: bool
) -> Benchmark:
    """Times the last call of each entry; or, if the calls are listed, only the last of those."""
    if others := [target for target in targets if target not in PYTHON_TARGETS]:
        raise refuse(NOWHERE, f"bench times numpy and jax, not {others[0]}", "Time generated Fortran in your model.")
    with Baseline.open(options, config, settings) as run:
        for target in targets:  # so that a refusal comes before any long build
            run.folder(target)
        cases = {case[at].entry: case[: at + 1] for case in run.cases for at in range(len(case))}
        chosen = [run.cases[-1]] if settings.call and not settings.snapshots else cases.values()
        result = Benchmark(notes=run.report.notes)
        with _cores(all_cores) as cores:
            for case in chosen:
                timings = result.timings[case[-1].entry.rpartition(".")[2]] = {"fortran": _fortran(run, case)}
                for target in targets:
                    timings[target] = _python(run, case, target)
                if "jax" in targets and not forward_only and not timings["jax"].problems:
                    timings[GRADIENT] = _python(run, case, GRADIENT)
    if all(timings["fortran"].seconds < _BRIEF for timings in result.timings.values()):
        result.notes.append("Calls this short mostly time Python's overhead. Give larger inputs, or raise --size.")
    result.notes.append(f"Each time is the best of repeated calls, on {cores}. Memory is that of the whole process.")
    return result


@contextmanager
def _cores(every: bool) -> Iterator[str]:
    """The processes that this thread starts meanwhile inherit its one core."""
    if every or sys.platform != "linux":
        yield "all cores, of which the Fortran uses one"
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield "one core"
    finally:
        os.sched_setaffinity(0, allowed)


def _fortran(run: Baseline, case: Case) -> Timing:
    with replace(run.fortran.build(OPTIMISED), environment=_WARM_HEAP).session() as session:
        for call in case[:-1]:
            session.call(snapshot.read(call.given))
        recorded = snapshot.read(case[-1].recorded)  # it has all the state, so every repeat starts alike
        seconds = session.call(replace(recorded, repeat=2)).seconds
        seconds = session.call(replace(recorded, repeat=stopwatch.repeats(seconds))).seconds
        return Timing(max(seconds, 1e-9), peak_bytes=stopwatch.peak_bytes(session.process.pid))


def _python(run: Baseline, case: Case, target: str) -> Timing:
    """In a process of its own, so that nothing is compiled or allocated beforehand."""
    call, recorded = case[-1], snapshot.read(case[-1].recorded)
    job = Job(run.folder("jax" if target == GRADIENT else target), run.scratch, run.config.path("."), case)
    job.state = list(run.variables.state)
    if target == GRADIENT:
        with run.package("jax") as package:
            inputs, outputs = differentiable(package, run.variables, recorded, run.options.wrt, run.options.of)
        if not inputs or not outputs:
            return Timing()
        job.wrt, job.of = list(inputs), list(outputs)
    file = run.scratch / "job.pickle"
    file.write_bytes(pickle.dumps(job))
    done = subprocess.run(
        [sys.executable, "-m", "fgpt.tools.bench", file],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | _WARM_HEAP,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        return Timing(problems=[said[-1] if said else f"it was killed by signal {-done.returncode}"])
    timing, actual = pickle.loads(file.read_bytes())
    if actual:
        entry = run.variables.program.procedures[call.entry]
        measure = run.sensitivity.of(case, len(case) - 1) if run.sensitivity else None
        replay = Replay(target, run.variables, run.tolerances)
        rows = replay.judge(entry, call, recorded, actual, Check(target, ""), (), measure)
        timing.problems += [finding(row) for row in rows if max(row.profile, default=0) > 1 or row.differing]
    assert isinstance(timing, Timing)
    return timing
