"""What gfortran would take from nowhere is an error with its line, or NaN: never a plausible number."""

import functools

import jax
import numpy as np
import pytest
from oracle import Probe, assert_close, compile_library, import_package, new_folder

import fgpt

TARGETS = ["numpy", "jax"]
HEAD = """subroutine {name}(n, k, y)
  implicit none
  integer, intent(in) :: n, k(n)
  real(8), intent(out) :: y(n)
  real(8) :: t(5), u(5, n), r
  integer :: codes(5), i, j, last
  logical :: flag
  t = [10, 20, 30, 40, 50]; codes = int(t); u = 1; y = 0
  {body}
end subroutine
"""
# Each is given k = [1, 5], and then a k with 0 or 9 in it. The marked line is at fault.
OUT_OF_RANGE = {
    "stored": ("do i = 1, n\nu(k(i), i) = 3 ! here\nend do\ny = sum(u, 1)", [7, 7]),
    "integers": ("do i = 1, n\ny(i) = codes(k(i)) ! here\nend do", [10, 50]),
    "compared": ("do i = 1, n\nif (t(k(i)) > 25) y(i) = 1 ! here\nend do", [0, 1]),
    "floored": ("y = max(t(k), 20d0) ! here", [20, 50]),
    "section": ("y(1) = sum(t(k(2):k(2))) ! here", [50, 0]),
    "swept": ("do i = 1, n\ndo j = min(k(i), 1), k(i)\ny(i) = y(i)/2 + t(j) ! here\nend do\nend do", [10, 80.625]),
    "searched": (
        "do i = 1, n\ndo j = min(k(i), 1), k(i) ! here\nif (t(j) > 99) exit\ny(i) = j\nend do\nend do",
        [1, 5],
    ),
    "swept_in_branch": (
        "do i = 1, n\ndo j = min(k(i), 1), k(i)\nif (j /= 2) u(j, i) = 2 ! here\nend do\nend do\ny = sum(u, 1)",
        [6, 9],
    ),
    "carried": ("do i = 1, n\nt(k(i)) = t(1) + t(5) ! here\nend do\ny = t([1, 5])", [60, 110]),
    "iterated": ("j = k(2)\ndo while (codes(j) > 20) ! here\nj = j - 1\nend do\ny = j", [2, 2]),
}
HARMLESS = {
    "unused_read": ("do i = 1, n\nr = t(k(i))\ny(i) = 1\nif (k(i) == 1) y(i) = r\nend do", [10, 1]),
    "guarded": ("do i = 1, n\nif (codes(k(i)) > 0 .and. k(i) <= 5) y(i) = 1\nend do", [1, 0]),
    "merged": ("do i = 1, n\ny(i) = merge(codes(k(i)), -1, k(i) < 6)\nend do", [10, -1]),
    "masked": ("where (k < 6) y = codes(k)", [10, 0]),
    "divided_if": ("do i = 1, n\nif (k(i) /= 9) y(i) = 16/(9 - k(i))\nend do", [2, 0]),
    "divided_where": ("where (k /= 9) y = 16/(9 - k)\ny(:n - 2) = k(:n - 2)/(9 - k(2))", [2, 0]),
    "past_the_top": ("do j = 1, 5\nr = t(j + 1)\nif (j < 5) y = y/2 + r\nend do", [80, 80]),
}
# Each divides by zero where k is 9.
DIVIDED = {
    "quotient": ("do i = 1, n\ny(i) = 16/(9 - k(i)) ! here\nend do", [2, 4]),
    "remainders": ("y = modulo(k, 9 - k) ! here", [1, 1]),
    "by_one_number": ("y = mod(k, 9 - k(2)) ! here", [1, 1]),
}
NAN = {
    "gathered": "y = t(k)",
    "element": "y(2) = t(k(2))",
    "next_level": "do j = 1, 5\ny(2) = y(2)/2 + u(j + 1, 2)*k(1)\nend do",
    "never_set": "y(2) = r + 1",
    "sometimes_set": "do i = 1, n\nif (k(i) == 1) y(i) = 1\nend do\nif (k(2) < 9) r = 1\ny(2) = r",
}
UNSET = {
    "counter": "last = last + 1 ! here\ny = last",
    "index": "if (k(2) < 9) last = 2\ny = last*2 ! here",
    "switch": "if (k(2) < 9) flag = .true.\nif (flag) y = 1 ! here",
    "sometimes_floored": "if (k(2) < 9) r = 2\ny = max(r, 1d0) ! here",
    "copied": "j = last\ny = j + 1 ! here",
    "handed_on": "y = twice(last)\ncontains\nreal function twice(m)\ninteger :: m\ntwice = 2*m ! here\nend function",
    "threshold": "if (r > 0) y = 1 ! here",
}
BODIES = {name: case[0] for name, case in (OUT_OF_RANGE | HARMLESS | DIVIDED).items()} | NAN | UNSET
TEXTS = {name: HEAD.format(name=name, body=body) for name, body in BODIES.items()}


