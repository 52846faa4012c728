"""What the comparison with gfortran cannot show: garbage at masked points, lanes, records and the subroutines."""

import dataclasses
import itertools

import numpy as np
import pytest

from fgpt.runtime.intrinsics import bits, casts, numeric, rearranging, reductions, special, strings, system
from fgpt.runtime.model.variables import Record, Variable

REALS = [np.float64(x) for x in (0, -1, np.nan, np.inf, -np.inf, 1e300)]
INTEGERS = [0, -1, 2**31 - 1, -(2**31), np.int32(0), np.int32(-(2**31))]


@pytest.mark.parametrize(
    ("functions", "operands"),
    [
        ([numeric.nint, numeric.floor, numeric.ceiling, numeric.spacing, numeric.fraction, casts.i32], [REALS]),
        ([special.gamma, special.log_gamma, special.erfc_scaled, special.bessel_y0], [REALS]),
        ([numeric.mod, numeric.modulo, numeric.power, numeric.sign, numeric.nearest], [REALS, REALS]),
        ([numeric.power, numeric.scale, numeric.set_exponent], [REALS, INTEGERS]),
        ([special.bessel_jn], [INTEGERS, REALS]),
        ([numeric.idiv, numeric.mod, numeric.modulo, numeric.ipow], [INTEGERS, INTEGERS]),
        ([bits.ishft, bits.ishftc, bits.shifta, bits.shiftr, bits.btest, bits.ibset], [INTEGERS, INTEGERS]),
        ([bits.ibits, bits.dshiftl, bits.dshiftr], [INTEGERS, INTEGERS, INTEGERS]),
    ],
)
def test_garbage_neither_raises_nor_hangs(functions, operands):
    rows = list(itertools.product(*operands))
    columns = [np.array(column) for column in zip(*rows, strict=True)]
    with np.errstate(all="ignore"):
        for function in functions:
            assert all(np.ndim(function(*row)) == 0 for row in rows)
            assert function(*columns).shape == (len(rows),)


def test_reductions_over_some_axes_with_a_mask_that_broadcasts():
    a = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("f4")
    mask = np.array([True, False, True, True])
    for function in (reductions.sum, reductions.product, reductions.maxval, reductions.minval, reductions.norm2):
        expected = [function(a[:, lane][:, mask]) for lane in range(3)]
        np.testing.assert_array_equal(function(a, axis=(0, -1), mask=mask), expected)


def test_results_share_no_memory():
    a = np.arange(4.0).reshape(2, 2)
    results = (
        rearranging.transpose(a),
        rearranging.reshape(a, [4]),
        rearranging.spread(a, 1, 1),
        rearranging.transfer(a, a),
    )
    assert not any(
        np.shares_memory(a, result) for result in (*results, rearranging.merge(a, a, True), numeric.power(a, 1))
    )


@dataclasses.dataclass
class Cell(Record):
    depth: np.ndarray
    extra: np.ndarray
    _variables = {"depth": Variable(np.float64, (2,)), "extra": Variable(np.int32, (None,), allocatable=True)}


def test_arrays_of_records_are_rearranged():
    cells = Cell.array((3,))
    cells.depth[...] = [[1, 2], [3, 4], [5, 6]]
    cells.extra[1] = np.array([7])
    shifted = rearranging.eoshift(cells, 1, Cell(np.array([8.0, 9.0]), np.array([1, 2, 3])))
    assert shifted.depth.tolist() == [[3, 4], [5, 6], [8, 9]]
    assert [None if x is None else x.tolist() for x in shifted.extra] == [[7], None, [1, 2, 3]]
    assert shifted.extra[0] is not cells.extra[1]
    one = rearranging.merge(Cell(np.ones(2), None), Cell(np.zeros(2), np.array([4])), False)
    assert (one.depth.tolist(), one.extra.tolist()) == ([0, 0], [4])


def test_substrings():
    assert strings.substring("abcdef", 2, 4) == "bcd"
    assert strings.substring("abcdef", 4, -1) == ""
    assert strings.set_substring("abcdef", 2, None, "x") == "ax    "
    assert strings.set_substring("abcdef", 4, 2, "xyz") == "abcdef"
    assert strings.pad(strings.concat(np.array(["a", "b"], object), "cd"), 2).tolist() == ["ac", "bc"]


def test_mvbits():
    assert system.mvbits(0b1011000, 3, 4, -1, 28) == -0x40000001
    assert system.mvbits(np.int8(5), 0, 3, np.int8(0), 5) == np.int8(-96)


def test_a_seed_replays_the_random_numbers():
    system.random_seed(None, np.arange(system.random_seed(0), dtype="i4"))
    first = system.random_number(np.zeros(5, "f4"))
    seed = system.random_seed(None, None, np.zeros(8, "i4"))
    second = system.random_number(np.zeros(5, "f4"))
    system.random_seed(None, seed)
    assert system.random_number(first).tolist() == second.tolist() != first.tolist()
    assert second.dtype == np.float32


def test_clocks_set_the_arguments_that_are_present():
    assert system.system_clock(None, 0, 0) == (1000, 2**31 - 1)
    assert system.system_clock(np.int64(0)) <= system.system_clock(np.int64(0))
    assert system.cpu_time(np.float32(0)).dtype == np.float32
    date, values = system.date_and_time(" " * 10, None, None, np.zeros(8, "i4"))
    assert date == "{:04}{:02}{:02}  ".format(*values)
