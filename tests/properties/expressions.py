"""Random expressions of mixed types and kinds. Integers stay within -11 to 11, so that none overflows."""

import random

from .programs import Node, fill, indented, mentions

KINDS = {"i1": "integer(1)", "i2": "integer(2)", "i4": "integer", "i8": "integer(8)", "r4": "real", "r8": "real(8)"}
TYPES = KINDS | {"z8": "complex(8)", "l4": "logical"}

# {s} has the type of the result, {n} that or a lower one; {i}, {r}, {z} and {l} are of any kind. K is the kind.
INTEGER = """
    mod({s} * {n}, 11_K) ; ({n} + {s}) / 2_K ; ({s} - {n}) / 2_K ; mod({s} - {n} / (1_K + abs({n})) * 3_K, 7_K)
    modulo({s}, -5_K) ; modulo({s} - {n} + {n}, 3_K) ; -{s} ; mod(-{s} ** 2_K, 11_K) ; {s} / (-3_K) ; -{s} / 2_K
    mod(2_K * {s} / 3_K * 2_K, 9_K) ; sign({s}, {s}) ; dim({s}, {s}) / 2_K ; max({s}, {s}, {s}) ; min({s}, {s})
    merge({s}, {s}, {l}) ; int({i}, K) ; int(mod({r}, 9.0), K) ; nint(mod({r}, 9.0), K) ; floor(mod({r}, 9.0), K)
    ceiling(mod({r}, 9.0), K) ; iand({s}, 7_K) ; mod(ieor({s}, {s}), 11_K) ; mod(ishft({s}, -1), 11_K) ; abs({s})
    (-1_K) ** {n} ; 2_K ** mod({s}, 4_K) ; int(count([{l}, {l}, {l}]), K) ; sum([{s}, {s}]) / 2_K
    int(maxloc([{s}, {s}, {s}], 1), K) ; mod(not({s}), 5_K) ; ibits({s}, 1, 3)
"""
REAL = """
    {s} + {n} ; {n} - {s} ; {n} * {s} ; {s} - {n} - {n} ; {s} - ({n} - {n}) ; {n} / (1 + abs({s})) ; -{s} ** 2
    {s} / 3 / 0.7_K ; {s} / (3 * 0.7_K) ; {i} / 2 * {s} ; {s} * {i} / 2 ; {s} ** 3 / 9 ; (1.5_K + abs({s})) ** (-2)
    (-1.25_K) ** int({i}) ; -{s} + {n} ; {s} * (-{n}) ; abs({s}) ; sqrt(abs({s})) ; real({i}, K) ; real({r}, K)
    mod({s}, 0.75_K) ; modulo({s}, -1.25_K) ; sign({s}, {s} + 0.013_K) ; dim({s}, {s}) ; max({s}, {s}) ; aint({s})
    min({s}, {s}, {s}) ; anint({s}) ; merge({s}, {s}, {l}) ; maxval([{s}, {s}]) ; sum([{s}, {s}]) ; real({z}, K)
    ({s} + 1024) - 1024 ; 0.1 * {s} ; {s} + 1 / 3 ; 2 ** (-1) + {s}
"""
DOUBLE = """
    exp(-abs({s})) ; log(1 + {s} ** 2) ; sin({s}) ; tanh({s}) ; atan2({s}, 1 + abs({s})) ; hypot({s}, {s}) ; erf({s})
    (1 + abs({s})) ** 0.3 ; 2 ** cos({s}) ; abs({z}) ; aimag({z}) ; dble({r}) ; dprod(real({r}), real({i}))
"""
COMPLEX = """
    {s} + {n} ; {n} * {s} ; {s} / (2 + abs({r})) ; {n} / cmplx(1.5, {r}, 8) ; conjg({s}) ; cmplx({r}, {i}, 8) ; -{s}
    {s} ** 2 ; merge({s}, {s}, {l}) ; exp(cmplx(0, {r}, 8)) ; cmplx({r}, kind=8)
"""
LOGICAL = """
    {i} < {i} ; {i} == {i} ; {i} /= {i} ; {r} >= {i} + 0.013 ; {r} < {r} + 0.013 ; .not. {l} ; {l} .and. {l}
    {l} .or. {l} .and. {l} ; .not. {l} .eqv. {l} ; {l} .neqv. {l} .or. {l} ; btest({i}, 1) ; any([{l}, {l}])
    .not. {i} > {i} ; merge({l}, {l}, {l})
"""
FORMS = {"i": INTEGER, "r": REAL, "z": COMPLEX, "l": LOGICAL}
LITERALS = {
    "i": ["0_K", "1_K", "2_K", "7_K", "(-3_K)"],
    "r": ["0.1_K", "2.5_K", "1.0_K", "(-0.75_K)", "0.0_K"],
    "z": ["(0.5d0, -1.0d0)"],
    "l": [".true.", ".false."],
}
START = {"i": "nint(3 * x)", "r": "x", "z": "cmplx(x, x(n:1:-1), 8)", "l": "x > 0"}


