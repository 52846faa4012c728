"""What each pass does. A file in `golden` is named for one: Fortran with an entry `s`, then the IR before and after.

Lines that the pass takes out start with `!-`, and those that it puts in with `!+`. To write them anew:

    python tests/passes/test_golden.py [PASS...]
"""

import difflib
import re
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from fgpt.backends.arrays.pipeline import PASSES
from fgpt.backends.python.translate import translate
from fgpt.frontend.fortran.load import load
from fgpt.ir.passes.pipeline import lower
from fgpt.options import Options

GOLDEN = Path(__file__).parent / "golden"
ARRAY_STEPS = ("plan", "build", *(simplify.__name__ for simplify in PASSES))
DIVIDER = "\n! ----\n"


def steps(file, folder):
    """The name and text of each dump."""
    given = tomllib.loads("\n".join(re.findall(r"^! option: (.*)$", file.read_text(), re.M)))
    options = Options(sources=(file,), entries=("s",), dump_ir=folder, **given)
    if file.stem in ARRAY_STEPS:
        translate(load(options), "jax", options)
    else:
        lower(load(options), options, for_jax=True)
    return [(path.stem[3:], path.read_text()) for path in sorted(folder.iterdir())]


def shown(file, folder):
    """The file as it should be."""
    found = steps(file, folder)
    place = [name for name, _ in found].index(file.stem)
    after = found[place][1]
    if file.stem in ("classify_loops", "plan", "build"):  # each gives something of another kind than it takes
        lines = [f"+ {line}" for line in after.splitlines()]
    else:
        before = next(text for name, text in found[place - 1 :: -1] if name != "classify_loops")
        old, new = (text.strip().split("\n\n") for text in (before, after))
        old, new = ("\n".join(scope for scope in own if scope not in other) for own, other in ((old, new), (new, old)))
        lines = [f"{line[0]} {line[1:]}" for line in difflib.unified_diff(old.splitlines(), new.splitlines(), n=99)][3:]
    assert lines, f"{file.stem} changes nothing"
    return file.read_text().partition(DIVIDER)[0].rstrip() + DIVIDER + "".join(f"!{line}\n" for line in lines)


@pytest.mark.parametrize("file", sorted(GOLDEN.iterdir()), ids=lambda file: file.stem)
def test_pass(file, tmp_path):
    assert shown(file, tmp_path) == file.read_text()


def test_every_pass_is_shown(tmp_path):
    names = {name for name, _ in steps(GOLDEN / "split_records.f90", tmp_path / "typed")}
    names |= {name for name, _ in steps(GOLDEN / "plan.f90", tmp_path / "arrays")}
    assert names - {"input", "copy_program"} == {file.stem for file in GOLDEN.iterdir()}


if __name__ == "__main__":
    for path in [GOLDEN / f"{name}.f90" for name in sys.argv[1:]] or sorted(GOLDEN.iterdir()):
        with tempfile.TemporaryDirectory() as scratch:
            path.write_text(shown(path, Path(scratch)))
