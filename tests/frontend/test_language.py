"""What the frontend itself has to get right about names, declarations and calls. gfortran is the judge."""

import pytest
from oracle import check


def program(body, before="", uses="", after=""):
    head = f"{before}\nsubroutine probe(n, x, y)\n{uses}\ninteger :: n\nreal(8) :: x(n), y(n)\n"
    return f"{head}{body}\nend subroutine\n{after}\n"


CASES = {
    "module variables that are only named": program(
        "a = real(x(1)); b = 2; call later(y); y(2) = c + v(2)",
        "module m\npublic :: a\nnamelist /g/ b\nreal v(2)\ndata c /3.5/, (v(i), i = 1, 2) /1.0, 2.0/\nend module",
        "use m",
        "subroutine later(y)\nuse m\nreal(8) y(12)\ny = a*b\nend subroutine",
    ),
    "implicit variables of a host": program(
        "k = 2; call inner(); y = x*k + total\ncontains\nsubroutine inner()\nk = k + 1; total = 0.5\nend subroutine"
    ),
    "variables that a host only lists": program(
        "namelist /g/ a\nequivalence (b, c)\ncall set(); call get()\ncontains\n"
        "subroutine set()\na = 2; b = 3\nend subroutine\nsubroutine get()\ny = a*x + c\nend subroutine"
    ),
    "renames and names that hide intrinsics": program(
        "real(8) :: sum(2)\nsum = 1; y = sin(x(1)) + sum(2) + cos(x)",
        "module m\ncontains\nreal(8) function twice(x)\nreal(8) x\ntwice = 2*x\nend function\nend module",
        "use m, only: sin => twice",
    ),
    "implied shapes": program(
        "integer, parameter :: a(*, 0:*) = reshape([1, 2, 3, 4, 5, 6], [2, 3])\n"
        "real(8), dimension(-1:*), parameter :: b = [1d0, 2d0]\ny = x*a(2, 1) + ubound(a, 2) + b(0)"
    ),
    "intrinsic types spelled with TYPE": program("type(real(8)) :: a\ntype(integer) :: i\na = x(1); i = 3; y = a/i"),
    "parts of a complex": program("complex(8) :: z(n)\nz = 0; z%re = x; z(2)%im = x(3); y = abs(z) + z%im"),
    "short tables": program(
        "real(8), parameter :: a(3) = [0.1, -0.0, +1e-3], b(3) = [0.1d0, - 2d0, 3.d0]\ninteger(8) :: k(4)\n"
        "data k /1, -2, 3, 4/\ny = x; y(1:3) = sign(a, a) + b + k(2:) + sign(1d0, a(2))"
    ),
    "repeat counts in DATA": program(
        "real(8) :: a(3000, 2000), b(4), c(2)\ndata a /6000000*0.1/, b /3*1, 2/, c /2*-3/\ny = x*a(7, 9) + b(4) + c(2)"
    ),
    "constant implied loops": program(
        "integer :: i, j\nreal(8), parameter :: t(*) = [(sin(0.1*i) + (-7/i), i = 9, 1, -2), (2.0, i = 1, 3)]\n"
        "integer, parameter :: k(4) = [((merge(i, -j, i > j)**2, i = 1, j + 1, j), j = 1, 2)]\ny = x*[t, real(k, 8)]"
    ),
    "locations": program(
        "integer :: k(n)\nk = int(x); y = 0\n"
        "y(1) = maxloc(k, 1, x < 2, back=.true.); y(2) = findloc(k, 1.3, 1); y(3) = findloc(k, 0, 1, x < 2, 8, .true.)"
    ),
    "ieee functions": program(
        "y = merge(1, 0, ieee_is_normal(x/3)) + (ieee_next_after(x + 4, 3d0) - (x + 4))*2d0**50\n"
        "if (is_contiguous(x)) y(1) = 7",
        uses="use ieee_arithmetic",
    ),
    "a scalar that stands for an unused array": program(
        "real(8) :: nothing\nnothing = 2; call work(n, x, y, nothing, .false.); y = y*nothing",
        after="subroutine work(n, x, y, extra, used)\nreal(8) x(n), y(n), extra(n, 3)\nlogical used\ny = x\n"
        "if (used) extra(:, 2) = x\nend subroutine",
    ),
    "block data through equivalence": program(
        "integer :: k(2)\ncommon /c/ k\ny = x*k(1) + k(2)",
        after="block data\ninteger k(2), j(2)\ncommon /c/ k\nequivalence (j, k)\ndata j /3, 4/\nend",
    ),
    "a constructor of a type whose parent adds nothing": program(
        "type(c) :: v\nv = c(w=x(2)); y = v%w",
        "module m\ntype a\nreal(8) w\nend type\ntype, extends(a) :: b\nend type\ntype, extends(b) :: c\nend type\nend",
        "use m",
    ),
    "alternate returns, entries and assigned goto": program(
        "y = x; call first(y(1), *10); y(2) = 5\n10 call again(y(3))\nassign 20 to k\ngoto k\ny = 0\n20 continue",
        after="subroutine first(a, *)\nreal(8) a\nsave m\nm = 3\nif (a > 0) return 1\nreturn\n"
        "entry again(a)\na = a*m\nend",
    ),
    "real loop variables": program(
        "real(8) :: t\nreal :: s\ny = 0\ndo t = 0, 1, 0.1d0\nif (t < 0.25) cycle\ny = y + t*x\nend do\ny(1) = t\n"
        "do s = 1, 0, -0.1\ny(2) = y(2) + s\nend do\n"
        "do t = 1, x(1)\ny(3) = y(3) + t\nif (t > 1) exit\nend do\ny(4) = t + s"
    ),
    "enumerators and boz": program(
        "enum, bind(c)\nenumerator :: a = 2, b, c = b*3, d\nend enum\ny = x*d + iand(b, z'ff') + real(z'3f800000')"
    ),
    "submodules": program(
        "y = scaled(x)",
        "module m\nreal(8) :: f = 3\ninterface\nelemental real(8) module function scaled(x)\nreal(8), intent(in) :: x\n"
        "end function\nend interface\nend module\nsubmodule (m) inside\ncontains\nmodule procedure scaled\n"
        "scaled = f*x\nend procedure\nend submodule",
        "use m",
    ),
}


@pytest.mark.parametrize("target", ["fortran", "numpy"])
@pytest.mark.parametrize("case", CASES)
def test_equals_gfortran(case, target):
    check(CASES[case], target)
