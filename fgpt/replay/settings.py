"""What `fgpt verify` is asked to do, beyond the options that every command has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BENCH_SIZE = 128


@dataclass(frozen=True)
class Settings:
    call: Sequence[str] = ()  # the entries to call, in order; by default each, and again if it has state
    inputs: Path | None = None
    snapshots: Path | None = None
    package: Path | None = None  # a generated folder to check as it is, in place of a fresh translation
    seed: int = 0
    samples: int = 1
    size: int = 12
    rtol: float | None = None
    atol: float | None = None
    skip: Sequence[str] = ()
    gradients: bool = False
    reference: str = "original"  # or "isolated"
    fflags: str = ""
    timeout: float = 300.0
    save: Path | None = None  # a folder for the reference's calls, as snapshots
    junit: Path | None = None
    json: Path | None = None
    html: Path | None = None
