"""The calls of MPI that ask the machine. All others are assignments by now."""

import platform
import time
from typing import Any

import numpy as np


def mpi_wtime(result: Any, site: str = "") -> Any:
    return np.float64(time.perf_counter())


def mpi_wtick(result: Any, site: str = "") -> Any:
    return np.float64(time.get_clock_info("perf_counter").resolution)


def mpi_get_processor_name(name: str, resultlen: Any, site: str = "") -> Any:
    node = platform.node()[: len(name)]
    return node.ljust(len(name)), np.int32(len(node))
