import pytest

from fgpt.cli.main import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, with a cache of its own beside it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def run(folder, capsys):
    """Writes files, runs a command line, and gives its exit status and all that it printed."""

    def run(line, files=None):
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def refused(run, folder):
    """What translating the entry `s` prints, having exited 2 without a crash and left nothing behind."""

    def refused(files, flags=""):
        status, text = run(f"translate . --entry s --to fortran -o out {flags}", files)
        assert status == 2, text
        assert "internal error" not in text and "Traceback" not in text
        assert {path.name for path in folder.iterdir()} == {name.partition("/")[0] for name in files}
        return text

    return refused
