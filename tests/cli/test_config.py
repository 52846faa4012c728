import dataclasses
from pathlib import Path

import pytest

from fgpt.config import SETTINGS, read_config, resolve
from fgpt.options import Options

FULL = """\
version = 1
sources = "../src"
entry = ["init", "step"]
include = ["headers"]
define = { FAST = true, SLOW = false, NLEV = 30 }
default-real = 8
layout = "c"

[replace]
Conductivity = "nets.soil:conductivity"

[verify]
to = ["numpy", "jax"]
"""


def test_every_option_has_a_setting():
    names = [field.name for field in dataclasses.fields(Options)]
    assert {setting.field for setting in SETTINGS} - {""} == {*names[: names.index("by_file")]}  # a build sets the rest


@pytest.mark.parametrize("saved", [FULL, "\ufeff" + FULL.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_paths_are_relative_to_the_file(project, saved):
    Path("case").mkdir()
    Path("case/fgpt.toml").write_bytes(saved.encode())
    config = read_config(sources=[Path("case")])
    options, targets = resolve({"sources": "case"}, config, "verify")
    assert options == Options(
        sources=(Path("case/../src"),),
        entries=("init", "step"),
        include_dirs=(Path("case/headers"),),
        defines=("FAST", "NLEV=30"),
        default_real=8,
        layout="c",
        replace={"conductivity": "nets.soil:conductivity"},
    )
    assert targets == ("numpy", "jax")
    assert resolve({}, config, "translate")[1] == ("jax",)


def test_flags_replace_entries_and_add_to_macros(project):
    Path("fgpt.toml").write_text('sources = "src"\nentry = "a"\ndefine = ["A"]\ncpp = true\n')
    options, _ = resolve({"entry": ["b"], "define": ["B"], "cpp": False}, read_config(), "translate")
    assert (options.entries, options.defines, options.cpp) == (("b",), ("A", "B"), False)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ('entries = ["a"]', 2, "Did you mean 'entry'?"),
        ("default_real = 8", 2, "Did you mean 'default-real'?"),
        ("default-real = 16", 2, "Give 4 or 8"),
        ('cpp = "yes"', 2, "Give true or false"),
        ("max-iterations = true", 2, "a positive integer"),
        ('to = "cuda"', 2, "'to' cannot be 'cuda'"),
        ("include = [1]", 2, "'include' cannot be 1"),
        ("version = 2", 2, "unknown version 2"),
        ("verify = 1", 2, "must be a table"),
        ("output = 3", 2, "folder's name"),
        ("entry = step", 2, "invalid TOML"),
        ('entry = ["step"', 2, "invalid TOML"),
        ('[replace]\nf = "os; import x:y"', 2, "NAME=MODULE:FUNCTION"),
        ('[translate]\nlayout = "f"', 3, "'layout' cannot be 'f'"),
        ("[translate]\nchek = true", 3, "Did you mean 'check'?"),
        ('[translate]\nforce = "no"', 3, "'force' cannot be 'no'"),
        ('[translate]\nsources = "gone"', 3, "'gone' does not exist"),
        ("# caf\udce9", 2, "not UTF-8"),
    ],
)
def test_mistakes_are_refused_at_their_line(project, run, text, line, message):
    Path("fgpt.toml").write_text(f'sources = "src"\n{text}\n', errors="surrogateescape")
    status, printed = run("translate")
    assert status == 2
    assert printed.startswith(f"fgpt.toml:{line}: error: ")
    assert message in printed


def test_all_mistakes_are_reported_together(project, run):
    Path("fgpt.toml").write_text("colour = 1\nlayout = 2\n")
    assert run("translate")[1].count(": error: ") == 2
