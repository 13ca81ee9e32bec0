"""Ctrl-C and SIGTERM while the user's code runs, whose bare `except:` would swallow them."""

import _thread
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from types import FrameType
from typing import Any

STOPPING = {getattr(signal, name, signal.SIGTERM) for name in ("SIGINT", "SIGTERM", "SIGHUP")}


@contextmanager
def raising_signals_again() -> Iterator[None]:
    """What a signal's handler raises meanwhile is raised again until it leaves the block."""
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {n: each for n in STOPPING if is_main and callable(each := signal.getsignal(n))}
    repeating = _RepeatingHandler(handlers)
    for number in handlers:
        signal.signal(number, repeating)
    try:
        yield
    finally:
        repeating.watch = None
        if repeating.stop:
            sys.setprofile(None)
        for number, handler in handlers.items():
            with suppress(ValueError):  # an abandoned iteration may be closed by another thread
                signal.signal(number, handler)
        if repeating.stop and type(sys.exception()) is not type(repeating.stop):
            raise repeating.stop from None


class _RepeatingHandler:
    """A handler that has its signal sent again as soon as the exception is dropped.

    A function that keeps the exception, as in a list of errors, gets no further record.
    """

    def __init__(self, handlers: dict[signal.Signals, Callable[..., Any]]) -> None:
        self._handlers = handlers
        self.stop: BaseException | None = None
        self.watch: object = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        number = signal.Signals(number)
        if not self.stop:
            try:
                self._handlers[number](number, frame)
            except BaseException as stop:
                self.stop = stop
        if self.stop:
            if callee := _called_by_keyfold(frame):
                sys.setprofile(partial(_refuse_another_call, callee, self.stop))
            raise self._watched(copy(self.stop), number)

    def _watched(self, stop: BaseException, number: signal.Signals) -> BaseException:
        # An exception takes no weak reference, but a set that it holds does. The callback must
        # have no Python in it, or the signal would be handled there, where exceptions are ignored.
        vars(stop)["_mark"] = mark = set[None]()
        self.watch = weakref.ref(mark, partial(next, map(_thread.interrupt_main, [number])))
        return stop


def _called_by_keyfold(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_back and not (_is_keyfolds(frame.f_back) and not _is_keyfolds(frame)):
        frame = frame.f_back
    return frame


def _is_keyfolds(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("keyfold.")


def _refuse_another_call(
    first: FrameType, stop: BaseException, frame: FrameType, event: str, _: object
) -> None:
    is_another = event == "call" and frame is not first and frame.f_code is first.f_code
    if is_another and not sys.exception():  # what cleans up after the signal must run
        raise stop
