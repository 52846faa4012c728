"""Edit descriptors and list-directed values, compared with gfortran one value at a time."""

import itertools
import subprocess

import numpy as np
import pytest

from fgpt.runtime.io.transfer import Transfer

TYPES = {
    "integer(1)": np.int8,
    "integer(2)": np.int16,
    "integer(4)": np.int32,
    "integer(8)": np.int64,
    "real(4)": np.float32,
    "real(8)": np.float64,
    "complex(4)": np.complex64,
    "complex(8)": np.complex128,
    "logical": np.bool_,
    "character(6)": np.str_,
}
BRANCH = """
case ({number})
  block
    {type} :: v(3)
    v = transfer(bytes, v, 3)
    if (action == 'w' .and. fmt == '*') write(out, *, iostat=status) v(:n)
    if (action == 'w' .and. fmt /= '*') write(out, fmt, iostat=status) v(:n)
    if (action == 'r' .and. fmt == '*') read(text(:length), *, iostat=status) v(:n)
    if (action == 'r' .and. fmt /= '*') read(text(:length), fmt, iostat=status) v(:n)
    if (action == 'r') write(out, '(*(z2.2))') transfer(v(:n), bytes)
  end block
"""
PROGRAM = """
character :: action
character(80) :: fmt, text
character(700) :: out
integer(1) :: bytes(48)
integer :: which, n, length, status
do
  read(*, '(a1,3i3,48z2,2a80)', end=9) action, which, n, length, bytes, fmt, text
  out = ''
  select case (which)
  {branches}
  end select
  if (status /= 0) out = ''
  print '(i0,1x,a)', status, trim(out)
end do
9 end
"""


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editing")
    branches = "".join(BRANCH.format(number=number, type=name) for number, name in enumerate(TYPES))
    (folder / "edit.f90").write_text(PROGRAM.format(branches=branches))
    subprocess.run(["gfortran", "-std=legacy", "edit.f90", "-o", "edit"], cwd=folder, check=True)

    def run(action, cases):
        """Each case is a format, up to three values, and for input the text."""
        cases = [(fmt, np.atleast_1d(values), "".join(text)) for fmt, values, *text in cases]
        lines = [
            f"{action}{list(TYPES.values()).index(values.dtype.type):3}{values.size:3}{len(text):3}"
            f"{storage(values).hex():0<96}{fmt:80}{text:80}\n"
            for fmt, values, text in cases
        ]
        done = subprocess.run([folder / "edit"], input="".join(lines).encode(), capture_output=True, check=True)
        expected = done.stdout.decode("latin-1").split("\n")[:-1]
        pairs = zip(cases, (ours(action, *case) for case in cases), expected, strict=True)
        wrong = [f"{case}: {got!r}, not {want!r}" for case, got, want in pairs if got != want]
        assert cases and not wrong, f"{len(wrong)} of {len(cases)}\n" + "\n".join(wrong[:: len(wrong) // 25 + 1])

    return run


def storage(values):
    if values.dtype.kind in "UO":
        return "".join(values).encode()
    return (values.astype(np.int32) if values.dtype == bool else values).tobytes()


def ours(action, fmt, values, text):
    if action == "w":
        transfer = Transfer("write", " " * 700, fmt, checked=True)
        transfer.put(values)
        transfer.end()
        out = transfer.text.rstrip(" ")
    else:
        transfer = Transfer("read", text, fmt, checked=True)
        out = storage(transfer.get(values)).hex().upper()
        transfer.end()
    return f"{transfer.iostat} {'' if transfer.iostat else out}"


def reals(kind, count):
    random = np.random.default_rng(0)
    info = np.finfo(kind)
    edges = [
        0,
        1,
        0.5,
        0.1,
        0.05,
        0.25,
        2.5,
        0.125,
        0.095,
        0.99995,
        9.5,
        99.5,
        999.9996,
        1e3,
        1e8,
        1e9,
        1e16,
        1e17,
        1e-5,
    ]
    values = [*edges, np.inf, info.max, info.tiny, info.smallest_subnormal, *10 ** random.uniform(-4, 12, count)]
    values = np.array(values, kind)
    return [*values, *-values[::2], *np.nextafter(values[1 : len(edges)], kind(0)), kind("nan"), kind("-inf")]


REAL_FORMATS = """
    * f8.3 f4.3 f5.0 f2.0 f1.0 f3.1 f0.0 f0.3 f30.20 f9.2 f7.1 sp,f8.2 sp,f0.2 sp,f4.1 sp,f9.1 sp,f3.0 2p,f12.3
    -2p,f9.3 dc,f8.2
    e12.4 e10.4 e9.4 e14.5e3 e10.2e1 e25.17 1p,e12.4 3p,e12.4 -2p,e12.4 1pe8.0 d12.4 1pd24.16 es12.4 es9.0 es10.3e3
    en12.3 en9.0 en15.2e4 sp,es11.3 e0.4 es0.3 en0.2 d0.3 e12.3e0 es0.3e0
    g12.4 g10.4 g8.3 g5.1 g15.7e3 g25.17 1p,g14.6 2p,g12.3 g0 g0.4 1p,g0 1p,g0.3 sp,g0 g12.1
    rz,f9.2 rc,f9.2 rn,f9.2 rc,f6.0 ru,es12.2 rd,e12.3 rz,en12.1 rc,es10.0 ru,g12.3 rd,g12.3 rz,g12.3 z0
""".split()


def parenthesised(formats):
    return [fmt if fmt == "*" else f"({fmt})" for fmt in formats]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_real_output(compare, kind):
    compare("w", itertools.product(parenthesised(REAL_FORMATS), reals(kind, 30)))
    # Rounding away from zero, gfortran overlooks digits that are far below the field's last.
    compare("w", itertools.product(["(ru,f9.2)", "(rd,f9.2)"], [x for x in reals(kind, 30) if abs(x) > 1e-9]))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_real_output_of_many_values(compare, kind):
    compare("w", itertools.product(parenthesised(REAL_FORMATS), reals(kind, 1500)))


def test_integer_output(compare):
    formats = "* i0 i1 i4 i4.3 i4.0 i0.0 i0.5 i25 sp,i5 sp,i0 sp,i3.0 g0 g6.2 b0 b70.12 o0 o5 z0 z4.4 f8.2 l2".split()
    kinds = (np.int8, np.int16, np.int32, np.int64)
    values = [kind(value) for kind in kinds for value in (0, 1, -1, 100, -99, np.iinfo(kind).max, np.iinfo(kind).min)]
    compare("w", itertools.product(parenthesised(formats), values))


def test_other_output(compare):
    pairs = [(1, 2), (-1e20, 1e-20), (0, -0.0), (np.inf, np.nan), (-np.inf, 123456.789)]
    numbers = [np.array([complex(*pair)] * 2, kind) for pair in pairs for kind in (np.complex64, np.complex128)]
    compare("w", itertools.product(parenthesised(["*", "4f9.2", "2(f9.2,es12.3)", "*(g0,1x)"]), numbers))
    compare("w", itertools.product(parenthesised("* 2l1 2l4 2l 2g0 2g5.1 2i2".split()), [[True, False]]))
    formats = "* 2a 2a3 2a9 2g0 2g9.2 2g3.1 2i4 2f8.2".split()
    compare("w", itertools.product(parenthesised(formats), [["ab c  ", "it's  "]]))


def test_control_descriptors(compare):
    formats = [
        "(i2,5x,i2,t3,i1)", "(3(i2,tl1))", "(tr4,i1,tl20,i1,t12,i1,9x)", "(*(i0,:,', '))", "(*(i0,', '))",
        "(5(i2,'|'))", "('it''s',\"a\"\"b\",3i2)", "(4habcd,3i2)", "( 3 I 2 ) ignored", "(1x,'a'3i2'b')", "(x,3i2)",
        "(2(1x,2(i1,'-')))", "(sp,i3,ss,i3,s,i3)", "(3i2,$)", "(i2)", "(i2/i2)", "('none')", "()", "3i2", "(3i2",
        "(3k2)", "(0i2)", "(i2,'open)", "(t699,3i2)", "(1p3i2)", "(i1,2x,tl1,'a',2i2)",
    ]  # fmt: skip
    compare("w", [(fmt, np.array([1, 2, 3], np.int32)) for fmt in formats])


NUMBERS = [
    "1", "-12", "+7", " 1 2 ", "     ", "1.5", ".5", "5.", "-.25e2", "1e3", "1d-3", "1.5+2", "15-1", "1q2", "1.e",
    "1e+", "e5", ".", "-", "+", "1,2", ",", "abc", "1x", "nan", "-Inf", "+infinity", "NaN(1)", "1e400", "1e-400",
    "1e39", "127", "128", "-128", "2147483648", "-2147483648", "1.2.3", "--1", "1 e2", "1e 2", "- 1", "0.1", "-0",
    "12345678", "1/", "ff", "1.00000005960464477539062500001", "1.000000059604644775390625",
    "1.00000017881393432617187499", "'1'", "(1,2)",
]  # fmt: skip


def test_numeric_input(compare):
    formats = "* f8.0 f8.3 f40.0 e12.2 2p,f8.1 bz,f6.1 g9.2 d3.1 t2,f4.1".split()
    compare("r", itertools.product(parenthesised(formats), (np.float32(9), np.float64(9)), NUMBERS))
    formats = "* i12 i2 bz,i4 bn,i4 1x,i3 z8 o4 b3 g5.0".split()
    compare("r", itertools.product(parenthesised(formats), (np.int8(9), np.int32(9), np.int64(9)), NUMBERS))


def test_input_of_several_values(compare):
    texts = [
        "1 2 3", "1,2,3", "1 , 2 ,3,4", ",2,3", "1,,3", " , , 3", "1 2", "1,2,", "1/", "/", "1 2/3", "3*4", "2*4 5",
        "2*,5", "1 5*7", "2* 5", "0*1 2 3", "1\t2\t3", "1;2;3", "1 x 3", "*1 2 3", "1,2,,", "123456789", "2*/",
    ]  # fmt: skip
    olds = [np.array([7, 8, 9], kind) for kind in (np.int32, np.float64)]
    compare("r", itertools.product(["*"], olds, texts))
    compare("r", itertools.product(["(3i3)", "(i1,t1,i2,2x,i1)"], olds[:1], texts))
    texts = ["t f", ".true. .FALSE.", "Tuesday,friday", "2*t", "1 0", ". t", ",t", "  .t  .f", "x"]
    compare("r", itertools.product(["*", "(2l4)"], [[False, True]], texts))
    texts = [
        "ab cd",
        "'a b' \"c'd\"",
        "'it''s',x",
        "2*ab",
        "2*'a b'",
        "a/b",
        ",b",
        "abcdefghi j",
        "'' x",
        "'ab",
        "12 3x",
    ]
    old = [["......", "------"]]
    compare("r", itertools.product(["*"], old, [*texts, "a'b c", "(a,b) c"]))
    # With -std=legacy, gfortran 12 wrongly ends an A field of an internal file at a comma.
    compare("r", itertools.product(["(2a)", "(2a3)", "(a8,a1)"], old, [text for text in texts if "," not in text]))
    texts = ["(1,2) (3,4)", "( 1.5 , -2e1 ),(0,0)", "2*(1,2)", ",(1,2)", "1 2", "(1) (2)", "(1,2", "(nan,inf) /"]
    compare("r", itertools.product(["*"], [np.array([9, 9j], np.complex64), np.array([9, 9j])], texts))
