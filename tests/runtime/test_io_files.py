"""Sequences of file statements, run by gfortran and by the run-time support, with each status and file compared."""

import random
import subprocess

import numpy as np
import pytest

from fgpt.runtime.io.files import file
from fgpt.runtime.io.transfer import Lanes, Transfer, write, write_where
from fgpt.runtime.model.stop import FortranStop

DECLARATIONS = (
    "integer :: s, k, v(3), n\nreal(8) :: x\nlogical :: l\ncharacter(5) :: c\ncharacter(60) :: m\ncharacter(12) :: a"
)
START = {"k": 7, "v": np.array([1, 22, 333], np.int32), "x": 0.5, "l": True, "c": "ab   "}
RESET = "k = 7; v = [1, 22, 333]; x = 0.5; l = .true.; c = 'ab'; n = 0; m = ''"
SHOW = "(i0,1x,i0,4(1x,i0),1x,z0,l2,1x,3a)"


def step(action, /, *items, **specifiers):
    return action, items, specifiers


def spelled(name, value):
    return f"{name}={'*' if value == '*' else repr(value)}"


def fortran(action, items, specifiers):
    if action == "inquire":
        given = ", ".join(spelled(*pair) for pair in specifiers.items())
        holder = {
            "exist": "l",
            "opened": "l",
            "named": "l",
            **dict.fromkeys("number size recl nextrec pos".split(), "k"),
        }
        return "\n".join(
            f"inquire({given}, {name}={holder.get(name, 'a')}); print *, {holder.get(name, 'a')}" for name in items
        )
    given = [spelled(*pair) for pair in {"unit": 10, **specifiers}.items()]
    if action == "read" and specifiers.get("advance") == "no":
        given.append("size=n")
    statement = f"{action}({', '.join(given)}, iostat=s, iomsg=m) {', '.join(items)}"
    show = f"print '{SHOW}', s, n, k, v, x, l, c, '|', trim(m)"
    return f"{RESET}\n{statement}\nif (s > 0 .or. s == -1) then\n{RESET[:-8]}\nend if\n{show}"


def python(action, items, specifiers):
    if action == "inquire":
        for name in items:
            value = getattr(file("inquire", **specifiers), name)
            write(6, "*", value[:12].ljust(12) if isinstance(value, str) else value)
        return
    values, given = dict(START), {"unit": 10, **specifiers}
    if action in ("read", "write"):
        status = Transfer(action, given.pop("unit"), given.pop("fmt", None), checked=True, **given)
        for name in items:
            if action == "read":
                values[name] = status.get(values[name])
            else:
                status.put(values[name])
        status.end()
    else:
        status = file(action, checked=True, **given)
    size = status.size if action == "read" and specifiers.get("advance") == "no" else 0
    if status.iostat > 0 or status.iostat == -1:  # the items are undefined
        values, size = START, 0
    write(6, SHOW, status.iostat, size, *values.values(), "|", status.iomsg[:60].rstrip())


@pytest.fixture
def compare(tmp_path, monkeypatch, capsysbinary):
    def run(scripts, given=None):
        """Each script is a list of steps that starts with unit 10 closed."""
        steps = [one for script in scripts for one in (*script, step("close"))]
        theirs, ours = tmp_path / "theirs", tmp_path / "ours"
        for folder in (theirs, ours):
            folder.mkdir()
            for name, data in (given or {}).items():
                (folder / name).write_bytes(data)
        (tmp_path / "main.f90").write_text("\n".join([DECLARATIONS, *(fortran(*one) for one in steps), "end"]))
        subprocess.run(
            ["gfortran", "-std=legacy", "-ffree-line-length-none", "main.f90", "-o", "main"], cwd=tmp_path, check=True
        )
        expected = subprocess.run([tmp_path / "main"], cwd=theirs, capture_output=True, check=True).stdout
        lines = iter(expected.splitlines(keepends=True))
        monkeypatch.chdir(ours)
        wrong = []
        for script in scripts:
            faults = []
            for count, one in enumerate([*script, step("close")], 1):
                python(*one)
                got = capsysbinary.readouterr().out.splitlines(keepends=True)
                want = [next(lines) for _ in got]
                if got != want:
                    faults.append(
                        f"{script[:count][-5:]}\n  {[(a, b) for a, b in zip(got, want, strict=True) if a != b]}"
                    )
            wrong += faults[:1]
        assert not wrong, "\n".join(wrong)
        contents = [{path.name: path.read_bytes() for path in folder.iterdir()} for folder in (ours, theirs)]
        assert contents[0] == contents[1]

    return run


