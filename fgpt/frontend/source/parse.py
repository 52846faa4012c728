"""One statement to one fparser node."""

import re
from typing import Any

from fparser.two import Fortran2003 as f
from fparser.two.utils import FparserException, StringBase

from fgpt.frontend.source import declarations, grammar, limits
from fgpt.frontend.source.build import Malformed, node, sequence, word
from fgpt.frontend.source.expressions import Parser, expression
from fgpt.frontend.source.files import readable
from fgpt.frontend.source.statement import Statement
from fgpt.frontend.source.text import NAME, TYPE_SPEC, is_assignment, outline, remembered, split
from fgpt.frontend.source.units import PROCEDURE
from fgpt.ir.errors import Refusal, refuse

# fparser's rules to try, without their `_Stmt`, by the letters that a statement starts with.
_RULES = {
    "abstract": "Interface", "allocatable": "Allocatable", "allocate": "Allocate", "associate": "Associate",
    "asynchronous": "Asynchronous", "backspace": "Backspace", "bind": "Bind", "block": "Block",
    "blockdata": "Block_Data", "case": "Case", "class": "Type_Guard", "close": "Close", "common": "Common",
    "contains": "Contains", "continue": "Continue", "critical": "Critical", "cycle": "Cycle",
    "deallocate": "Deallocate", "dimension": "Dimension", "do": "Label_Do Nonlabel_Do",
    "else": "Else_If Masked_Elsewhere Elsewhere Else", "end": "End_Subroutine", "endassociate": "End_Associate",
    "endblock": "End_Block", "endblockdata": "End_Block_Data", "endcritical": "End_Critical", "enddo": "End_Do",
    "endenum": "End_Enum", "endfile": "Endfile", "endforall": "End_Forall", "endfunction": "End_Function",
    "endif": "End_If", "endinterface": "End_Interface", "endmodule": "End_Module", "endprogram": "End_Program",
    "endselect": "End_Select", "endsubmodule": "End_Submodule", "endtype": "End_Type", "endwhere": "End_Where",
    "entry": "Entry", "enum": "Enum_Def", "enumerator": "Enumerator_Def", "equivalence": "Equivalence",
    "errorstop": "Error_Stop", "exit": "Exit", "external": "External", "final": "Final_Binding", "flush": "Flush",
    "forall": "Forall_Construct Forall", "generic": "Generic_Binding", "goto": "Goto Computed_Goto",
    "if": "Arithmetic_If", "implicit": "Implicit", "import": "Import", "inquire": "Inquire", "intent": "Intent",
    "interface": "Interface", "intrinsic": "Intrinsic", "module": "Module Procedure", "namelist": "Namelist",
    "nullify": "Nullify", "open": "Open", "optional": "Optional", "parameter": "Parameter",
    "pointer": "Pointer Cray_Pointer", "print": "Print", "private": "Access",
    "procedure": "Procedure_Declaration Procedure", "program": "Program", "protected": "Protected", "public": "Access",
    "read": "Read", "return": "Return", "rewind": "Rewind", "save": "Save", "selectcase": "Select_Case",
    "selecttype": "Select_Type", "sequence": "Sequence", "stop": "Stop", "submodule": "Submodule", "target": "Target",
    "type": "Type_Guard Derived_Type", "use": "Use", "value": "Value", "volatile": "Volatile", "wait": "Wait",
    "where": "Where_Construct Where", "write": "Write",
}  # fmt: skip
_PROCEDURE_IN_TYPE = {"binding": "Specific_Binding", "component": "Proc_Component_Def"}
_UNSUPPORTED = {
    "pause": ("PAUSE is not supported", "Remove it, or write STOP."),
    "assign": ("ASSIGN of a FORMAT's label is not supported", "Keep the format in a character variable."),
    "selectrank": ("SELECT RANK is not supported", "Write a generic procedure with one specific for each rank."),
    "sync": ("coarrays are not supported", "Keep them out of the code that the entry reaches."),
}
_KEYWORD = re.compile("|".join(sorted([*_RULES, *_UNSUPPORTED], key=len, reverse=True)))
_CONSTRUCT = re.compile(rf"({NAME})\s*:(?!:)\s*", re.I)
_DECLARATION = re.compile(TYPE_SPEC)
_IF = re.compile(r"if\s*(\( *\))\s*(?=[a-z])")
_COUNTED = re.compile(rf"do(?:\s*[0-9]+\s*,?|\s*,|\s)\s*({NAME})\s*=")
_CALL = re.compile(r"call\s+")
_FORMAT = re.compile(r"format\s*(?=\()")
_EXTRA_COMMA = re.compile(r"(?:read|write)\s*\( *\)\s*,")
_SHORT_READ = re.compile(r"read\s*([^(,\s][^,]*),?")
_HINT = "Check that gfortran compiles this statement."
# What fparser raises on text that it does not expect.
_FAILURES = (FparserException, AssertionError, IndexError, KeyError, ValueError, AttributeError, TypeError)


def construct_name(statement: Statement) -> str | None:
    match = _CONSTRUCT.match(statement.text)
    return match[1].lower() if match else None


