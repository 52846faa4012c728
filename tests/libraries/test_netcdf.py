"""The supplied netCDF calls, against the real library."""

from pathlib import Path

import jax
import netCDF4
import numpy as np
import pytest
from oracle import import_package, listed_sources, new_folder
from real_libraries import build, run, translated

import fgpt
from fgpt.ir.errors import Refusal

HERE = Path(__file__).parent
MAINS = {"modern.f90": "use modern\ncall run()\nend", "classic.f": "call run()\nend"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with netCDF4.Dataset("relief.nc", "w") as file:
        file.createDimension("x", 4)
        file.createVariable("height", "f4", ("x",))[:] = [1, 2, 3, 4]
        file.title = "a long title"


@pytest.mark.parametrize("target", ["numpy", pytest.param("jax", marks=pytest.mark.slow), "fortran"])
@pytest.mark.parametrize("name", MAINS)
def test_statuses_values_and_files_are_the_librarys(name, target, tmp_path, capfd):
    real = new_folder()
    expected = run(build([HERE / name], MAINS[name], "netcdf"), real)
    folder = translated(HERE / name, target, "run")
    if target == "fortran":
        printed = run(build(listed_sources(folder), MAINS[name], "netcdf"), tmp_path)
    else:
        import_package(folder).Model().run()
        jax.effects_barrier()
        printed = capfd.readouterr().out
    assert printed.splitlines() == expected.splitlines()
    assert (tmp_path / "classic.nc").read_bytes() == (real / "classic.nc").read_bytes()


def test_start_up_fills_a_jax_model():
    package = import_package(translated(HERE / "netcdf_start.f90", "jax", "start"))
    assert list(package.Model().start().model.relief.height) == [1, 2, 3, 4]
    Path("relief.nc").unlink()
    with pytest.raises(package.FortranStop, match="cannot read relief.nc"):
        package.Model().start()


@pytest.mark.slow
def test_verify_builds_with_the_real_library():
    assert fgpt.verify(HERE / "netcdf_start.f90", entry="start", to=["numpy", "fortran", "openacc"]).passed


@pytest.mark.slow
def test_a_compiled_step_reads_and_writes():
    with netCDF4.Dataset("forcing.nc", "w", format="NETCDF3_CLASSIC") as file:
        for name, size in (("t", None), ("record", 3), ("x", 4)):
            file.createDimension(name, size)
        file.createVariable("f", "f4", ("record", "x"))[:] = np.arange(12).reshape(3, 4)
        file.createVariable("u", "f8", ("t", "x"))
    main = "use forced\ncall start()\ndo i = 1, 6\ncall step()\nprint *, u\nend do\nend"
    real = new_folder()
    (real / "forcing.nc").write_bytes(Path("forcing.nc").read_bytes())
    expected = np.array(run(build([HERE / "forced.f90"], main, "netcdf"), real).split(), float).reshape(6, 4)
    model = import_package(translated(HERE / "forced.f90", "jax", "start", "step")).Model().start().model
    assert netCDF4.__netcdf4libversion__.startswith(str(model.forced.version).split()[0])

    def total(rate):
        start = model.replace(forced={"rate": rate})
        return jax.lax.scan(lambda m, _: (m.step().model, None), start, length=6)[0].forced.u.sum()

    assert total(0.5) == pytest.approx(expected[-1].sum(), rel=1e-14)
    jax.effects_barrier()
    with netCDF4.Dataset("forcing.nc") as file:
        np.testing.assert_allclose(file["u"][:], expected, rtol=1e-14)
    np.testing.assert_allclose(jax.grad(total)(0.5), (total(0.500001) - total(0.499999)) / 2e-6, rtol=1e-7)


def routine(statement):
    return (
        "subroutine s(x)\nuse netcdf\ninclude 'netcdf.inc'\nreal(8) x(2)\ncharacter(4) word\n"
        f"i = nf90_open('relief.nc', nf90_nowrite, id)\n{statement}\ni = nf90_close(id)\nend\n"
    )


@pytest.mark.parametrize(
    "statement", ["i = nf90_get_var(id, 1, x, count=[4])", "i = nf90_get_att(id, nf90_global, 'title', word)"]
)
def test_an_overrun_is_an_error(statement):
    package = import_package(translated(routine(statement), "numpy", "s"))
    with pytest.raises(package.FortranStop, match=r"case.F90:7: nf90_get_\w+ needs (4|12) values"):
        package.Model().s(x=np.zeros(2))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("i = nf90_def_opaque(id, 4, 'blob', j)", "not among the calls of netCDF that fgpt supplies"),
        ("i = nf_get_var_real(id, 1, x)", r"must be real\(4\), and are real\(8\)"),
        ("i = nf90_set_fill(id, nf90_unheard_of, j)", "not among the constants that fgpt supplies"),
        ("i = nf90_inq_varid(id, 'height', 3)", "`varid` must be a variable"),
    ],
)
def test_refusals(statement, message):
    with pytest.raises(Refusal, match=f"case.F90:7: error: .*{message}"):
        translated(routine(statement), "numpy", "s")


def test_the_sources_own_procedure_goes_first():
    own = "function nf_close(id)\nnf_close = id + 1\nend\nfunction f(id)\ninclude 'netcdf.inc'\nf = nf_close(id)\nend\n"
    assert import_package(translated(own, "numpy", "f")).Model().f(id=2) == 3
