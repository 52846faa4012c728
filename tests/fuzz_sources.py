"""Fuzz the preprocessor and the handling of lines.

    python tests/fuzz_sources.py [--seed N] [--count N]

Three checks run for each seed: random macro text against `gfortran -cpp -E`; a program laid out at random in either
source form against gfortran's own reading of it; and damaged text, which may be refused but must not crash.
"""

import argparse
import contextlib
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fgpt.frontend.source import cpp, files, forms
from fgpt.frontend.source.parse import parse
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir.errors import Problem, Refusal
from fgpt.options import Options

PIECES = [
    *("A", "B", "C", "F", "G", "F(", "G(", "F(A)", "G(1,x)", "x", "y", "1", "1d0", "_A", "2A"),
    *("(", ")", ")", ",", " ", " "),
    *("'", '"', "'A'", "/**/", "/* A */", "//", "!", "&", "\\\n", "\\", "\t", "+", "defined"),
]  # fmt: skip
STATEMENTS = [
    "subroutine fuzzed(x, n)", "implicit real*8 (a-h, o-z)", "character*30 text", "double precision x(n), doit, e1",
    "logical if", "integer endif, real", "common /block/ c1, c2", "data k, scale /3, 1.5d0/",
    "text = 'it''s ! a \"b\" ; & c'", 'text = "&!" // text(2:)', "do 10 i = 1, n", "x(i) = x(i)**2*1.5e-3",
    "10 continue", "do10i = 1.5", "doit = k", "if = k .gt. 2 .and. .true.", "if (if) endif = 1", "real = 2",
    "outer: do while (k < 9)", "k = k + 1", "if (k == 5) exit outer", "end do outer", "if (if) then", "go to 20",
    "else if (k > 1) then", "call other(x, 'a b')", "end if", "do 30 e1 = 1, 2", "30 print 40, e1",
    "40 format(1x, 'a ! b', f8.2)", "select case (k)", "case (1:2)", "where (x > 0) x = 0", "case default",
    "stop 3", "end select", "20 return", "end subroutine fuzzed",
]  # fmt: skip
COMMENTS = ["! it's", '! "', "! & ;", "!", "! caf\xe9"]


class NoVerdict(Exception):
    """gfortran itself crashed."""


def preprocessed(path, defines=(), include_dirs=()):
    """The lines that are not blank from fgpt and from gfortran; None from one that refuses the file."""
    lines, problem = cpp.preprocess(files.Reader(path, include_dirs), defines)
    flags = [*(f"-D{define}" for define in defines), *(f"-I{folder}" for folder in include_dirs)]
    done = subprocess.run(["gfortran", "-cpp", "-E", "-P", "-w", *flags, path], capture_output=True)
    if b"internal compiler error" in done.stderr:
        raise NoVerdict
    theirs = [line.rstrip() for line in done.stdout.decode("latin-1").split("\n") if line.strip()]
    refused = problem or any(isinstance(line, Problem) for line in lines)
    ours = None if refused else [line[0].rstrip() for line in lines if line[0].strip()]
    return ours, None if done.returncode else theirs


def meaning(path, *flags):
    """gfortran's parse tree of a file, or None if it is rejected."""
    command = ["gfortran", "-std=legacy", "-w", "-ffree-line-length-none", "-fsyntax-only", "-fdump-fortran-original"]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([*command, *flags, "-J", folder, path], capture_output=True, cwd=folder)
    return None if done.returncode else done.stdout.decode("latin-1")


def as_read(path, copy):
    """Write the statements that fgpt finds in `path` to `copy`, one on each line."""
    reader = files.Reader(path, ())
    found = forms.statements(reader.lines(path), reader, files.columns(path, Options()))
    assert [statement.problem for statement in found if statement.problem] == []
    copy.write_text("".join(f"{statement.label or ''} {statement.text}\n" for statement in found), "latin-1")
    return copy


def condition(rng, depth=0):
    if depth > 2 or rng.random() < 0.3:
        return rng.choice(["0", "1", "2", "-3", "010", "0x1F", "4u", "7L", "A", "none", "defined A", "defined(B)"])
    if rng.random() < 0.2:
        return f"{rng.choice('!~-')} ({condition(rng, depth + 1)})"
    operator = rng.choice(
        ["+", "-", "*", "/", "%", "<<", ">>", "<", ">=", "==", "!=", "&", "|", "^", "&&", "||", "? 2 :"]
    )
    return f"{condition(rng, depth + 1)} {operator} {condition(rng, depth + 1)}"


