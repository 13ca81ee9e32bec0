"""The model that every job is built from.

    split -> map -> combine (optional) -> partition -> shuffle and sort -> reduce (optional)

A `Flow` is what one task does: read from a source, then run steps. A `Stage` shuffles the output
of flows, and is the source of the next flow. So steps between two shuffles fuse by construction:
a reducer and the mappers after it run in one task.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import chain
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import polars as pl

from keyfold.runtime.blocks import Block
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange, Sides
from keyfold.types.rowwise import without_scalars
from keyfold.types.views import ROW

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)
T = TypeVar("T")


class Packable(Protocol):
    """A batch that isn't a frame, but can be stored as one."""

    def to_frame(self) -> pl.DataFrame: ...


Storable = pl.DataFrame | bytes | Packable | Block
"""The batches that can end a task. Between its steps, a task may pass batches of any type."""


def frame_to_store(batch: Storable) -> pl.DataFrame:
    assert not isinstance(batch, bytes | Block)
    frame = without_scalars(batch if isinstance(batch, pl.DataFrame) else batch.to_frame())
    return without_scalars(frame.drop(ROW)) if ROW in frame.columns else frame


class HasPartitions(Protocol):
    @property
    def count(self) -> int: ...


class Placement(IntEnum):
    """Where a step may run. A task runs where the last of these that its steps name says."""

    ANY_THREAD = auto()
    """It works on columns, and calls none of the user's Python."""
    COMPILED = auto()
    """It starts on any thread, and calls `require_process` before any slow or impure Python."""
    PYTHON = auto()
    """It calls the user's Python, so no other task shares its process meanwhile."""
    WORKER_PROCESS = auto()
    """It never runs in the caller's process, whose state it could change."""
    NEW_PROCESS = auto()
    """It runs in a process that no later set of tasks will use."""


@dataclass(frozen=True)
class Step(Generic[In, Out]):
    """Turns a stream of batches into another."""

    run: Callable[[Iterator[In], Context], Iterator[Out]]
    does: str = ""
    """For `--explain`. A step that only moves or counts data says nothing."""
    placement: Placement = Placement.ANY_THREAD
    guesses: bool = False
    """It guesses column types, so its task may have to run again."""
    writes: bool = False
    """It writes to the output, so no earlier run can have done its work."""
    numbered: bool = False
    """Its frames have the column `NUMBER`, which counts their rows through all tasks."""
    partitioning: HasPartitions | None = None
    """It yields indexed blocks. All steps that feed one shuffle have the same object here."""
    trial: Step[In, bytes] | None = None
    """Runs in its place first, on a sample. It says what it tried, or raises `WrongCombiner`."""
    compiled: tuple[str, ...] = ()
    """For `--explain`: what the compiler made of the user's functions."""

    @property
    def calls_python(self) -> bool:
        return self.placement > Placement.ANY_THREAD


Steps = tuple[Step[Any, Any], ...]

NUMBER = "@number"


class Description(NamedTuple):
    """The four questions that describe any MapReduce job."""

    mapper: str
    emits: str
    reducer: str = "none, so there is no shuffle"
    output: str = "what the mapper emits, in input order"
    why: str = ""
    """Where there was a choice of method."""


class Outline(NamedTuple):
    """A stage that is planned only once some of its inputs are known."""

    name: str
    inputs: tuple[Flow[Any], ...]
    description: Description


class Split(Protocol[Out]):
    """The input of one task."""

    @property
    def size(self) -> int: ...

    def read(self, context: Context) -> Iterator[Out]: ...


class InputFormat(Protocol[Out]):
    """Input from outside the job. Its first split yields a frame even if there is no record."""

    @property
    def description(self) -> str: ...

    @property
    def size(self) -> int: ...

    def inferred(self) -> list[str]:
        """What was concluded about the input without being told."""

    def splits(self, size: int, shared: bool) -> Sequence[Split[Out]]:
        """Small files share a split, if they may."""


@dataclass(frozen=True, eq=False)
class Flow(Generic[Out]):
    """A source, and the steps that turn its batches into ones of the type `Out`."""

    source: InputFormat[Out] | Stage[Out] | Barrier[Out] | Stored
    steps: Steps = ()

    def then(self, step: Step[Out, T]) -> Flow[T]:
        return Flow[Any](self.source, (*self.steps, step))

    @property
    def inputs(self) -> tuple[Flow[Any], ...]:
        """The flows that it waits for, as far as they are known before any has run."""
        match self.source:
            case Stage(mappers=inputs) | Barrier(outline=Outline(inputs=inputs)) | Barrier(inputs):
                return inputs
        return ()


Frames = Flow[pl.DataFrame]


@dataclass(frozen=True, eq=False)
class Stage(Generic[Out]):
    """The reducer gets `KeyRange`s in key order, with each key's rows in input order."""

    name: str
    mappers: tuple[Flow[Storable], ...]
    combiner: Step[Any, Storable] | None
    key: tuple[str, ...]
    reducer: Step[KeyRange, Out]
    description: Description
    spread: Callable[[Sides, int], Iterable[Sides]] | None = None
    """Cuts one hot key's blocks into shares of about a size, if tasks can reduce them apart."""
    stands_for: tuple[str, ...] = ()
    """If the key is a hash, the columns that it is made from."""
    partitions: int | None = None
    """The number of reduce tasks, where the job's answer or its memory depends on it."""
    prepartitioned: bool = False
    """The key's first column has each row's partition. Even an empty one gets a task."""

    @property
    def readable_key(self) -> tuple[str, ...]:
        return self.stands_for or self.key


@dataclass(frozen=True, eq=False)
class Barrier(Generic[Out]):
    """Runs flows to their end, without a shuffle, and plans the rest from what they produced.

    A flow that several barriers wait for runs once.
    """

    inputs: tuple[Flow[Storable], ...]
    plan: Callable[..., Flow[Out]]
    """Takes one `Stored` for each input."""
    outline: Outline | None = None
    """For `--explain`, if the plan does more than pass its one input on."""
    limit: int | None = None
    """An input's tasks are stopped once they have given so many rows."""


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
    def rows(self) -> int:
        return sum(block.rows for block in self.blocks)

    @property
    def schema(self) -> pl.Schema:
        return self.blocks[0].schema or pl.Schema()

    def split_by_column(self, column: str) -> tuple[Stored, Stored]:
        """Tasks can emit two kinds of frames. These are the ones with a column, and the others."""

        def kind(marked: bool) -> Stored:
            return Stored(
                [[b for b in task if (column in (b.schema or ())) == marked] for task in self.tasks]
            )

        return kind(True), kind(False)

    def frames(self) -> Frames:
        return Flow(self)

    def followed_by(self, flow: Frames) -> Frames:
        return Flow(Barrier((flow,), lambda rest: Stored(self.tasks + rest.tasks).frames()))

    def splits(self) -> list[StoredSplit]:
        return [StoredSplit(blocks) for blocks in self.tasks if blocks]


class StoredSplit(NamedTuple):
    blocks: list[Block]

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        return (block.frame() for block in self.blocks)


class InTurn(NamedTuple):
    """Several splits for one task."""

    splits: Sequence[Split[Any]]

    @property
    def size(self) -> int:
        return sum(split.size for split in self.splits)

    def read(self, context: Context) -> Iterator[Any]:
        return chain.from_iterable(split.read(context) for split in self.splits)


def stored_first(flow: Flow[Storable]) -> Frames:
    """The same frames, read by new tasks once the flow has run to its end."""
    return Flow(Barrier((flow,), Stored.frames))
