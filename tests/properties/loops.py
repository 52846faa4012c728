"""Random loop nests over n points and m levels, with every subscript in bounds and every variable defined.

Each program draws a few of the FEATURES, so that most loops are nearly independent and one thing decides.
Comparisons and roundings are offset from the values that arise, so that the last bit never decides one.
"""

import itertools
import random
from dataclasses import dataclass, replace

from .programs import Node, fill, indented, mentions

FEATURES = (
    *("offsets", "odd subscripts", "indirect", "odd bounds", "data bounds", "carried", "work", "reductions"),
    *("branches", "jumps", "goto", "while", "sections", "calls", "functions", "records", "state", "integers"),
    *("guarded", "constructs"),
)


@dataclass(frozen=True)
class Variable:
    name: str
    axes: str = ""  # a letter for each dimension: "n" or "m"; in upper case it has a halo, from 0 to n + 1
    type: str = "real(8)"
    needs: str = ""  # a feature

    def declaration(self):
        bounds = ", ".join(axis if axis.islower() else f"0:{axis.lower()} + 1" for axis in self.axes)
        return f"{self.type} :: {self.name}" + f"({bounds})" * bool(bounds)

    def element(self, subscripts):
        """Parts of a reference. Each `()` in the name takes one subscript, and the rest follow it."""
        subscripts, (first, *others) = list(subscripts), self.name.split("()")
        parts = [first]
        for text in others:
            parts += ["(", subscripts.pop(0), ")", text]
        listed = [part for subscript in subscripts for part in (", ", subscript)][1:]
        return (*parts, "(", *listed, ")") if listed else tuple(parts)


SCALARS = [Variable(name) for name in ("s", "t", "r")] + [Variable(name, type="integer") for name in "pq"]
SCALARS += [Variable("flag", type="logical")]
LOCALS = [
    *(Variable(name, axes) for name, axes in {"a": "nm", "b": "nm", "c": "NM", "u": "n", "v": "N"}.items()),
    *(Variable(name, axes, needs="work") for name, axes in {"w": "m", "z": "M", "d": "mn"}.items()),
    Variable("cnt", "n", "integer", "integers"),
    Variable("on", "nm", "logical", "branches"),
    *SCALARS,
]
FIELDS = [
    Variable(name, axes, needs="records") for name, axes in (("grid%h", "nM"), ("cell()%v", "n"), ("cell()%f", "nm"))
]
STATE = [Variable("total", needs="state"), Variable("store", "n", needs="state")]
COLUMN = [Variable("col", "m"), Variable("tmp", "M"), *SCALARS]

REALS = (
    *("({r} + {r}) * 0.5d0", "({r} - 0.3d0 * {r})", "({r} * cos({r}))", "sin({r})", "({r} / (1 + {r} ** 2))"),
    *("max({r}, {r})", "min({r}, {r})", "(0.7d0 - abs({r}))", "merge({r}, {r}, {l})", "({r} + 0.1d0 * {i})"),
)
INTEGERS = ("mod({i} + {i}, 5)", "({i} / 2)", "max({i}, {i})", "merge({i}, {i}, {l})", "floor(2 * sin({r}) + 0.0137d0)")
LOGICALS = ("({r} > 0.137d0)",) * 3 + (
    "({r} < {r} - 0.213d0)",
    "({i} > {i})",
    "({l} .and. {l})",
    "(.not. {l} .or. {l})",
)
LEAST = {"real(8)": "0.5d0", "integer": "1", "logical": "(n > 3)"}

MODULE = """\
module physics
implicit none
integer, parameter :: np = 12, mp = 5
type cell_type
real(8) :: v, f(mp)
end type
type grid_type
real(8), allocatable :: h(:, :)
end type
real(8) :: total = 0.25d0, store(np) = 0.5d0
contains
"""


@dataclass(frozen=True)
class Index:
    """A loop variable, which stays `below` above 1 and `above` below the extent of its axis."""

    name: str
    axis: str
    below: int = 0
    above: int = 0


@dataclass(frozen=True)
class Scope:
    variables: tuple
    procedure: str
    indices: tuple = ()
    loops: tuple = ()  # the names that EXIT and CYCLE may give
    depth: int = 0


