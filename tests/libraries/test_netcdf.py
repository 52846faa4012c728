"""The supplied netCDF calls, against the real library."""

from pathlib import Path

import pytest
from oracle import import_package, listed_sources, new_folder
from real_libraries import build, run

from fgpt.options import Options
from fgpt.translation import translate

HERE = Path(__file__).parent
MAINS = {"modern.f90": "use modern\ncall run()\nend", "classic.f": "call run()\nend"}


def translated(source, target, *entries):
    return translate(Options(sources=(source,), entries=entries), target, new_folder() / target).folder


@pytest.mark.parametrize("target", ["numpy", "jax", "fortran"])
@pytest.mark.parametrize("name", MAINS)
def test_statuses_values_and_files_are_the_librarys(name, target, tmp_path, monkeypatch, capfd):
    real = new_folder()
    expected = run(build([HERE / name], MAINS[name], "netcdf"), real)
    folder = translated(HERE / name, target, "run")
    if target == "fortran":
        printed = run(build(listed_sources(folder), MAINS[name], "netcdf"), tmp_path)
    else:
        monkeypatch.chdir(tmp_path)
        import_package(folder).Model().run()
        printed = capfd.readouterr().out
    assert printed.splitlines() == expected.splitlines()
    assert (tmp_path / "classic.nc").read_bytes() == (real / "classic.nc").read_bytes()
