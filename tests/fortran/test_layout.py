"""Wrapping and literals, checked by having gfortran read them back."""

import subprocess

import numpy as np
import pytest

from fgpt.backends.fortran import layout
from fgpt.ir import nodes as n
from fgpt.ir.printer import show
from fgpt.ir.printer.statements import Line


def run(lines, folder):
    text = layout.text([*(Line(code, depth=depth) for code, depth in lines), Line("end")])
    assert max(map(len, text.splitlines())) <= 132
    (folder / "main.f90").write_text(text)
    subprocess.run(["gfortran", "-std=f2008", "main.f90"], cwd=folder, check=True)
    return subprocess.run(["./a.out"], cwd=folder, check=True, capture_output=True).stdout


def test_numbers_read_back_bit_for_bit(tmp_path):
    rng = np.random.default_rng(0)
    cases = []
    for kind in (4, 8):
        real, whole = np.dtype(f"f{kind}"), np.dtype(f"i{kind}")
        limits = np.finfo(real)
        special = [0.0, -0.0, 0.1, 1e6, np.inf, -np.inf, limits.max, limits.tiny, limits.smallest_subnormal]
        random = np.frombuffer(rng.bytes(200 * kind), real)
        for value in np.concatenate([np.array(special, real), random[~np.isnan(random)]]):
            cases.append((n.Literal(float(value), n.Type(n.Base.REAL, kind)), int(value.view(whole))))
        cases += [(n.Literal(v, n.Type(n.Base.INTEGER, kind)), v) for v in (np.iinfo(whole).min, np.iinfo(whole).max)]
    lines = [(f"print *, transfer({show(value)}, 0_{value.type.kind})", 0) for value, _ in cases]
    assert list(map(int, run(lines, tmp_path).split())) == [bits for _, bits in cases]


def test_long_strings_survive_continuation(tmp_path):
    rng = np.random.default_rng(1)
    alphabets = ["'", "a' ", "&! ,'\"", "ab\xe9\t, ", "x"]
    strings = ["".join(rng.choice(list(letters), size)) for letters in alphabets for size in range(90, 400, 7)]
    lines = [(f"print '(a)', {show(n.Literal(text, n.STRING))}", i % 40) for i, text in enumerate(strings)]
    assert run(lines, tmp_path).decode("latin-1").split("\n")[:-1] == strings


@pytest.mark.parametrize(
    "comment", ["$omp parallel", "$ x = 1", "DIR$ ivdep", "a " * 63 + "$acc loop", "a\n$ x = 1", "a\r$ x"]
)
def test_a_comment_never_becomes_a_directive(comment):
    rows = layout.text([Line(comment=comment), Line("x = 2", comment)]).splitlines()
    assert all(row.startswith(("! ", "x = 2")) and len(row) <= 132 for row in rows)


def test_a_directive_is_continued_with_its_sentinel():
    rows = layout.text([Line(f"data copy({', '.join(f'name{i}' for i in range(40))})", sentinel="$acc")]).splitlines()
    assert len(rows) > 2 and rows[0].startswith("!$acc data")
    assert all(row.startswith("!$acc& ") for row in rows[1:]) and all(row.endswith(" &") for row in rows[:-1])