def package(text, target, entry, **options):
    source = new_folder() / "s.f90"
    source.write_text(text)
    return import_package(fgpt.translate(source, entry=entry, to=target, output=new_folder() / "out", **options).folder)


@functools.cache
def model(target):
    return package("".join(TEXTS.values()), target, list(TEXTS)).Model()


def run(target, name, k):
    return np.asarray(getattr(model(target), name)(k=k).y)


def site(name):
    text = "".join(TEXTS.values())
    return f"s.f90:{text[: text.index('! here', text.index(TEXTS[name]))].count(chr(10)) + 1}: "


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", OUT_OF_RANGE)
def test_a_subscript_out_of_range_raises(name, target):
    assert list(run(target, name, [1, 5])) == OUT_OF_RANGE[name][1]
    for subscript in (0, 9):
        with pytest.raises(RuntimeError, match=site(name) + "a subscript of .* is out of range"):
            run(target, name, [1, subscript])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", DIVIDED)
def test_an_integer_division_by_zero_raises(name, target):
    assert list(run(target, name, [1, 5])) == DIVIDED[name][1]
    with pytest.raises(RuntimeError, match=site(name) + "an integer is divided by zero"):
        run(target, name, [1, 9])


def test_it_raises_under_jit_vmap_and_grad():
    def total(scale, k):
        return scale * model("jax").carried(k=k).y.sum()

    for call in (jax.jit(jax.grad(total)), lambda scale, k: jax.vmap(total, (None, 0))(scale, k[None])):
        assert call(1.0, np.array([1, 5], np.int32)) == 170
        with pytest.raises(Exception, match=site("carried")):
            call(1.0, np.array([1, 9], np.int32)).block_until_ready()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", HARMLESS)
def test_a_value_that_is_not_used_does_no_harm(name, target):
    assert list(run(target, name, [1, 9])) == HARMLESS[name][1]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NAN)
def test_a_real_from_nowhere_is_nan(name, target):
    assert list(np.isnan(run(target, name, [1, 9]))) == [False, True]


@pytest.mark.parametrize("target", TARGETS)
def test_a_table_that_many_points_read_gives_nan_only_outside(target):
    text = "subroutine s(n, k, t, y)\ninteger :: k(n)\nreal(8) :: t(40, 2), y(n)\ny = t(k, 2)\nend\n"
    k, table = np.arange(1000, dtype=np.int32) % 50 - 4, np.arange(80.0).reshape(40, 2)
    expected = np.where((k >= 1) & (k <= 40), 2.0 * k - 1, np.nan)
    np.testing.assert_array_equal(package(text, target, "s").Model().s(k=k, t=table).y, expected)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", UNSET)
def test_other_values_from_nowhere_raise(name, target):
    with pytest.raises(RuntimeError, match=site(name) + r"\w+ is used before it is set"):
        run(target, name, [1, 9])
    if name in ("index", "switch"):
        assert list(run(target, name, [1, 5])) == [4 if name == "index" else 1] * 2


LOCALS = """subroutine probe(n, x, y)
  real(8) :: x(n), y(n), total, w(3)
  integer :: calls
  calls = calls + 1
  total = total + x(1)
  w(mod(calls, 3) + 1) = x(2)
  y = x + total + calls + sum(w)
end subroutine
"""


@pytest.mark.parametrize(("option", "flag"), [("zero_locals", "-finit-local-zero"), ("save_locals", "-fno-automatic")])
def test_locals_follow_the_compilers_flags(option, flag):
    probe = Probe(LOCALS, **{option: True})
    probe.reference = compile_library(probe.options.sources, ["-O0", flag])
    for target in (*TARGETS, "fortran"):
        probe.check(target)


IGNORED = """module forcing
  real(8) :: albedo, gain = 2
  integer :: steps
contains
  subroutine read_tables()
    albedo = 0.3d0
    gain = 3
    steps = 4
  end subroutine
  subroutine fetch(h, status)
    real(8), intent(out) :: h(:)
    integer, intent(out) :: status
    h = 100
    status = 0
  end subroutine
  subroutine s(x, local, large, stored, given, kept)
    real(8), intent(in) :: x
    real(8), intent(out) :: local, large, stored, given(2), kept
    real(8) :: h(2), table(10000)
    integer :: status
    status = 0
    call read_tables()
    call fetch(h, status)
    call fetch(table, status)
    call fetch(given, status)
    local = x + h(1)
    large = x + table(7)
    stored = x + albedo
    kept = x*gain + status
  end subroutine
  subroutine counted(y)
    real(8), intent(out) :: y
    y = steps
    y = y + 1
  end subroutine
end module
"""


@pytest.mark.parametrize("target", TARGETS)
def test_what_only_an_ignored_call_would_set_has_no_value(target):
    model = package(IGNORED, target, ["s", "counted"], ignore=["fetch", "read_tables"]).Model()
    out = model.s(x=1.0)
    assert np.isnan([out.local, out.large, out.stored, *out.given]).all()
    assert out.kept == 2
    with pytest.raises(RuntimeError, match="s.f90:33: steps has no value, since the call of read_tables is ignored"):
        model.counted()
    model = model.replace(forcing={"albedo": 0.5, "steps": 2})
    assert (model.s(x=1.0).stored, model.counted().y) == (1.5, 3)


