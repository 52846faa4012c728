"""The table that the other files fill. Each function takes the builder, and then the arguments of the call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
FUNCTIONS: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Method:
    """Of an array, it is `ndarray.name`, and takes the array first."""

    name: str
    owner: Any


def defines(names: str) -> Callable[[F], F]:
    """`np.` stands for `numpy.`, and a leading dot for a method."""

    def register(function: F) -> F:
        for name in names.split():
            FUNCTIONS[f"ndarray{name}" if name[0] == "." else name.replace("np.", "numpy.")] = function
        return function

    return register
