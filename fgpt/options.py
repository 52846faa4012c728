"""What a run is asked to do, whether it came from the command line, fgpt.toml or Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

FIXED_SUFFIXES = (".f", ".for", ".ftn", ".fpp", ".f77")
FREE_SUFFIXES = (".f90", ".f95", ".f03", ".f08", ".f18")


def is_fortran(name: str) -> bool:
    return name.lower().endswith(FIXED_SUFFIXES + FREE_SUFFIXES)


@dataclass(frozen=True)
class Options:
    sources: tuple[Path, ...] = ()
    entries: tuple[str, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    cpp: bool = False
    free_form: bool = False  # whatever the suffix
    fixed_form: bool = False
    fixed_line_length: int = 72
    default_real: int = 4
    default_integer: int = 4  # and logical
    byte_order: str = "little"  # of unformatted files
    save_locals: bool = False  # as -fno-automatic
    zero_locals: bool = False  # as -finit-local-zero
    lower_bounds: tuple[str, ...] = ()  # allocatables that the caller may count from elsewhere than 1
    layout: str = "fortran"
    ignore: tuple[str, ...] = ()
    stop: tuple[str, ...] = ()  # abort routines: a call to one is an ERROR STOP
    replace: Mapping[str, str] = field(default_factory=dict)  # routine -> package.module:function
    static: tuple[str, ...] = ()
    dynamic: tuple[str, ...] = ()
    fix: Mapping[str, str] = field(default_factory=dict)  # switch -> its value, as text
    bounds: Mapping[str, str] = field(default_factory=dict)  # local array -> the most that its varying extents can be
    tunable: tuple[str, ...] = ()
    max_iterations: int = 4096  # how many trips of an open-ended loop can be differentiated
    implicit: tuple[str, ...] = ()  # procedures, or file:line of loops, to differentiate at their solution
    explicit: tuple[str, ...] = ()  # the same, to differentiate by the trips that they take
    smooth: tuple[str, ...] = ()  # FILE:LINE=WIDTH of thresholds that get the derivative of a gradual change
    debug_nans: bool = False
    resident: bool = False  # GPU Fortran: arrays may stay on the device between calls
    reorder_sums: bool = False  # on a GPU, real sums may be parallel reductions
    wrt: tuple[str, ...] = ()
    of: tuple[str, ...] = ()
    checkpoint: tuple[str, ...] = ()  # Tapenade's time loops, as NAME or FILE:LINE, then perhaps =SNAPSHOTS
    dump_ir: Path | None = None  # the folder for the program after each pass
    build: Path | None = None  # a compile_commands.json, or a log
    ignore_flags: tuple[str, ...] = ()  # of the build

    # What the build says. `by_file` has, by real path, the fields that each of a file's commands sets.
    by_file: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    module_dirs: tuple[Path, ...] = ()
    libraries: tuple[str, ...] = ()  # as the linker takes them
    warnings: tuple[str, ...] = ()
    # Only a file's own options have these.
    command: Any = None  # its Position
    objections: tuple[Any, ...] = ()  # the Problems that keep it from being used
    no_cpp: bool = False  # whatever the suffix
    wide_double: bool = False  # DOUBLE PRECISION has 16 bytes
    counts_words: bool = False  # RECL is in units of 4 bytes

    def for_file(self, path: Path) -> list[Options]:
        """The options of one source file, for each time that the build compiles it."""
        return [replace(self, **own) for own in self.by_file.get(os.path.realpath(path), ())] or [self]

    @property
    def reads_package(self) -> bool:
        """Whether a generated package is among the sources."""
        return any((source / "_runtime").is_dir() and (source / "model.py").is_file() for source in self.sources)