class Loops:
    tolerances = {"numpy": 1e-9, "jax": 1e-9}

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice, self.serial = self.random.choice, itertools.count(1)
        self.features = set(self.random.sample(FEATURES, self.random.randint(2, 8)))
        self.scratch = self.choice(["tmp = given", "tmp = 0.3d0"])
        self.live = {v.name for v in LOCALS if v.name in "abcuv" or self.chance(0.4)}
        state = STATE if "state" in self.features else []
        main = Scope(tuple(v for v in LOCALS + FIELDS + STATE if v.needs in {"", *self.features}), "probe")
        bodies = [
            self.block(Scope(tuple(SCALARS), "shape"), 3),
            self.block(Scope((*COLUMN, *state), "column"), 3),
            Node("body", "", tuple(self.nest(main) for _ in range(self.random.randint(1, 3)))),
        ]
        self.tree = Node("program", "", tuple(Node(k, "", (body,)) for k, body in enumerate(bodies)))

    def chance(self, probability):
        return self.random.random() < probability

    def drawn(self, feature, probability):
        return feature in self.features and self.chance(probability)

    # ------------------------------------------------------------ expressions

    def subscript(self, scope, axis):
        halo, axis = int(axis.isupper()), axis.lower()
        own = [index for index in scope.indices if index.axis == axis]
        if scope.procedure == "probe" and self.drawn("indirect", 0.12):
            text = f"{'idx' if axis == 'n' else 'top'}({self.subscript(scope, 'n')})"
        elif self.drawn("integers", 0.06):
            text = f"min(max({self.choice('pq')}, 1), {axis})"
        elif scope.indices and self.drawn("odd subscripts", 0.15):
            index = self.choice(scope.indices)
            forms = [f"mod(@, {axis}) + 1", f"min(@ + 1, {axis})", "(@ + 3) / 3"]
            forms += [f"{axis} + 1 - @", "@", "max(@ - 1, 1)"] * (index.axis in (axis, "m"))
            forms += ["2 * @", "@ + m"] * ((index.axis, axis) == ("m", "n"))
            text = self.choice(forms).replace("@", index.name)
        elif own:
            index = self.choice(own)
            offset = self.random.randint(-index.below - halo, index.above + halo) if self.drawn("offsets", 0.4) else 0
            text = f"{index.name} {'+-'[offset < 0]} {abs(offset)}" if offset else index.name
        else:
            text = self.choice(["1", "2", axis])
        return Node(("subscript", axis, halo), own[0].name if own else "1", (text,))

    def variable(self, scope, type, written=False):
        """Mostly one that varies with the loops around it, if it is to be written."""
        fitting = [v for v in scope.variables if v.type == type]
        axes = {index.axis for index in scope.indices}
        if written and not self.drawn("carried", 0.2):
            work = [v for v in fitting if v.axes.lower() == "m" and "m" in axes]
            fitting = [v for v in fitting if axes == set(v.axes.lower())] + work or fitting
        elif not written and "carried" not in self.features and self.chance(0.5):
            fitting = [v for v in fitting if v.axes] or fitting
        return self.choice(fitting)

    def element(self, scope, type="real(8)", written=False):
        variable = self.variable(scope, type, written)
        return Node("element", "", variable.element(self.subscript(scope, axis) for axis in variable.axes))

    def expression(self, scope, type="real(8)", depth=2):
        if depth <= 0 or self.chance(0.25):
            names = [index.name for index in scope.indices] * 2 + ["2"]
            if type == "integer" and not self.drawn("integers", 0.5):
                parts = (self.choice(names),)
            elif type == "logical" and self.chance(0.7):
                parts = ("(", self.expression(scope, depth=0), " > 0.137d0)")
            else:
                parts = self.element(scope, type).parts
        elif type == "real(8)" and scope.procedure != "shape" and self.drawn("functions", 0.25):
            parts = fill("shape_of(n, m, {r}, {r})", self.holes(scope, depth - 1))
        elif type == "real(8)" and scope.procedure != "shape" and self.drawn("sections", 0.15):
            form = self.choice(["(0.1d0 * sum({a}))", "max(maxval({a}), -1d0)", "(0.1d0 * sum({a}, {a} > 0.137d0))"])
            parts = fill(form, {"a": self.sections(scope)})
        else:
            forms = {"real(8)": REALS, "integer": INTEGERS, "logical": LOGICALS}[type]
            parts = fill(self.choice(forms), self.holes(scope, depth - 1))
        return Node(type, LEAST[type], parts)

    def holes(self, scope, depth=2):
        types = {"r": "real(8)", "i": "integer", "l": "logical"}
        holes = {key: lambda type=type: self.expression(scope, type, depth) for key, type in types.items()}
        inner = replace(scope, depth=scope.depth + 1)
        return holes | {"body": lambda: self.block(inner, 2), "target": lambda: str(self.element(scope, written=True))}

    def sections(self, scope, whole=False):
        """A source of sections of rank 1 that all have one length."""
        axis = self.choice(sorted({axis for v in scope.variables for axis in v.axes.lower()}))
        free = "m" if any(index.axis == "n" for index in scope.indices) else "n"
        axis = free if scope.procedure == "probe" and self.chance(0.8) else axis
        ranges = [[f"1:{axis}"] * 3 + [f"{axis}:1:-1"], [f"2:{axis}", f"1:{axis} - 1"], ["1:5:2", "2:4", "3:1:-1"]]
        if axis == "m" and scope.procedure == "probe" and "data bounds" in self.features:
            top = f"top({self.subscript(scope, 'n')})"
            ranges += [[f"1:{top}", f"{top}:1:-1"], [f"{top}:m"], [f"2:{top}", f"1:{top} - 1"]]
        ranges = ranges[0] if whole or self.chance(0.4) else self.choice(ranges)
        fitting = [v for v in scope.variables if v.type == "real(8)" and axis in v.axes.lower()]

        def section():
            variable = self.choice([v for v in fitting if not whole or v not in STATE])
            subscripts = (self.choice(ranges) if a.lower() == axis else self.subscript(scope, a) for a in variable.axes)
            return "".join(map(str, variable.element(subscripts)))

        return section

    # ------------------------------------------------------------ statements

    def node(self, scope, parts):
        return Node(("statement", scope.indices, scope.loops), "", (*parts, "\n"))

    def block(self, scope, most):
        return self.node(scope, [self.statement(scope) for _ in range(self.random.randint(1, most))])

    def nest(self, scope):
        return self.loop(scope) if self.chance(0.85) else self.statement(scope)

    def statement(self, scope):
        makers = [self.assignment] * 4
        if scope.depth < 4:
            makers += [self.loop] * (0 if scope.procedure == "shape" else (3, 4, 0, 0)[len(scope.indices)])
            nested = {"branches": self.branch, "while": self.iteration, "goto": self.goto, "constructs": self.construct}
            makers += [maker for feature, maker in nested.items() if feature in self.features]
        simple = {"reductions": self.reduction, "jumps": self.jump, "integers": self.counter, "guarded": self.guarded}
        simple |= {"sections": self.array_statement} if scope.procedure != "shape" else {}
        simple |= {"calls": self.call} if scope.procedure == "probe" else {}
        return self.choice(makers + [maker for feature, maker in simple.items() if feature in self.features])(scope)

    def written(self, scope, template, **more):
        return self.node(scope, fill(template, self.holes(scope) | more))

    def assignment(self, scope):
        forms = ["{target} = {r}"] * 4 + ["t = {r}\n{target} = t + 0.3d0 * {r}", "@ = 0.5d0 * @ + {r}"]
        forms += ["{flag} = {l}"] * ("branches" in self.features)
        form = self.choice(forms).replace("@", str(self.element(scope, written=True)))
        return self.written(scope, form, flag=lambda: str(self.element(scope, "logical", written=True)))

    def reduction(self, scope):
        forms = ["@ = @ + 0.1d0 * {r}", "@ = max(@, {r})", "@ = min({r}, @)", "if ({l}) @ = @ - 0.1d0 * {r}"]
        forms += ["@ = @ * cos(0.2d0 * {r})", "flag = flag .or. {l}", "if ({l}) q = q + 1", "@ = 0.1d0 * {r} - @"]
        forms += ["t = {r}\nif (t > s + 1d-6) then\ns = t\np = {i}\nend if", "if ({l}) p = {i}"]
        target = str(self.element(scope)) if self.chance(0.5) else self.choice("sr")
        return self.written(scope, self.choice(forms).replace("@", target))

    def counter(self, scope):
        forms = ["@ = {i}", "@ = @ + 1", "@ = mod(@ + {i}, 7)"]
        if scope.procedure == "probe":
            forms += ["if ({l} .and. p >= 0 .and. p < n) then\np = p + 1\nu(p) = {r}\nend if", "p = 0"]
        return self.written(scope, self.choice(forms).replace("@", str(self.element(scope, "integer", written=True))))

    def guarded(self, scope):
        """What would be NaN, or a division by zero, without its IF."""
        forms = [f"t = {{r}}\nif (t > 0.137d0) {{target}} = {value}" for value in ("log(t)", "0.1d0 / t", "t ** 0.3d0")]
        forms += ["q = {i}\nif (q /= 0) {target} = 5 / q"]
        if scope.procedure == "probe":
            forms += ["q = 3 * {i}\nif (q >= 1 .and. q <= n) {target} = u(q)"]
            forms += [f"if ({x.name} > 1) {{target}} = u({x.name} - 1)" for x in scope.indices]
            forms += [f"if ({x.name} < n) u({x.name} + 1) = {{r}}" for x in scope.indices]
        return self.written(scope, self.choice(forms))

    def branch(self, scope):
        forms = ["if ({l}) then\n{body}end if", "if ({l}) then\n{body}else\n{body}end if", "if ({l}) {target} = {r}"]
        forms += ["if ({l}) then\n{body}else if ({l}) then\n{body}end if"]
        forms += ["select case ({i})\ncase (:0, 3)\n{body}case (1:2)\n{body}case default\n{body}end select"]
        return self.written(scope, self.choice(forms))

    def jump(self, scope):
        jumps = [f"{word} {name}" for name in scope.loops for word in ("exit", "cycle")]
        jumps += ["return"] * (scope.procedure != "probe")
        if not jumps:
            return self.assignment(scope)
        form = self.choice(["if ({l}) @", "if ({l}) then\n{target} = {r}\n@\nend if"])
        return self.written(scope, form.replace("@", self.choice(jumps)))

    def goto(self, scope):
        forms = [
            "if ({l}) go to @0\n{body}@0 continue",
            "if ({l}) go to @0\n{body}go to @1\n@0 continue\n{body}@1 continue",
        ]
        forms += ["it# = 0\n@0 it# = it# + 1\n{body}if (it# < 3 .and. {l}) go to @0"]
        forms += ["do it# = 1, 3\n{body}if ({l}) go to @0\nend do\n{body}@0 continue"]
        return self.written(
            scope, self.choice(forms).replace("@", str(next(self.serial))).replace("#", str(scope.depth))
        )

    def iteration(self, scope):
        name = f"loop{next(self.serial)}"
        inner = replace(scope, loops=(*scope.loops, name), depth=scope.depth + 1)
        forms = ["it# = 0\n@: do while (it# < 4 .and. {l})\nit# = it# + 1\n{body}end do @\nq = it#"]
        forms += ["it# = 0\n@: do\nit# = it# + 1\nif (it# > 3) exit\n{body}if ({l}) exit\nend do @"]
        forms += ["@: do it# = 1, 4\n{body}if ({l}) exit\nend do @\nq = it#"]
        forms += ["it# = 0\n@: do while (it# < m - 3)\nit# = it# + 1\nr = {r}\n{body}end do @\n{target} = r"]
        form = self.choice(forms).replace("@", name).replace("#", str(scope.depth))
        return self.written(scope, form, body=lambda: self.block(inner, 2))

    def construct(self, scope):
        forms = ["associate (e# => {target})\ne# = {r}\n{body}e# = 0.5d0 * e# + {r}\nend associate"]
        forms += ["associate (e# => ({r}))\n{body}{target} = e#\nend associate"]
        forms += ["block\nreal(8) :: e#\ne# = {r}\n{body}{target} = e# - 0.3d0 * {r}\nend block"]
        if scope.procedure != "shape":
            # Its subscripts and values are simple: gfortran misses some dependences in FORALL.
            line = self.choice(["col(@)"] if scope.procedure == "column" else ["u(@)", "a(2, @)", "c(@, 1)"])
            first, second = line.replace("@", "it4"), line.replace("@", "it4 - 1")
            forms += [f"forall (it4 = 2:m, {first} > -0.137d0) {first} = 0.5d0 * {second} + 0.1d0 * it4"]
        return self.written(scope, self.choice(forms).replace("#", str(scope.depth)))

    def array_statement(self, scope):
        forms = ["{a} = 0.5d0 * ({a} + {a})", "{a} = {r}", "{a} = {a} * cos({r})", "{a} = cshift({a}, 1)", "{a} = {a}"]
        forms += ["@ = 0.5d0 * @ + {r}", "@ = @ - 0.1d0 * sum(@) * {a}"]
        forms += ["where ({a} > 0.137d0) {a} = sin({a})", "p = count({a} > 0.137d0)"]
        forms += ["where ({a} > 0.137d0)\n{a} = {a} - 1\n{a} = 0.5d0 * {a}\nelsewhere\n{a} = cos({a})\nend where"]
        forms += ["flag = any({a} > 0.937d0)", "s = 0.1d0 * dot_product({a}, sin({a}))"]
        section = self.sections(scope)
        return self.written(scope, self.choice(forms).replace("@", section()), a=section)

    def call(self, scope):
        point = self.subscript(scope, "n")
        columns = [f"a({point}, :)", f"b({point}, m:1:-1)", f"c({point}, 1:m)", "u(3:m + 2)", "b(2, 3)"]
        columns += ["w", "z(1)", f"d(:, {point})", f"d(1, {point})"] * ("work" in self.features)
        columns += [f"cell({point})%f", f"grid%h({point}, 1:m)"] * ("records" in self.features)
        scalar = self.choice(["s", "t", f"v({self.subscript(scope, 'N')})"])
        return self.written(scope, f"call column(n, m, {self.choice(columns)}, {scalar}, ({{r}}))")

    def loop(self, scope):
        taken = [index.axis for index in scope.indices]
        axes = "m" if scope.procedure == "column" else "nm"
        axis = self.choice([a for a in axes if a not in taken] * 8 + list(axes))
        variable = {"n": ["i", "j", "l"], "m": ["k", "kk", "kkk"]}[axis][taken.count(axis)]
        bounds = [("1, @", 0, 0)] * 4
        if "offsets" in self.features:
            bounds += [("2, @", 1, 0), ("1, @ - 1", 0, 1), ("@ - 1, 2, -1", 1, 1), ("3, @", 2, 0)]
        if "odd bounds" in self.features:
            bounds += [
                ("@, 1, -1", 0, 0),
                ("1, @, 2", 0, 0),
                ("@ - 1, 2, -3", 1, 1),
                ("4, @ - 9", 3, 0),
                ("2, 4", 1, 1),
            ]
            bounds += [(form.replace("#", x.name), 0, 0) for x in scope.indices for form in ("#, @", "1, min(#, @)")]
        if "data bounds" in self.features:
            limit = f"top({self.subscript(scope, 'n')})" if scope.procedure == "probe" else "min(max(p, 1), m)"
            forms = [("1, #", 0, 0), ("#, @", 0, 0), ("# - 1, 1, -1", 0, 1), ("2, #", 1, 0), ("#, @, 2", 0, 0)]
            bounds += [(form.replace("#", limit), *margins) for form, *margins in forms] + [("1, min(q, @)", 0, 0)]
        text, below, above = self.choice(bounds)
        name = f"loop{next(self.serial)}"
        indices = (*scope.indices, Index(variable, axis, below, above))
        body = self.block(replace(scope, indices=indices, loops=(*scope.loops, name), depth=scope.depth + 1), 3)
        # A temporary that is set first is private to each trip.
        inner = replace(scope, indices=indices, variables=tuple(v for v in scope.variables if v.axes))
        first = [self.node(inner, fill(f"{x} = {{v}}", {"v": lambda: str(self.element(inner))})) for x in "str"]
        first = [node for node in first if not scope.indices and not self.drawn("carried", 0.5) and self.chance(0.6)]
        if axis == "n" and not scope.indices and self.drawn("work", 0.8):
            starts = [
                ["w = a(i, :)", "w = x(1:m)", "w = x(1:m)\nw = w * cos(u(i)) + maxval(w)"],
                ["z = u(i)", "z = 0.3d0"],
            ]
            first += [self.node(inner, (self.choice(forms),)) for forms in starts]
        after = f"\nq = {variable}" * self.drawn("integers", 0.2)
        return self.node(
            scope, (f"{name}: do {variable} = {text.replace('@', axis)}\n", *first, body, f"end do {name}", after)
        )

    # ------------------------------------------------------------ the program around the bodies

    def text(self, tree):
        shape, column, body = map(str, tree.parts)
        procedures = ""
        if mentions(body, "column"):
            head = "subroutine column(n, m, col, s, given)\ninteger, intent(in) :: n, m\nreal(8), intent(in) :: given"
            start = {"tmp": self.scratch, "t": "t = given", "r": "r = col(2)"}
            procedures += _procedure(head, COLUMN, start, column, ("col", "s")) + "end subroutine\n"
        if mentions(body + procedures, "shape_of"):
            head = "function shape_of(n, m, f, g) result(s)\ninteger, intent(in) :: n, m\nreal(8), intent(in) :: f, g"
            start = {"s": "s = f", "t": "t = g", "r": "r = f - g"}
            procedures += _procedure(head, SCALARS, start, shape, ("s",)) + "end function\n"
        variables = [v for v in LOCALS + FIELDS + STATE if mentions(body, v.name.split("(")[0].split("%")[0])]
        variables += [v for v in STATE if v not in variables and mentions(procedures, v.name)]
        module = procedures or set(variables) & {*FIELDS, *STATE}
        head = (
            "subroutine probe(n, x, y)\n" + "use physics\n" * bool(module) + "implicit none\ninteger, intent(in) :: n\n"
        )
        head += "real(8), intent(in) :: x(n)\nreal(8), intent(out) :: y(n)\ninteger, parameter :: m = 5"
        declarations, start = [v.declaration() for v in variables if v in LOCALS], []
        for name, declaration, first in [
            ("idx", "integer :: idx(n)", "idx = 1 + mod(int(40 * abs(x) + 0.0137d0), n)"),
            ("top", "integer :: top(n)", "top = 1 + mod(int(9 * abs(x) + 0.0137d0), m)"),
            ("cell", "type(cell_type) :: cell(n)", ""),
            ("grid", "type(grid_type) :: grid", "allocate (grid%h(n, 0:m + 1))"),
        ]:
            if mentions(body, name):
                declarations.append(declaration)
                start.append(first)
        start += [_filled(v, k) for k, v in enumerate(LOCALS + FIELDS, 1) if v in variables]
        sums = [_summed(v) for v in variables if v.name in self.live or v not in LOCALS]
        lines = [head, *declarations, _counters(body + " i k"), *start, "y = x", body, *sums, "end subroutine"]
        return indented((MODULE + procedures + "end module\n") * bool(module) + "\n".join(lines))


