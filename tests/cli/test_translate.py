import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from oracle import import_package

import fgpt
from fgpt import translation

COMMAND = "translate src --entry SCALE --to numpy -o out"


def test_translate_then_check(project, run):
    assert run(f"{COMMAND} --check")[0] == 1
    assert not Path("out").exists()
    assert run(COMMAND)[0] == 0
    assert import_package("out").Model().scale(x=np.ones(2)).x.tolist() == [2, 2]
    assert run(f"{COMMAND} --check") == (0, "out is up to date.\n")

    source = Path("src/physics.f90")
    source.write_text(source.read_text().replace("factor*x", "factor + x"))
    status, printed = run(f"{COMMAND} --check")
    assert status == 1 and "out/physics.py: differs" in printed
    assert run(COMMAND)[0] == 0
    assert import_package("out").Model().scale(x=np.ones(2)).x.tolist() == [3, 3]


def test_bare_command_reads_the_file(project, run):
    Path("fgpt.toml").write_text('sources = "src"\nentry = "scale"\nto = "numpy"\noutput = "physics"\n')
    assert run("translate")[0] == 0
    assert run("translate --to fortran")[0] == 0
    assert Path("physics/physics.py").exists() and Path("scale_fortran/sources.txt").exists()


def test_output_inside_the_sources_is_not_read_back(project, run):
    command = "translate . --entry scale --to fortran -o out"
    assert run(command)[0] == 0
    assert run(f"{command} --check")[0] == 0


def test_output_never_hides_the_sources(project, run):
    for command in ("src --to numpy -o src", ". --to fortran -o src --force"):
        status, printed = run(f"translate --entry scale {command}")
        assert status == 2 and "would hide the source file src/physics.f90" in printed
    for _ in range(2):
        assert run("translate . --entry scale --to numpy -o src")[0] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("translate", "no sources"),
        ("translate src", "no entry"),
        ("translate src --entry scael", "scale"),
        ("translate gone.f90 --entry scale", "gone.f90"),
        ("translate src --entry scale --to jax numpy", "one target"),
        ("translate src --entry scale --replace scale", "NAME=MODULE:FUNCTION"),
        ("translate src --entry scale --config gone.toml", "gone.toml: error"),
        ("translate src --entry scale --to fortran -o src --force", "would hide the source file"),
        ("translate src --colour", "No such option"),
    ],
)
def test_refusals_exit_2_and_leave_nothing(project, run, line, message):
    status, printed = run(line)
    assert status == 2 and message in printed and "internal error" not in printed
    assert sorted(map(str, Path().rglob("*"))) == ["src", "src/physics.f90"]


@pytest.mark.parametrize("debug", ["", "1"])
def test_a_fault_in_fgpt_is_not_a_traceback(project, run, monkeypatch, debug):
    monkeypatch.setenv("FGPT_DEBUG", debug)
    monkeypatch.setattr(translation, "generate", lambda *_: 1 / 0)
    status, printed = run(COMMAND)
    assert status == 2 and "internal error: ZeroDivisionError" in printed
    assert ("Traceback" in printed) == bool(debug)


def test_the_python_function_writes_the_same_files(project, run):
    limit = sys.getrecursionlimit()
    result = fgpt.translate("src", entry="scale", to="numpy", output="out")
    assert "physics.py" in result.files and sys.getrecursionlimit() == limit
    assert run(f"{COMMAND} --check")[0] == 0
    with pytest.raises(fgpt.Refusal, match="'layout' cannot be 'rows'"):
        fgpt.translate("src", entry="scale", layout="rows")


def test_start_up_imports_nothing_heavy():
    script = "import sys, fgpt.cli.main, fgpt.translation; print({'jax', 'numpy', 'fparser'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
