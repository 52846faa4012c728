"""Every intrinsic against gfortran, on edge values: folded, and at run time in NumPy and JAX.

Each case is an expression that reads the same in Fortran and Python. One program prints them all twice: with the
data as PARAMETERs, which gfortran folds, and as variables.
"""

import ast
import functools
import importlib
import operator
import subprocess
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from fgpt.ir import constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics.values import dtype
from fgpt.runtime import exports

jax.config.update("jax_enable_x64", True)

NAN, INF, BIG = np.nan, np.inf, 2**31 - 1
X = [0.0, -0.0, 0.5, -0.5, 0.49999999999999994, 2.5, -2.5, 1.0, -1.0, 7.3, -19.75, 1e-5]
Y = [1.0, -3.0, 0.5, 0.25, -0.1, -2.5, 0.7, 1.0, 1.0, 0.1, 3.0, -1e-3]
POSITIVE = [1e-8, 0.1, 0.5, 1.0, 1.5, 3.0, 4.9, 5.1, 9.99, 12.0, 20.5, 30.0]
UNIT = [0.0, 1.0, -1.0, 0.5, -0.5, 0.999, 1e-9, 0.1, 0.3, -0.7, 0.9, -0.2]
WORDS = [0, 1, -1, 7, -7, BIG, -BIG, 12345, -256, 2**30, 100, -100]
GRID = np.array([[3.0, -1.0, 3.0, 0.1], [-4.5, 3.0, 0.7, -4.5], [0.3, 2.0, -1.0, 1e-3]])
DATA = {
    **{name: np.array(v, "f8") for name, v in {"x": X, "y": Y, "p": POSITIVE, "u": UNIT, "a": GRID}.items()},
    **{name: np.array(v, "f4") for name, v in {"xs": X, "ys": Y, "ps": POSITIVE, "us": UNIT, "as4": GRID}.items()},
    "z": np.array(X) + 1j * np.array(Y),
    "zs": (np.array(X) + 1j * np.array(Y)).astype("c8"),
    "far": np.array([1e300, -1e300, 1e-300, 2.0**52 + 1, 2.0**53, 2.0**52 - 0.5, 2.3e-308, 0, 1, -1, 3, 0.75]),
    "angle": np.array([0.0, 30, 45, 60, 80, 180, -180, 360, 725, -100, 1e6, 1e-3]),
    "odd": np.array([NAN, INF, -INF, 0.0, -0.0, 1.0, NAN, 2.0, -2.0, 2.0, -INF, 0.5]),
    "holes": np.array([[NAN, NAN, -INF, 1.0], [NAN, 2.0, -INF, NAN], [NAN, 2.0, -INF, INF]]),
    "i": np.array([0, 1, -1, 7, -7, 7, -7, 6, -6, 2, -2, 3], "i4"),
    "j": np.array([3, -2, -3, 2, 2, -2, -2, 3, 3, -1, 5, 7], "i4"),
    "k": np.array([0, 1, 31, 5, 16, 1, 2, 30, 8, 1, 7, 3], "i4"),
    "few": np.array([0, 1, 7, 5, 2, 1, 2, 6, 4, 1, 7, 3], "i4"),
    "w": np.array(WORDS, "i4"),
    "w1": np.array(WORDS).astype("i1"),
    "w8": np.array(WORDS, "i8") * (2**31 + 5),
    "m": (GRID * 2).astype("i4"),
    "cube": np.arange(24, dtype="i4").reshape(2, 3, 4) * 7 % 11,
    "on": np.array([[1, 0, 1, 0], [1, 0, 0, 1], [0, 0, 1, 1]], bool),
    "yes": np.bool_(True),
    "no": np.bool_(False),
    "two": np.int32(2),
    "half": np.float64(0.5),
    "empty": np.zeros(0),
    "flat": np.zeros((0, 3), "i4"),
    "s": np.array(["  ab c ", "abcabc ", "       ", "Z\x01     "], object),
    "t": "bc",
}
NOT_FINITE = ("odd", "holes")


