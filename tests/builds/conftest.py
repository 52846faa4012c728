from pathlib import Path

import pytest

from fgpt.cli.main import main


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FC", raising=False)


@pytest.fixture
def write():
    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    return write


@pytest.fixture
def run(capfd):
    """Runs fgpt, checks its exit status, and gives all that it printed."""

    def run(line, status=0):
        capfd.readouterr()
        got = main(line.split() if isinstance(line, str) else line)
        printed = "".join(capfd.readouterr())
        assert got == status, printed
        return printed

    return run
