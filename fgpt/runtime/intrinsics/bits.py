"""Bit intrinsics. `dtype` is that of the result, where a Python integer could not tell its width."""

import operator
from typing import Any

import numpy as np

from .casts import cast, i32
from .namespace import Function, namespace, plain, promote

iand, ior, ieor, not_ = operator.and_, operator.or_, operator.xor, operator.invert


def _width(dtype: Any) -> int:
    return int(8 * np.dtype(dtype).itemsize)


def _unsigned(i: Any) -> Any:
    _, i = promote(i)
    return i.astype(f"u{i.dtype.itemsize}")


def ishft(i: Any, shift: Any, dtype: Any = np.int32) -> Any:
    if type(i) is int and type(shift) is int and dtype is np.int32 and shift < 32:
        moved = i << shift if shift >= 0 else (i & 0xFFFFFFFF) >> -shift
        return (moved + 0x80000000 & 0xFFFFFFFF) - 0x80000000
    xp, bits, count = namespace(i, shift), _unsigned(cast(i, dtype)), _unsigned(cast(abs(shift), dtype))
    return plain(xp.where(shift >= 0, xp.left_shift(bits, count), xp.right_shift(bits, count)).astype(dtype))


shiftl = ishft


def shiftr(i: Any, shift: Any, dtype: Any = np.int32) -> Any:
    return ishft(i, -shift, dtype)


def shifta(i: Any, shift: Any, dtype: Any = np.int32) -> Any:
    return namespace(i, shift).right_shift(cast(i, dtype), cast(shift, dtype))


def _wrapped(pos: Any, dtype: Any) -> Any:
    """A bit position out of range is undefined in Fortran. This is what x86-64 makes of it."""
    return pos & (_width(dtype) - 1)


def maskl(i: Any, dtype: Any = np.int32) -> Any:
    return ishft(-1, _wrapped(-i, dtype) + _width(dtype) * (i == 0), dtype)


def maskr(i: Any, dtype: Any = np.int32) -> Any:
    return ~ishft(-1, i, dtype)


def btest(i: Any, pos: Any) -> Any:
    if type(i) is int and type(pos) is int and pos >= 0:
        return bool(i >> pos & 1)
    return shifta(i, pos, promote(i)[1].dtype) & 1 == 1


def ibset(i: Any, pos: Any, dtype: Any = np.int32) -> Any:
    return i | ishft(1, _wrapped(pos, dtype), dtype)


def ibclr(i: Any, pos: Any, dtype: Any = np.int32) -> Any:
    return i & ~ishft(1, _wrapped(pos, dtype), dtype)


def ibits(i: Any, pos: Any, size: Any, dtype: Any = np.int32) -> Any:
    return shiftr(i, pos, dtype) & maskr(size, dtype)


def merge_bits(i: Any, j: Any, mask: Any) -> Any:
    return i & mask | j & ~mask


def ishftc(i: Any, shift: Any, size: Any = None, dtype: Any = np.int32) -> Any:
    size = _width(dtype) if size is None else i32(size)
    left, field = i32(shift) + size * (shift < 0), maskr(size, dtype)
    return merge_bits(ishft(i, left, dtype) | shiftr(i & field, size - left, dtype), i, field)


def dshiftl(i: Any, j: Any, shift: Any, dtype: Any = np.int32) -> Any:
    return ishft(i, shift, dtype) | ishft(j, shift - _width(dtype), dtype)


def dshiftr(i: Any, j: Any, shift: Any, dtype: Any = np.int32) -> Any:
    return dshiftl(i, j, _width(dtype) - shift, dtype)


def popcnt(i: Any) -> Any:
    return i32(namespace(i).bitwise_count(_unsigned(i)))


def poppar(i: Any) -> Any:
    return popcnt(i) & 1


def trailz(i: Any) -> Any:
    _, i = promote(i)
    return popcnt(~i & (i - 1))


def leadz(i: Any) -> Any:
    bits = _unsigned(i)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> shift
    return popcnt(~bits)


def _unsigned_test(test: Function) -> Function:
    return lambda i, j: test(_unsigned(i), _unsigned(j))


bge, bgt, ble, blt = map(_unsigned_test, (operator.ge, operator.gt, operator.le, operator.lt))
