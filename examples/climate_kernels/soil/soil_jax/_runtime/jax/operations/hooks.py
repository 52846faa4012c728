"""How an entry runs if it can neither stop nor print. The files that let it do so put their own functions here."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from jax import lax

from .values import is_traced


def compiling() -> bool:
    """Whether what is done now would be done once, however often the code runs.

    Under jit, scan and the like even an operation on constants is traced.
    """
    return is_traced(lax.bitwise_not(np.True_))


class NotCompilable(RuntimeError):
    """Tracing reached a statement that can only happen at once."""


def run_entry(function: Callable[[], Any], m: Any, messages: list[str]) -> tuple[Any, Any]:
    """The results, and the number of the message to stop with: 0 or None if there is none."""
    return function(), None


def finish_entry(results: Any, code: Any, messages: list[str]) -> Any:
    """The same results, once they have left the compiled code, unless it stopped."""
    return results


def by_itself(function: Callable[..., Any]) -> Callable[..., Any]:
    """A jitted function, for calls that are part of no other program."""
    return function


def output_of(m: Any) -> AbstractContextManager[None]:
    return nullcontext()


def straightened(body: Any) -> Callable[..., Any]:
    """A function with the values of a traced one, in the form that is to be compiled."""
    return body  # type: ignore[no-any-return]


# Each gives the traced body of an entry a form that is better to differentiate.
BEFORE_DERIVATIVES: list[Callable[[Any], Any]] = []
