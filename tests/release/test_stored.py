"""What the last release wrote still works. README.md tells how it was made."""

import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_close, import_package

import fgpt


@pytest.fixture(autouse=True)
def pond(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("pond.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4 on
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def step(model):
    return model.step(**{name: value for name, value in np.load("inputs.npz").items() if name != "water"})


def assert_same_step(got, expected):
    for name in ("t", "evaporation", "light", "deepest", "skin", "total"):
        assert_close(name, getattr(got, name), getattr(expected, name), 1e-13)
    assert_close("heat", got.model.pond.ground.heat, expected.model.pond.ground.heat, 1e-13)


def test_its_configuration_writes_its_folder_again_in_place():
    before = step(import_package("physics").Model())
    Path("physics/notes.txt").write_text("mine")
    assert fgpt.translate().folder.resolve() == Path("physics").resolve()
    fgpt.translate(output="afresh")
    assert contents("physics") == contents("afresh") | {"notes.txt": b"mine"}
    model = import_package("physics").Model()
    assert model.pond.freezing == 273.15  # the file makes it tunable
    assert_same_step(step(model), before)


def test_its_pickled_result_loads_in_the_folder_written_again():
    fgpt.translate()
    code = "import pickle; print(pickle.load(open('step.pickle', 'rb')).model.pond.albedo)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "0.2\n"


def test_edits_to_its_folder_are_not_lost():
    before = contents("edited")
    with pytest.raises(fgpt.Refusal, match=r"(?s)model\.py.*was edited.*pond\.py.*was edited"):
        fgpt.translate(output="edited")
    assert contents("edited") == before


def test_its_snapshots_replay_on_new_packages_and_on_its_own(monkeypatch):
    monkeypatch.setenv("PATH", "")  # so that only the snapshots can be the reference
    for report in (fgpt.verify(), fgpt.verify(package="physics")):
        assert report and "166 values agree" in str(report)


def test_a_snapshot_loads_in_python():
    fgpt.translate()
    model, arguments = fgpt.load_snapshot("snaps/pond.step-00000002-0.fgpt", import_package("physics"))
    assert model.pond.clock == 600 and model.step(**arguments).model.pond.clock == 1200


def test_its_edited_package_is_rewritten_to_jax():
    Path("fgpt.toml").unlink()
    fgpt.translate("edited", entry=["step", "drain"], to="jax", output="edited_jax")
    model = import_package("edited_jax").Model()
    assert model.pond.reeds == 0.25
    assert_same_step(step(model), step(import_package("edited").Model()))


@pytest.mark.parametrize(("entry", "result"), [("drain", "water"), pytest.param("step", "t", marks=pytest.mark.slow)])
def test_its_edited_package_is_verified(entry, result):
    Path("fgpt.toml").unlink()
    report = fgpt.verify("edited", entry=entry, inputs="inputs.npz")
    assert report and report.checks[0].rows[result].compared > 0