def _counters(body):
    names = [name for name in ("i", "j", "l", "k", "kk", "kkk", *(f"it{k}" for k in range(5))) if mentions(body, name)]
    return f"integer :: {', '.join(names)}" * bool(names)


def _procedure(head, variables, start, body, always):
    used = [v for v in variables if v.name in always or mentions(body, v.name)]
    start = start | {"p": "p = 2", "q": "q = 1", "flag": "flag = .false."}
    return "\n".join(
        [head, *(v.declaration() for v in used), _counters(body), *(start.get(v.name, "") for v in used), body]
    )


def _over(variable, statement):
    """Loops around a statement about the element `@`. `#` is a number that differs between elements."""
    names = [{"n": "i", "m": "k"}[axis] for axis in variable.axes.lower()]
    element = "".join(variable.element(names))
    number = " + ".join([f"{'7 * ' * (name == 'k')}{name}" for name in names] or ["1"])
    for name, axis in zip(names, variable.axes, strict=True):
        bounds = f"1, {axis}" if axis.islower() else f"0, {axis.lower()} + 1"
        statement = f"do {name} = {bounds}\n{statement}\nend do"
    return statement.replace("@", element).replace("#", number)


def _filled(variable, k):
    value = f"0.4d0 * x(1 + mod(# + {k}, n))" + " + 0.01d0 * k" * ("m" in variable.axes.lower())
    value = {"integer": f"int(3 * ({value}) + 0.0137d0)", "logical": f"{value} > 0.137d0"}.get(variable.type, value)
    return _over(variable, f"@ = {value}")


def _summed(variable):
    value = "merge(1, 2, @)" if variable.type == "logical" else "@"
    place = {"n": "i", "N": "1 + mod(i, n)"}.get(variable.axes.strip("mM"), "k + 1" if variable.axes else "n")
    return _over(variable, f"y({place}) = y({place}) + {value} * 0.01d0 * (# + {ord(variable.name[0]) - 90})")
