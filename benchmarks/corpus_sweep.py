"""How much of the pinned distributions' Fortran `fgpt inspect` reads, and finds translatable to NumPy.

    python benchmarks/corpus_sweep.py [NAME...] [--json FILE]

Distributions hold alternative versions of the same procedure, so each folder is inspected with the nearest files
that define what it names, as a user would choose them. Files that gfortran rejects are left out. Exits 1 on an
internal error, below 99.5% of files read, or below 90% translatable among procedures whose callees are all present.
"""

import argparse
import dataclasses
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from corpus import REQUIREMENTS, package_folder

from fgpt.frontend.fortran import syntax
from fgpt.frontend.source.tree import SourceTree
from fgpt.options import Options
from fgpt.stack import with_deep_stack
from fgpt.tools.inspect.survey import survey

READ, TRANSLATABLE = 0.995, 0.90
USE = re.compile(r"use\b[\s,:]*(\w+)", re.I)
GFORTRAN = ["gfortran", "-fsyntax-only", "-w", "-std=legacy", "-ffree-line-length-none"]


def statements(unit):
    yield from unit.statements
    for inner in unit.contains:
        yield from statements(inner)


class Distribution:
    def __init__(self, folder):
        tree = SourceTree(Options(sources=(folder,)))
        self.files = tree.files
        self.defines, self.names, self.homes = {}, {}, defaultdict(list)
        for path in self.files:
            units = tree.file_units(path)
            self.defines[path] = {
                key for unit in units for key in unit.lookups() if key.startswith(("module", "external"))
            }
            texts = [statement.text for unit in units for statement in statements(unit)]
            self.names[path] = sorted(
                {f"module {match[1].lower()}" for text in texts if (match := USE.match(text))}
                | {f"external {word}" for text in texts for word in syntax.words(text)}
            )
            for key in self.defines[path]:
                self.homes[key].append(path)

    def groups(self):
        """Files of one folder that define nothing twice."""
        by_folder = defaultdict(list)
        for path in self.files:
            groups = by_folder[path.parent]
            fitting = (g for g in groups if not any(self.defines[path] & self.defines[other] for other in g))
            if group := next(fitting, None):
                group.append(path)
            else:
                groups.append([path])
        return [group for groups in by_folder.values() for group in groups]

    def closure(self, group):
        """The group and the nearest files that it needs, with modules before their users."""
        provider = {key: path for path in group for key in self.defines[path]}
        chosen = list(group)
        for path in chosen:
            for key in self.names[path]:
                free = [other for other in self.homes.get(key, ()) if not self.defines[other] & provider.keys()]
                if free:
                    nearest = max(free, key=lambda other: len(Path(os.path.commonpath([other, group[0]])).parts))
                    provider |= dict.fromkeys(self.defines[nearest], nearest)
                    chosen.append(nearest)
        order, seen = [], set()

        def visit(path):
            if path not in seen:
                seen.add(path)
                for key in self.names[path]:
                    if key.startswith("module") and key in provider:
                        visit(provider[key])
                order.append(path)

        for path in group:
            visit(path)
        return chosen, order


def accepted_by_gfortran(order):
    with tempfile.TemporaryDirectory() as scratch:
        return {p for p in order if not subprocess.run([*GFORTRAN, p], cwd=scratch, capture_output=True).returncode}


def sweep(name):
    """Yields a record for each file and each procedure."""
    distribution = Distribution(package_folder(name))
    for group in distribution.groups():
        sources, order = distribution.closure(group)
        valid = accepted_by_gfortran(order) & set(group)
        if not valid:
            continue
        report = survey(Options(sources=tuple(sources)), valid)
        unread = {Path(one.file): one for one in (*report.unread, *(b for b in report.blockers if b.cause == "syntax"))}
        for path in sorted(valid):
            blockers = [dataclasses.asdict(unread[path])] if path in unread else []
            yield {"name": str(path), "status": "unread" if blockers else "read", "blockers": blockers}
        for row in report.procedures:
            blockers = [dataclasses.asdict(report.blockers[number]) for number in row.blockers]
            yield {"name": f"{row.file}:{row.name}", "status": row.status, "blockers": blockers}


def summary(name, records):
    count = Counter(record["status"] for record in records)
    files, good = count["read"] + count["unread"], count["translates"] + count["in callers"]
    complete = good + count["blocked"]
    print(
        f"{name:16} read {count['read']}/{files} files ({count['read'] / max(files, 1):.1%}); "
        f"translatable {good}/{complete} ({good / max(complete, 1):.1%}), {count['in callers']} of them only in "
        f"callers; {count['needs source']} more lack a callee",
        flush=True,
    )
    return count["read"] >= READ * files and good >= TRANSLATABLE * complete


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", default=list(REQUIREMENTS), help="distributions; all by default")
    parser.add_argument("--json", type=Path, help="write every file and procedure, with its blockers, here")
    options = parser.parse_args()
    records = []
    for name in options.names:
        own = list(sweep(name))
        summary(name, own)
        records += own
    passed = summary("all", records)
    if options.json:
        options.json.write_text(json.dumps(records))
    failed = [record for record in records if record["status"] in ("blocked", "unread")]
    causes = Counter(re.sub(r"'[^']*'", "X", record["blockers"][0]["message"]) for record in failed)
    print("\nCommonest causes, by procedures or files stopped:")
    for cause, count in causes.most_common(15):
        print(f"{count:5}  {cause[:110]}")
    internal = {b["message"] for record in records for b in record["blockers"] if b["cause"] == "internal"}
    print(f"\nInternal errors: {len(internal)}", *sorted(internal), sep="\n")
    return int(not passed or bool(internal))


if __name__ == "__main__":
    sys.exit(with_deep_stack(main))
