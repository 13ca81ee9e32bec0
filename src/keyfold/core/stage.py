"""The model that every job is built from.

    split -> map -> combine (optional) -> partition -> shuffle and sort -> reduce (optional)

A `Flow` is what one task does: read from a source, then run steps. A `Stage` shuffles the output
of flows, and is the source of the next flow. So steps between two shuffles fuse by construction:
a reducer and the mappers after it run in one task.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from keyfold.core.blocks import Block

if TYPE_CHECKING:
    from keyfold.core.task import Context


@dataclass(frozen=True)
class Step:
    """Turns a stream of batches into another. A batch is a frame, except between Python steps."""

    run: Callable[[Iterator[Any], Context], Iterator[Any]]
    does: str = ""
    """For `--explain`. Plumbing says nothing."""
    python: bool = False
    """It calls the user's Python, so it needs a process of its own and can't be taken back."""
    guesses: bool = False
    """It guesses column types."""


@dataclass(frozen=True)
class Answers:
    """The four questions that describe any MapReduce job."""

    mapper: str
    emits: str
    reducer: str = "none, so there is no shuffle"
    output: str = "what the mapper emits, in input order"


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

    def splits(self, size: int) -> Sequence[Split]: ...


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


@dataclass(frozen=True)
class Barrier:
    """Runs flows to their end, without a shuffle, and plans the rest from what they produced."""

    inputs: tuple[Flow, ...]
    plan: Callable[..., Flow]
    """Takes one `Stored` for each input."""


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
