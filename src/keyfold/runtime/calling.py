"""Having tasks call a function for many items, for a driver that would take too long alone."""

import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from keyfold.formats.reader import even_cuts
from keyfold.options import MB
from keyfold.pickling import dump
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import NO_GUESSES
from keyfold.runtime.launcher import Launcher
from keyfold.runtime.stage import Placement

A = TypeVar("A")
B = TypeVar("B")

_LEAST_FOR_A_TASK, _MOST_FOR_A_TASK = 64, 1024
_WORTH_WORKERS = 1000
"""So many requests take a client about as much processor time as it takes to start a worker."""


class _CallSplit(NamedTuple):
    function: Callable[[Any], Sequence[Any]]
    items: Sequence[Any]
    placement: Placement
    size: int = 2 * MB
    """Engines take a smaller task to be quick, and may not give it a process of its own."""

    def read(self, context: Context) -> Iterator[bytes]:
        yield dump(self.function(self.items))


def in_tasks(
    launcher: Launcher, function: Callable[[Sequence[A]], Sequence[B]], items: Sequence[A]
) -> Generator[B]:
    """`function` gives a result for each of some items. No checkpoint or figure notes the tasks."""
    share = min(max(len(items) // launcher.engine.parallelism, _LEAST_FOR_A_TASK), _MOST_FOR_A_TASK)
    placement = Placement.PYTHON if len(items) > _WORTH_WORKERS else Placement.ANY_THREAD
    calls = [
        _CallSplit(function, items[a:b], placement) for a, b in even_cuts(0, len(items), share)
    ]
    launcher.progress.begin("open files")
    work = ((number, call, NO_GUESSES) for number, call in enumerate(calls))
    with closing(launcher._replace(checkpoint=None, meter=None).launch((), work)) as outcomes:
        for outcome in outcomes:
            if outcome.failure:
                raise outcome.failure
            outcome.warnings.pass_on()
            yield from pickle.loads(outcome.blocks.pop().data())
