import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal

SOURCE = """
module calls
  implicit none
  integer :: nlev = 3
  type :: mesh
    integer :: n = 2
  end type
contains
  !> Differences between neighbours.
  subroutine edges(n, m, x, total, d)
    integer, intent(in) :: n, m
    real(8), intent(in) :: x(0:n, m)  ! at the edges
    real(4), intent(inout) :: total
    real(8), intent(out) :: d(n, m)
    d = x(1:n, :) - x(0:n - 1, :)
    total = total + real(sum(d))
  end subroutine
  subroutine sized(grid, a, b, c, first, last, e, y, z)
    type(mesh), intent(in) :: grid
    integer, intent(in) :: first, last
    real(8), intent(in) :: a(nlev), b(2*grid%n), c(:, :), e(first:last)
    real(8), intent(out) :: y(size(c, 2) + nlev), z(:)
    y = sum(a) + sum(b) + sum(c)
    z = e(last) + last
  end subroutine
  subroutine legacy(n, x, work, count)
    integer n, count
    real(8) x(n), work(n)
    work = work + x
    count = count + 1
  end subroutine
  subroutine options(x, scale, y, extra, found)
    real(8), intent(in) :: x(:)
    real(8), intent(in), optional :: scale
    real(8), intent(out) :: y(size(x))
    real(8), intent(out), optional :: extra(size(x))
    logical, intent(out), optional :: found
    y = x
    if (present(scale)) y = scale*x
    if (present(extra)) extra = -x
    if (present(found)) found = any(x > 1)
  end subroutine
  subroutine greet(name, short, reply, width)
    character(*), intent(in) :: name
    character(4), intent(in) :: short
    character(20), intent(out) :: reply
    integer(8), intent(out) :: width
    reply = short//'|'//name
    width = len(name)
  end subroutine
  real(8) function pick(flag, k, z)
    logical, intent(in) :: flag
    integer(2), intent(in) :: k
    complex(8), intent(in) :: z
    pick = merge(k*real(z), aimag(z), flag)
  end function
  integer function bump(k)
    integer, intent(inout) :: k
    k = k + 1
    bump = 2*k
  end function
  subroutine grow(a, b)
    real(8), allocatable, intent(inout) :: a(:)
    real(8), allocatable, intent(out) :: b(:, :)
    if (.not. allocated(a)) a = [1d0, 2d0]
    allocate (b(size(a), 3))
    b = spread(a, 2, 3)
  end subroutine
end module
"""
ENTRIES = "edges sized legacy options greet pick bump grow"
X = np.arange(8.0).reshape(4, 2) ** 2


@pytest.fixture
def model(build, target):
    return build(SOURCE, ENTRIES, target).Model()


def test_layouts_sizes_and_dtypes(build, target, layout):
    view = np.asarray if layout == "fortran" else np.transpose
    model = build(SOURCE, ENTRIES, target, layout=layout).Model()
    for out in (model.edges(x=view(X), total=1), model.edges(3, 2, view(X).tolist(), 1.0)):
        assert out._fields == ("total", "d")
        assert_array_equal(np.asarray(out.d), view(np.diff(X, axis=0)), strict=True)
        assert_array_equal(np.asarray(out.total), np.float32(1 + np.diff(X, axis=0).sum()), strict=True)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"n": 4}, ValueError, r"'x' of edges must have shape \(n \+ 1, m\), here \(5, 2\)"),
        ({"x": X[0]}, ValueError, "'x' of edges must have shape"),
        ({"x": [[1, 2], [3]]}, ValueError, "'x' of edges is not a rectangular"),
        ({"total": [1.0]}, ValueError, "'total' of edges must be a scalar"),
        ({"n": 3.0}, TypeError, "'n' of edges must be integer"),
        ({"n": True}, TypeError, "'n' of edges must be integer"),
        ({"n": 2**32 + 3}, ValueError, "'n' of edges is out of range"),
        ({"x": X * 1j}, TypeError, "'x' of edges must be real"),
        ({"x": np.ma.masked_less(X, 2)}, TypeError, "'x' of edges has masked"),
        ({"total": "1"}, TypeError, "'total' of edges must be real"),
        ({"total": None}, TypeError, "'total' of edges is missing"),
        ({"d": X}, TypeError, "'d'"),
    ],
)
def test_wrong_arguments_are_named(model, change, error, message):
    with pytest.raises(error, match=message):
        model.edges(**{"x": X, "total": 0.0, **change})


