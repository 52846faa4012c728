"""Values as a patch to the PARAMETERs and initial values in the sources.

The edits are made on the text, so that its layout and comments stay. The edited text is then read as any source is,
and the patch is given only if each value came out to the bit, and no other changed.
"""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fgpt.frontend.fortran.load import load
from fgpt.frontend.source import files
from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.errors import Problem, Refusal
from fgpt.options import Options
from fgpt.tools.export.namelist import namelist_reads
from fgpt.tools.export.values import Value, assignments, declarations, identity, initial, is_same, literal

Edit = tuple[int, int, str]  # the text that takes the place of a span

_BREAK = "\0"  # where an edited line may be continued
_FREE_COLUMNS = 132
_NUMBER = re.compile(r"(?i)[-+]? *(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?(_\w+)?")
_BY_HAND = "Change it by hand, and leave it out with --only."


def write(
    program: n.Program, options: Options, wanted: Sequence[Value], every: Sequence[Value], notes: list[str]
) -> str:
    values = _with_followers(wanted, every)
    problems: list[Problem] = []
    edits: dict[Value, tuple[_Source, list[Edit]]] = {}
    sources: dict[str, _Source] = {}
    effects = Effects(program)
    for value in values:
        symbol = value.chain[0]
        if problem := value.flaw() or _obstacle(program, effects, value, options, notes):
            problems.append(problem)
            continue
        owner = program.modules.get(symbol.owner) or program.procedures.get(symbol.owner) or symbol
        host = Path(owner.pos.file)  # an included file has the form of the one that includes it
        columns = files.columns(host, options.for_file(host)[0])
        if (path := os.path.realpath(symbol.pos.file)) not in sources:
            sources[path] = _Source(path, columns)
        edits[value] = sources[path], sources[path].edits(value)

    def texts(some: Sequence[Value]) -> dict[str, str]:
        by_source: dict[_Source, list[Edit]] = defaultdict(list)
        for source, own in map(edits.__getitem__, some):
            by_source[source] += own
        return {source.path: source.edited(own) for source, own in by_source.items()}

    if not _holds(program, options, list(edits), texts(list(edits))):
        failed = [value for value in edits if not _holds(program, options, [value], texts([value]))]
        why = "cannot be patched: its value does not stand by itself in the file that declares it"
        problems += [value.problem(why, _BY_HAND) for value in failed or edits]
    if problems:
        raise Refusal(problems)
    return _diff({path: (sources[path].text, text) for path, text in texts(values).items()})


def _made_from(symbol: n.Symbol) -> set[tuple[str, str]]:
    return {key for each in walk.symbols(symbol.init) for key in (identity(each), *_made_from(each))}


def _with_followers(wanted: Sequence[Value], every: Sequence[Value]) -> list[Value]:
    """A tunable constant that is made from another keeps its own value in the model, so it must in the sources."""
    changed = {identity(value.chain[0]) for value in wanted}
    return [value for value in every if value in wanted or changed & _made_from(value.chain[0])]


def _obstacle(program: n.Program, effects: Effects, value: Value, options: Options, notes: list[str]) -> Problem | None:
    symbol = value.chain[0]
    other = "Write a namelist, or leave it out with --only."
    if value.chain[1:]:
        return value.problem("is a component, and has no initial value of its own", other)
    if symbol.init is None:
        return value.problem("has no initial value in the sources", other)
    if symbol.storage is n.Storage.PARAMETER:
        return None
    views = {block.members for scope in program.scopes for block in scope.commons if block.name == symbol.owner}
    if symbol.storage is n.Storage.COMMON and len({tuple(s.name for s in view) for view in views}) > 1:
        return value.problem("is in a COMMON block that has other names elsewhere, which may set it", _BY_HAND)
    for _, stmt in assignments(program, value.chain):
        return value.problem("is set here, so its initial value would not last", _BY_HAND, stmt.pos)
    reads = [stmt for _, stmt, _ in namelist_reads(program, symbol)]
    notes += [f"{stmt.pos}: note: a value of {value.name} in this namelist overrules the patch" for stmt in reads]
    for procedure in () if reads else program.procedures.values():
        if identity(symbol) in map(identity, effects.of(procedure.body).writes):
            return value.problem("is set in this procedure, so its initial value would not last", other, procedure.pos)
    # The entries are only a part of the model.
    name = re.escape(symbol.name)
    setting = re.compile(rf"(?im)^[ \t]*(?:{name} *(?:\(.*\))? *=|namelist\b.*\b{name}\b)")
    for path in () if reads else files.find(options.sources):
        if found := setting.search(text := files.read_bytes(path).decode("latin-1")):
            line = text.count("\n", 0, found.start()) + 1
            notes.append(f"{path}:{line}: note: this may set {value.name}, and overrule the patch")
    return None