def macro_text(rng):
    def text(pieces):
        return "".join(rng.choices(pieces, k=rng.randint(0, 7)))

    body = [piece for piece in PIECES if piece[0] not in "ABFG_"]
    lines = [f"#define A {rng.choice(['1', '2 + 3', ''])}", f"#define B A{text(body)}"]
    lines += [f"#define F(x) {text([*body, 'B', 'x'])}", f"#define G( x , y ) {text([*body, 'F(y)', 'x'])}"]
    for _ in range(rng.randint(1, 3)):
        lines += [f"#if {condition(rng)}", "yes", f"#elif {condition(rng)}", "#undef B", "#else", "no", "#endif"]
        lines += [f" {text(PIECES)} ;", ";"]
    return "\n".join([*lines, ""])


def free_form(rng):
    lines = []
    for statement in STATEMENTS:
        line = rng.choice(["", "  ", "\t"])
        for index, character in enumerate(statement):
            if index > 3 and rng.random() < 0.08:
                quoted = re.sub(r"""'[^']*'|"[^"]*\"""", "", statement[:index]).count("'") or '"' in statement
                lines += [f"{line}& {'' if quoted else rng.choice(['', *COMMENTS])}", *rng.sample(["", *COMMENTS], 1)]
                line = "   &"
            line += character
        if lines and rng.random() < 0.2 and lines[-1].endswith(";") and "&" not in line:
            line = lines.pop() + line
        lines.append(line + rng.choice(["", ";", ";", " " + rng.choice(COMMENTS)]))
    return lines


def fixed_form(rng):
    lines = []
    for statement in STATEMENTS:
        label, text = re.fullmatch(r"(\d*) ?(.*)", statement).groups()
        if "'" not in text and '"' not in text:
            text = "".join(character + " " * (rng.random() < 0.1) for character in text.replace(" ", ""))
        line = rng.choice([f"{label:5} ", f"{label:>5}0", f"{label}\t"])
        for index, character in enumerate(text):
            if index and rng.random() < 0.04:
                lines += [line, rng.choice(["", "C it's", "* &", "  ! a", "       ! b"])]
                line = rng.choice(["     &", "     1", "     !", "     *", "\t2"])
            line += character
        lines.append(line.ljust(72) + "SEQ'0010" if "\t" not in line and rng.random() < 0.3 else line)
    return lines


def check_preprocessor(rng, folder):
    path = folder / "macros.F90"
    path.write_text(macro_text(rng))
    with contextlib.suppress(NoVerdict):
        ours, theirs = preprocessed(path)
        assert ours == theirs, f"{path.read_text()}\nfgpt: {ours}\ngfortran: {theirs}"


def check_layout(rng, folder):
    for name, layout in (("free.f90", free_form), ("fixed.f", fixed_form)):
        path = folder / name
        path.write_bytes(rng.choice(["\n", "\r\n"]).join(layout(rng)).encode("latin-1"))
        expected = meaning(path)
        assert expected is None or meaning(as_read(path, folder / "copy.f90")) == expected, path.read_text("latin-1")


def check_damage(rng, folder):
    for name, lines in (("a.F90", free_form(rng)), ("b.F", fixed_form(rng)), ("c.F90", macro_text(rng).split("\n"))):
        data = bytearray("\n".join(lines).encode("latin-1"))
        for _ in range(rng.randint(1, 30)):
            at, other = rng.randrange(len(data)), rng.randrange(len(data))
            new = rng.choice(
                [b"", bytes([rng.randrange(1, 256)]), data[other : other + 9], rng.choice(PIECES).encode()]
            )
            data[at : at + rng.randint(0, 3)] = new
        path = folder / name
        path.write_bytes(data)
        for unit in SourceTree(Options(sources=(path,))).file_units(path):
            for statement in (unit.header, *unit.statements):
                try:
                    parse(statement, "exec")
                except Refusal as refusal:
                    assert refusal.problems[0].pos.line > 0


def fuzz(seed, folder):
    for check in (check_preprocessor, check_layout, check_damage):
        check(random.Random(seed), folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500, help="how many seeds")
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.seed, options.seed + options.count):
            try:
                fuzz(seed, Path(folder))
            except Exception as error:
                failures += 1
                print(f"seed {seed}: {type(error).__name__}: {error}\n")
    print(f"{failures} of {options.count} seeds failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
