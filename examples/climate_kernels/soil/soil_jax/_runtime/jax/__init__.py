"""What JAX packages have besides, or in place of its NumPy namesake."""

import importlib
import pkgutil
import warnings
from pathlib import Path

import jax

OLDEST, NEWEST = (0, 10), (0, 12)  # the releases of JAX that this was made for, with their patches

_RANGE = "This package was made for JAX {}.{} to {}.{}, and this is JAX {}.".format(*OLDEST, *NEWEST, jax.__version__)
if jax.__version_info__[:2] < OLDEST:
    raise ImportError(f"{_RANGE} Install a JAX in that range.")
if jax.__version_info__[:2] > NEWEST:
    warnings.warn(f"{_RANGE} Check its results with `fgpt verify`, or translate with a newer fgpt.", stacklevel=2)

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]

# The only way into the tuning for each device, whose files plug themselves in. Without them, code is only slower.
for _device in ("cpu", "gpu"):
    for _file in pkgutil.iter_modules([f"{__path__[0]}/{_device}"]):
        importlib.import_module(f".{_device}.{_file.name}", __name__)

# These serve every device, in a package that has what they work on.
for _module in ("operations.unrolling", "loops.hoisting"):
    if Path(__path__[0], *_module.split(".")).with_suffix(".py").exists():
        importlib.import_module(f".{_module}", __name__)