COLUMNS = """module columns
  type column
    integer :: above, top
    real(8), allocatable :: heat(:), water(:), ice(:)
  end type
contains
  real(8) function surface(c)
    type(column), intent(in) :: c
    surface = c%heat(-c%above + 1) + 10*c%heat(1)
  end function
  real(8) function stored(c)
    type(column), intent(in) :: c
    real(8) :: w(-c%above + 1:2)
    do k = c%top, 2
      w(k) = c%water(k)
    end do
    stored = w(2)
  end function
  real(8) function frozen(c)
    type(column), intent(in) :: c
    frozen = c%ice(c%top)
  end function
  real(8) function lowest(a)
    real(8), allocatable, intent(in) :: a(:)
    lowest = a(0)
  end function
end module
"""


@pytest.mark.parametrize("target", TARGETS)
def test_a_lower_bound_that_only_the_caller_knows_is_asked_for(target):
    model = package(COLUMNS, target, ["surface", "stored", "frozen", "lowest"]).Model()
    layers = np.arange(-2.0, 5.0)
    c = {"above": 3, "top": -2, "heat": layers, "water": layers, "ice": layers}
    for call, name in ((lambda: model.surface(c=c), "heat"), (lambda: model.stored(c=c), "water")):
        with pytest.raises(RuntimeError, match=f"give its lower bound as {name}_lbound1"):
            call()
    with pytest.raises(RuntimeError, match="give its lower bound as a_lbound1"):
        model.lowest(a=layers)
    with pytest.raises(RuntimeError, match="s.f90:21: .* pass --lower-bound ice"):
        model.frozen(c=c)
    c |= {"heat_lbound1": -2, "water_lbound1": -2}
    assert (model.surface(c=c), model.stored(c=c), model.lowest(a=layers, a_lbound1=-2)) == (8, 2, 0)
    named = package(COLUMNS, target, "frozen", lower_bound="column%ice").Model()
    assert named.frozen(c={"top": -1, "ice": layers, "ice_lbound1": -2}) == -1


@pytest.mark.parametrize("target", TARGETS)
def test_an_overrun_that_cannot_be_followed_raises_at_its_line(target):
    text = """subroutine s(m, k, y)
      real(8) :: a(6), b(6), y(12)
      common /fields/ a, b
      call clear(a, m)
      y = 1
      call add(3, y(1), y(k))
    end
    subroutine clear(v, m)
      real(8) :: v(m)
      v = 2*v
    end
    subroutine add(m, a, b)
      real(8) :: a(m), b(m)
      do i = 1, m
        b(i) = b(i) + a(i)
      end do
    end
    """
    model = package(text, target, "s").Model()
    assert_close("y", model.s(m=6, k=10).y, np.repeat([1.0, 2.0], [9, 3]), 0)
    for m, k, message in (
        (12, 4, "10: a subscript of v is beyond the array"),
        (6, 11, "15: a subscript of b is beyond the array"),
        (6, 2, "6: .* overlapping"),
    ):
        with pytest.raises(RuntimeError, match=f"s.f90:{message}"):
            model.s(m=m, k=k)


def test_a_compiled_loop_takes_branches_that_nest_too_deeply_for_python():
    nest = "if (n > 1) then\n" * 32 + "y(k) = y(k) + 1\n" + "end if\n" * 32
    source = f"""subroutine probe(n, x, y)
      real(8) :: x(n), y(n), t
      y = x
      do k = 2, n
        if (n > 3) then; t = y(k - 1); else; t = 1; end if
        y(k) = y(k) + t/2
        {nest}
      end do
    end"""
    Probe(source).check("jax")


GUARDED = """subroutine sized(m, x, y)
  real(8) :: x(6), y(6)
  if (x(1) < 0 .or. x(2) > m) stop 3
  y(:m) = x(7 - m:) + y(1:2)
end subroutine
subroutine swept(m, x, y)
  real(8) :: x(6), y(6)
  do k = 1, 20
    if (m /= 2) stop 4
    y(:m) = x(7 - m:) + y(1:2)*k
  end do
end subroutine
subroutine left_out(x, y)
  real(8) :: x
  real(8), optional :: y
  if (x > 0 .and. .not. present(y)) x = y
end subroutine
"""


def test_a_stop_comes_before_the_error_that_it_guards_against():
    made = package(GUARDED, "jax", ["sized", "swept", "left_out"])
    with pytest.raises(made.FortranStop, match="s.f90:3: STOP 3"):
        made.Model().sized(m=3, x=np.full(6, 5.0))
    with pytest.raises(made.FortranStop, match="s.f90:9: STOP 4"):
        made.Model().swept(m=3, x=np.ones(6))
    with pytest.raises(made.FortranStop, match="s.f90:16: y is used, but is absent"):
        made.Model().left_out(x=1.0)
    assert made.Model().left_out(x=-1.0).x == -1
