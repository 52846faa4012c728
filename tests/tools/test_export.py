"""Calibrated values go back to the Fortran, where gfortran must see the same bits."""

import subprocess

import numpy as np
import pytest
from oracle import import_package

import fgpt
from fgpt.cli.main import main

FREE = """module land
  implicit none
  integer, parameter :: wp = 8
  type plant
    real(wp) :: height = 1, roots(2) = 0
  end type
  real(wp), parameter :: other = 3, tmelt = 273.15_wp, & ! melting, café
                         ! its double
                         twice = 2*tmelt, half = tmelt/2
  real :: albedo = 0.2; real(wp) :: table(2, 3) = 1
  real(wp) :: vcmax(0:2) = [50d0, & ! grass
                            60d0, 70d0] ! trees
  real(wp) :: tau = 1, work, late = 1
  type(plant) :: plants(0:1)
contains
  subroutine setup()
    namelist /leaf/ albedo, vcmax, table, plants, tau
    open (10, file='in.nml')
    read (10, nml=leaf)
    tau = tau*3600
    late = 2
  end subroutine
  subroutine step(y)
    real(wp), intent(out) :: y
    y = other + twice + half + albedo + sum(table) + sum(vcmax) + tau + work + late + plants(1)%height
    call old(y)
  end subroutine
end module
"""
FIXED = f"""      SUBROUTINE OLD(Y)
      DOUBLE PRECISION Y, A, B(3), C
C     A = 7
{"      PARAMETER (C = 1D0 / 3,":72}OLD00040
     1   A = 2.0)
      DATA B /3*0.5D0/
      Y = Y + A + B(2) + C
      PRINT '(Z16.16)', A, B, C
      END"""
MAIN = """use land
real(8) :: y
if (command_argument_count() > 0) call setup()
print '(Z16.16)', tmelt, twice, dble(albedo), table, vcmax, plants(1)%height, plants(0)%roots
call step(y)
end
"""
OPTIONS = {"entry": ["setup", "step"], "tunable": ["tmelt", "twice", "a", "c"]}
RANDOM = np.random.default_rng(0)
COMMON = {
    "albedo": np.float32(0.1) / 3,
    "table": RANDOM.normal(size=(2, 3)) * 1e-200,
    "vcmax": [1e22 / 3, -0.0, 5e-324],
}


