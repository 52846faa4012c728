"""What a run is asked to do, whether it came from the command line, fgpt.toml or Python."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Options:
    sources: tuple[Path, ...] = ()
    entries: tuple[str, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    cpp: bool = False
    free_form: bool = False  # whatever the suffix
    fixed_line_length: int = 72
    default_real: int = 4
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
    debug_nans: bool = False
    resident: bool = False  # GPU Fortran: arrays may stay on the device between calls
    reorder_sums: bool = False  # GPU Fortran: real sums and products may be parallel reductions
    wrt: tuple[str, ...] = ()
    of: tuple[str, ...] = ()
    checkpoint: tuple[str, ...] = ()  # Tapenade's time loops, as NAME or FILE:LINE, then perhaps =SNAPSHOTS
    dump_ir: Path | None = None  # the folder for the program after each pass

    @property
    def reads_package(self) -> bool:
        """Whether a generated package is among the sources."""
        return any((source / "_runtime").is_dir() and (source / "model.py").is_file() for source in self.sources)
