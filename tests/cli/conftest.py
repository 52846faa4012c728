import pytest

from fgpt.cli.main import main

SCALE = """\
module physics
  implicit none
  real(8) :: factor = 2
contains
  subroutine scale(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    x = factor*x
  end subroutine
end module
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder that holds src/physics.f90."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "physics.f90").write_text(SCALE)
    return tmp_path


@pytest.fixture
def run(capsys):
    """Runs a command line, and gives its exit status and all that it printed."""

    def run(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return run