@pytest.fixture(scope="module")
def physics(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    write(folder)
    return import_package(fgpt.translate(folder / "src", to="numpy", output=folder / "physics", **OPTIONS).folder)


def write(folder):
    (folder / "src").mkdir()
    (folder / "src/land.f90").write_text(FREE, newline="\r\n")
    (folder / "src/old.f").write_text(FIXED)
    (folder / "main.f90").write_text(MAIN)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    write(tmp_path)
    monkeypatch.chdir(tmp_path)


def export(physics, changes, **more):
    model = physics.Model().replace(**changes)
    physics.save_state(model, "fit.npz")
    return model, fgpt.export("src", state="fit.npz", **OPTIONS, **more)


def require_seen(model, *arguments):
    subprocess.run(["gfortran", "-w", "src/land.f90", "src/old.f", "main.f90", "-o", "model"], check=True)
    land, old = model.land, model.old
    values = [land.tmelt, land.twice, land.albedo, land.table.T, land.vcmax, land.plants.height[1]]
    expected = np.concatenate([np.ravel(x) for x in (*values, land.plants.roots[0], old.a, old.b, old.c)])
    found = subprocess.check_output(["./model", *arguments], text=True).split()
    assert found == [f"{bits:016X}" for bits in expected.view(np.uint64)]


def test_gfortran_reads_the_namelist_to_the_bit(physics, tmp_path):
    (tmp_path / "base.nml").write_text("! &leaf /\n&other name = 'a/b' /\n&LEAF albedo = 0.5 ! m/s\n tau = 2 /")
    plants = {"height": [np.pi, np.e], "roots": [[0.1, 0.2], [0.3, 0.4]]}
    model, done = export(physics, {"land": COMMON | {"plants": plants}}, base="base.nml", output="in.nml")
    assert "tau = 2\n" in (tmp_path / "in.nml").read_text() and "land.plants.roots" in done.names
    require_seen(model, "read")


def test_the_patch_gives_the_same_bits_and_keeps_the_rest(physics, tmp_path):
    changes = {"land": COMMON | {"tmelt": 273 + 1 / 7}, "old": {"a": 0.1, "b": RANDOM.random(3), "c": -1e-30 / 7}}
    model, done = export(physics, changes, format="patch", output="fit.patch")
    assert (tmp_path / "src/land.f90").read_text() == FREE and "overrules the patch" in done.notes[0]
    subprocess.run("patch -s -p1 --binary < fit.patch", shell=True, check=True)
    require_seen(model)
    text = (tmp_path / "src/land.f90").read_bytes().decode()
    assert "tmelt = 273.14285714285717_wp, & ! melting, café\r\n" in text and "! grass" in text
    assert "half = tmelt/2" in text and text.count("\n") == text.count("\r\n")


@pytest.mark.parametrize(
    ("format", "changes", "messages"),
    [
        (
            "namelist",
            {"tmelt": 1.0, "tau": 2.0, "work": 1.0, "albedo": np.nan},
            ["tmelt is a PARAMETER", "tau is changed here", "work is in no namelist", "albedo is NaN"],
        ),
        (
            "patch",
            {"work": 1.0, "late": 3.0, "plants": {"height": [2.0, 2.0]}},
            ["work has no initial value", "late is set here", "plants.height is a component"],
        ),
    ],
)
def test_what_would_not_arrive_is_refused_by_name(physics, format, changes, messages):
    with pytest.raises(fgpt.Refusal) as refusal:
        export(physics, {"land": changes}, format=format)
    assert [message for message in messages if f"land.{message}" not in str(refusal.value)] == []


def test_a_value_that_the_text_does_not_show_is_refused(physics, tmp_path):
    hidden = FREE.replace("real :: albedo = 0.2;", "real :: DECLARED;")
    (tmp_path / "src/land.f90").write_text(hidden)
    with pytest.raises(fgpt.Refusal, match="land.albedo cannot be patched") as refusal:
        export(physics, {"land": {"albedo": 0.5, "tmelt": 1.0}}, format="patch", cpp=True, define="DECLARED=albedo=0.2")
    assert len(refusal.value.problems) == 1


def test_the_command(physics, tmp_path, capsys):
    physics.save_state(first := physics.Model().replace(land={"late": 2.0}), "first.npz")
    physics.save_state(first.replace(land={"albedo": 0.25}), "fit.npz")
    tunable = [f"--tunable={name}" for name in OPTIONS["tunable"]]
    command = ["export", "src", "--entry", "step", "--state", "fit.npz", "--group", "mine"]
    assert main([*command, *tunable, "--since", "first.npz"]) == 0
    assert capsys.readouterr().out == "&mine\n  albedo = 0.25,\n/\n"
    assert main([*command, *tunable, "--only", "al*", "-o", "src/old.f", "--force"]) == 2
    assert (tmp_path / "src/old.f").read_text() == FIXED
    assert main(command) == 2 and "land.tmelt" in capsys.readouterr().err


def test_common_blocks_and_shared_data_statements(tmp_path):
    block = "      COMMON /P/ A, B, C(2)\n"
    data = "      DATA A, B /1.5, 2./, C /2., 3./\n"
    text = (
        f"      BLOCK DATA\n{block}{data}      END\n      SUBROUTINE S(X)\n{block}      X = A + B + C(1)\n      END\n"
    )
    (tmp_path / "a.f").write_text(text)
    package = import_package(fgpt.translate("a.f", entry="s", to="numpy", output=tmp_path / "common").folder)
    package.save_state(package.Model().replace(p={"b": 0.1, "c": [2, 0.7]}), "fit.npz")
    patch = fgpt.export("a.f", entry="s", state="fit.npz", format="patch").content.decode()
    assert f"-{data}+      DATA A, B /1.5, 0.1/, C /2.0, 0.7/\n" in patch
