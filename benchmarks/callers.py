"""Emanuel's convection in JAX, called for each column in the ways that models do, beside `gfortran -O3 -march=native`.

    python benchmarks/callers.py [NAME...]

A caller should cost little: the goal for each is half the speed of the first. On Linux it runs on one core.
"""

import os
import sys

import jax
import numpy as np
from schemes import optimised, timed  # which also finds the oracle

from oracle import Probe, assert_close, import_package  # isort: skip

COLUMNS = 4096
PROGRAM = """! sources: climlab/climlab/convection/_emanuel_convection convect.f
! default real: 8
module physics
  real :: ft(20), fq(20)
contains
  subroutine column(t, warmth, y, status)
    real, intent(in) :: t({levels}), warmth
    real, intent(out) :: y
    integer, intent(out) :: status
    real, dimension(20) :: {own}tk, q, qs, u, v, p, fu, fv, es, tracer, ftracer
    real :: edge(21)
    status = merge(1, 0, warmth > 9)
    if (status /= 0) return
    edge = [(1000d0 - 48*k, k=0, 20)]
    p = edge(:20) - 24
    tk = t(:20)
    es = 6.112*exp(17.67*(tk - 273.15)/(tk - 29.65))
    qs = 0.622*es/(p - 0.378*es)
    q = (0.8 + 0.05*warmth)*qs
    u = [(k + warmth, k=1, 20)]
    v = 5 - warmth
    tracer = 0
    rain = 0
    flux = max(0., 0.01*warmth)
    call convect(tk, q, qs, u, v, tracer, p, edge, 20, 19, 1, 6e2, 1, 1005.7, 1870., 2500., 461.5, 287.04, 2.501e6, &
                 9.8, 1e3, 0.0011, -55., 1.5, 0.05, 0.12, 50., 5.5, 1., 0.8, 0.7, 10., 0.9, 0.2, 0.1, iflag, ft, fq, &
                 fu, fv, ftracer, rain, draught, tprime, qprime, flux)
    y = 864e2*sum(abs(ft) + 1e3*abs(fq)) + rain + iflag
  end subroutine
  subroutine choose(n, x, count, list)
    integer :: count, list(n)
    real :: x(n)
    count = 0
    do i = 1, n
      if (x(i) > -2.5) then
        count = count + 1
        list(count) = i
      end if
    end do
  end subroutine
end module
subroutine probe(n, x, y)
  use physics
  real :: x(n), y(n), t(20, n), grid(32, 20, n/32), warmth(32, n/32), rain(32, n/32)
  integer :: list(n), status
  t = max(200., spread(299 + x, 1, 20)*spread([(1.024 - 0.048*k, k=1, 20)]**0.19, 2, n))
  y = 0
  {loop}
end
"""
CALL = "call column(t(:, i), x(i), y(i), status)"
CALLERS = {
    "a section": {"loop": f"do i = 1, n; {CALL}; end do"},
    "its first element, for `t(*)`": {"loop": f"do i = 1, n; {CALL.replace(':', '1')}; end do", "levels": "*"},
    "two horizontal axes": {
        "loop": """grid = reshape(t, shape(grid), order=[2, 1, 3]); warmth = reshape(x, shape(warmth))
        do j = 1, n/32; do i = 1, 32; call column(grid(i, :, j), warmth(i, j), rain(i, j), status); end do; end do
        y = pack(rain, .true.)"""
    },
    "a list from another routine": {
        "loop": f"call choose(n, x, m, list); do j = 1, m; i = list(j); {CALL}; end do",
    },
    "work arrays in a module, under a mask": {"loop": f"do i = 1, n; if (x(i) > -2.5) {CALL}; end do", "own": ""},
    "a return at the first bad status": {"loop": f"do i = 1, n; {CALL}; if (status /= 0) return; end do"},
    "a budget and a worst case": {
        "loop": f"""total = 0; most = 0; m = 0
        do i = 1, n; {CALL}; total = total + y(i); total = total - x(i)
        if (y(i) > most) then; most = y(i); m = i; end if; end do; y(1) = total/n + m"""
    },
}


def speed(name):
    probe = Probe(PROGRAM.format(**{"levels": "20", "own": "ft, fq, "} | CALLERS[name]))
    routine, model = optimised(probe), import_package(probe.folder("jax")).Model()
    x, y = np.random.default_rng(0).uniform(-3, 3, COLUMNS), np.zeros(COLUMNS)
    on_device = jax.device_put(x)

    def forward():
        return np.asarray(model.probe(n=COLUMNS, x=on_device).y)

    base, ours, _ = timed(lambda: routine(COLUMNS, x, y), forward)
    assert_close(name, forward(), y, 1e-8)
    return base / ours


if __name__ == "__main__":
    if sys.platform == "linux":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| The caller has | Speed |\n|---|---|")
    for caller in sys.argv[1:] or CALLERS:
        print(f"| {caller[0].upper()}{caller[1:]} | {speed(caller):.2f} |", flush=True)
