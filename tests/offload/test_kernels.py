"""Which loops become which kernels. Every case also runs on the simulated device, and backwards on threads."""

import re

import pytest
from offload.harness import check, kernels, on_host, program, text


def test_level_loops_are_interchanged_and_fused_and_the_work_array_is_a_scalar():
    body = """
    flux = 0
    do k = 1, m
      do i = 1, n
        flux(i) = flux(i) + a(i, k)  ! going down
        b(i, k) = flux(i)
      end do
    end do
    do k = m - 1, 1, -1
      b(:, k) = b(:, k) + 0.5d0*b(:, k + 1)
    end do"""
    probe = check(program(body, "real(8) :: flux(n)"))
    assert len(kernels(probe)) == 1
    assert "flux = flux + a(i, k) ! going down" in text(probe)
    assert not on_host(probe.options)


def test_blocks_and_columns_collapse_around_the_levels():
    body = """
    do j = 1, 3
      carry = j
      do k = 1, m
        do i = 1, n
          carry(i) = 0.5d0*carry(i) + a(i, k)
          w(i, k, j) = carry(i)
        end do
      end do
    end do
    c = sum(w, 3)"""
    probe = check(program(body, "real(8) :: w(n, m, 3), carry(n)"))
    assert re.search(r"collapse\(2\).*\n *do j = 1, 3\n *do i = 1, n\n *carry = j", text(probe))


@pytest.mark.parametrize("passes", ["n/4", "n/40"])
def test_loops_collapse_around_an_iteration_that_may_have_no_trips(passes):
    body = f"""
    s = 7
    passes = {passes}
    y(1) = y(2)
    do k = 1, m
      do i = 1, n
        do j = 1, passes
          s = a(i, k)*j
          b(i, k) = b(i, k) + s
        end do
        c(i, k) = s
      end do
    end do"""
    probe = check(program(body, "integer :: passes"))
    assert re.search(r"do k = 1, m\n *do i = 1, n\n *s = s_before", text(probe))


def test_the_contiguous_axis_goes_innermost():
    body = "y(1) = y(2)\ndo i = 2, n\ndo k = 1, m\nc(i, k) = a(i - 1, k)\nend do\nend do"
    assert re.search(r"collapse\(2\).*\n *do k = 1, m\n *do i = 2, n", text(check(program(body))))


def test_a_level_loop_around_unlike_loops_is_split():
    body = """
    y(1) = y(2)
    do k = 1, m
      do i = 2, n
        c(i, k) = a(i - 1, k)
      end do
      do i = 1, n - 2
        b(i, k) = c(i + 2, k)
      end do
    end do"""
    assert len(re.findall(r"collapse\(2\).*\n *do k = 1, m\n", text(check(program(body))))) == 2


def test_reductions_and_last_values():
    body = """
    t = -99
    found = .false.
    hits = 0
    do i = 1, n, 2
      last = 2*x(i)
      if (x(i) > 1) cycle
      s = s + x(i)**2
      t = max(t, x(i))
      found = found .or. x(i) < -2
      hits = hits + 1
    end do
    y(1:6) = [s, t, last, dble(i), merge(1d0, 0d0, found), dble(hits)]"""
    source = program(body, "real(8) :: last; logical :: found; integer :: hits")
    assert "reduction(max: t) reduction(.or.: found) reduction(+: hits)" in text(check(source))
    assert "reduction(+: s, hits) reduction(max: t) reduction(.or.: found)" in text(check(source, reorder_sums=True))


def test_real_sums_keep_their_order_and_the_rest_of_their_loops_is_parallel():
    body = """
    a(1:2, 1) = [1d17, -1d17]*(4 + x(1))
    t = 1
    u = 0
    do k = 1, m
      u(2) = u(2) + k
      do i = 1, n
        c(i, k) = 2*b(i, k)
        s = s + a(i, k) - b(i, k)
        if (x(i) > 0) t = t*(1 + c(i, k)/64)
        u(2) = a(i, k) + u(2)
      end do
    end do
    do k = 2, m
      do i = n, 1, -2
        b(i, k) = b(i, k - 1)/2
        if (k == 3) cycle
        u(1) = u(1) - b(i, k)
      end do
    end do
    y(1:6) = [s, t, u, sum(a), dot_product(a(:, 1), 1 + 0*x)]
    a = 0"""
    probe = check(program(body, "real(8) :: u(2)"))
    assert "reduction" not in text(probe)
    assert [line for line in on_host(probe.options) if line.startswith("do i")] == []


def test_a_scalar_of_a_namelist_stands_in_no_clause():
    body = """
    line = '&given s=2 /'
    read (line, nml=given)
    y = s*y
    do j = 1, n
      t = max(t, x(j))
    end do
    y(1) = t"""
    probe = check(program(body, "character(20) :: line; namelist /given/ s, t"))
    assert on_host(probe.options) == {"do j = 1, n": "each trip needs its own t, which is in a NAMELIST"}


