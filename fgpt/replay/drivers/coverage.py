"""Which lines of the original Fortran the inputs never reached, from gcov."""

import json
import os
import shutil
import subprocess

from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.replay.drivers.reference import Executable
from fgpt.replay.reports.results import Coverage
from fgpt.replay.variables import Variables


def flags() -> tuple[str, ...]:
    return ("--coverage",) if shutil.which("gcov") else ()


def forget(executable: Executable) -> None:
    """Drop the counts of the sessions so far."""
    for path in executable.path.parent.glob("*.gcda"):
        path.unlink()


def measure(executable: Executable, variables: Variables) -> list[Coverage]:
    """For the sessions that have ended. Only the first line of each statement counts."""
    counts = _counts(executable)
    found = []
    for procedure in variables.procedures:
        places = {(s.pos.file, s.pos.line) for s in walk.statements(procedure.body) if not isinstance(s, n.Comment)}
        for file in sorted({file for file, _ in places}):
            lines = sorted(line for own, line in places if own == file and (file, line) in counts)
            if lines:
                found.append(Coverage(procedure.key, file, len(lines), tuple(i for i in lines if not counts[file, i])))
    return found


def _counts(executable: Executable) -> dict[tuple[str, int], int]:
    directory = executable.path.parent
    data = sorted(path.name for path in directory.glob("*.gcda"))
    counts: dict[tuple[str, int], int] = {}
    if not data:
        return counts
    done = subprocess.run(["gcov", "--json-format", "--stdout", *data], cwd=directory, capture_output=True)
    for text in done.stdout.splitlines() if done.returncode == 0 else ():
        for file in json.loads(text)["files"]:
            for line in file["lines"]:
                if origin := executable.folder.origin(os.path.normpath(file["file"]), line["line_number"]):
                    counts[origin] = counts.get(origin, 0) + line["count"]
    return counts
