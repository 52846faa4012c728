"""From a saved state to the text that takes its values back to the Fortran."""

from dataclasses import dataclass
from pathlib import Path

from fgpt.frontend.fortran.load import load
from fgpt.frontend.source.files import find
from fgpt.ir.errors import NOWHERE, Position, refuse
from fgpt.options import Options
from fgpt.tools.export import namelist, patch
from fgpt.tools.export.values import chosen, declarations, read_values


@dataclass(frozen=True)
class Exported:
    content: bytes
    names: tuple[str, ...]  # of the values that were asked for
    notes: tuple[str, ...]  # of what may overrule them


def export(
    options: Options,
    state: Path | None,
    since: Path | None,
    only: tuple[str, ...],
    format: str,
    group: str,
    base: Path | None,
    output: Path | None,
    force: bool,
) -> Exported:
    if not state or not options.entries or options.reads_package:
        hint = "Give the sources and options of `fgpt translate`, and --state FILE from the package's save_state."
        raise refuse(NOWHERE, "export needs Fortran sources, entries and a saved state", hint)
    if group and not (group.isascii() and group.isidentifier()):
        raise refuse(NOWHERE, f"--group {group}: this is not a Fortran name", "Give it without the &.")
    program, notes = load(options), list[str]()
    values = read_values(state, program, options)
    wanted = chosen(values, only, read_values(since, program, options) if since else None)
    if not wanted:
        raise refuse(Position(str(state)), "no real variable has changed", "Name those to write with --only.")
    try:
        if format == "patch":
            text = patch.write(program, options, wanted, list(values.values()), notes)
        else:
            text = namelist.write(program, wanted, group.lower(), base, notes)
        if output:
            read = {*find(options.sources), *(Path(symbol.pos.file) for symbol in declarations(program)), state}
            if output.exists() and (not force or any(path.is_file() and output.samefile(path) for path in read)):
                hint = "Choose another with -o. --force replaces a file, but never a source or the state."
                raise refuse(Position(str(output)), "this file exists", hint)
            output.write_bytes(text.encode("latin-1"))
    except OSError as error:
        raise refuse(Position(str(error.filename)), str(error.strerror), "Check the path.") from None
    return Exported(text.encode("latin-1"), tuple(value.name for value in wanted), tuple(dict.fromkeys(notes)))
