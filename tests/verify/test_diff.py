"""`fgpt diff`, and the rule by which values agree."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray

T = np.array([[280.0, 290.0], [300.0, np.nan]])


def changed(index, value):
    t = T.copy()
    t[index] = value
    return t


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        ({"t": changed((1, 0), 300.001)}, "t(1,0) is 300.001, expected 300.0"),
        ({"t": changed((0, 0), np.nan)}, "is nan, expected 280.0"),
        ({"t": changed((1, 1), 0)}, "is 0.0, expected nan"),
        ({"t": changed((0, 1), np.inf)}, "is inf"),
        ({"t": T.ravel()}, "shape (4,), expected float64 of shape (2, 2)"),
        ({"t": T.astype("f4")}, "float32"),
        ({}, "t is missing"),
        ({"t": T, "q": T}, "q is not expected"),
    ],
)
def test_differences(run, actual, message):
    np.savez("a.npz", t=T)
    np.savez("b.npz", **actual)
    assert message in run("diff a.npz b.npz --json r.json", 1)
    assert json.loads(Path("r.json").read_text())["outcome"] == "failed"


def test_tolerances_by_variable(run):
    np.savez("a.npz", t=T, q=T, n=[2**62], name="loam")
    np.savez("b.npz", t=T * (1 + 1e-13), q=T + 0.01, n=[2**62], name="loam")
    assert "q: 3 of 3 values differ" in run("diff a.npz b.npz", 1)
    run("diff a.npz b.npz --skip q")
    Path("fgpt.toml").write_text("[tolerances]\nq = { atol = 0.02 }\n")
    run("diff a.npz b.npz")
    run("diff a.npz b.npz --rtol 1e-14", 1)
    np.savez("b.npz", t=T, q=T, n=[2**62 + 1], name="clay")
    printed = run("diff a.npz b.npz --rtol 0.1", 1)
    assert "n: 1 of 1" in printed and "name: 1 of 1" in printed


def test_a_fill_value_hides_no_error(run):
    np.savez("a.npz", t=[1e36, 1.0])
    np.savez("b.npz", t=[1e36, 1.000001])
    run("diff a.npz b.npz", 1)


def test_only_nan_is_not_a_pass(run):
    np.savez("a.npz", t=[np.nan])
    assert "NOT VERIFIED" in run("diff a.npz a.npz", 2)


def test_netcdf(run):
    data = xarray.Dataset({"t": (("x", "y"), T)}, {"time": np.array(["2001-01-01"], "M8[ns]")})
    data.to_netcdf("a.nc")
    data.to_netcdf("filled.nc", encoding={"t": {"_FillValue": 1e20}})
    (data + 1e-6).to_netcdf("warmer.nc")
    data.rename(x="y", y="x").to_netcdf("turned.nc")
    run("diff a.nc filled.nc")
    assert "3 of 3 values differ" in run("diff a.nc warmer.nc", 1)
    assert "has dimensions ('y', 'x')" in run("diff a.nc turned.nc", 1)


def test_folders(run):
    for name in ("a/1.npz", "a/2.npz", "b/1.npz"):
        Path(name).parent.mkdir(exist_ok=True)
        np.savez(name, t=T)
    assert "b/2.npz is missing" in run("diff a b", 1)
    np.savez("b/2.npz", t=T)
    assert "2 files" in run("diff a b")


@pytest.mark.parametrize("name", ["text.npz", "text.nc", "text.fgpt", "text.csv", "absent.npz", "objects.npz"])
def test_unreadable_files_are_named(run, name):
    np.savez("a.npz", t=T)
    np.savez("objects.npz", t=np.array([{}], object))
    if name.startswith("text"):
        Path(name).write_text("not data")
    assert f"{name}: error:" in run(f"diff a.npz {name}", 2)
