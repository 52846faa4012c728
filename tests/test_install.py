"""fgpt installed outside the checkout, and its output where fgpt is not installed at all."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples" / "climate_kernels"


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(folder):
    """The interpreter of a new environment that has fgpt's dependencies, and not fgpt."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    libraries = folder / "libraries"
    libraries.mkdir()
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "fgpt" not in path.name:
            (libraries / path.name).symlink_to(path)
    (site / "libraries.pth").write_text(f"{libraries}\n")
    python = folder / "bin" / "python"
    assert run(python, "-c", "import importlib.util as u; print(u.find_spec('fgpt'))", cwd=folder) == "None\n"
    return python


def wheel(clone):
    run(sys.executable, "-m", "build", cwd=clone)  # by way of the source distribution
    return next(clone.glob("dist/*.whl"))


def git_url(clone):
    run("git", "init", cwd=clone)
    run("git", "add", ".", cwd=clone)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Start", cwd=clone)
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_installed(tmp_path, source):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "fgpt", clone / "fgpt", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    python = environment(tmp_path / "with")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source(clone), cwd=tmp_path)
    shutil.rmtree(clone)

    (installed,) = tmp_path.glob("with/lib/python*/site-packages/fgpt")
    files = {path.relative_to(ROOT / "fgpt") for path in (ROOT / "fgpt").rglob("*.*") if path.suffix != ".pyc"}
    assert [file for file in files if not (installed / file).exists()] == []

    fgpt = python.with_name("fgpt")
    run(fgpt, "translate", EXAMPLES / "soil", "-o", "soil_jax", cwd=tmp_path)
    assert "PASSED" in run(fgpt, "verify", EXAMPLES / "soil", "--to", "numpy", "--html", "report.html", cwd=tmp_path)
    if source is wheel:
        shutil.copy(EXAMPLES / "storm.py", tmp_path)
        assert "1% more k_sat" in run(environment(tmp_path / "without"), "storm.py", cwd=tmp_path)