def cases(template, names):
    return [template.replace("F", name) for name in names.split()]


# The results of these are the same to the bit.
EXACT = [
    *cases("F(x)", "abs aint anint nint floor ceiling int real fraction exponent spacing rrspacing dabs dnint idnint"),
    *cases("F(xs)", "abs aint anint nint floor ceiling ifix dble fraction exponent spacing rrspacing cmplx"),
    *cases("F(far)", "aint anint fraction exponent rrspacing"),
    *cases("F(odd)", "isnan exponent fraction spacing rrspacing anint abs"),
    *cases("F(x, y)", "mod modulo sign dim cmplx dcmplx"),
    *cases("F(xs, ys)", "amod modulo sign dim dprod"),
    *cases("F(i, j)", "mod modulo isign idim max min amax0 iand ior ieor cmplx"),
    *cases("F(y, p, u + 2)", "max min dmax1"),
    *cases("F(ys, 0.25)", "amax1 min min1"),
    *cases("F(z)", "real aimag conjg int dble cmplx"),
    *["nint(x * 1000000000, 8)", "floor(x, kind=2)", "anint(x, 4)", "max(ys, y)", "sign(1.0, xs)", "sqrt(ps)"],
    *["sqrt(p)", "modulo(far, y)", "mod(w8, w8 / 7 + 3)", "scale(x, j)", "set_exponent(x, j)", "scale(ys, i * 9)"],
    *["nearest(y, y)", "nearest(ys, -y)", "i / j", "w / j", "w8 / int(j, 8)", "j ** i", "i ** few", "j ** 3"],
    *[
        "merge(x, y, x > y)",
        "merge(1, 2, on)",
        "complex(half, two)",
        "xor(two, 7)",
        "merge(s, 'unknown', yes)",
        "real(w)",
        "int(w8 / 1024, 8)",
    ],
    *cases("F(w)", "NOT popcnt poppar leadz trailz"),
    *cases("F(w1)", "NOT popcnt leadz trailz"),
    *cases("F(w8)", "popcnt leadz trailz"),
    *cases("F(w, k)", "btest ibset ibclr ishft ishftc shiftl shiftr shifta bge bgt ble blt"),
    *cases("F(w1, few)", "btest ibset ibclr ishft ishftc shiftl shiftr shifta"),
    *cases("F(w8, k + 32)", "btest ibset ibclr ishft ishftc shiftl shiftr shifta"),
    *cases("F(w, -k)", "ishft ishftc"),
    *cases("F(w, i, k)", "dshiftl dshiftr merge_bits"),
    *cases("F(k + 1)", "maskl maskr"),
    "maskl(k)",
    *["ishft(w, 32)", "ishft(w, -32)", "ishftc(w, j, 7)", "ibits(w, few, few + 9)", "maskl(k, 8)", "maskr(few, 1)"],
    *cases("F(s)", "adjustl adjustr len_trim len lnblnk maxloc"),
    *cases("F(s, t)", "index scan verify lge lgt lle llt"),
    *cases("F(s, t, yes)", "index scan verify"),
    *["index(s, '')", "s < 'Z'", "s == ''", "trim('a  ')", "repeat(t, two)", "achar(k + 65)", "ichar(char(k + 200))"],
    *["max(t, 'bd')", "maxval(s)", "findloc(s, 'abcabc ')", "eoshift(s, 1)", "transfer(t, w1)"],
    *cases("F(m)", "sum product iall iany iparity maxval minval maxloc minloc transpose shape"),
    *cases("F(m, 2, on)", "sum product iall iany iparity maxval minval maxloc minloc"),
    *cases("F(as4)", "sum product"),
    *cases("F(as4, 1, on)", "sum product maxval minval maxloc minloc"),
    *cases("F(a, on)", "maxval minval maxloc minloc pack"),
    *cases("F(a, mask=no)", "sum product maxval minval maxloc minloc"),
    *cases("F(a, back=yes)", "maxloc minloc"),
    *cases("F(cube, dim=2)", "sum maxval maxloc"),
    *cases("F(holes, 1)", "maxval minval maxloc minloc"),
    *cases("F(odd)", "maxval minval maxloc minloc"),
    *cases("F(empty)", "sum product maxval minval norm2"),
    *cases("F(flat, 1)", "sum maxval minval"),
    *cases("F(on)", "all any count parity"),
    *cases("F(on, 1)", "all any count parity"),
    *[
        "maxloc(cube)",
        "maxloc(x, kind=8)",
        "maxloc(empty + half)",
        "findloc(m, 6)",
        "findloc(a, 3, 2, on, back=yes)",
        "sum(shifta(w1, 4))",
    ],
    *["findloc(cube, 99)", "findloc(on, no, dim=1)", "dot_product(i, j)", "dot_product(x > y, x > 0)"],
    *["matmul(m, transpose(m))", "matmul([1, 2, 3], m)", "matmul(m, [1, 2, 3, 4])", "matmul(on, transpose(on))"],
    *["reshape(i, [3, 4])", "reshape(m, [2, 3, 3], [8, 9], [2, 3, 1])", "reshape(cube, [2, 2], order=[2, 1])"],
    *["spread(m, 2, 2)", "spread(i, 1, 3)", "spread(half, 1, 0)", "pack(m, on, j)", "pack(i, yes)"],
    *["unpack(x, on, a)", "unpack(j, on, 0)", "cshift(i, two)", "cshift(m, -5, 2)", "cshift(m, [1, -1, two, 0])"],
    *["cshift(cube, reshape(j, [2, 4]), 2)", "eoshift(x, -two)", "eoshift(m, [1, -1, two], [7, 8, 9], 2)"],
    *["eoshift(on, 9, yes)", "transfer(x, i)", "transfer(w, xs, 2)", "transfer(half, w8, 1)", "transfer(ys, 1)"],
    *["transfer(z, x)", "transfer(1684234849, t)", "transfer(yes, 1)"],
    *cases("F(x)", "kind huge tiny epsilon digits precision range radix maxexponent minexponent storage_size rank"),
    *cases("F(xs)", "huge tiny epsilon digits precision range sizeof"),
    *cases("F(w8)", "huge digits range bit_size"),
    *["selected_int_kind(two * 5)", "selected_real_kind(two * 6, 40)", "selected_real_kind(r=two * 9000)"],
    *["selected_real_kind(two * 8)", "selected_char_kind('ASCII')", "size(cube, 3)", "ubound(flat)", "lbound(m)"],
]