def parse(statement: Statement, part: str) -> Any:
    """The statement's node, without its construct name.

    The text decides what it is, except for PROCEDURE in a type, whose `part` is "component" or "binding". A
    statement function comes back as an assignment, and every `name(...)` as a Part_Ref.
    """
    if statement.problem:
        raise Refusal([statement.problem])
    match = _CONSTRUCT.match(statement.text)
    text = statement.text[match.end() if match else 0 :]
    try:
        return _parse(text, part) if part in _PROCEDURE_IN_TYPE else _parse_plain(text)
    except Malformed as error:
        message = error.args[0] if error.args else "syntax error"
        hint = error.args[1] if error.args[1:] else _HINT
    except RecursionError:
        message, hint = f"an expression nests too deeply (at most {limits.NESTING})", "Split it."
    except _FAILURES:
        message, hint = "syntax error", _HINT
    raise refuse(statement.pos, readable(message), hint)


def _parse(text: str, part: str = "") -> Any:
    with grammar.installed():
        return _statement(text, outline(text), part)


_parse_plain = remembered(_parse)  # nobody changes a node


def _statement(text: str, shape: str, part: str) -> Any:
    if is_assignment(shape):
        return f.Pointer_Assignment_Stmt(text) if "=>" in shape else _assignment(text)
    if match := _IF.match(shape):
        condition = expression(text[match.start(1) + 1 : match.end(1) - 1])
        if shape[match.end() :] == "then":
            return node(f.If_Then_Stmt, condition)
        return node(grammar.rule("If_Stmt"), condition, _statement(text[match.end() :], shape[match.end() :], part))
    if match := _COUNTED.match(shape):  # fparser takes no real limits
        bounds = [expression(piece) for piece in split(text[match.end() :], shape[match.end() :])]
        if len(bounds) not in (2, 3):
            raise Malformed
        return node(f.Nonlabel_Do_Stmt, "DO", node(f.Loop_Control, None, (word(f.Name, match[1]), bounds), None))
    if match := _CALL.match(shape):
        return _call(text[match.end() :])
    if match := PROCEDURE.fullmatch(shape):
        return _header(text, match)
    if _DECLARATION.match(shape):
        return declarations.declaration(text, shape)
    if shape.startswith("data"):
        return declarations.data(text, shape)
    if match := _FORMAT.match(shape):  # kept as it is written: the run-time support reads formats
        return node(f.Format_Stmt, "FORMAT", word(StringBase, text[match.end() :]))
    if match := _EXTRA_COMMA.match(shape):
        text = f"{text[: match.end() - 1]} {text[match.end() :]}"
    elif match := _SHORT_READ.match(shape):
        text = f"read(*, fmt={text[slice(*match.span(1))]}) {text[match.end() :]}".strip()
    return _by_keyword(text, shape, part)


def _by_keyword(text: str, shape: str, part: str) -> Any:
    match = _KEYWORD.match("".join(shape.split()))
    if not match:
        raise Malformed("syntax error: this is not a statement that fgpt knows")
    if match[0] in _UNSUPPORTED:
        raise Malformed(*_UNSUPPORTED[match[0]])
    rules = _PROCEDURE_IN_TYPE.get(part) if match[0] == "procedure" else None
    for name in (rules or _RULES[match[0]]).split():
        try:
            return grammar.rule(name if name.endswith("_Binding") else f"{name}_Stmt")(text)
        except _FAILURES:
            continue
    raise Malformed


def _assignment(text: str) -> Any:
    parser = Parser(text)
    target = parser.designator()
    parser.expect("=")
    value = parser.expression()
    parser.expect("")
    return node(f.Assignment_Stmt, target, "=", value)


def _call(text: str) -> Any:
    parser = Parser(text)
    reference = parser.designator()
    parser.expect("")
    *owners, last = reference.items if isinstance(reference, f.Data_Ref) else [reference]
    name, arguments = (last.items[0], list(last.items[1].items)) if isinstance(last, f.Part_Ref) else (last, [])
    if not isinstance(name, f.Name):
        raise Malformed
    if owners:
        name = node(f.Procedure_Designator, sequence(f.Data_Ref, owners) if owners[1:] else owners[0], "%", name)
    return node(f.Call_Stmt, name, sequence(f.Actual_Arg_Spec_List, arguments) if arguments else None)


def _header(text: str, match: re.Match[str]) -> Any:
    """fparser reads the statement without its prefix, in which it allows less than gfortran does."""
    keyword = 1 if match[1] else 3
    size = re.match(r"\s*(\*\s*[0-9]+)?", text[match.end(keyword + 1) :])  # `real function f*8(x)`
    assert size
    rest = text[match.start(keyword) : match.end(keyword + 1)] + text[match.end(keyword + 1) + size.end() :]
    result = f.Subroutine_Stmt(rest) if match[1] else f.Function_Stmt(rest)
    prefix = [
        declarations.type_spec(text[slice(*piece.span())] + (size[1] or ""))
        if piece[1]
        else word(f.Prefix_Spec, piece[0].upper())
        for piece in re.finditer(rf"({TYPE_SPEC})|\w+", match.string[: match.start(keyword)])
    ]
    if prefix:
        result.items = (sequence(f.Prefix, prefix), *result.items[1:])
    return result