def test_reading_text_files(compare):
    given = {
        "plain": b"1 2 3\n4,5,6\n\n7 t 'a b'\n",
        "crlf": b"1 2 3\r\n4 5\r\n6\r\nabc\r\n",
        "unended": b"12345678901\n2 3\n45678",
        "spread": b"1\n,2\n\n 3,\n,4 / 5\n6 3*7\n",
        "text": b"'ab\ncd' 3\n1,2 x\ncaf\xe9 \n",
        "empty": b"",
    }
    reads = [
        step("read", "v", fmt="*"),
        step("read", "k", fmt="*"),
        step("read", fmt="*"),
        step("read", "c", "k", fmt="*"),
        step("read", "c", fmt="(a)"),
        step("read", "v", fmt="(3i2)"),
        step("read", "v", fmt="(i1)"),
        step("read", "k", "c", fmt="(i1/2x,a3)"),
        step("read", "c", fmt="(a2)", advance="no"),
    ]
    compare([[step("open", file=name), *[read] * 5] for name in given for read in reads], given)


def test_positioning(compare):
    choose = random.Random(0).choice
    moves = [step("rewind"), step("backspace"), step("backspace"), step("endfile")]

    def walk(transfers):
        for _ in range(14):
            yield (chosen := choose(moves + 2 * transfers))
            if chosen == step("endfile"):  # nothing else may follow it
                yield choose(moves[:2])

    text = [step("write", "k", "x", fmt="*"), step("write", "v", fmt="(i3)"), *[step("read", "c", fmt="(a)")] * 2]
    binary = [step("write", "k", "x", "l", "c"), step("write", "v"), step("read", "k"), step("read", "v"), step("read")]
    scripts = [
        [step("open", file=f"{form}{number}", form=form), *walk(transfers)]
        for form, transfers in (("formatted", text), ("unformatted", binary))
        for number in range(12)
    ]
    compare(scripts)


def test_writing(compare):
    everything = ("k", "v", "x", "l", "c", "c")
    partial = step("write", "k", fmt="(i2,2x)", advance="no")
    writes = [
        step("write", *everything, fmt="*"),
        step("write", fmt="*"),
        step("write", "v", fmt="('a',2(i3,'b')//'c')"),
        step("write", "v", fmt="('head'/(1x,i3))"),
        step("write", "x", fmt="(f5.2)", decimal="comma", sign="plus"),
        partial,
        step("write", "c", fmt="(a,$)"),
        step("write", "k", fmt="*"),
        step("write", "c", fmt="*", delim="apostrophe"),
        partial,
    ]
    scripts = [
        [step("open", file="text"), *writes],
        [step("open", file="text", position="append", decimal="comma", delim="quote"), writes[0]],
        [step("open", file="other"), writes[0], writes[0], step("close"), step("open", file="other"), writes[1]],
        [step("open", file="kept"), writes[0], step("close"), step("open", file="kept")],
        [step("open", file="gone"), writes[0], step("close", status="delete")],
        [step("open", status="scratch"), writes[0], step("rewind"), step("read", "v", fmt="*")],
        [writes[0], step("open", file="next"), writes[0]],
    ]
    for convert in ("native", "big_endian"):
        for access in ("sequential", "stream"):
            opening = step("open", file=convert + access, form="unformatted", access=access, convert=convert)
            reads = [step("read", *everything), step("read", "k")]
            scripts.append([opening, step("write", *everything), step("rewind"), *reads])
    scripts += [
        [
            step("open", file="direct", access="direct", recl=16),
            *(step("write", name, rec=record) for name, record in (("v", 3), ("x", 1))),
            *(step("read", "v", rec=record) for record in (1, 2, 3)),
            step("inquire", "nextrec", "recl", "access", unit=10),
            step("read", "v", "v", rec=1),
            step("read", "k"),
        ],
        [
            step("open", file="records", access="direct", form="formatted", recl=6),
            step("write", "v", fmt="(i4)", rec=1),
            step("write", "c", fmt="(a)", rec=2),
            step("read", "c", "k", fmt="(a/i6)", rec=2),
        ],
        [
            step("open", file="stream", access="stream"),
            *(step("write", "v", "c"), step("write", "k", pos=5), step("read", "v", pos=1)),
            step("inquire", "pos", "size", "form", unit=10),
        ],
    ]
    compare(scripts)


