"""Strings that the data chooses, as the caller sees them."""

import pickle
from pathlib import Path

import jax
import numpy as np
import pytest
from oracle import N, Probe, assert_close, load_routine

import fgpt

SOURCE = """
module report
  character(len=40) :: message = 'calm'
  type cell
    character(len=8) :: state = 'dry'
  end type
contains
  subroutine settle(n, v, w, errmsg)
    integer, intent(in) :: n
    real(8), intent(in) :: v(n)
    real(8), intent(out) :: w(n)
    character(len=*), intent(out) :: errmsg
    errmsg = ''
    w = 0
    do i = 1, n
      if (v(i) > 200) print '(a,i0)', 'late ', i
      if (v(i) > 150) print '(a,i0)', 'odd ', i
      if (v(i) > 100) then
        write (errmsg, '(a,i0,a,f6.1)') 'point ', i, ' holds', v(i)
        message = 'é: '//errmsg
        return
      end if
      w(i) = v(i)**2
    end do
  end subroutine
  subroutine sort(n, v, why, c)
    integer, intent(in) :: n
    real(8), intent(in) :: v(n, 2)
    character(len=5), intent(out) :: why(n, 2)
    type(cell), intent(inout) :: c
    why = merge('warm', 'cold', v > 0)
    if (v(1, 1) > 0) c%state = 'wet'
  end subroutine
  logical function is_wet(c)
    type(cell), intent(in) :: c
    is_wet = c%state == 'wet'
  end function
  subroutine insist(n, v, w)
    integer, intent(in) :: n
    real(8), intent(in) :: v(n)
    real(8), intent(out) :: w(n)
    character(len=30) :: text
    do i = 1, n
      if (v(i) < 0) then
        write (text, '(a,i0)') 'negative at ', i
        error stop trim(text)
      end if
      w(i) = sqrt(v(i))
    end do
    do i = 1, n
      if (v(i) > 100) then
        write (text, '(a,f5.1)') 'large: ', v(i)
        print *, trim(text)
        error stop text
      end if
    end do
  end subroutine
end module
"""
ROOM, GOOD, BAD = " " * 30, np.arange(4.0), np.array([1.0, 2.0, 150.5, 300.0])


@pytest.fixture
def made(build):
    return lambda target: build(SOURCE, "settle sort is_wet insist", target)


def test_the_text_reaches_the_caller(made, target, capsys):
    model = made(target).Model()
    assert str(model.settle(v=GOOD, errmsg=ROOM).errmsg) == ""
    out = model.settle(v=BAD, errmsg=ROOM)
    assert str(out.errmsg) == "point 3 holds 150.5" and out.errmsg == "point 3 holds 150.5" and "150" in out.errmsg
    assert f"{out.model.report.message}" == "é: point 3 holds 150.5"
    assert out.w.tolist() == [1, 4, 0, 0]
    jax.effects_barrier()
    assert capsys.readouterr().out == "odd 3\n"


def test_arrays_and_components(made, target):
    package = made(target)
    out = package.Model().sort(v=np.array([[1.0, -1], [2, 3], [-4, -5]]), c=package.Cell())
    assert np.asarray(out.why).tolist() == [["warm", "cold"], ["warm", "warm"], ["cold", "cold"]]
    assert str(out.c.state) == "wet" and package.Model().is_wet(out.c) and not package.Model().is_wet(package.Cell())


@pytest.mark.slow
def test_a_message_passes_through_scan_vmap_and_grad(made):
    model = made("jax").Model()

    def advance(model, v):
        out = model.settle(v=v, errmsg=model.settle(v=v, errmsg=ROOM).errmsg)
        return out.model, out.errmsg

    last, texts = jax.lax.scan(advance, model, np.array([GOOD, BAD, GOOD]))
    assert np.asarray(texts).tolist() == ["", "point 3 holds 150.5", ""]
    assert str(pickle.loads(pickle.dumps(last)).report.message) == "é: point 3 holds 150.5"
    members = jax.vmap(lambda v: model.settle(v=v, errmsg=ROOM).errmsg)(np.array([BAD[::-1], GOOD]))
    assert [str(text) for text in members] == ["point 1 holds 300.0", ""]

    def loss(v):
        out = model.settle(v=v, errmsg=ROOM)
        return out.w.sum(), out.errmsg

    gradient, text = jax.grad(loss, has_aux=True)(BAD)
    assert gradient.tolist() == [2, 4, 0, 0] and str(text) == "point 3 holds 150.5"


