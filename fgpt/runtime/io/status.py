"""How an I/O statement fails, with gfortran's IOSTAT values, and the modes that editing depends on."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

from ..model.stop import FortranStop

END_OF_FILE, END_OF_RECORD = -1, -2
CONFLICT, BAD_OPTION, MISSING_OPTION = 5001, 5002, 5003
BAD_UNIT, BAD_FORMAT, BAD_ACTION, PAST_END = 5005, 5006, 5007, 5008
BAD_VALUE, OVERFLOW, SHORT_RECORD, CORRUPT_FILE, DIRECT_OVERFLOW = 5010, 5011, 5016, 5017, 5018

_CHOICES = {
    "access": "sequential direct stream append",
    "action": "read write readwrite",
    "advance": "yes no",
    "blank": "null zero",
    "convert": "native swap big_endian little_endian",
    "decimal": "point comma",
    "delim": "none apostrophe quote",
    "form": "formatted unformatted",
    "pad": "yes no",
    "position": "asis rewind append",
    "round": "up down zero nearest compatible processor_defined",
    "sign": "plus suppress processor_defined",
}


class IoError(Exception):
    def __init__(self, code: int, message: str = "") -> None:
        super().__init__(message or ("End of file" if code == END_OF_FILE else "End of record"))
        self.code = code


class Status:
    """The outcome of a statement. Unless it is `checked`, a failure stops the program."""

    def __init__(self, site: str, checked: bool) -> None:
        self.site = site
        self.checked = checked
        self.iostat = 0
        self.iomsg = ""

    def fail(self, error: IoError | OSError) -> None:
        self.iostat = error.code if isinstance(error, IoError) else error.errno or BAD_ACTION
        self.iomsg = str(error) if isinstance(error, IoError) else error.strerror or str(error)
        if not self.checked:
            message = self.iomsg.encode("latin-1", "replace").decode(errors="replace")
            raise FortranStop(f"{self.site or 'I/O'}: Fortran runtime error: {message}", 2) from None


def choice(specifiers: dict[str, Any], name: str, default: str, statement: str, choices: str = "") -> str:
    if specifiers.get(name) is None:
        return default
    value = str(specifiers[name]).rstrip().lower()
    if value not in (choices or _CHOICES[name]).split():
        raise IoError(BAD_OPTION, f"Bad {name.upper()} parameter in {statement} statement")
    return value


@dataclass
class Modes:
    blank: str = "null"
    decimal: str = "point"
    delim: str = "unspecified"
    pad: str = "yes"
    round: str = "processor_defined"
    sign: str = "processor_defined"
    scale: int = 0

    def changed(self, specifiers: dict[str, Any], statement: str) -> Self:
        names = [field.name for field in fields(self) if field.name in specifiers]
        changes: dict[str, Any] = {name: choice(specifiers, name, getattr(self, name), statement) for name in names}
        return replace(self, **changes)

    @property
    def separator(self) -> str:
        return ";" if self.decimal == "comma" else ","
