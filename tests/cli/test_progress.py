import io
import sys

import pytest

import fgpt
from fgpt import progress
from fgpt.cli.main import main


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "command", "shown"), [(Terminal, 1, 1), (io.StringIO, 1, 0), (Terminal, 0, 0)])
def test_only_a_command_on_a_terminal_shows_progress(tmp_path, monkeypatch, capsys, stream, command, shown):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", errors := stream())
    (tmp_path / "s.f90").write_text("subroutine s(x)\nx = 1\nend\n")
    if command:
        assert main("translate s.f90 --entry s --to fortran".split()) == 0
    else:
        fgpt.translate("s.f90", entry="s", to="fortran")
    assert "Reading procedures" in errors.getvalue() if shown else not errors.getvalue()
    assert "Reading" not in capsys.readouterr().out
