"""The model that every job is built from.

    split -> map -> combine (optional) -> partition -> shuffle and sort -> reduce (optional)

A `Flow` is what one task does: read from a source, then run steps. A `Stage` shuffles the output
of flows, and is the source of the next flow. So steps between two shuffles fuse by construction:
a reducer and the mappers after it run in one task.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from keyfold.runtime.blocks import Block

if TYPE_CHECKING:
    from keyfold.runtime.task import Context

Sides = Sequence[Sequence[Block]]
"""Blocks for each input of a stage. No input is without one, so that its columns are known."""


@dataclass(frozen=True)
class Step:
    """Turns a stream of batches into another. A batch is a frame, except between Python steps."""

    run: Callable[..., Iterator[Any]]
    does: str = ""
    """For `--explain`. Plumbing says nothing."""
    python: bool = False
    """It calls the user's Python, so it needs a process of its own and can't be taken back."""
    pure: bool = False
    """But it can start on a thread: it calls `require_process` before any slow or impure Python."""
    guesses: bool = False
    """It guesses column types, which it files under its `position` among the task's steps."""
    writes: bool = False
    """It writes to the output, so no earlier run can have done its work."""
    numbered: bool = False
    """It takes `before`: for each task, how many rows reach this step in the tasks before it."""
    isolated: bool = False
    """What its task does to a process mustn't reach the job's other tasks."""
    apart: bool = False
    """It mustn't change the main process, so even a lone small task is worth a worker."""
    ranges: int = 0
    """It yields a batch for each of so many key ranges, and one task will take all of a range."""
    trial: Step | None = None
    """Runs in its place first, on a sample. It says what it tried, or raises `WrongCombiner`."""
    compiled: tuple[str, ...] = ()
    """For `--explain`: what the compiler made of the user's functions."""


@dataclass(frozen=True)
class Answers:
    """The four questions that describe any MapReduce job."""

    mapper: str
    emits: str
    reducer: str = "none, so there is no shuffle"
    output: str = "what the mapper emits, in input order"
    why: str = ""
    """Where there was a choice of method."""


@dataclass(frozen=True)
class Outline:
    """A stage that is planned only once some of its inputs are known."""

    name: str
    inputs: tuple[Flow, ...]
    answers: Answers


class Split(Protocol):
    """The input of one task."""

    @property
    def size(self) -> int: ...

    def read(self, context: Context) -> Iterator[Any]: ...


class Scan(Protocol):
    """Input from outside the job. Its first split yields a frame even if there is no record."""

    @property
    def description(self) -> str: ...

    @property
    def size(self) -> int: ...

    def inferred(self) -> list[str]:
        """What was concluded about the input without being told."""

    def splits(self, size: int, shared: bool) -> Sequence[Split]:
        """Small files share a split, if they may."""


@dataclass(frozen=True, eq=False)
class Flow:
    source: Scan | Stage | Barrier | Stored
    steps: tuple[Step, ...] = ()

    def then(self, *steps: Step) -> Flow:
        return Flow(self.source, self.steps + steps)


@dataclass(frozen=True)
class Stage:
    """The reducer gets `KeyRange`s in key order, with each key's rows in input order."""

    name: str
    mappers: tuple[Flow, ...]
    combiner: Step | None
    key: tuple[str, ...]
    reducer: Step
    answers: Answers
    spread: Callable[[Sides, int], Iterable[Sides]] | None = None
    """Cuts one hot key's blocks into shares of about a size, if tasks can reduce them apart."""
    stands_for: tuple[str, ...] = ()
    """If the key is a hash, the columns that it is made from."""
    partitions: int | None = None
    """The number of reduce tasks, where the job's answer depends on it."""
    prepartitioned: bool = False
    """The key's first column has each row's partition. Even an empty one gets a task."""

    @property
    def readable_key(self) -> tuple[str, ...]:
        return self.stands_for or self.key


@dataclass(frozen=True)
class Barrier:
    """Runs flows to their end, without a shuffle, and plans the rest from what they produced."""

    inputs: tuple[Flow, ...]
    plan: Callable[..., Flow]
    """Takes one `Stored` for each input."""
    outline: Outline | None = None
    """For `--explain`, if the plan does more than pass its one input on."""


@dataclass(frozen=True)
class Stored:
    """The output of a flow: a list of blocks for each of its tasks."""

    tasks: list[list[Block]]

    @classmethod
    def of(cls, *frames: pl.DataFrame) -> Stored:
        return cls([[Block.of(frame) for frame in frames]])

    @property
    def blocks(self) -> list[Block]:
        return [block for blocks in self.tasks for block in blocks]

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def schema(self) -> pl.Schema:
        return self.blocks[0].schema or pl.Schema()

    def parted(self, column: str) -> tuple[Stored, Stored]:
        """Tasks can emit two kinds of frames. These are the ones with a column, and the others."""

        def kind(marked: bool) -> Stored:
            return Stored(
                [[b for b in task if (column in (b.schema or ())) == marked] for task in self.tasks]
            )

        return kind(True), kind(False)

    def followed_by(self, flow: Flow) -> Flow:
        return Flow(Barrier((flow,), lambda rest: Flow(Stored(self.tasks + rest.tasks))))

    def splits(self) -> list[Split]:
        return [StoredSplit(blocks) for blocks in self.tasks if blocks]


@dataclass(frozen=True)
class StoredSplit:
    blocks: list[Block]

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    def read(self, context: Context) -> Iterator[Any]:
        return (block.frame() for block in self.blocks)
