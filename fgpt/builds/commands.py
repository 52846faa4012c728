"""The commands in a compile_commands.json or a build's log. They are only ever read, never run."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fgpt.ir.errors import Position, refuse

HOW = (
    "Give the compile_commands.json of CMake (-DCMAKE_EXPORT_COMPILE_COMMANDS=ON) or Meson, or the output of a clean"
    " build that shows its commands: `make VERBOSE=1 V=1`, `ninja -v` or `bash -x`."
)
_MAX_BYTES = 2**28
_FOLDER = re.compile(r"(?:g?make(?:\[\d+\])?|ninja): (Entering|Leaving) directory [`'\"‘](.*)['\"’]")
_PREFIX = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|^\s*(?:\[[\d/% ]+\]|libtool: \w+:|\++ )")
# A word of the shell, with its quotes and substitutions, or an operator.
_TOKEN = re.compile(
    r"""(?P<word>(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|\$\([^()]*\)|[^\s;&|()<>'"`\\])+)|[<>]+&?|[;&|]+|\S"""
)
_SUBSTITUTION = re.compile(r"`|\$[({\w]")
_QUOTED = re.compile(r"""\\.|'[^']*'""")


class Unexpanded(str):
    """A word with a variable or a command in it, whose value only a shell could tell."""


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    folder: Path  # where it ran
    pos: Position
    redirected: str = ""  # the file that took its output

    def path(self, name: str) -> Path:
        """Relative to the working folder if it is inside that, as a user would have named it."""
        whole = self.folder / name
        path = Path(os.path.normpath(Path(os.path.realpath(whole.parent), whole.name)))
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def text_of(file: Path, pos: Position) -> str:
    if not os.path.isfile(file):  # opening a pipe would wait for ever
        raise refuse(pos, f"there is no file {file}", HOW)
    if file.stat().st_size > _MAX_BYTES:
        raise refuse(pos, f"{file} is larger than the limit of {_MAX_BYTES >> 20} MiB", "Keep only the commands.")
    return os.fsdecode(file.read_bytes()).removeprefix("\ufeff").replace("\0", "")


def read(file: Path) -> list[Command]:
    text = text_of(file, Position(str(file)))
    is_json = file.suffix == ".json" or re.match(r"\s*\[\s*[{\]]", text)
    return list(_database(file, text) if is_json else logged(file, text, file.parent))


def _database(file: Path, text: str) -> Iterator[Command]:
    try:
        entries = json.loads(text.replace("\r", ""))
    except (json.JSONDecodeError, RecursionError) as error:
        raise refuse(Position(str(file), getattr(error, "lineno", 0)), "this is not valid JSON", HOW) from None
    lines = [number for number, line in enumerate(text.split("\n"), 1) if re.search(r'"(command|arguments)" *:', line)]
    entries = entries if isinstance(entries, list) else [None]
    for index, entry in enumerate(entries):
        pos = Position(str(file), lines[index] if len(lines) == len(entries) else 0)
        match entry:
            case {"directory": str(folder), "arguments": [*words]} if all(isinstance(word, str) for word in words):
                yield Command(words, file.parent / folder, pos)
            case {"directory": str(folder), "command": str(line)}:
                yield from split(line, file.parent / folder, pos)
            case _:
                raise refuse(pos, "each entry needs a `directory`, and a `command` or `arguments`", HOW)


def logged(file: Path, text: str, start: Path) -> Iterator[Command]:
    """Make says which folder it is in. Until it does, that is `start`."""
    folders, line, first = [start], "", 0
    for number, part in enumerate(text.replace("\r", "").split("\n"), 1):
        first = first if line else number
        line += part.removesuffix("\\")
        if part.endswith("\\"):
            continue
        if moved := _FOLDER.search(line):
            folder = start / moved[2]
            if moved[1] == "Entering":
                folders.append(folder if folder.is_dir() else Path(moved[2]))
            elif folder in folders[1:]:  # the last such; a parallel make leaves in any order
                del folders[len(folders) - 1 - folders[::-1].index(folder)]
        elif traced := re.fullmatch(r"\++ cd (.+)", line):  # in a script, unlike in make, this lasts
            folders[-1] /= "".join(words_of(traced[1])[-1:])
        else:
            yield from split(_PREFIX.sub("", line), folders[-1], Position(str(file), first, line.strip()[:200]))
        line = ""


def split(line: str, folder: Path, pos: Position) -> Iterator[Command]:
    """The simple commands of a line of the shell."""
    words: list[str] = []
    outer, redirected, operator = [], "", ""
    for match in _TOKEN.finditer(f"{line}\n;"):
        token = match[0]
        if token in ("'", '"', "`"):  # no shell would take this line, so it is a message
            return
        if match["word"] and not (token.isdigit() and line[match.end() : match.end() + 1] == ">"):
            if token.startswith("#"):
                yield Command(words, folder, pos, redirected)
                return
            if operator == ">":
                redirected = _word(token)
            elif operator in ("", "<"):
                words.append(_word(token))
            operator = ""
        elif match["word"] or token[0] in "<>":
            operator = "2>" if operator or (match["word"] and token != "1") else token * (not match["word"])
        else:
            if words[:1] == ["cd"] and words[1:]:
                folder /= words[-1]
            elif words:
                yield Command(words, folder, pos, redirected)
            if token == "(":
                outer.append(folder)
            elif token == ")" and outer:
                folder = outer.pop()
            words, redirected, operator = [], "", ""


def _word(token: str) -> str:
    if _SUBSTITUTION.search(_QUOTED.sub("", token)):
        return Unexpanded(token)
    return "".join(shlex.split(token)) if re.search(r"""['"\\]""", token) else token


def words_of(text: str) -> list[str]:
    return [_word(match[0]) for match in _TOKEN.finditer(text) if match["word"]]
