"""One entry as a method of `Model`: its parameters, its docstring, and the `ft.Entry` that it calls."""

import ast
from typing import Any

from fgpt.backends.python import literals
from fgpt.backends.python.declarations import Declarations, is_allocatable, spell
from fgpt.backends.python.extents import Extents
from fgpt.backends.python.interface import Entry, Path, Translation, Variable
from fgpt.backends.python.wrapping import bracketed
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position
from fgpt.runtime.model import sizes

_ZEROS = {n.Base.DERIVED: "{}", n.Base.CHARACTER: '""', n.Base.LOGICAL: "False"}


def place(pos: Position) -> str:
    """Where something is declared, if that is known."""
    return f" ({pos.site})" if pos.line else ""


class Method:
    def __init__(self, entry: Entry, translation: Translation, declarations: Declarations, state: Extents) -> None:
        self.entry, self.translation, self.declarations = entry, translation, declarations
        self.extents = Extents({**state.names, **{a.symbol: a.name for a in entry.arguments}}, state.fields)
        self.passed = [argument for argument in entry.arguments if self._is_passed(argument)]
        self.inferred = {name for a in self.passed for formula in self._formulas(a) for name in sizes.solvable(formula)}

    # ------------------------------------------------------------ what each argument is to the caller

    def intent(self, argument: Variable) -> str:
        symbol = argument.symbol
        if symbol.intent == "out":
            return "out"
        function = self.entry.function or self.entry.in_numpy
        assert function
        written = argument.name in function.returned or any(path[0] == argument.name for path in self.entry.written)
        return "inout" if written and not symbol.by_value else "in"

    def _formulas(self, argument: Variable) -> list[str]:
        return [extent for extent in self.extents.shape(argument.symbol) if isinstance(extent, str)]

    def _is_sized(self, argument: Variable) -> bool:
        """Whether it can be made from the other arguments alone."""
        symbol = argument.symbol
        unsized = symbol.type.base is n.Base.CHARACTER and self.extents.length(symbol) is None
        return is_allocatable(symbol) or not (unsized or None in self.extents.shape(symbol))

    def _is_passed(self, argument: Variable) -> bool:
        return self.intent(argument) != "out" or argument.symbol.optional or not self._is_sized(argument)

    def _starts_as_zeros(self, argument: Variable) -> bool:
        symbol = argument.symbol
        free = symbol.intent is None and not (symbol.optional or is_allocatable(symbol))
        return free and self.intent(argument) == "inout" and self._is_sized(argument)

    def _if_omitted(self, argument: Variable) -> str:
        """What leaving it out means; empty if it is required."""
        symbol = argument.symbol
        if symbol.optional and symbol.intent == "out":
            sized = self._is_sized(argument) and not is_allocatable(symbol)
            return f"Optional output: pass {'True' if sized else 'a value of its size'} to ask for it."
        if symbol.optional:
            return "Optional."
        if symbol.fixed:
            return "Fixed when it was translated; may be left out."
        if argument.name in self.inferred:
            return "May be left out where it follows from a shape."
        if self._starts_as_zeros(argument):
            return "Starts as zeros if left out."
        return "May be left out." if argument.hidden or is_allocatable(symbol) else ""

    def static_paths(self) -> frozenset[Path]:
        """The boundary needs the sizes too, even those that the procedure never looks at."""
        if self.translation.target != "jax":
            return frozenset()
        extents = [e for a in self.entry.arguments for e in (*self._formulas(a), self.extents.length(a.symbol))]
        used = [path for extent in extents if isinstance(extent, str) for path in _values_used(sizes.parse(extent))]
        return self.entry.static | {path for path in used if path[0] != "model"}

    # ------------------------------------------------------------ source

    def definition(self) -> str:
        ordered = sorted(self.passed, key=lambda argument: argument.hidden)
        parameters, defaults = ["self"], False
        for argument in ordered:
            optional = bool(self._if_omitted(argument))
            parameters.append(argument.name + ("=None" if optional else "=REQUIRED" if defaults else ""))
            defaults |= optional
        forwarded = ["self", *(f"{argument.name}={argument.name}" for argument in ordered)]
        lines = [
            bracketed(f"    def {self.entry.name}(", parameters, "):"),
            "        " + literals.docstring(self._documentation(ordered), "        "),
            bracketed(f"        return ENTRIES[{literals.string(self.entry.name)}](", forwarded, ")"),
        ]
        return "\n".join(lines)

    def _documentation(self, parameters: list[Variable]) -> str:
        entry, procedure = self.entry, self.entry.procedure
        kind = "program" if procedure.unit == "program" else "function" if entry.result else "subroutine"
        lines = [f"The {kind} {procedure.key}{place(procedure.pos)}."]
        if procedure.doc.strip():
            lines += ["", procedure.doc.strip("\n")]
        if parameters:
            lines += ["", "Args:", *(self._line(argument, self._if_omitted(argument)) for argument in parameters)]
        results = [self._line(variable) for variable in self._variables() if self._role(variable) != "in"]
        if entry.state_written:
            groups = ", ".join(sorted({path[0] for path in entry.state_written}))
            which = "a new model" if self.translation.target == "jax" else "this model"
            results.append(f"    model: {which}, with changes in {groups}.")
        if results:
            lines += ["", "Returns:" if entry.result and len(results) == 1 else "Returns a named tuple:", *results]
        return "\n".join(lines)

    def _line(self, variable: Variable, note: str = "") -> str:
        static = ", static" if (variable.name,) in self.static_paths() else ""
        remarks = " ".join(filter(None, [note, variable.symbol.comment.strip()]))
        return f"    {variable.name}: {self.declarations.words(variable, self.extents)}{static}. {remarks}"

    def _variables(self) -> list[Variable]:
        return [*filter(None, [self.entry.result]), *self.entry.arguments]

    def _role(self, variable: Variable) -> str:
        return "result" if variable is self.entry.result else self.intent(variable)

    def declaration(self) -> str:
        """The item of `ENTRIES`."""
        entry, static, kind = self.entry, self.static_paths(), "Entry"
        variables = []
        for variable in self._variables():
            initial = self.declarations.initial(variable) if variable.hidden else ""
            if variable.symbol.fixed:
                initial = self.declarations.initial(variable, variable.symbol.fixed.value)
            if not initial and (self._starts_as_zeros(variable) or variable.hidden):
                initial = _ZEROS.get(variable.symbol.type.base, "0")
            role = self._role(variable)
            parts = self.declarations.source(
                variable,
                self.extents,
                intent="" if role == "in" else literals.string(role),
                initial=initial,
                static=self.declarations.static(variable, static),
            )
            variables.append(bracketed(f"            {literals.string(variable.name)}: ft.Variable(", parts, "),"))
        function = entry.function
        options: dict[str, Any] = (
            {"returns": function.returned, "takes_state": function.takes_state} if function else {}
        )
        if self.translation.target == "jax":
            writes = tuple(sorted({".".join(path[:2]) for path in entry.state_written if len(path) > 1}))
            options |= {"writes": writes, "start_up": entry.start_up}
            if any(x.symbol.type.base is n.Base.CHARACTER and self._role(x) != "in" for x in self._variables()):
                kind = "StringEntry"
        else:
            options["writes_state"] = bool(entry.state_written)
        lines = [
            f"    {spell(entry.name)}: ft.{kind}(",
            f"        {spell(entry.name)},",
            f"        _{entry.name}," if function else "        None,",
        ]
        lines += ["        {", *variables, "        },"] if variables else ["        {},"]
        if host := entry.in_numpy:
            fields = [f"_{entry.name}_in_numpy", spell(host.returned), str(host.takes_state)]
            lines.append(bracketed("        in_numpy=ft.InNumpy(", fields, "),"))
        for key, value in options.items():
            if isinstance(value, tuple) and len(value) > 1:
                lines.append(bracketed(f"        {key}=(", [spell(item) for item in value], "),"))
            elif value:
                lines.append(f"        {key}={spell(value)},")
        return "\n".join([*lines, *["        stops=STOPS,"] * entry.may_stop, "    ),"])


def _values_used(node: ast.expr) -> list[Path]:
    """The variables and fields whose values a formula needs; of some it needs only the shape."""
    match node:
        case ast.Name(name):
            return [(name,)]
        case ast.Attribute(base, name):
            return [(*path, name) for path in _values_used(base)]
        case ast.Call(ast.Name(name), arguments):
            return [path for argument in arguments[name in ("size", "len") :] for path in _values_used(argument)]
    return [path for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr) for path in _values_used(child)]
