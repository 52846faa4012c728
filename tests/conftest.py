import gc
import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("FGPT_VERIFY_IR", "1")  # every translation in a test checks the IR after each pass


@pytest.fixture(autouse=True, scope="module")
def room_for_compiled_code():
    """JAX keeps all that it has compiled, and crashes once a process has the 65,530 mappings that Linux allows."""
    maps = Path("/proc/self/maps")
    if "jax" in sys.modules and maps.exists() and maps.read_bytes().count(b"\n") > 15_000:
        sys.modules["jax"].clear_caches()
        gc.collect()
