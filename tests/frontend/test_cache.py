"""The index of a large tree and the output of an unchanged run are reused, and never outlive what they came from."""

import os
from pathlib import Path

import pytest

from fgpt import Refusal, cache
from fgpt.frontend.fortran import load
from fgpt.frontend.source import tree
from fgpt.options import Options

FILES = {
    "src/a.F90": 'subroutine s(x)\nuse m\n#include "value.h"\nx = VALUE + k\nend\n',
    "src/m.f90": "module m\ninteger, parameter :: k = 1\nend\n",
    "src/far.f90": "subroutine far\n" + "! as large as a real tree\n" * 11_000 + "end\n",
    "inc/value.h": "#ifndef VALUE\n#define VALUE 111\n#endif\n",
}


@pytest.fixture
def translate(run, folder, monkeypatch):
    """Gives the generated text, the files that were split into statements, and whether anything was compiled."""
    read, loads = [], []
    original_read, original_load = tree._read, load.load
    monkeypatch.setattr(tree, "_read", lambda path, options: read.append(path) or original_read(path, options))
    monkeypatch.setattr(load, "load", lambda *args: loads.append(args) or original_load(*args))

    def translate(files=None, flags=""):
        del read[:], loads[:]
        status, text = run(f"translate src -I inc --entry s --to fortran -o out {flags}", files)
        assert status == 0, text
        sources = sorted({path.name for path in read if path.parts[0] == "src"})
        return "".join(path.read_text() for path in sorted(folder.glob("out/*.f90"))), sources, bool(loads)

    assert translate(FILES)[1:] == (["a.F90", "far.f90", "m.f90"], True)
    return translate


def test_an_unchanged_run_reads_and_compiles_nothing(translate, folder):
    before = {path: path.read_bytes() for path in folder.glob("out/*.*")}
    for path in before:
        path.unlink()
    assert translate()[1:] == ([], False)
    assert {path: path.read_bytes() for path in before} == before


def test_a_change_reads_only_what_is_reached_even_with_the_same_size_and_time(translate, folder):
    path = folder / "src/m.f90"
    times = path.stat()
    path.write_text(FILES["src/m.f90"].replace("= 1", "= 7"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    text, read, _ = translate()
    assert "k = 7" in text and read == ["a.F90", "m.f90"]


@pytest.mark.parametrize(
    ("files", "flags"),
    [({"inc/value.h": "#define VALUE 222\n"}, ""), ({"src/value.h": "#define VALUE 222\n"}, ""), ({}, "-D VALUE=222")],
    ids=["an included file", "a new file that hides it", "a macro"],
)
def test_other_inputs_count_too(translate, files, flags):
    assert "222" in translate(files, flags)[0]


def test_options_count(translate):
    assert "real(8)" in translate(flags="--default-real 8")[0]


def test_a_new_rival_is_noticed(translate, run):
    status, text = run("translate src -I inc --entry s --to fortran -o out", {"src/n.f90": FILES["src/m.f90"]})
    assert status == 2 and "also at" in text


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-30], lambda data: data[:90] + b"??" + data[92:]]
)
def test_a_damaged_cache_only_costs_time(translate, folder, damage):
    expected = translate()[0]
    entries = list(folder.parent.glob("cache/fgpt/*/*"))
    assert entries
    for path in entries:
        path.write_bytes(damage(path.read_bytes()))
    assert translate() == (expected, ["a.F90", "far.f90", "m.f90"], True)


def test_a_cache_that_cannot_be_written_only_costs_time(translate, folder, monkeypatch):
    expected = translate()[0]
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "src/m.f90"))
    assert translate()[0] == expected


def test_the_cache_is_private_and_a_file_that_others_could_write_is_not_read(translate, folder):
    root = folder.parent / "cache/fgpt"
    assert not any(path.stat().st_mode & 0o077 for path in (root, *root.rglob("*")))
    for path in root.glob("*/*"):
        path.chmod(0o666)
    assert translate()[1:] == (["a.F90", "far.f90", "m.f90"], True)


def test_the_cache_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(cache, "_BYTES", 3500)
    for project in range(6):
        for edit in range(3):
            store = cache.Store("test", project)
            store.put(str(edit), os.urandom(1000))
            store.save()
    assert len(list(folder.parent.glob("cache/fgpt/*/*"))) == 3
    assert [bool(cache.Store("test", 5).get(key)) for key in "012"] == [False, False, True]


def test_a_file_that_changes_during_a_run_is_refused(translate, folder):
    sources = tree.SourceTree(Options((Path("src"),), include_dirs=(Path("inc"),)))
    (folder / "src/far.f90").write_text("subroutine far\nend\n")
    with pytest.raises(Refusal, match="changed while fgpt was running"):
        list(sources.external("far").statements)