def _holds(program: n.Program, options: Options, values: Sequence[Value], texts: dict[str, str]) -> bool:
    try:
        with files.in_place_of({path: text.encode("latin-1") for path, text in texts.items()}):
            patched = {identity(symbol): symbol for symbol in declarations(load(options)) if symbol.init}
    except Refusal:
        return False
    wanted = {identity(value.chain[0]): value.data for value in values}
    for symbol in declarations(program):
        if symbol.init and symbol.type.base in (*n.NUMBERS, n.Base.LOGICAL) and (key := identity(symbol)) in patched:
            if key in wanted:
                if not is_same(wanted.pop(key), initial((patched[key],))):
                    return False
            elif _changed(symbol, patched[key], values):
                return False
    return not wanted


def _changed(old: n.Symbol, new: n.Symbol, values: Sequence[Value]) -> bool:
    """Whether it has another value, and not because it is made from one of these."""
    meant = {identity(value.chain[0]) for value in values}
    if meant & {identity(old), *_made_from(old)} or constants.evaluate(old.init) is None:
        return False
    return not is_same(initial((old,)), initial((new,)))


class _Source:
    def __init__(self, path: str, columns: int) -> None:
        self.path, self.columns = path, columns
        self.text = files.read_bytes(Path(path)).decode("latin-1")
        self.code = self._code()

    def _code(self) -> str:
        """The text with blanks for all that is not code. A line feed stands only at the end of a statement."""
        lines, last, continued = list[str](), -1, False
        for line in self.text.split("\n"):
            marked = bool(self.columns and re.match(r" {5}[^ 0]|\t[1-9]", line))
            code = re.sub(r"^ {5}.|^\t.", lambda m: " " * len(m[0]), line) if marked else line
            if line.startswith("#") or (self.columns and line[:1] in "cC*"):
                code = ""
            code = re.sub(r"""'[^']*'|"[^"]*"|!.*""", lambda m: " " * len(m[0]), code[: self.columns or None]).rstrip()
            if code and last >= 0 and not (marked or continued):
                lines[last] = lines[last][:-1] + "\n"
            if code:
                last, continued = len(lines), code.endswith("&")
            lines.append(code.replace("&", " ").replace(";", "\n").ljust(len(line) + 1))
        return "".join(lines).lower() + "\n"

    def _span(self, symbol: n.Symbol) -> tuple[int, int, bool] | None:
        """Of the first value that the name is given from its declaration on, and whether it stands between slashes."""
        start = sum(len(line) + 1 for line in self.text.split("\n")[: symbol.pos.line - 1])
        name = rf"(?<![\w%$]){re.escape(symbol.name)}\s*(?:\((?:[^()\n]|\([^()\n]*\))*\))? *"
        found = re.compile(rf"{name}=(?![=>]) *|{name}(?:, *\w+ *)*/ *([^/\n]*?) */").finditer(self.code, start)
        for match in found:
            before = self.code[self.code.rfind("\n", 0, match.start()) + 1 : match.start()]
            if match[1] is not None:
                if not re.match(r"\s*\d*\s*data", before):
                    if "=" in before:
                        continue
                    return *match.span(1), True
                if symbol.rank:
                    return *match.span(1), True
                # In `DATA a, b /1, 2/`, a scalar has the value in its own place.
                place = len(re.findall(r"\w+", re.sub(r"^\s*\d*\s*data", "", before).rpartition("/")[2]))
                items = list(re.compile(r"[^, ](?:[^,]*[^, ])?").finditer(self.code, *match.span(1)))
                return (*items[place].span(), True) if place < len(items) else None
            depth = 0
            for end in range(match.end(), len(self.code)):
                depth += (self.code[end] in "([") - (self.code[end] in ")]")
                if depth < 0 or self.code[end] == "\n" or (depth == 0 and self.code[end] == ","):
                    return match.end(), len(self.code[:end].rstrip()), False
        return None

    def edits(self, value: Value) -> list[Edit]:
        symbol = value.chain[0]
        if not (span := self._span(symbol)):
            return []
        start, end, is_data = span
        numbers = np.ravel(value.data)
        # A list of plain numbers keeps its lines and comments.
        listed = re.compile(r"(?:reshape *\( *)?(?:\[|\(/)([^][()/:*]*)(?:\]|/\))").match(self.code, start, end)
        first, last = listed.span(1) if listed and "order" not in self.code[start:end] else (start, end)
        whole = (
            self.code.startswith("reshape", start) and self.code[end - 1] == ")" or not listed or listed.end() == end
        )
        old = list(_NUMBER.finditer(self.code, first, last))
        if whole and len(old) == len(numbers) and not _NUMBER.sub("", self.code[first:last]).replace(",", "").strip():
            suffix = self.text[slice(*old[0].span(1))] if old[0][1] else ""
            own = suffix and re.search(rf"(?i)\( *(kind *= *)?{suffix[1:]} *\)", symbol.pos.text)
            return [
                (each.end() - len(each[0].lstrip()), each.end(), _BREAK + literal(number, suffix if own else None))
                for each, number in zip(old, numbers, strict=True)
            ]
        text = ", ".join(_BREAK + literal(number) for number in numbers)
        text = f"(/ {text} /)" if symbol.rank and not is_data else text
        if symbol.rank > 1 and not is_data:
            text = f"reshape({text}, {_BREAK}(/ {', '.join(map(str, value.data.shape[::-1]))} /))"
        return [(start, end, _BREAK + text)]

    def edited(self, edits: list[Edit]) -> str:
        text = self.text
        for start, end, new in sorted(edits, reverse=True):
            rest = text[end:]
            column = end - self.text.rfind("\n", 0, end) - 1
            tail = self.text[end:].partition("\n")[0].rstrip("\r")
            if self.columns and "!" not in tail and (beyond := tail[self.columns - column :]):
                line, mark, after = rest.partition("\n")  # a sequence number would move into the code
                rest = line.rstrip("\r").removesuffix(beyond).rstrip() + "\r" * line.endswith("\r") + mark + after
            text = text[:start] + new + _BREAK + rest
        return "\n".join(part for line in text.split("\n") for part in self._wrapped(line))

    def _wrapped(self, line: str) -> Iterator[str]:
        current, *pieces = line.split(_BREAK)
        limit = self.columns or _FREE_COLUMNS - 2
        for piece in pieces:
            if len((current + piece.partition("!")[0]).rstrip()) > limit and piece.strip(" &\r")[:1] not in "!":
                yield current.rstrip() + " &" * (not self.columns) + "\r" * line.endswith("\r")
                current = "     & "
            current += piece
        yield current


def _diff(changes: dict[str, tuple[str, str]]) -> str:
    here = Path.cwd().resolve()
    inside = all(Path(path).is_relative_to(here) for path in changes)
    top = here if inside else Path(os.path.commonpath([Path(path).parent for path in changes]))
    out = [f"Apply with: patch -p1 --binary{'' if inside else ', in the folder ' + ascii(top.name)}\n"]
    for path, texts in sorted(changes.items()):
        name = os.fsencode(Path(path).relative_to(top).as_posix()).decode("latin-1")
        old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in texts)
        end = "\t" * (" " in name)
        for line in difflib.unified_diff(old, new, f"a/{name}{end}", f"b/{name}{end}"):
            out.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(out)