# These are folded to the bit. At run time gfortran's library, NumPy and XLA each round in their own way.
ROUNDED = [
    *cases("F(x)", "exp sin cos tan sinh cosh tanh atan asinh erf erfc erfc_scaled bessel_j0"),
    *cases("F(xs)", "exp sin cos tan sinh cosh tanh atan asinh erf erfc bessel_j0"),
    *cases("F(p)", "log log10 gamma log_gamma erfc_scaled bessel_y0 bessel_y1 dlog derf"),
    *cases("F(ps)", "alog alog10 gamma"),
    *cases("F(u)", "asin acos"),
    *cases("F(us)", "asin acos"),
    *cases("F(z)", "abs sqrt exp log sin cos tan sinh cosh tanh asin acos acosh"),
    *cases("F(zs)", "cabs csqrt cexp"),
    *cases("F(x, y)", "atan2 atan hypot dot_product"),
    *cases("F(p * 5)", "gamma log_gamma"),
    *[
        "gamma(-p - 0.25)",
        "acosh(p + half * 2)",
        "atanh(u / 2)",
        "bessel_jn(few, p)",
        "bessel_yn(few, p)",
        "atan2(xs, ys)",
    ],
    *["p ** y", "ps ** ys", "y ** j", "y ** 5", "z ** j", "z ** -3", "z ** z", "z * z / z"],
]
# These are folded to within rounding too.
LOOSE = [
    *["asind(u)", "acosd(u)", "atand(x)", "atan2d(x, y)", "bessel_j1(x)"],
    *cases("F(angle)", "sind cosd tand"),
    *["norm2(a, 1)", "norm2(far)", "sum(a)", "dot_product(z, z)", "matmul(a, transpose(a))", "bessel_jn(0, 3, half)"],
]
# Single precision, where gfortran's order of multiplications must be kept, and its folding differs from it.
POWERS = ["ys ** j", "ys ** 5", "ys ** -7", "sum(ys * ps, ys > 0)"]
# gfortran 12 folds these wrongly, so the folded value is compared with what it computes at run time.
MISFOLDED = ["scale(x, j)", "set_exponent(x, j)", "findloc(a, 3, 2, on, back=yes)", "spread(m, 2, 2)"]
CASES = list(dict.fromkeys(EXACT + POWERS + ROUNDED + LOOSE))

