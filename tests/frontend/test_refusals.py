"""Bad input exits 2 with its file and line, and leaves nothing behind."""

import os

import pytest

from fgpt.frontend.source import limits

# Each is the inside of `subroutine s(x)`. The line at fault ends in `!<`.
BODIES = {
    "syntax error": "x = (1 + !<",
    "not a statement that fgpt knows": "frobnicate x !<",
    "not closed": "print *, 'abc !<",
    "Did you mean speed?": "implicit none\nreal :: x, speed\nx = sped !<",
    "declared twice": "real :: x\ninteger :: x !<",
    "shapes differ": "real :: x(3), y(4)\nx = y !<",
    "rank 2 cannot be assigned": "real :: x(3), y(3, 1)\nx = y !<",
    "is given 2 subscripts": "real :: x(3)\nx(1, 1) = 0 !<",
    "cannot be converted": "x = 'a' !<",
    "not defined for": "x = 1 + .true. !<",
    "INTENT(IN)": "real, intent(in) :: x\nx = 1 !<",
    "no END DO": "do i = 1, 2 !<\nx = 1",
    "no open construct": "x = 1\nend if !<",
    "no statement has the label": "goto 10 !<",
    "not inside a loop": "exit !<",
    "--ignore absent": "call absent(x) !<",
    "module 'gone'": "use gone, only: g !<\nx = g",
    "may come from module 'gone'": "use gone\nx = g !<",
    "cannot find the included file": "include 'gone.h' !<",
    "must be real or complex": "x = sqrt(2) !<",
    "too large": "i = 99999999999 !<",
    "kind 16": "real(16) :: x !<",
    "assumed-rank": "real :: x(..) !<",
    "takes its length from the caller": "character(*), allocatable :: x(:) !<",
    "coarray": "x = y[1] !<",
    "Cray pointer": "pointer (p, y) !<\nx = y",
    "depends on itself": "integer(kind(k)) :: k !<\nx = k",
    "outside the bounds": "real :: a(2)\ndata a(3) /1.0/ !<\nx = a(1)",
    "the intrinsic 'getenv'": "character(9) :: t\ncall getenv('A', t) !<",
    "another length": "call t('abcd') !<\ncontains\nsubroutine t(c)\ncharacter(2) c(2)\nend subroutine",
    "does not match 'inner'": "call inner(1) !<\ncontains\nsubroutine inner(y)\nend subroutine",
}


@pytest.mark.parametrize("message", BODIES)
def test_a_fault_in_a_procedure(refused, message):
    source = f"subroutine s(x)\n{BODIES[message]}\nend subroutine\n"
    number, line = next(pair for pair in enumerate(source.split("\n"), 1) if "!<" in pair[1])
    text = refused({"a.f90": source})
    assert f"a.f90:{number}: error:" in text and line in text and message in text


S = "subroutine s(x)\nuse m\nx = y\nend\n"
EXTERNAL = "subroutine many(a, n)\nreal a(n)\na = 0\nend\n"
TREES = {
    "depends on itself": {"a.f90": S, "m.f90": "module m\nuse k\nend\n", "k.f90": "module k\nuse m\nend\n"},
    "also at": {"a.f90": S, "m.f90": "module m\nend\n", "n.f90": "module m\nend\n"},
    "has no END": {"a.f90": S, "m.f90": "module m\nreal y\n"},
    "comes from both": {
        "a.f90": S.replace("use m", "use m; use k"),
        "m.f90": "module m\nreal y\nend\nmodule k\nreal y\nend",
    },
    "circular include of 'b.h'": {"a.F90": 'subroutine s(x)\n#include "b.h"\nend\n', "b.h": '#include "b.h"\n'},
    "circular include of 'c.h'": {"a.f90": "subroutine s(x)\ninclude 'c.h'\nend\n", "c.h": "include 'c.h'\n"},
    "neighbours": {"a.f90": "subroutine s\ncommon a, b\nk = 2\ncall many(a, k)\nend\n" + EXTERNAL},
    "passed on as an array": {
        "a.f90": "subroutine s(x)\nreal x(9)\ncall t(x)\nend\nsubroutine t(y)\ncall u(y)\nend\n"
        "subroutine u(z)\nk = 9\ncall many(z, k)\nend\n" + EXTERNAL
    },
}


@pytest.mark.parametrize("message", TREES)
def test_a_fault_between_units(refused, message):
    text = refused(TREES[message])
    place = text.partition(": error:")[0].split(":")
    assert message in text and place[0] in TREES[message] and int(place[1]) > 0


def test_all_faults_come_together(refused):
    text = refused(
        {"a.f90": "subroutine s(x)\nx = (\ncall t\ncall gone\nend\n", "b.f90": "subroutine t\ny = 'a'\nend\n"}
    )
    assert [line.partition(": ")[0] for line in text.splitlines() if "error:" in line] == [
        "a.f90:2",
        "a.f90:4",
        "b.f90:2",
    ]


def test_an_unknown_entry_suggests_near_ones(run):
    status, text = run("translate . --entry soil_stp", {"a.f90": "subroutine soil_step\nend\n"})
    assert status == 2 and "Did you mean soil_step?" in text


