"""PRINT gives gfortran's text in gfortran's order, although loops run all their trips at once."""

import inspect
import subprocess

import jax
import numpy as np
import pytest
from oracle import new_folder

X = np.array([1.0, -1.0, 2.0, -2.0, 0.5, 3.0])
HEAD = """
subroutine s(n, x, y)
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(n, 8), t
  character(30) :: text
  character(4) :: names(-2:2) = ['icy ', 'cold', 'mild', 'warm', 'hot ']
  integer :: i, j, k
  y = 2*x
"""
MAIN = f"real(8) :: y(6)\ncall s(6, [{', '.join(f'{x}d0' for x in X)}], y)\nend\n"
ORDER = """
  do i = n, 1, -1
    if (x(i) < 0) print '(a,i2)', 'low', i
    do k = 1, 8
      a(i, k) = x(i)*k
      if (a(i, k) > 14) write (*, '(a,2i2)', advance='no') 'big', i, k
    end do
    t = 0
    do k = 1, 8
      t = t/2 + a(i, k)
      if (t > 26 .or. t < -25) call report(i, t)
    end do
    y(i) = t
    if (x(i) > 0) print '(a,i2)', 'high', i
  end do
contains
  subroutine report(i, t)
    integer :: i, j
    real(8) :: t
    do j = 1, 2
      if (t*j > 50) print *, 'twice', j
      print *, i, j, t
    end do
  end subroutine
"""
LISTS = """
  k = count(x > 0)
  print '(3f6.1)', x(1:k), 2*x(k:n:2), sum(x(2:k))
  print *, 'pairs', (i, x(i), i = 2, k), pack(x, x < 0), (1.5, j = 1, k - 9)
  do i = 1, n
    if (x(i) > 1) print '(i2,9f5.1)', i, x(1:i), (x(j), j = nint(x(i)), 1, -1)
    if (x(i) < 0) print *, 'negative'
  end do
"""
STRINGS = """
  write (text, '(a,f5.1)') '  first', x(1)
  print *, '[' // trim(adjustl(text)) // ']'
  write (text, '(a,i1,a)') '(', count(x > 0), 'f5.1)'
  print text, x
  print *, text(1:len_trim(text)), len_trim(text)
  k = count(x > 1)
  print *, text(k:k + 2), repeat('*', k) // achar(64 + k), trim(names(k))
  print *, merge('warm', 'cold', x(2) > 0)
  do i = 1, n
    if (x(i) < 0) then
      write (text, '(a,i2,f6.2)') trim(names(nint(x(i)))), i, x(i)
      call say(trim(text) // '.')
    end if
    text = 'mild'
    if (x(i) > 2) then
      text = 'hot'
    else if (x(i) < 0) then
      write (text, '(i2)') nint(x(i))
    end if
    call say(trim(text))
  end do
contains
  subroutine say(message)
    character(*) :: message
    print *, message
  end subroutine
"""
STOP = """
  print *, 'start'
  do i = 1, n
    do k = 1, 8
      a(i, k) = x(i)*k
      if (a(i, k) > 15 .or. (i == 6 .and. a(i, k) > 0)) then
        print *, 'bad', i, k
        call fail()
      end if
    end do
  end do
  print *, 'never'
contains
  subroutine fail()
    print *, 'giving up'
    stop 3
  end subroutine
"""
STOPS = """
  do i = 1, n
    print *, 'at', i
    if (x(i) > 2) then
      print *, 'hot', i
      stop 1
    end if
    if (x(i) < -1) stop 3
    if (x(i) > 0) print *, 'fine', i
  end do
  print *, 'never'
"""
CERTAIN = """
  print *, x(1)
  do i = 1, n
    if (x(i) > 0) print *, 'fine', i
    if (n < 10) then
      print *, 'too few', n
      stop 3
    end if
  end do
"""
OPEN_LOOP = """
  do i = 1, n
    t = x(i)
    do while (abs(t) > 0.6d0)
      t = t/2
      if (t < 0) print *, 'halved', i, t
    end do
    y(i) = t
    print *, 'done', i
  end do
  do j = 1, 8
    do i = 1, n
      if (x(i)*j > 15) print *, 'a', i, j
      if (x(i)*j < -12) print *, 'b', i, j
    end do
  end do
  write (*, *) (x(i), i = 1, 2)
  print *, i
"""


def expected(body):
    folder = new_folder()
    (folder / "main.f90").write_text(f"{MAIN}{HEAD}{body}end\n")
    subprocess.run(["gfortran", "main.f90", "-o", "main"], cwd=folder, check=True)
    return subprocess.run(["./main"], cwd=folder, capture_output=True, text=True).stdout


@pytest.fixture
def printed(capsys):
    def text():
        jax.effects_barrier()
        return capsys.readouterr().out

    return text


def named(*names):
    return pytest.mark.parametrize("body", [pytest.param(globals()[name], id=name) for name in names])


@named("ORDER", "LISTS", "STRINGS", "OPEN_LOOP")
def test_text_and_order(build, target, body, printed):
    build(f"{HEAD}{body}end\n", "s", target).Model().s(x=X)
    assert printed() == expected(body)


@named("STOP", "STOPS", "CERTAIN")
def test_output_ends_at_the_first_stop(build, target, body, printed):
    package = build(f"{HEAD}{body}end\n", "s", target)
    with pytest.raises(package.FortranStop, match="STOP 3"):
        package.Model().s(x=X)
    assert printed() == expected(body)


@named("ORDER", "STRINGS", "STOP")
def test_loops_that_print_stay_vectorised(build, target, body):
    if target == "jax" or body is STOP:
        assert "Trip by trip" not in inspect.getsource(build(f"{HEAD}{body}end\n", "s", target).source)


@pytest.mark.slow
@named("ORDER", "LISTS", "STRINGS", "OPEN_LOOP")
@pytest.mark.parametrize("how", ["scan", "vmap", "grad", "jvp"])
def test_under_transformations(build, body, how, printed):
    model = build(f"{HEAD}{body}end\n", "s", "jax").Model()

    def call(x):
        return model.s(x=x).y.sum()

    text = expected(body)
    if how == "scan":
        jax.lax.map(call, np.stack([X, X]))
        assert printed() == 2 * text
    elif how == "vmap":
        jax.jit(jax.vmap(call))(X[None])
        assert printed() == text
    else:
        jax.jit(jax.grad(call) if how == "grad" else lambda x: jax.jvp(call, (x,), (x,)))(X)
        assert printed() == text