BASES = {"i": n.Base.INTEGER, "f": n.Base.REAL, "c": n.Base.COMPLEX}
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.Gt: ">", ast.Lt: "<"}


def type_of(value):
    held = np.asarray(value)
    if held.dtype.kind in "OU":
        return n.Type(n.Base.CHARACTER, 1, n.Literal(len(held.flat[0]), n.INTEGER))
    return n.LOGICAL if held.dtype == bool else n.Type(BASES[held.dtype.kind], held.real.itemsize)


def parameter(name, value):
    type, dims = type_of(value), [n.Dim(n.Literal(1, n.INTEGER), n.Literal(k, n.INTEGER)) for k in np.shape(value)]
    init = n.Table(value, type) if dims else n.Literal(np.asarray(value).item(), type)
    return n.Var(n.Symbol(name, type, tuple(dims), n.Storage.PARAMETER, init=init))


NAMES = {name: parameter(name, value) for name, value in DATA.items()}


def lower(node):
    match node:
        case str():
            return lower(ast.parse(node, mode="eval").body)
        case ast.Name():
            return NAMES[node.id]
        case ast.Constant():
            return n.Literal(node.value, {int: n.INTEGER, float: n.REAL4, str: n.STRING}[type(node.value)])
        case ast.List():
            return n.ArrayConstructor(tuple(map(lower, node.elts)), n.INTEGER)
        case ast.UnaryOp():
            return n.Unary("-", lower(node.operand))
        case ast.Call():
            actuals = [(None, lower(x)) for x in node.args] + [(x.arg, lower(x.value)) for x in node.keywords]
            return intrinsics.resolve(node.func.id.lower(), actuals)
    op, right = (node.op, node.right) if isinstance(node, ast.BinOp) else (node.ops[0], node.comparators[0])
    op, left, right = OPERATORS.get(type(op), "=="), lower(node.left), lower(right)
    as_is = right.type == left.type or (op == "**" and right.type == n.INTEGER)
    return n.Binary(op, left, right if as_is else n.Convert(right, left.type))


def folds(case):
    return not any(name in case for name in NOT_FINITE)


# ---------------------------------------------------------------- gfortran


def spell(value):
    if isinstance(value, str):
        return "//".join(f"char({ord(letter)})" for letter in value)
    if value.dtype == bool:
        return f".{value}."
    if value.dtype.kind == "c":
        return f"cmplx({spell(value.real)}, {spell(value.imag)}, {value.real.itemsize})"
    if not np.isfinite(value):
        return f"transfer({value.view('i8')}_8, 1d0)"
    return f"{value.item()!r}_{value.itemsize}"


def declaration(name, value, attribute):
    type = type_of(value)
    written = f"character({type.length.value})" if type.length else f"{type.base.value}({type.kind})"
    if not np.ndim(value):
        return f"{written}, {attribute} :: {name} = {spell(value)}"
    shape, items = ", ".join(map(str, value.shape)), ", ".join(map(spell, value.ravel("F")))
    return f"{written}, {attribute} :: {name}({shape}) = reshape([{written} :: {items}], [{shape}])"


