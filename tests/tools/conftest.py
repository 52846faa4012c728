import os
import shutil
import subprocess
from pathlib import Path

import pytest

from fgpt.cli.main import main

LAKE = Path(__file__).parent / "lake"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in a new folder. It asserts the exit status, and gives all that was printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        got = main(line.split())
        printed = "".join(capsys.readouterr())
        assert got == status and "internal error" not in printed, printed
        return printed

    return run


@pytest.fixture(scope="session")
def record():
    """Builds a folder that `fgpt capture` wrote, runs it, and gives what it printed."""

    def record(folder, snapshots, flags="-O0 -std=f2008", **environment):
        subprocess.run(["make", "-s", "-C", folder, f"FFLAGS={flags}"], check=True)
        environment = {**os.environ, "FGPT_SNAPSHOTS": str(snapshots), **environment}
        done = subprocess.run([Path(folder, "model")], env=environment, capture_output=True, text=True, timeout=60)
        return done.stdout + done.stderr

    return record


@pytest.fixture(scope="session")
def captured_lake(tmp_path_factory, record):
    folder = tmp_path_factory.mktemp("lake")
    shutil.copytree(LAKE, folder / "src")
    assert (
        main(["capture", str(folder / "src"), "--entry", "lake_step", "--first", "4", "-o", str(folder / "cap")]) == 0
    )
    (folder / "printed.txt").write_text(record(folder / "cap", folder / "snaps"))
    return folder


@pytest.fixture
def lake(captured_lake, run, tmp_path):
    """In the working folder: the lake model in src, its capture in cap, and four snapshots in snaps."""
    shutil.copytree(captured_lake, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def edit():
    def edit(file, old, new):
        text = Path(file).read_text()
        assert text.count(old) == 1, text
        Path(file).write_text(text.replace(old, new))

    return edit
