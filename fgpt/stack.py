"""Room for recursion: real Fortran has sums of thousands of terms, and each is a level of the tree."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

STACK_BYTES = 1 << 29  # address space; only what is used is ever backed by memory
RECURSION_LIMIT = 100_000
_FRAME_SLOTS = 1 << 16
_THREAD = "fgpt-compiler"
_ONE_AT_A_TIME = threading.Lock()  # the recursion limit belongs to the whole process


def with_deep_stack(action: Callable[[], T]) -> T:
    """Run `action` on a thread with a large stack, and return or raise what it does."""
    if threading.current_thread().name == _THREAD:
        return action()
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(action())
        except BaseException as error:
            result.set_exception(error)

    # CPython maps and unmaps 16 kB of frames whenever a call passes their end. A large frame leaves room after itself.
    work.__code__ = work.__code__.replace(co_stacksize=_FRAME_SLOTS)
    thread = threading.Thread(target=work, name=_THREAD, daemon=True)
    with _ONE_AT_A_TIME:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
        try:
            usual = threading.stack_size(STACK_BYTES)
            try:
                thread.start()
            finally:
                threading.stack_size(usual)
            return _wait(thread, result)
        finally:
            sys.setrecursionlimit(limit)


def _wait(thread: threading.Thread, result: Future[T]) -> T:
    try:
        return result.result()
    except KeyboardInterrupt:
        if not result.done():  # Only the main thread hears Ctrl-C: pass it on, so that scratch files are removed.
            interrupt = ctypes.py_object(KeyboardInterrupt)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), interrupt)
            thread.join(timeout=5)
        raise
