"""One statement to one fparser node."""

from __future__ import annotations

import re
from typing import Any

from fparser.two import Fortran2003, Fortran2008
from fparser.two.parser import ParserFactory
from fparser.two.utils import FparserException

from fgpt.frontend.source.statement import Statement
from fgpt.frontend.source.text import NAME, is_assignment, outline
from fgpt.frontend.source.units import PROCEDURE
from fgpt.ir.errors import Refusal, refuse

ParserFactory().create(std="f2008")

# The classes to try, without their `_Stmt`, by the letters that a statement starts with.
_CLASSES = {
    "abstract": "Interface", "allocatable": "Allocatable", "allocate": "Allocate", "associate": "Associate",
    "asynchronous": "Asynchronous", "backspace": "Backspace", "bind": "Bind", "block": "Block",
    "blockdata": "Block_Data", "byte": "Type_Declaration", "call": "Call", "case": "Case",
    "character": "Type_Declaration", "class": "Type_Guard Type_Declaration", "close": "Close", "common": "Common",
    "complex": "Type_Declaration", "contains": "Contains", "continue": "Continue", "critical": "Critical",
    "cycle": "Cycle", "data": "Data", "deallocate": "Deallocate", "dimension": "Dimension",
    "do": "Label_Do Nonlabel_Do", "doubleprecision": "Type_Declaration", "doublecomplex": "Type_Declaration",
    "else": "Else_If Masked_Elsewhere Elsewhere Else", "end": "End_Subroutine", "endassociate": "End_Associate",
    "endblock": "End_Block", "endblockdata": "End_Block_Data", "endcritical": "End_Critical", "enddo": "End_Do",
    "endenum": "End_Enum", "endfile": "Endfile", "endforall": "End_Forall", "endfunction": "End_Function",
    "endif": "End_If", "endinterface": "End_Interface", "endmodule": "End_Module", "endprogram": "End_Program",
    "endselect": "End_Select", "endsubmodule": "End_Submodule", "endtype": "End_Type", "endwhere": "End_Where",
    "entry": "Entry", "enum": "Enum_Def", "enumerator": "Enumerator_Def", "equivalence": "Equivalence",
    "errorstop": "Error_Stop", "exit": "Exit", "external": "External", "final": "Final_Binding", "flush": "Flush",
    "forall": "Forall_Construct Forall", "format": "Format", "generic": "Generic_Binding",
    "goto": "Goto Computed_Goto", "if": "If_Then Arithmetic_If If", "implicit": "Implicit", "import": "Import",
    "inquire": "Inquire", "integer": "Type_Declaration", "intent": "Intent", "interface": "Interface",
    "intrinsic": "Intrinsic", "logical": "Type_Declaration", "module": "Module Procedure", "namelist": "Namelist",
    "nullify": "Nullify", "open": "Open", "optional": "Optional", "parameter": "Parameter",
    "pointer": "Pointer Cray_Pointer", "print": "Print", "private": "Access",
    "procedure": "Procedure_Declaration Specific_Binding Proc_Component_Def Procedure", "program": "Program",
    "protected": "Protected", "public": "Access", "read": "Read", "real": "Type_Declaration", "return": "Return",
    "rewind": "Rewind", "save": "Save", "selectcase": "Select_Case", "selecttype": "Select_Type",
    "sequence": "Sequence", "stop": "Stop", "submodule": "Submodule", "target": "Target",
    "type": "Type_Declaration Type_Guard Derived_Type", "use": "Use", "value": "Value", "volatile": "Volatile",
    "wait": "Wait", "where": "Where_Construct Where", "write": "Write",
}  # fmt: skip
_KEYWORD = re.compile("|".join(sorted(_CLASSES, key=len, reverse=True)))
_CONSTRUCT = re.compile(rf"({NAME})\s*:(?!:)\s*", re.I)


def _class(name: str) -> Any:
    name = name if name.endswith("_Binding") else f"{name}_Stmt"
    return getattr(Fortran2008, name, None) or getattr(Fortran2003, name)


def construct_name(statement: Statement) -> str | None:
    match = _CONSTRUCT.match(statement.text)
    return match[1].lower() if match else None


def parse(statement: Statement, part: str) -> Any:
    if statement.problem:
        raise Refusal([statement.problem])
    text = statement.text
    if match := _CONSTRUCT.match(text):
        text = text[match.end() :]
    shape = outline(text)
    if is_assignment(shape):
        names = "Assignment Pointer_Assignment"
    elif PROCEDURE.fullmatch(shape):
        names = "Subroutine Function"
    else:
        keyword = _KEYWORD.match("".join(shape.split()))
        names = _CLASSES[keyword[0]] if keyword else ""
    for name in names.split():
        try:
            return _class(name)(text)
        except FparserException:
            pass
    raise refuse(statement.pos, "syntax error", "Check that gfortran compiles this line.")