@pytest.fixture(scope="module")
def gfortran(tmp_path_factory):
    """The shape and bytes of each case, by mode."""
    folder = tmp_path_factory.mktemp("intrinsics")
    modes = {"parameter": [case for case in CASES if folds(case)], "save": CASES}
    lines = ["open(7, file='out', form='unformatted')"]
    for mode, chosen in modes.items():
        lines += ["block", *(declaration(name, value, mode) for name, value in DATA.items())]
        lines += [f"write(7) shape({case})\nwrite(7) ({case})" for case in chosen] + ["end block"]
    (folder / "all.f90").write_text("\n".join([*lines, "end\n"]))
    subprocess.run(["gfortran", "-w", "-fno-range-check", "-ffree-line-length-none", "all.f90"], cwd=folder, check=True)
    subprocess.run([folder / "a.out"], cwd=folder, check=True)
    with open(folder / "out", "rb") as file:

        def record():
            return file.read(int.from_bytes(file.read(4), "little") + 4)[:-4]

        return {(mode, case): (np.frombuffer(record(), "i4"), record()) for mode in modes for case in modes[mode]}


def compare(case, got, reference, ulps):
    shape, data = reference
    type, got = lower(case).type, np.asarray(got, object if isinstance(got, str) else None)
    assert got.shape == tuple(shape), case
    if type.base is n.Base.CHARACTER:
        assert "".join(got.ravel("F")) == data.decode("latin-1"), case
        return
    stored = "i4" if type.base is n.Base.LOGICAL else dtype(type)
    expected = np.frombuffer(data, stored).astype(dtype(type)).reshape(shape, order="F")
    assert got.dtype == expected.dtype, case
    if ulps and got.dtype.kind in "fc":
        # One rounding of a single-precision result hides all of the error in double precision.
        tolerance = np.finfo(got.dtype).eps * (ulps if type.kind == 8 else 3)
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=1e-15 * ("log_gamma" in case), err_msg=case)
    else:
        np.testing.assert_array_equal(got, expected, err_msg=case)
        if got.dtype.kind == "f":
            assert (np.signbit(got) == np.signbit(expected))[~np.isnan(got)].all(), f"{case}: the sign of a zero"


def check_all(check, chosen):
    failures = []
    for case in chosen:
        try:
            with np.errstate(all="ignore"):
                check(case)
        except Exception as error:
            failures.append(f"{case}: {error!r}"[:900])
    assert not failures, "\n".join(failures)


# ---------------------------------------------------------------- the run-time support


@functools.cache
def runtime(target):
    modules = {name: importlib.import_module(f"fgpt.runtime.{module}") for name, module in exports(target).items()}
    return SimpleNamespace(**{name: getattr(module, name) for name, module in modules.items()})


def run(expr, data, ft):
    """Evaluate as generated code does, with reversed axes."""
    match expr:
        case None:
            return None
        case n.Var():
            return data[expr.symbol.name]
        case n.Literal():
            return expr.value if expr.type in (n.INTEGER, n.STRING) else constants.evaluate(expr)
        case n.Paren():
            return run(expr.operand, data, ft)
        case n.Unary():
            return -run(expr.operand, data, ft)
        case n.Convert():
            to = dtype(expr.type)
            return getattr(ft, f"{to.kind}{8 * to.itemsize}")(run(expr.operand, data, ft))
        case n.Binary():
            return run_binary(expr, run(expr.left, data, ft), run(expr.right, data, ft), ft)
        case n.ArrayConstructor():
            return constants.evaluate(expr)
    spec = intrinsics.TABLE[expr.name]
    if spec.category == "inquiry" and expr.name != "len":
        return constants.evaluate(expr)
    args, more = [run(arg, data, ft) for arg in expr.args], {"dtype": dtype(expr.type).type} if spec.dtype else {}
    if spec.category in ("reduction", "location"):
        at = spec.params.index("dim")
        args[at] = None if args[at] is None else expr.args[0].rank - args[at]
    while args[-1] is None:
        args.pop()
    module, name = intrinsics.python_name(expr).split(".")
    return getattr(ft if module == "ft" else jax.numpy if isinstance(args[0], jax.Array) else np, name)(*args, **more)


