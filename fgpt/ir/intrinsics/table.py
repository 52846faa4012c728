"""The generic intrinsics: arguments, result, Python spelling and constant folding of each.

An argument is written `name:TYPES`, with `?` after the name if it is optional. TYPES are Integer, Real, Complex,
Logical, String, or Anything. They may be followed by a rank (0, 1, 2, or `+` for any array), and by `=` on the
arguments that are converted to one common type and kind.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fgpt.ir.intrinsics import fold_arrays as arrays
from fgpt.ir.intrinsics import fold_scalars as scalars
from fgpt.ir.intrinsics.fold_scalars import ishft, plain, rounded, unsigned
from fgpt.ir.intrinsics.values import INTEGER_RANGES, REAL_MODELS, array, order
from fgpt.ir.nodes import Base, Type

_BASES = {"I": Base.INTEGER, "R": Base.REAL, "C": Base.COMPLEX, "L": Base.LOGICAL, "S": Base.CHARACTER}


@dataclass(frozen=True)
class Parameter:
    name: str
    optional: bool
    bases: tuple[Base, ...]  # empty for any type
    rank: str
    common: bool


@dataclass(frozen=True)
class Spec:
    name: str
    params: tuple[str, ...]  # Fortran's keywords, without KIND. MAX and MIN may have more arguments than these.
    category: str  # "elemental", "reduction", "location", "inquiry", "transformational" or "subroutine"
    signature: tuple[Parameter, ...]  # with KIND, in its place
    result: str = "same"  # as the first argument; "part" for its real part; or a type of the default kind or KIND=
    python: str = ""  # a NumPy function, where it is right for real(8) and has safe derivatives; else `ft.name`
    fold: Callable[..., Any] | None = None
    writes: tuple[str, ...] = ()  # the arguments that a subroutine sets
    dtype: bool = False  # the Python function takes `dtype=`, that of the result
    reproducible: bool = True  # False if the results cannot equal gfortran's: clocks and random numbers
    library: str = ""  # "netcdf" or "mpi": see `libraries.py`. `python` is then the name of the call in `ft`.
    input: bool = False  # it sets an argument to something that a file holds

    @property
    def takes_kind(self) -> bool:
        return len(self.signature) > len(self.params)


TABLE: dict[str, Spec] = {}


def parameters(text: str) -> tuple[Parameter, ...]:
    found = re.findall(r"(\w+)(\??):([A-Z]+)([012+]?)(=?)", text.replace("KIND", "kind?:I0"))
    return tuple(
        Parameter(name, bool(optional), tuple(_BASES[x] for x in types if x != "A"), rank, bool(common))
        for name, optional, types, rank, common in found
    )


def _adder(category: str) -> Callable[..., None]:
    def add(name: str, text: str, fold: Any = None, result: str = "same", **more: Any) -> None:
        signature = parameters(text)
        params = tuple(p.name for p in signature if p.name != "kind")
        more.setdefault("dtype", "KIND" in text)
        TABLE[name] = Spec(name, params, category, signature, result, fold=fold, **more)

    return add


_elemental, _reduction, _location = _adder("elemental"), _adder("reduction"), _adder("location")
_inquiry, _transformational, _subroutine = _adder("inquiry"), _adder("transformational"), _adder("subroutine")

# ---------------------------------------------------------------- numbers

for _name in ("exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh", "atanh"):
    _elemental(_name, "x:RC", rounded(_name), python=re.sub("^a", "arc", _name))
_elemental("smoothed", "value:R above:R below:R jump:R gap:R")
for _name in ("sqrt", "asin", "acos", "acosh"):
    _elemental(_name, "x:RC", rounded(_name))
for _name in ("erf", "erfc", "gamma"):
    _elemental(_name, "x:R", rounded(_name))
for _name in ("sin", "cos", "tan"):
    _elemental(f"{_name}d", "x:R", scalars.degrees_in(f"{_name}d"))
    _elemental(f"a{_name}d", "x:R", scalars.degrees_out(f"a{_name}"))
for _name in "jy":
    _elemental(f"bessel_{_name}0", "x:R", scalars.bessel(f"bessel{_name}", 0))
    _elemental(f"bessel_{_name}1", "x:R", scalars.bessel(f"bessel{_name}", 1))
    _elemental(f"bessel_{_name}n", "n:I x:R=", scalars.bessel(f"bessel{_name}"))
_elemental("log10", "x:R", rounded("log10"), python="log10")
_elemental("log_gamma", "x:R", scalars.log_gamma)
_elemental("erfc_scaled", "x:R", scalars.erfc_scaled)
_elemental("atan2", "y:R= x:R=", rounded("atan2"))
_elemental("atan2d", "y:R= x:R=", scalars.degrees_out("atan2"))
_elemental("hypot", "x:R= y:R=", rounded("hypot"))

_elemental("abs", "a:IRC", scalars.absolute, "part")
_elemental("aimag", "z:C", plain(lambda z: z.imag), "part", python="imag")
_elemental("conjg", "z:C", plain(complex.conjugate), python="conj")
_elemental("cmplx", "x:R y:R KIND", plain(complex), "complex")
_elemental("aint", "a:R", plain(lambda a: math.modf(a)[1]), python="trunc")
_elemental("anint", "a:R", lambda kind, a: math.copysign(scalars.nint(kind, a), a))
_elemental("nint", "a:R KIND", scalars.nint, "integer")
_elemental("floor", "a:R KIND", plain(math.floor), "integer")
_elemental("ceiling", "a:R KIND", plain(math.ceil), "integer")
_elemental("mod", "a:IR= p:IR=", scalars.mod)
_elemental("modulo", "a:IR= p:IR=", plain(operator.mod))
_elemental("sign", "a:IR= b:IR=", scalars.sign)
_elemental("dim", "x:IR= y:IR=", plain(lambda x, y: max(x - y, 0)))
_elemental("max", "a1:IRS= a2:IRS=", scalars.extreme(max))
_elemental("min", "a1:IRS= a2:IRS=", scalars.extreme(min))
_elemental("merge", "tsource:A= fsource:A= mask:L", plain(lambda a, b, mask: a if mask else b))
_elemental("isnan", "x:R", plain(math.isnan), "logical", python="isnan")
_elemental("_no_value", "mold:R")  # a NaN that can be told from any that the data has
_elemental("_has_no_value", "x:R", None, "logical")

_elemental("exponent", "x:R", plain(lambda x: math.frexp(x)[1]), "integer")
_elemental("fraction", "x:R", plain(lambda x: math.frexp(x)[0]))
_elemental("scale", "x:R i:I", plain(math.ldexp))
_elemental("set_exponent", "x:R i:I", plain(lambda x, i: math.ldexp(math.frexp(x)[0], i)))
_elemental("spacing", "x:R", scalars.spacing)
_elemental("rrspacing", "x:R", lambda kind, x: math.ldexp(abs(math.frexp(x)[0]), REAL_MODELS[kind].digits))
_elemental("nearest", "x:R s:R", scalars.nearest)

# ---------------------------------------------------------------- bits

_elemental("iand", "i:I= j:I=", plain(operator.and_))
_elemental("ior", "i:I= j:I=", plain(operator.or_))
_elemental("ieor", "i:I= j:I=", plain(operator.xor))
_elemental("not", "i:I", plain(operator.invert))
_elemental("merge_bits", "i:I= j:I= mask:I=", plain(lambda i, j, mask: i & mask | j & ~mask))
_elemental("btest", "i:I pos:I", plain(lambda i, pos: i >> pos & 1), "logical")
_elemental("ibset", "i:I pos:I", lambda kind, i, pos: i | ishft(kind, 1, pos), dtype=True)
_elemental("ibclr", "i:I pos:I", lambda kind, i, pos: i & ~ishft(kind, 1, pos), dtype=True)
_elemental("ibits", "i:I pos:I len:I", lambda kind, i, pos, size: i >> pos & ~ishft(kind, -1, size), dtype=True)
_elemental("ishft", "i:I shift:I", ishft, dtype=True)
_elemental("ishftc", "i:I shift:I size?:I", scalars.ishftc, dtype=True)
_elemental("shiftl", "i:I shift:I", ishft, dtype=True)
_elemental("shiftr", "i:I shift:I", lambda kind, i, shift: ishft(kind, i, -shift), dtype=True)
_elemental("shifta", "i:I shift:I", plain(operator.rshift), dtype=True)
_elemental("dshiftl", "i:I= j:I= shift:I", scalars.dshiftl, dtype=True)
_elemental("dshiftr", "i:I= j:I= shift:I", lambda kind, i, j, s: scalars.dshiftl(kind, i, j, 8 * kind - s), dtype=True)
_elemental("maskl", "i:I KIND", lambda kind, i: ishft(kind, -1, 8 * kind - i), "integer")
_elemental("maskr", "i:I KIND", lambda kind, i: ~ishft(kind, -1, i), "integer")
_elemental("popcnt", "i:I", lambda kind, i: unsigned(kind, i).bit_count(), "integer")
_elemental("poppar", "i:I", lambda kind, i: unsigned(kind, i).bit_count() % 2, "integer")
_elemental("leadz", "i:I", lambda kind, i: 8 * kind - unsigned(kind, i).bit_length(), "integer")
_elemental("trailz", "i:I", lambda kind, i: unsigned(kind, ~i & (i - 1)).bit_count(), "integer")

# ---------------------------------------------------------------- strings

for _name in ("ge", "gt", "le", "lt"):
    _test = getattr(operator, _name)
    _elemental(f"b{_name}", "i:I j:I", plain(_test), "logical")  # the folder passes them unsigned
    _elemental(f"l{_name}", "string_a:S string_b:S", plain(lambda a, b, test=_test: test(order(a, b), 0)), "logical")
for _name in ("char", "achar"):
    _elemental(_name, "i:I KIND", plain(lambda i: chr(i % 256)), "letter", dtype=False)
    _elemental(f"i{_name}", "c:S KIND", plain(lambda c: ord(c[0])), "integer")
_elemental("adjustl", "string:S", plain(lambda s: s.lstrip(" ").ljust(len(s))))
_elemental("adjustr", "string:S", plain(lambda s: s.rstrip(" ").rjust(len(s))))
_elemental("len_trim", "string:S KIND", plain(lambda s: len(s.rstrip(" "))), "integer")
_elemental(
    "index",
    "string:S substring:S back?:L KIND",
    plain(lambda s, part, back: 1 + (s.rfind(part) if back else s.find(part))),
    "integer",
)
_elemental("scan", "string:S set:S back?:L KIND", scalars.search(True), "integer")
_elemental("verify", "string:S set:S back?:L KIND", scalars.search(False), "integer")
_transformational("trim", "string:S0", lambda _, s: s.rstrip(" "), "string")
_transformational("repeat", "string:S0 ncopies:I0", lambda _, s, n: s * arrays.limited(int(n)), "string")

# ---------------------------------------------------------------- arrays

_MASKED = "dim?:I0 mask?:L"
_reduction("sum", f"array:IRC+ {_MASKED}", arrays.reduction(operator.add, 0))
_reduction("product", f"array:IRC+ {_MASKED}", arrays.reduction(operator.mul, 1))
_reduction("iall", f"array:I+ {_MASKED}", arrays.reduction(operator.and_, -1))
_reduction("iany", f"array:I+ {_MASKED}", arrays.reduction(operator.or_, 0))
_reduction("iparity", f"array:I+ {_MASKED}", arrays.reduction(operator.xor, 0))
_reduction("all", "mask:L+ dim?:I0", arrays.reduction(operator.and_, 1))
_reduction("any", "mask:L+ dim?:I0", arrays.reduction(operator.or_, 0))
_reduction("parity", "mask:L+ dim?:I0", arrays.reduction(operator.xor, 0))
_reduction("count", "mask:L+ dim?:I0 KIND", arrays.reduction(operator.add, 0), "integer")
_reduction("norm2", "x:R+ dim?:I0", arrays.norm2)
for _choose in (max, min):
    _reduction(f"{_choose.__name__}val", f"array:IRS+ {_MASKED}", arrays.extreme(_choose))
    _location(f"{_choose.__name__}loc", f"array:IRS+ {_MASKED} KIND back?:L0", arrays.location(_choose), "integer")
_location("findloc", f"array:IRCLS+= value:IRCLS0= {_MASKED} KIND back?:L0", arrays.findloc, "integer")

_transformational("dot_product", "vector_a:IRCL1= vector_b:IRCL1=", arrays.dot_product)
_transformational("matmul", "matrix_a:IRCL+= matrix_b:IRCL+=", arrays.matmul)
_transformational("transpose", "matrix:A2", lambda _, a: a.T)
_transformational("reshape", "source:A+= shape:I1 pad?:A+= order?:I1", arrays.reshape)
_transformational("spread", "source:A dim:I0 ncopies:I0", arrays.spread)
_transformational("pack", "array:A+= mask:L vector?:A1=", arrays.pack)
_transformational("unpack", "vector:A1= mask:L+ field:A=", arrays.unpack)
_transformational("cshift", "array:A+ shift:I dim?:I0", arrays.cshift)
_transformational("eoshift", "array:A+= shift:I boundary?:A= dim?:I0", arrays.eoshift)
_transformational("transfer", "source:IRCLS mold:IRCLS= size?:I0")
_transformational("null", "mold?:A")

# ---------------------------------------------------------------- kinds and inquiries


def _selector(fold: Callable[..., int]) -> Callable[..., int]:
    return lambda _, *args: fold(4, *(None if x is None else array(x).item() for x in args))


_CHARACTER_KINDS = {"ascii": 1, "default": 1, "iso_10646": 4}
_transformational("selected_int_kind", "r:I0", _selector(scalars.selected_int_kind), "integer")
_transformational("selected_real_kind", "p?:I0 r?:I0 radix?:I0", _selector(scalars.selected_real_kind), "integer")
_transformational("selected_char_kind", "name:S0", lambda _, s: _CHARACTER_KINDS.get(s.rstrip().lower(), -1), "integer")


def _huge(type: Type) -> float:
    if type.base is Base.INTEGER:
        return (1 << (8 * type.kind - 1)) - 1
    model = REAL_MODELS[type.kind]
    return math.ldexp(1 - 2.0**-model.digits, model.max_exponent)


# An inquiry with a `fold` needs only the type of its argument, and so is always constant.
_inquiry("kind", "x:IRCLS", lambda t: t.kind, "integer")
_inquiry("huge", "x:IR", _huge)
_inquiry("tiny", "x:R", lambda t: 2.0 ** (REAL_MODELS[t.kind].min_exponent - 1))
_inquiry("epsilon", "x:R", lambda t: 2.0 ** (1 - REAL_MODELS[t.kind].digits))
_inquiry("digits", "x:IR", lambda t: REAL_MODELS[t.kind].digits if t.base is Base.REAL else 8 * t.kind - 1, "integer")
_inquiry("precision", "x:RC", lambda t: REAL_MODELS[t.kind].precision, "integer")
_inquiry(
    "range",
    "x:IRC",
    lambda t: INTEGER_RANGES[t.kind] if t.base is Base.INTEGER else REAL_MODELS[t.kind].range,
    "integer",
)
_inquiry("radix", "x:IR", lambda t: 2, "integer")
_inquiry("maxexponent", "x:R", lambda t: REAL_MODELS[t.kind].max_exponent, "integer")
_inquiry("minexponent", "x:R", lambda t: REAL_MODELS[t.kind].min_exponent, "integer")
_inquiry("bit_size", "i:I", lambda t: 8 * t.kind)
_inquiry("new_line", "a:S", lambda t: "\n", "letter")

_inquiry("len", "string:S KIND", None, "integer")
_inquiry("size", "array:A+ dim?:I0 KIND", None, "integer")
_inquiry("shape", "source:A KIND", None, "integer")
_inquiry("lbound", "array:A+ dim?:I0 KIND", None, "integer")
_inquiry("ubound", "array:A+ dim?:I0 KIND", None, "integer")
_inquiry("present", "a:A", None, "logical")
_inquiry("allocated", "array:A", None, "logical")
_inquiry("associated", "pointer:A target?:A", None, "logical")
_inquiry("_overlap", "a:A b:A", None, "logical")  # until it is known which dummies are one variable
_inquiry("same_type_as", "a:A b:A", None, "logical")
_inquiry("extends_type_of", "a:A mold:A", None, "logical")

# ---------------------------------------------------------------- subroutines


def _outside(name: str, text: str, reads: str = "") -> None:
    """A subroutine that reports on the world outside the program."""
    _subroutine(name, text, writes=tuple(p.name for p in parameters(text) if p.name != reads), reproducible=False)


_subroutine("move_alloc", "from:A to:A", writes=("from", "to"))
_subroutine("mvbits", "from:I frompos:I len:I to:I topos:I", writes=("to",))
_subroutine("abort", "")
_subroutine("backtrace", "")
_subroutine("exit", "status?:I0")
_subroutine("flush", "unit?:I0")
_outside("random_number", "harvest:R")
_outside("random_seed", "size?:I0 put?:I1 get?:I1", reads="put")
# Made by the generator pass. No Fortran name starts with an underscore.
_outside("_random_number", "seed:I1 harvest:R")
_outside("_random_seed", "seed:I1 put?:I1 get?:I1", reads="put")
_outside("cpu_time", "time:R0")
_outside("system_clock", "count?:I0 count_rate?:IR0 count_max?:I0")
_outside("date_and_time", "date?:S0 time?:S0 zone?:S0 values?:I1")
