"""`fgpt diff`, and the rule by which values agree."""

import json
from pathlib import Path

import netCDF4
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


SIGNED = np.sin(np.arange(-20, 21) / 3, dtype="f4")
DECADES = np.logspace(-12, -2, 41, dtype="f4")


@pytest.mark.parametrize(
    ("expected", "at"),
    [
        *((np.array([fill, fill, 1e-3, fill], "f4"), 2) for fill in (1e36, 1e15, -9.99e8, -9999)),
        (np.array([1e15, 0, -9999], "f4"), 1),
        (np.where(np.arange(41) % 2, np.float32(-9999), 1e-3 * SIGNED), 2),
        (DECADES, 0),
        (np.random.default_rng(0).permutation(DECADES), None),
        (np.stack([SIGNED + 0.1] * 9 + [1e-10 * SIGNED]), (9, 3)),
    ],
)
def test_large_values_hide_no_error_in_a_small_one(run, expected, at):
    actual = expected.copy()
    at = np.argmin(expected) if at is None else at
    actual[at] = 1.01 * actual[at] or 1e-3
    np.savez("a.npz", t=expected)
    np.savez("b.npz", t=actual)
    assert "t: 1 of" in run("diff a.npz b.npz", 1)


def test_a_zero_crossing_is_measured_against_its_neighbours(run):
    np.savez("a.npz", u=SIGNED)
    np.savez("b.npz", u=SIGNED + np.float32(1e-7))
    run("diff a.npz b.npz")


@pytest.mark.parametrize("data", [[np.nan], [np.inf, -np.inf], [0, np.nan, np.nan], [1, *[np.nan] * 11], []])
def test_too_few_numbers_are_not_a_pass(run, data):
    np.savez("a.npz", t=data, **({"z": [1.0]} if data else {}))
    assert "NOT VERIFIED" in run("diff a.npz a.npz", 2)


def write_netcdf(path, kind, data, fill=None, **attributes):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", 3)
        file.createVariable("x", "f8", ("x",))[:] = [1, 2, 3]
        file.createVariable("crs", "i4").grid_mapping_name = "latitude_longitude"
        variable = file.createVariable("v", kind, ("x",), fill_value=fill)
        variable.setncatts(attributes)
        variable[: len(data)] = data


@pytest.mark.parametrize(
    ("expected", "actual", "status"),
    [
        (("f4", []), ("f4", []), 2),
        (("i4", []), ("i4", []), 2),
        (("i2", [], -1), ("i2", [], -1), 2),
        (("f8", [1, 2]), ("f8", [1, 2], -9999), 0),
        (("i8", [4, 2], -1), ("i8", [4, 2], -9), 0),
        (("i8", [2**60, 2], -1), ("i8", [2**60 + 1, 2], -1), 1),
        (("i4", [4, 2], -1), ("i4", [4, 2, 0], -1), 1),
    ],
)
def test_netcdf_data_that_is_missing(run, expected, actual, status):
    write_netcdf("a.nc", *expected)
    write_netcdf("b.nc", *actual)
    run("diff a.nc b.nc", status)


@pytest.mark.parametrize(
    ("attributes", "status"),
    [
        ({"units": "hours since 1850-01-01"}, 1),
        ({"calendar": "noleap"}, 1),
        ({"calendar": "gregorian"}, 0),
        ({"scale_factor": 0.5, "add_offset": 1.0}, 0),
    ],
)
def test_netcdf_attributes_that_give_the_numbers_their_meaning(run, attributes, status):
    days = {"units": "days since 1850-01-01"}
    write_netcdf("a.nc", "f8", [1, 2, 3], **days)
    write_netcdf("b.nc", "i2" if "scale_factor" in attributes else "f8", [1, 2, 3], **days | attributes)
    run("diff a.nc b.nc", status)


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
    for folder, t in (("a", T), ("b", T + 1)):
        Path(folder, "day2").mkdir()
        Path(folder, "day2/run.log").touch()
        Path(folder, "day2/back").symlink_to("..")
        np.savez(f"{folder}/day2/1.npz", t=t)
    printed = run("diff a b", 1)
    assert "3 files" in printed and "in day2/1.npz" in printed and "such files: day2/run.log." in printed


@pytest.mark.parametrize("name", ["text.npz", "text.nc", "text.fgpt", "text.csv", "absent.npz", "objects.npz"])
def test_unreadable_files_are_named(run, name):
    np.savez("a.npz", t=T)
    np.savez("objects.npz", t=np.array([{}], object))
    if name.startswith("text"):
        Path(name).write_text("not data")
    assert f"{name}: error:" in run(f"diff a.npz {name}", 2)