def run_binary(expr, a, b, ft):
    if expr.left.type.base is n.Base.CHARACTER:
        a, b = ft.compare(a, b), 0
    whole = expr.type.base is n.Base.INTEGER
    plain = {"+": operator.add, "-": operator.sub, "*": operator.mul, ">": operator.gt, "<": operator.lt}
    special = {"/": ft.idiv if whole else operator.truediv, "**": ft.ipow if whole else ft.power, "==": operator.eq}
    return (plain | special)[expr.op](a, b)


REVERSED = {name: value if isinstance(value, str) else value.T for name, value in DATA.items()}


def in_fortran_order(value):
    return value if isinstance(value, str) else (np.int32(value) if type(value) is int else np.asarray(value).T)


def names_in(case):
    return [node.id for node in ast.walk(ast.parse(case)) if isinstance(node, ast.Name)]


def allowed(case):
    return 0 if case in EXACT + POWERS else 16


def test_folding_is_gfortrans_to_the_bit(gfortran):
    def check(case):
        reference = gfortran["save" if case in MISFOLDED else "parameter", case]
        compare(case, constants.evaluate(lower(case)), reference, 8 * (case in LOOSE))

    check_all(check, filter(folds, CASES))


def test_shapes_are_known_without_values(gfortran):
    def check(case):
        assert constants.shape(lower(case)) == tuple(gfortran["save", case][0])

    check_all(check, CASES)


@pytest.mark.parametrize("target", ["numpy", "jax"])
def test_host_arrays_stay_on_the_host(gfortran, target):
    def check(case):
        result = run(lower(case), REVERSED, runtime(target))
        assert not isinstance(result, jax.Array)
        compare(case, in_fortran_order(result), gfortran["save", case], allowed(case))

    check_all(check, CASES)


@pytest.mark.parametrize("python_integers", [False, True])
def test_scalars(gfortran, python_integers):
    def elemental(case):
        names = [name for name in names_in(case) if name not in DATA]
        whole = any(name in intrinsics.TABLE and intrinsics.TABLE[name].category != "elemental" for name in names)
        return not whole and constants.shape(lower(case)) == (12,)

    def scalar(value, k):
        value = value[k] if np.shape(value) == (12,) else value
        return int(value) if python_integers and type(value) is np.int32 else value

    def check(case):
        rows = [{name: scalar(value, k) for name, value in DATA.items()} for k in range(12)]
        results = [run(lower(case), row, runtime("numpy")) for row in rows]
        assert not any(isinstance(result, np.ndarray) or type(result) is float for result in results)
        held = np.array(list(map(in_fortran_order, results)), object if isinstance(results[0], str) else None)
        compare(case, held, gfortran["save", case], allowed(case))

    check_all(check, filter(elemental, CASES))


def test_traced(gfortran):
    def traceable(case):
        fixed = ("s", "t", "trim", "char", "achar", "pack", "rank", "storage_size", "selected_char_kind")
        return case == "pack(m, on, j)" or not set(names_in(case)) & set(fixed)

    chosen = list(filter(traceable, CASES))
    numbers = {name: value for name, value in REVERSED.items() if name not in ("s", "t")}
    everything = jax.jit(lambda data: {case: run(lower(case), data, runtime("jax")) for case in chosen})
    results = everything(numbers)

    def check(case):
        compare(case, in_fortran_order(results[case]), gfortran["save", case], 4 * allowed(case))

    check_all(check, chosen)
