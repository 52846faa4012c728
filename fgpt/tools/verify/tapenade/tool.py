"""Finding Tapenade, running it through the generated Makefile, and reading its messages at the original lines."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fgpt.backends.fortran.tapenade.pipeline import FATAL, HARMLESS, Prepared
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.errors import NOWHERE, Position, refuse

SUPPORT = ("kit/adStack.o", "kit/adBinomial.o", "kit/adBuffer.o")
_MESSAGE = re.compile(r"[0-9]+ (?:(\w+): )?(.*)")
# What it says of correct code: kinds that its table of intrinsics lacks, tests of equality, recursion, and the like.
_NOISE = re.compile(r"\((TC1[69]|TC3[02]|TC42|CF01|AD0[27])\)|Command: Input variable")


@dataclass(frozen=True)
class Message:
    pos: Position
    text: str
    fatal: bool

    def __str__(self) -> str:
        source = f"\n      {self.pos.text.strip()[:200]}" if self.pos.text.strip() else ""
        return f"{self.pos}: {'error' if self.fatal else 'warning'}: Tapenade: {self.text}{source}"


def find() -> Path:
    """The folder that Tapenade is installed in."""
    hint = "Install it from Inria, then put its bin/ on PATH or set TAPENADE_HOME."
    launcher = shutil.which("tapenade")
    if named := os.environ.get("TAPENADE_HOME"):
        home = Path(named).resolve()
    elif launcher:
        home = Path(launcher).resolve().parents[1]
    else:
        raise refuse(NOWHERE, "Tapenade is needed to check its derivatives, and is not on PATH", hint)
    if not ((home / "bin" / "tapenade").is_file() and (home / "ADFirstAidKit").is_dir()):
        raise refuse(Position(str(home)), "this is not Tapenade's folder, with bin/tapenade and ADFirstAidKit", hint)
    for program in ("make", "cc", *(() if os.environ.get("JAVA_HOME") else ("java",))):
        if not shutil.which(program):
            raise refuse(NOWHERE, f"{program} is needed to run Tapenade, and is not on PATH", "Install it.")
    return home


def make(folder: Path, home: Path, *targets: str) -> str:
    """What went wrong, if anything."""
    environment = {**os.environ, "TAPENADE_HOME": str(home)}
    command = ["make", "-s", "FC=gfortran", *targets]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    return ((done.stdout + done.stderr).strip()[-1000:] or "make failed") if done.returncode else ""


def messages(folder: Path, ready: Prepared) -> Iterator[Message]:
    """Those in the folder of one mode."""
    names = {key: own[key] for key, own in ready.sources.names.items() if key in own}
    procedures = {names.get(key, p.name): p for key, p in ready.program.procedures.items()}
    lines = (line for path in sorted(folder.glob("raw*.msg")) for line in path.read_text("latin-1").splitlines())
    for match in filter(None, map(_MESSAGE.fullmatch, lines)):
        unit, text = match[1] or "", match[2].strip()
        fatal = bool(re.search(FATAL, match[0]))
        procedure = procedures.get(unit) or procedures.get(re.sub(r"_(d|b|fwd|bwd)$", "", unit))
        idle = _NOISE.search(text) or not procedure or not procedure.pos.file
        if re.search(HARMLESS, text) or (idle and not fatal):
            continue
        if procedure is None:
            yield Message(NOWHERE, match[0].partition(" ")[2], fatal)
        elif fatal or not _is_about_storage(text, procedure):
            yield Message(_place(text, procedure, ready), text, fatal)


def _is_about_storage(text: str, procedure: n.Procedure) -> bool:
    """It takes ALLOCATED, SIZE and the copy of an output argument for uses of a value."""
    match = re.search(r"\(DF03\) \w+ \*?([\w.]+)", text)
    own = (s.name for s in (*procedure.args, *procedure.locals) if not s.allocatable)
    return match is not None and (match[1] not in own or bool(re.search(r"_\d*$", match[1])))


def _place(text: str, procedure: n.Procedure, ready: Prepared) -> Position:
    """The first statement that fits the message best. Tapenade itself tells only the procedure."""
    words, names = set(re.findall(r"\w+", text.lower())), ready.sources.names[procedure.key]

    def fit(stmt: n.Stmt) -> int:
        head = walk.header(stmt)
        named = {*walk.symbols(head), *(ref.key for ref in walk.find(head, n.ProcedureRef))}
        count = sum(names.get(entity) in words for entity in named)
        return count and count + 10 * (isinstance(stmt, n.Io) and "I-O" in text)

    best = max((stmt for stmt in walk.statements(procedure.body) if stmt.pos.file), key=fit, default=None)
    return best.pos if best and fit(best) else procedure.pos