def test_errors_and_inquiries(compare):
    about = "exist opened number size access form action position blank pad delim decimal read write readwrite".split()
    about += "sequential direct stream formatted unformatted recl named encoding".split()
    scripts = [
        [step("open", file="missing", status="old")],
        [step("open", file="missing", action="read")],
        [step("open", file="data", status="new")],
        [step("open", file="no/such/folder")],
        [step("open", file="data"), *[step("read", "c", fmt="(a)", pad="no")] * 2],
        [step("open", file=".")],
        [step("open", file="data", access="direct")],
        [step("open", file="data"), step("open", unit=11, file="data"), step("close", unit=11)],
        [step("open", file="data", action="read"), step("write", "k", fmt="*")],
        [step("open", file="data", action="write"), step("read", "k", fmt="*")],
        [step("open", file="data"), step("read", "k")],
        [step("open", file="data", form="unformatted"), step("read", "k", fmt="*")],
        [step("open", file="data"), step("read", "x", "k", fmt="*"), step("read", "k", fmt="*")],
        [step("inquire", *about, unit=10)],
        [step("inquire", *about, file="data")],
        [step("inquire", *about, file="missing")],
        [step("open", file="data"), step("inquire", *about, "name", "sign", "round", "convert", unit=10)],
        [step("open", file="data", form="unformatted", action="read"), step("inquire", *about, file="./data")],
    ]
    compare(scripts, {"data": b"1.5 oops\n4\n"})


def test_unchecked_error_names_its_line(tmp_path):
    with pytest.raises(FortranStop, match="init.f90:12: .*Cannot open file .*No such file"):
        file("open", site="init.f90:12", unit=10, file=str(tmp_path / "missing"), status="old")
    with pytest.raises(FortranStop, match="init.f90:13: .*Bad integer for item 1"):
        Transfer("read", "x", "*", site="init.f90:13").get(0)


def test_new_units_are_negative_and_distinct():
    numbers = [file("open", status="scratch").newunit for _ in range(2)]
    assert numbers == [-10, -11]
    for number in numbers:
        file("close", unit=number)
        assert not file("inquire", unit=number).opened


def test_internal_file_of_several_records():
    transfer = Transfer("write", np.array(["...."] * 3, object), "(i2)")
    transfer.put(np.array([1, 2], np.int32))
    transfer.end()
    assert list(transfer.text) == [" 1  ", " 2  ", "...."]
    assert list(Transfer("read", transfer.text, "*").get(np.zeros(2))) == [1, 2]


def test_write_where_goes_through_the_true_points(capsys):
    mask = np.array([[True, False], [True, True]])
    rows, vectors = np.array([[1], [2]]), np.arange(4).reshape(1, 2, 2)
    write_where(mask, 6, "(a,3i2)", "at", Lanes(rows), Lanes(vectors))
    assert capsys.readouterr().out == "at 1 0 1\nat 2 0 1\nat 2 2 3\n"