def test_python_formats_nothing_without_an_error(made, monkeypatch):
    package = made("jax")
    monkeypatch.setattr(package._runtime.io.transfer, "_write", None)
    assert str(package.Model().settle(v=np.ones(7), errmsg=ROOM).errmsg) == ""


@pytest.mark.slow
def test_the_program_does_not_grow_with_the_points(made):
    lowered = jax.jit(lambda v: made("jax").Model().settle(v=v, errmsg=ROOM)).lower
    small, large = (len(lowered(np.ones(n)).as_text().splitlines()) for n in (100, 400))
    assert large < 1.2 * small
    assert "ft.scan(" not in Path(made("jax").report.__file__).read_text().partition("def sort")[0]


@pytest.mark.parametrize(("v", "text"), [([1.0, -1, -2, 0], "negative at 2"), (BAD, "large: 150.5")])
def test_stop_tells_the_text(made, target, v, text):
    package = made(target)
    with pytest.raises(package.FortranStop, match=rf"source.f90:\d+: ERROR STOP {text}$"):
        package.Model().insist(v=v)


@pytest.mark.slow
def test_verify_compares_the_text(tmp_path):
    (tmp_path / "s.f90").write_text(SOURCE.replace("len=*", "len=30").replace("> 100", "> 1"))
    assert fgpt.verify(tmp_path / "s.f90", entry="settle", to="jax", gradients=True).passed


def test_a_jitted_function_may_return_strings_that_are_known(build):
    text = """subroutine run(v, errmsg, names)
      real(8), intent(inout) :: v
      character(9), intent(out) :: errmsg, names(2)
      errmsg = 'none'; names = ['a', 'b']; v = 2*v
    end"""
    out = jax.jit(build(text, "run", "jax").Model().run)(1.0)
    assert (out.v, out.errmsg.upper(), out.names.tolist()) == (2, "NONE", ["a", "b"])
    assert jax.numpy.sum(out.names == "a") == 1 and pickle.loads(pickle.dumps(out)).errmsg == "none"


LEAVING = """
subroutine probe(n, x, y)
  real(8) :: x(n), y(n)
  character(20) :: errmsg
  call settle(n, x, y, errmsg)
  y = y + len_trim(errmsg)
end
subroutine settle(n, v, w, errmsg)
  real(8) :: v(n), w(n)
  character(20) :: errmsg
  errmsg = ''
  w = 0
  do i = 1, n
    call column(v(i), w(i))
    {}
    if (v(i) > 100) then
      errmsg = 'large'
      return
    end if
  end do
end
subroutine column(v, w)
  real(8) :: v, w, s(50)
  w = v
  trips = 0
  do while (abs(w) > 0.1d0)
    trips = trips + 1
    if (v > -100) w = w/2
    if (trips > 50) stop 4
  end do
  s(1) = w
  do k = 2, 50
    s(k) = s(k - 1) + k/(int(v) + 50)
  end do
  w = s(50)
end
"""


@pytest.mark.parametrize("printing", ["", pytest.param("if (v(i) == 2) print '(i0)', i", marks=pytest.mark.slow)])
def test_a_trip_after_the_one_that_returns_cannot_fail(printing, capsys):
    case = Probe(LEAVING.format(printing))
    model, x = case.model("jax"), np.array([1.0, 2, 200, 2, -200, -50, *[1] * (N - 6)])
    assert "ft.scan(" not in case.text("jax").partition("def settle")[2].partition("def column")[0]
    expected = np.zeros(N)
    load_routine(case.reference, "probe")(N, x, expected)
    assert_close("y", model.probe(x=x).y, expected, 0)
    jax.effects_barrier()
    assert capsys.readouterr().out == "2\n" * bool(printing)
    for value, message in ((-200, "probe.f90:29: STOP 4"), (-50, "probe.f90:33: an integer is divided by zero")):
        with pytest.raises(RuntimeError, match=message):
            model.probe(x=np.array([1, value, *x[2:]]))
