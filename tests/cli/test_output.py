import json
from pathlib import Path

import pytest

from fgpt.ir.errors import Refusal
from fgpt.output import MANIFEST, differences, write

FIRST = {"a.py": "a = 1\n", "data/table.npy": b"\x00\xff", "same.py": "é\n"}
SECOND = {"a.py": "a = 2\n", "b.py": "", "same.py": "é\n"}


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def folder(tmp_path):
    write(FIRST, tmp_path / "deep" / "out")
    return tmp_path / "deep" / "out"


def test_stale_files_go_and_foreign_ones_stay(folder):
    (folder / "notes.txt").write_text("mine")
    untouched = (folder / "same.py").stat().st_ino
    write(SECOND, folder)
    assert set(contents(folder)) == {*SECOND, MANIFEST, "notes.txt"}
    assert differences(SECOND, folder) == []
    assert (folder / "same.py").stat().st_ino == untouched


@pytest.mark.parametrize(
    ("name", "message"), [("a.py", "was edited"), ("data/table.npy", "was edited"), ("b.py", "did not write")]
)
def test_the_users_work_is_lost_only_by_force(folder, name, message):
    (folder / name).write_text("mine")
    before = contents(folder)
    with pytest.raises(Refusal, match=f"{name}: error: .*{message}"):
        write(SECOND, folder)
    assert contents(folder) == before
    write(SECOND, folder, force=True)
    assert set(contents(folder)) == {*SECOND, MANIFEST}
    assert differences(SECOND, folder) == []


def test_force_does_not_replace_a_source(folder):
    with pytest.raises(Refusal, match="would replace this source file"):
        write(SECOND, folder, force=True, sources=[folder / "a.py"])


def test_a_link_is_replaced_not_followed(folder, tmp_path):
    (tmp_path / "elsewhere").write_text("mine")
    (folder / "b.py").symlink_to(tmp_path / "elsewhere")
    write(SECOND, folder, force=True)
    assert (tmp_path / "elsewhere").read_text() == "mine"


@pytest.mark.parametrize("failing", range(5))
def test_a_failure_at_any_rename_changes_nothing(folder, monkeypatch, failing):
    before, calls, replace = contents(folder), iter(range(99)), Path.replace

    def flaky(source, destination):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", flaky)
    with pytest.raises(Refusal, match="No space left"):
        write(SECOND, folder)
    assert contents(folder) == before


def test_a_file_in_place_of_the_folder(folder):
    with pytest.raises(Refusal, match="cannot write the output"):
        write(FIRST, folder / "a.py")


@pytest.mark.parametrize("manifest", ["{", "[]", '{"version": 2, "files": {}}', {"../mine": "0"}])
def test_a_damaged_manifest(folder, manifest):
    (folder.parent / "mine").write_text("mine")
    text = manifest if isinstance(manifest, str) else json.dumps({"version": 1, "files": manifest})
    (folder / MANIFEST).write_text(text)
    with pytest.raises(Refusal, match="damaged"):
        write(SECOND, folder)
    write(SECOND, folder, force=True)
    assert (folder.parent / "mine").exists()


def test_differences(folder):
    assert [line.removeprefix(f"{folder}/") for line in differences(SECOND, folder)] == [
        "data/table.npy: is no longer generated",
        "a.py: differs",
        "b.py: is missing",
    ]