def test_a_clash_of_entries_is_settled_by_the_module(run):
    files = {f"{m}.f90": f"module {m}\ncontains\nsubroutine s\nend subroutine\nend\n" for m in "ab"}
    status, text = run("translate . --entry s --to fortran -o out", files)
    assert status == 2 and "a.s, b.s" in text
    assert run("translate . --entry B.S --to fortran -o out")[0] == 0


def test_what_is_not_reached_stops_nothing(run):
    files = {
        "a.f90": "module m\nuse mpi\nreal(16) :: q\ncontains\nsubroutine s(x)\nreal x\nx = 1\nend subroutine\n"
        "subroutine t\nsync all\nx = (\nend subroutine\nend\n",
        "broken.F90": '#include "gone.h"\nmodule other\ncontains\nsubroutine s\n',
        "binary.f": b"\0\1\2",
    }
    status, text = run("translate . --entry s --to fortran -o out", files)
    assert status == 0, text


@pytest.mark.parametrize("data", [b"", b"\xff\xfe" + "subroutine s\nend\n".encode("utf-16-le"), bytes(range(256))])
def test_a_file_that_is_not_fortran(refused, data):
    assert ("s.f90: error: not a text file" if data else "there is no procedure 's'") in refused({"s.f90": data})


def test_line_ends_that_gfortran_does_not_know(refused):
    assert "a.f90: error: its lines end in CR alone" in refused({"a.f90": "subroutine s\rend\r"})


def test_a_pipe_is_not_opened(run, folder):
    os.mkfifo(folder / "s.f90")
    status, text = run("translate . --entry s")
    assert status == 2 and "not a regular file" in text


def body(text):
    return f"subroutine s(x)\n{text}\nend\n"


def doubling(depth, width):
    return "".join(f"#define A{i} {f'A{i + 1} ' * width}\n" for i in range(depth)) + body("x = A0")


LIMITS = {
    "nests deeper": {"a.f90": body("x = " + "(" * 50_000 + "1" + ")" * 50_000)},
    "macros grow past": {"a.F90": doubling(60, 2)},
    "macros nest deeper": {"a.F90": doubling(limits.MACRO_DEPTH + 5, 1)},
    "includes nest deeper": {"a.F90": body('#include "0.h"'), **{f"{i}.h": f'#include "{i + 1}.h"' for i in range(70)}},
    "includes or": {
        "a.F90": body('#include "0.h"'),
        **{f"{i}.h": f'#include "{i + 1}.h"\n' * 2 * (i < 40) for i in range(41)},
    },
    "statement is longer": {"a.f90": body("x = 1" + "+1" * (limits.STATEMENT // 2))},
    "constructs nest deeper": {"a.f90": body("if (x > 0) then\n" * 5000 + "end if\n" * 5000)},
    "more than the limit": {"a.f90": body("real a(100000, 100000)\ndata a /1000000000*0.0/\nx = a(1, 1)")},
}


@pytest.mark.parametrize("message", LIMITS)
def test_past_a_limit(refused, message):
    assert message in refused(LIMITS[message])


def test_a_file_past_the_limit(run, folder):
    with (folder / "s.f90").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    status, text = run("translate . --entry s")
    assert status == 2 and "s.f90: error: larger than the limit of 64 MiB" in text


def test_well_beyond_real_code_but_within_the_limits(run):
    text = "x = " + "(" * 300 + "x" + ")" * 300 + " + x" * 5000 + "\n" + "if (x > 0) then\n" * 90 + "end if\n" * 90
    assert run("translate a.f90 --entry s --to fortran -o out", {"a.f90": body(text)})[0] == 0


def test_one_cause_in_many_places_is_told_briefly(refused, run):
    lines = "".join(f"real(wp) :: a{i}\n" for i in range(9)) + "".join(f"a{i} = 1\n" for i in range(9))
    text = refused({"s.f90": f"subroutine s\nuse precisions\n{lines}end\n"})
    assert text.count("'wp' may come from") == 3 and "The same in 6 more places" in text
    assert "The same in 6 more places" in run("inspect . --entry s")[1]


def test_a_whole_record_of_a_polymorphic_family_is_not_printed(run):
    types = "type a\nreal :: x = 1\nend type\ntype, extends(a) :: b\nreal :: y = 2\nend type\n"
    body = "type(a) :: one\ntype(b) :: two\nclass(a), allocatable :: any\nany = two\nprint *, one\n"
    status, text = run("translate . --entry s --to numpy", {"s.f90": f"subroutine s\n{types}{body}end\n"})
    assert status == 2 and "s.f90:12: error: this transfers a whole" in text


def test_an_implied_do_over_allocatable_components_is_not_printed(run):
    text = (
        "subroutine s\ntype t\nreal, allocatable :: a(:)\nend type\ntype(t) :: r(2)\nprint *, (r(j)%a, j = 1, 2)\nend\n"
    )
    status, text = run("translate . --entry s --to numpy", {"s.f90": text})
    assert status == 2 and "s.f90:6: error: this implied DO" in text


def test_a_call_with_effects_is_not_taken_out_of_an_implied_do(run):
    text = (
        "subroutine s(calls)\nprint *, (f(j), j = 1, 3)\ncontains\nfunction f(k)\ncalls = calls + 1\nf = k\nend\nend\n"
    )
    status, text = run("translate . --entry s --to numpy", {"s.f90": text})
    assert status == 2 and "s.f90:2: error: a call in this implied DO" in text