def test_a_missing_argument_is_named(model):
    with pytest.raises(TypeError, match="'total' of edges is missing"):
        model.edges(x=X)


def test_sizes_from_state_fields_and_other_arrays(model):
    given = {"grid": {}, "a": np.ones(3), "b": np.ones(4), "c": X, "first": -1, "e": [1, 2, 3], "z": np.zeros(2)}
    out = model.sized(**given)
    assert_array_equal(out.y, np.full(5, 7 + X.sum()))
    assert_array_equal(out.z, [4, 4])
    with pytest.raises(ValueError, match=r"'a' of sized must have shape \(model.calls.nlev,\), here \(4,\)"):
        model.replace(calls={"nlev": 4}).sized(**given)
    with pytest.raises(ValueError, match=r"'b' of sized must have shape \(2 \* grid.n,\), here \(6,\)"):
        model.sized(**given | {"grid": {"n": 3}})
    with pytest.raises(TypeError, match="'last' of sized is missing"):
        model.sized(**given | {"first": None})


def test_no_intent_starts_as_zeros_and_the_callers_array_stays(model):
    x, work = np.array([1.0, 2.0]), np.ones(2)
    assert [np.asarray(value).tolist() for value in model.legacy(x=x)] == [[1, 2], 1]
    assert [np.asarray(value).tolist() for value in model.legacy(x=x, work=work, count=4)] == [[2, 3], 5]
    assert work.tolist() == [1, 1]
    assert work.flags.writeable
    assert x.flags.writeable


def test_optional(model):
    out = model.options(x=[1, 2], found=False)
    assert (out.y.tolist(), out.extra, out.found) == ([1, 2], None, None)
    out = model.options(x=[1, 2], scale=3, extra=True, found=True)
    assert (out.y.tolist(), out.extra.tolist(), out.found) == ([3, 6], [-1, -2], True)


def test_strings(model):
    out = model.greet(name="café", short="hi")
    assert (out.reply, out.width, out.width.dtype) == ("hi  |café", 5, np.int64)
    with pytest.raises(ValueError, match="'short' of greet holds at most 4"):
        model.greet(name="", short="hello")
    with pytest.raises(TypeError, match="'name' of greet must be a string"):
        model.greet(name=1, short="")


def test_functions(model):
    assert (model.pick(True, 3, 2), model.pick(False, 3, 2 + 5j)) == (6, 5)
    assert model.bump(k=1)._asdict() == {"bump": 4, "k": 2}
    with pytest.raises(TypeError, match="'flag' of pick must be logical"):
        model.pick(1, 3, 2)


def test_allocatables(model):
    assert_array_equal(model.grow().b, [[1, 1, 1], [2, 2, 2]])
    assert_array_equal(model.grow(a=[5]).b, [[5, 5, 5]])


def test_methods_are_documented(model):
    assert list(inspect.signature(model.edges).parameters) == ["n", "m", "x", "total"]
    for text in ("source.f90:10", "Differences between neighbours", "x: float64 (n + 1, m)", "at the edges"):
        assert text in model.edges.__doc__


MEETING = """module meeting
contains
  subroutine outer(a, b, c)
    real(8) :: a(:, :), b(:, :), c(:)
    a = a + b
    call inner(a, c)
  end subroutine
  subroutine inner(a, c)
    real(8) :: a(:, :), c(:)
    a(:, 1) = c
  end subroutine
end module
"""


@pytest.mark.parametrize(
    ("b", "c", "site"), [((3, 5), (3,), "outer (source.f90:3)"), ((3, 4), (2,), "inner (source.f90:8)")]
)
def test_assumed_shapes_that_do_not_fit_are_named(build, target, b, c, site):
    with pytest.raises(ValueError) as caught:
        build(MEETING, "outer", target).Model().outer(np.ones((3, 4)), np.ones(b), np.ones(c))
    assert f"meet in SUBROUTINE {site}" in str(caught.value)
    assert str(caught.value).endswith(f"a (3, 4), b {b}, c {c}")
