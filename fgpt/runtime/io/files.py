"""OPEN, CLOSE, INQUIRE, REWIND, BACKSPACE, ENDFILE and FLUSH."""

import atexit
import itertools
import os
import sys
import tempfile
from functools import partial
from typing import IO, Any

from .status import BAD_OPTION, BAD_UNIT, CONFLICT, MISSING_OPTION, IoError, Status, choice
from .units import UNITS, File, Unit, encode

_FLAGS = {"readwrite": (os.O_RDWR, "r+b"), "read": (os.O_RDONLY, "rb"), "write": (os.O_WRONLY, "wb")}
_CREATION = {"old": 0, "new": os.O_CREAT | os.O_EXCL, "replace": os.O_CREAT | os.O_TRUNC, "unknown": os.O_CREAT}
_DEFAULT_RECL = 2**31 - 1


class Outcome(Status):
    """What a statement sets, as attributes named after its specifiers."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{name.upper()}= is not a result of this statement")


def file(action: str, /, site: str = "", checked: bool = False, **specifiers: Any) -> Outcome:
    outcome = Outcome(site, checked)
    try:
        if action == "open":
            given = specifiers.get("unit")
            number = next(n for n in itertools.count(-10, -1) if n not in UNITS) if given is None else int(given)
            vars(outcome)["newunit"] = number
            if given is not None and number < 0 and number not in UNITS:
                raise IoError(BAD_OPTION, "Bad unit number in OPEN statement")
            _open(number, specifiers)
        elif action == "inquire":
            vars(outcome).update(_inquire(specifiers))
        elif action == "close":
            _close(int(specifiers["unit"]), choice(specifiers, "status", "keep", "CLOSE", "keep delete") == "delete")
        else:
            _position(action, int(specifiers["unit"]))
    except (IoError, OSError) as error:
        outcome.fail(error)
    return outcome


def connected(number: int, form: str) -> Unit:
    """A unit that was never opened is the file fort.N."""
    if number not in UNITS:
        if number < 0:
            raise IoError(BAD_UNIT, "Unit number is negative and unit was not already opened with OPEN(NEWUNIT=...)")
        _open(number, {"form": form})
    return UNITS[number]


def _name(specifiers: dict[str, Any]) -> str | None:
    return None if specifiers.get("file") is None else str(specifiers["file"]).partition("\0")[0].rstrip(" ")


def _numbers(name: str) -> list[int]:
    """The units that a file is open on."""
    path = os.path.realpath(encode(name))
    return [number for number, unit in UNITS.items() if isinstance(unit, File) and unit.path == path]


def _open(number: int, specifiers: dict[str, Any]) -> None:
    name = _name(specifiers)
    status = choice(specifiers, "status", "unknown", "OPEN", "old new scratch replace unknown")
    access = choice(specifiers, "access", "sequential", "OPEN")
    position = "append" if access == "append" else choice(specifiers, "position", "asis", "OPEN")
    choice(specifiers, "encoding", "default", "OPEN", "default utf-8")
    if number not in UNITS or (name is not None and number not in _numbers(name)):
        _close(number, delete=False)
        UNITS[number] = _connect(f"fort.{number}" if name is None else name, status, access, specifiers)
    unit = UNITS[number]
    unit.modes = unit.modes.changed(specifiers, "OPEN")
    if isinstance(unit, File) and unit.regular and position != "asis":
        unit.stream.seek(0, os.SEEK_END if position == "append" else os.SEEK_SET)
        unit.past_end, unit.start = False, position.upper()


def _connect(name: str, status: str, access: str, specifiers: dict[str, Any]) -> File:
    access = "sequential" if access == "append" else access
    form = choice(specifiers, "form", "formatted" if access == "sequential" else "unformatted", "OPEN")
    action = choice(specifiers, "action", "", "OPEN")
    convert = choice(specifiers, "convert", "native", "OPEN")
    recl = None if specifiers.get("recl") is None else int(specifiers["recl"])
    if recl is None and access == "direct":
        raise IoError(MISSING_OPTION, "Missing RECL parameter in OPEN statement")
    if recl is not None and recl <= 0:
        raise IoError(BAD_OPTION, "RECL parameter is non-positive in OPEN statement")
    if status == "scratch":
        unit, action = File(tempfile.TemporaryFile(), ""), action or "readwrite"  # noqa: SIM115 - open until CLOSE
    else:
        stream, action = _stream(name, status, action)
        unit = File(stream, name)
    unit.access, unit.form, unit.action, unit.recl = access, form, action, recl
    unit.swap = convert not in ("native", f"{sys.byteorder}_endian")
    return unit


def _stream(name: str, status: str, action: str) -> tuple[IO[bytes], str]:
    """Without ACTION, a file is opened for whatever its permissions allow."""
    errors = []
    for attempt in [action] if action else _FLAGS:
        flags, mode = _FLAGS[attempt]
        creation = 0 if (attempt, status) == ("read", "unknown") else _CREATION[status]
        try:
            return open(encode(name), mode, opener=partial(_descriptor, flags | creation)), attempt
        except OSError as error:
            errors.append(error)
    raise IoError(errors[0].errno or BAD_OPTION, f"Cannot open file '{name}': {errors[0].strerror}")


def _descriptor(flags: int, path: str, _: int) -> int:
    return os.open(path, flags | getattr(os, "O_BINARY", 0), 0o666)


def _close(number: int, delete: bool) -> None:
    unit = UNITS.pop(number, None)
    if isinstance(unit, File):
        unit.finish_record()
        unit.stream.close()
        if delete and unit.name:
            os.remove(unit.link)


@atexit.register
def _close_all() -> None:
    for number in [number for number, unit in UNITS.items() if isinstance(unit, File)]:
        _close(number, delete=False)


def _position(action: str, number: int) -> None:
    if number not in UNITS and action in ("flush", "backspace"):
        raise IoError(BAD_UNIT, f"Bad unit number in {action.upper()} statement")
    unit = connected(number, "formatted") if action == "endfile" else UNITS.get(number)
    if not isinstance(unit, File) or not unit.regular or action == "flush":
        return
    if unit.access == "direct":
        raise IoError(BAD_OPTION, f"Cannot {action.upper()} a file opened for DIRECT access")
    if action == "backspace":
        unit.backspace()
        return
    unit.finish_record()
    if action == "rewind":
        unit.stream.seek(0)
        unit.start = "REWIND"
    elif unit.past_end and unit.access == "sequential":
        raise IoError(CONFLICT, "Cannot perform ENDFILE on a file already positioned after the EOF marker")
    else:
        unit.truncate()
    unit.past_end = action == "endfile"


def _inquire(specifiers: dict[str, Any]) -> dict[str, Any]:
    name = _name(specifiers)
    number = int(specifiers["unit"]) if name is None else next(iter(_numbers(name)), None)
    unit = None if number is None else UNITS.get(number)
    path = encode(name or "")
    exists = os.path.exists(path) if name is not None else unit is not None or (number or 0) >= 0
    answers: dict[str, Any] = {
        "exist": exists,
        "opened": unit is not None,
        "number": number if unit else -1,
        "named": name is not None or bool(unit and unit.name),
        "name": unit.name if unit else name or "",
        "size": unit.size() if isinstance(unit, File) else os.path.getsize(path) if name and exists else -1,
        "recl": -1,
        "nextrec": 0,
        "pos": -1,
        "pending": False,
        **dict.fromkeys(("access", "form", "action", "position", "asynchronous", "convert", "encoding"), "UNDEFINED"),
        **dict.fromkeys(("blank", "pad", "delim", "decimal", "sign", "round"), "UNDEFINED"),
        **dict.fromkeys(("sequential", "direct", "stream", "formatted", "unformatted"), "UNKNOWN"),
    }
    for key, mode in (("read", os.R_OK), ("write", os.W_OK), ("readwrite", os.R_OK | os.W_OK)):
        answers[key] = _yes(key in unit.action if unit else os.access(path, mode))
    return answers | (_describe(unit) if unit else {})


def _yes(answer: bool) -> str:
    return "YES" if answer else "NO"


def _describe(unit: Unit) -> dict[str, Any]:
    answers: dict[str, Any] = {key: getattr(unit, key).upper() for key in ("access", "form", "action")}
    answers |= {key: _yes(key == unit.access) for key in ("sequential", "direct", "stream")}
    answers |= {key: _yes(key == unit.form) for key in ("formatted", "unformatted")}
    answers |= {"asynchronous": "NO", "recl": -2 if unit.access == "stream" else unit.recl or _DEFAULT_RECL}
    if unit.form == "formatted":
        answers |= {key: str(value).upper() for key, value in vars(unit.modes).items()}
        answers |= {"delim": answers["delim"].replace("UNSPECIFIED", "NONE"), "encoding": "UNKNOWN"}
    else:
        answers |= dict.fromkeys(("sign", "round"), "PROCESSOR_DEFINED")
    swap = isinstance(unit, File) and unit.swap
    answers["convert"] = "BIG_ENDIAN" if swap == (sys.byteorder == "little") else "LITTLE_ENDIAN"
    answers["position"] = "ASIS"
    if isinstance(unit, File) and unit.regular:
        at = unit.stream.tell()
        answers["pos"] = at + 1
        if unit.access == "direct":
            answers |= {"nextrec": at // (unit.recl or 1) + 1, "position": "UNDEFINED"}
        else:
            answers["position"] = unit.start if at == 0 else "APPEND" if at == unit.size() else "UNSPECIFIED"
    return answers