class Expressions:
    """Twelve assignments, each to a variable of any type: one at a time, or in loops over all the points."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.types = [name for name in TYPES if name != "r4" or seed % 2]
        self.tree = Node("program", "", tuple(self.statement(k) for k in range(1, 13)))
        # XLA fuses a multiplication with an addition, which shows in single precision.
        self.tolerances = {"numpy": 1e-12, "jax": 1e-4 if "r4" in self.types else 1e-11}

    def statement(self, k):
        looped = self.random.random() < 0.5
        type = self.random.choice(self.types)
        value = self.expression(type, 3, looped)
        into = type if type[0] in "il" else self.random.choice([name for name in self.types if name[0] in "rz"])
        target = f"out_{into}({'i' if looped else k})"
        result = f"y({k}) = merge(1, 2, out_l4({k}))" if into == "l4" else f"y({k}) = out_{into}({k})"
        parts = ("do i = 1, n\n" * looped, target, " = ", value, "\nend do" * looped, f"\n{result}\n")
        return Node("statement", "", parts)

    def expression(self, type, depth, looped):
        choice, kind = self.random.choice, type[1]
        least = LITERALS[type[0]][-1].replace("K", kind)
        if depth <= 0 or self.random.random() < 0.1:
            place = "i" if looped and self.random.random() < 0.8 else self.random.randint(1, 12)
            leaves = [f"v_{type}({place})"] * 5 + [choice(LITERALS[type[0]]), f"c_{type}", f"s_{type}"]
            return Node(type, least, (choice(leaves).replace("K", kind),))

        def of(types):
            return lambda: self.expression(choice(types), depth - self.random.randint(1, 2), looped)

        holes = {letter: of([name for name in self.types if name[0] == letter]) for letter in "irzl"}
        holes |= {"s": of([type]), "n": of(self.types[: self.types.index(type) + 1])}
        forms = (FORMS[type[0]] + DOUBLE * (type == "r8")).replace("\n", ";").split(";")
        form = choice([form.strip() for form in forms if form.strip()])
        return Node(type, least, fill(f"({form.replace('K', kind)})", holes))

    def text(self, tree):
        body, declarations, start = str(tree), [], []
        for name, type in TYPES.items():
            literal = LITERALS[name[0]][0 if name[0] != "i" else 2].replace("K", name[1])
            for variable, declaration, first in [
                (f"c_{name}", f"{type}, parameter :: c_{name} = {literal}", ""),
                (f"s_{name}", f"{type} :: s_{name}", f"s_{name} = {'n > 3' if name == 'l4' else 'n - 7'}"),
                (f"v_{name}", f"{type} :: v_{name}(n)", f"v_{name} = {START[name[0]]}"),
                (f"out_{name}", f"{type} :: out_{name}(n)", ""),
            ]:
                if mentions(body, variable):
                    declarations.append(declaration)
                    start.append(first)
        head = "subroutine probe(n, x, y)\nimplicit none\ninteger, intent(in) :: n\nreal(8), intent(in) :: x(n)"
        lines = [head, "real(8), intent(out) :: y(n)", "integer :: i", *declarations, *start, "y = 0", body]
        return indented("\n".join([*lines, "end subroutine"]))
