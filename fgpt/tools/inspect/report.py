"""The two reports, as people read them and as JSON."""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fgpt.ir.errors import alike
from fgpt.replay.reports.text import table
from fgpt.tools.inspect.findings import Blocker, Cut, Form, Loop, Offload, Procedure, Row, Static, Variable

VERSION = 1
_NEEDS_NO_BLOCKER = "  not known until the blockers are lifted"


@dataclass(frozen=True)
class _Report:
    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **dataclasses.asdict(self)}, indent=2)


@dataclass(frozen=True)
class EntryReport(_Report):
    entries: tuple[str, ...]
    target: str
    procedures: tuple[Procedure, ...]
    state: tuple[Variable, ...]
    static: tuple[Static, ...] | None  # None, as `loops` is, where a blocker prevents the analysis
    loops: tuple[Loop, ...] | None
    cuts: tuple[Cut, ...]
    blockers: tuple[Blocker, ...]
    offload: tuple[Offload, ...] | None = None  # for the GPU targets
    plan: tuple[Form, ...] | None = None  # for the Python targets

    def __str__(self) -> str:
        count = len(self.blockers)
        verdict = f"{_counted(count, 'blocker')} for {self.target}" if count else f"translates to {self.target}"
        state = [(v.name, v.type, ", ".join(v.read_by) or "-", ", ".join(v.written_by) or "-") for v in self.state]
        static = [(s.name, f"argument of {s.entry}" if s.entry else "state", s.reason) for s in self.static or ()]
        sections = {
            "Calls": list(_tree(self)),
            "State": _table(state, ("variable", "type", "read by", "written by")),
            "Static values, fixed when JAX traces": [_NEEDS_NO_BLOCKER] if self.static is None else _table(static),
            "Loops": [_NEEDS_NO_BLOCKER] if self.loops is None else _table(list(map(_loop, self.loops))),
            **({} if self.plan is None else {"Plan": _table(list(map(_form, self.plan)))}),
            **({} if self.offload is None else {"Offload": _table(list(map(_offload, self.offload)))}),
            "Where derivatives need care": [line for cut in self.cuts for line in _finding(cut, cut.hint)],
            "Blockers": list(_blockers(self.blockers)),
        }
        parts = ["\n".join([title, *(lines or ["  none"])]) for title, lines in sections.items()]
        return "\n\n".join([*parts, f"{', '.join(self.entries)}: {verdict}."])


@dataclass(frozen=True)
class Survey(_Report):
    files: int
    procedures: tuple[Row, ...]
    blockers: tuple[Blocker, ...]
    unread: tuple[Blocker, ...]  # files and units that could not be split into procedures

    def __str__(self) -> str:
        rows = []
        for row in self.procedures:
            blockers = [self.blockers[number] for number in row.blockers]
            why = f"{_place(blockers[0])}: {blockers[0].message}" if blockers else ""
            more = f" (and {len(blockers) - 1} more)" if blockers[1:] else ""
            rows.append((row.name, _place(row), row.status, why + more))
        parts = ["\n".join(_table(rows, ("procedure", "where", "status", "first blocker")))]
        if self.unread:
            parts.append("\n".join(["Not read", *_blockers(self.unread)]))
        counts = Counter(row.status for row in self.procedures)
        summary = "".join(f", {status}: {count}" for status, count in counts.most_common())
        total = f"{_counted(len(rows), 'procedure')} in {_counted(self.files, 'file')}{summary}."
        parts.append(f"{total}\nAdd --entry NAME for one procedure's calls, state, loops and blockers.")
        return "\n\n".join(filter(None, parts))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _place(item: Blocker | Cut | Form | Loop | Offload | Procedure | Row) -> str:
    return f"{item.file}:{item.line}" if item.line else item.file or "fgpt"


def _table(rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> list[str]:
    rows = [header, *rows] if header and rows else rows
    return [f"  {line}".rstrip() for line in table(rows, ())]


def _tree(report: EntryReport) -> Iterator[str]:
    procedures = {procedure.name: procedure for procedure in report.procedures}
    shown: set[str] = set()

    def branch(name: str, indent: str) -> Iterator[str]:
        if not (procedure := procedures.get(name)):
            yield f"{indent}{name}  (its declarations are blocked)"
        elif name in shown:
            yield f"{indent}{name}  (above)"
        else:
            shown.add(name)
            note = f"(replaced by {procedure.replacement})" if procedure.replacement else _place(procedure)
            yield f"{indent}{name}  {note}"
            for callee in procedure.calls:
                yield from branch(callee, indent + "  ")
            yield from (f"{indent}  {callee}  (no source)" for callee in procedure.missing)
            yield from (f"{indent}  {callee}  (ignored)" for callee in procedure.ignored)

    for entry in report.entries:
        yield from branch(entry, "  ")


def _loop(loop: Loop) -> Sequence[str]:
    reductions = ", ".join(f"{name} by {op}" for name, op in loop.reductions.items())
    return _place(loop), _code(loop.source), loop.kind, loop.reason or reductions


def _form(each: Form) -> Sequence[str]:
    return _place(each), _code(each.source), each.form, each.reason


def _offload(loop: Offload) -> Sequence[str]:
    return _place(loop), _code(loop.source), loop.place, loop.reason


def _code(source: str) -> str:
    code = " ".join(source.partition("!")[0].split())
    return code if len(code) <= 36 else code[:33] + "..."


def _finding(item: Blocker | Cut, *notes: str) -> Iterable[str]:
    yield f"  {_place(item)}: {item.message}"
    yield from [f"      {item.source[:200]}"] if item.source else []
    yield from (f"    {note}" for note in notes if note)


def _blockers(blockers: Iterable[Blocker]) -> Iterable[str]:
    texts = {tuple(_blocker(one)): one.message for one in blockers}  # several procedures can meet the same one
    for shown, rest in alike(texts, texts.get):
        yield from (line for text in shown for line in text)
        yield from rest


def _blocker(blocker: Blocker) -> Iterable[str]:
    others = [option for option in blocker.options if option not in blocker.hint]
    return _finding(blocker, blocker.hint, f"Lifted by {' or '.join(others)}" if others else "")
