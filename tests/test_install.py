"""fgpt installed outside the checkout, and its output where fgpt is not installed at all."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import xarray

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples" / "climate_kernels"


def run(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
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


def install(tmp_path, source):
    """The interpreter of a new environment with fgpt."""
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "fgpt", clone / "fgpt", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    python = environment(tmp_path / "with")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source(clone), cwd=tmp_path)
    shutil.rmtree(clone)
    return python


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_installed(tmp_path, source):
    python = install(tmp_path, source)
    (installed,) = tmp_path.glob("with/lib/python*/site-packages/fgpt")
    files = {path.relative_to(ROOT / "fgpt") for path in (ROOT / "fgpt").rglob("*.*") if path.suffix != ".pyc"}
    assert [file for file in files if not (installed / file).exists()] == []

    fgpt = python.with_name("fgpt")
    run(fgpt, "translate", EXAMPLES / "soil", "-o", "soil_jax", cwd=tmp_path)
    assert "PASSED" in run(fgpt, "verify", EXAMPLES / "soil", "--to", "numpy", "--html", "report.html", cwd=tmp_path)
    if source is wheel:
        shutil.copy(EXAMPLES / "storm.py", tmp_path)
        assert "1% more k_sat" in run(environment(tmp_path / "without"), "storm.py", cwd=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_from_a_cmake_build_to_jax_and_back(tmp_path, source):
    path = f"{install(tmp_path, source).parent}{os.pathsep}{os.environ['PATH']}"
    folder = shutil.copytree(ROOT / "examples/planet", tmp_path / "planet")
    # Ranks on one machine need no network.
    printed = run("./round_trip.sh", cwd=folder, env=os.environ | {"PATH": path, "UCX_TLS": "self,sm"})
    assert "PASSED" in printed and "misfit 2.028 -> 0.0" in printed
    original, trained = (
        xarray.load_dataset(folder / "runs" / name / "history.nc").t for name in ("original", "trained")
    )
    # The Fortran, on two ranks, has the network's small misfit in the months that it was trained on.
    misfit = float(((trained - original)[:6] ** 2).mean() ** 0.5)
    assert misfit == pytest.approx(float(printed.partition(" -> ")[2].split()[0]), abs=0.003) and misfit > 1e-4