def test_nor_does_one_of_another_procedures_namelist():
    module = "module physics\nreal(8) :: gain\ncontains\nsubroutine start()\ncharacter(20) :: line = '&g gain=2 /'\n"
    module += "namelist /g/ gain\nread (line, nml=g)\nend subroutine\nsubroutine scale(v)\nreal(8) :: v(:)\n"
    assert not on_host(check(program("call start()\ncall scale(y)", before=f"{module}v = gain*v\nend\nend")).options)


def test_private_arrays_of_run_time_size_are_hoisted_with_the_column_first():
    body = """
    do i = 1, n
      do k = 1, nlev
        work(k) = a(i, k)**2
      end do
      small = [work(1), work(2)]
      do k = 1, nlev
        c(i, k) = work(nlev + 1 - k) + small(2)
      end do
    end do"""
    probe = check(program("nlev = n - 7" + body, "real(8) :: work(n - 7), small(2); integer :: nlev"))
    assert "work(i, k) = a(i, k)**2" in text(probe)
    assert re.search(r" private\([^)]*small", text(probe))


def test_an_array_allocated_once_is_a_work_array_like_any_other():
    body = """
    allocate (flux(n), stat=j)
    flux = x + j
    do k = 1, m
      flux = flux + a(:, k)
      b(:, k) = flux
    end do
    deallocate (flux)"""
    probe = check(program(body, "real(8), allocatable :: flux(:)"))
    assert "allocate" not in text(probe)


@pytest.mark.parametrize("loop", ["do concurrent (i=1:n)", "!$fgpt independent\ndo i = 1, n"])
def test_the_users_word_is_taken_that_trips_are_independent(loop):
    body = f"order = [(n + 1 - i, i=1, n)]\n{loop}\ny(order(i)) = x(i)\nend do"
    assert loop.splitlines()[-1] not in on_host(check(program(body, "integer :: order(n)")).options)


def test_integer_powers_need_no_library():
    probe = check(program("do i = 1, n\nc(i, 1) = (i - 3)**(i - 3) + 2**(i + 18)/7\nend do"))
    assert not on_host(probe.options)


FUSING_WOULD_BE_WRONG = {
    "neighbour": "do i = 1, n\nc(i, 1) = a(i, 2)\nend do\ndo i = 1, n\nb(i, 1) = c(n + 1 - i, 1)\nend do",
    "last value": "do i = 1, n\ns = x(i)\nend do\ndo i = 1, n\nb(i, 1) = s\nend do",
    "total": "s = 0\ndo i = 1, n\ns = s + x(i)\nend do\ndo i = 1, n\nb(i, 1) = s\nend do",
    "counting levels": "do k = 1, m\ns = s + 1\ndo i = 1, n\ns = s + a(i, k)\nend do\nend do\ny(1) = s",
    "first element": "do k = 2, m\ns = a(1, k - 1)\na(:, k) = a(:, k) + s\nend do",
    "shift": "a(2:, :) = a(:n - 1, :)\nb(:n - 1, 2) = b(2:, 2) + b(1, 2)\nc = c/sum(c)",
    "mask": "where (a > 0)\na = -a\nb = sum(a)\nelsewhere\nb = a(n:1:-1, :)\nend where",
    "level exit": "do k = 1, m\na(:, k) = -a(:, k)\nif (a(3, k) > 2) exit\nend do\ny(1) = k",
    "no levels": "s = 3\nt = 4\nj = n - 12\ndo i = 1, n\ndo k = 1, j\ns = a(i, k)\nt = s\nend do\nb(i, 1) = s\n"
    "end do\ny(1) = t",
    "changing bound": "j = n\ndo k = 1, m\ndo i = 1, j\na(i, k) = 0\nend do\nj = j - 1\nend do",
}


@pytest.mark.parametrize("name", FUSING_WOULD_BE_WRONG)
def test_what_passes_between_columns_survives(name):
    check(program(FUSING_WOULD_BE_WRONG[name]))


def test_each_loop_left_on_the_host_says_why():
    body = """
    do i = 2, n
      y(i) = y(i - 1) + x(i)
    end do
    do j = 1, n
      write (line, *) j
      c(j, 1) = 2
    end do
    do k = 1, 3
      y(k) = 0
    end do
    p => w
    p = x
    b(:, 1) = w"""
    probe = check(program(body, "real(8), target :: w(n); real(8), pointer :: p(:); character(20) :: line"))
    reasons = on_host(probe.options)
    assert reasons == {
        "do i = 2, n": "one trip writes y(i) and another reads y(i - 1)",
        "do j = 1, n": "each trip needs its own line, a string or a record with allocatable parts",
        "do k = 1, 3": "it has fewer than 32 trips",
        "p = x": "it uses the pointer p",
    }
    for reason in reasons.values():
        assert f"! fgpt: stays on the host: {reason}" in text(probe)


def test_searches_in_a_kernel_pass_over_nan():
    body = """
    a(:, 1) = sqrt(-abs(x) - 1)
    do i = 1, n
      c(i, 1) = maxloc(a(i, :), 1) + 10*findloc(b(i, :) > -3, .true., 1, back=.true.)
    end do
    a = 0"""
    probe = check(program(body))
    assert "do i = 1, n" not in on_host(probe.options)
