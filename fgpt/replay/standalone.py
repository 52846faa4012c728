"""The `replay/` folder of `--to fortran`: the isolated sources behind a program that replays snapshots."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from fgpt.backends.fortran.build import has_mismatched_calls
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal
from fgpt.replay.drivers.reference import read_generated
from fgpt.replay.instrument.workspace import with_makefile


def replay_files(program: n.Program, files: Mapping[str, str | bytes]) -> dict[str, str | bytes]:
    """The driver needs private state, so it gets copies: the sources beside it stay fit to drop into the model."""
    with tempfile.TemporaryDirectory(prefix="fgpt-") as scratch:
        try:
            folder = read_generated("the isolated Fortran", files, program, Path(scratch)).instrumented()
        except Refusal as refusal:
            reasons = "".join(f"{problem.message}\n" for problem in refusal.problems)
            return {
                "replay/README.txt": f"There is no replay driver for these entries:\n{reasons}".replace(scratch, "")
            }
    flags = ["-fallow-argument-mismatch"] * has_mismatched_calls(program)
    made = with_makefile(folder, "Run ./replay IN.fgpt OUT.fgpt, then fgpt diff IN.fgpt OUT.fgpt.", "replay", flags)
    return {f"replay/{name}": text for name, text in made.items()}
