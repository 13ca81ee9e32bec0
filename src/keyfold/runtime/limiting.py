"""Running a flow's tasks only until they have given some number of rows.

The answer is that of a job that takes one record at a time, and stops at the last that it needs.
Tasks take batches, so one may meet a bad record that lies beyond the limit. It then runs again on
fewer records, until it is known on which side of the limit the bad one lies.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from keyfold.errors import BadRecord, Place
from keyfold.options import BadRecordPolicy
from keyfold.runtime.blocks import Block, BlockStore
from keyfold.runtime.context import Context, Outcome
from keyfold.runtime.skipped import Skipped
from keyfold.runtime.stage import Step, Steps
from keyfold.runtime.verify import Verifier, Work

_TAKEN = "records_taken"
_ALL = 2**62

Launch = Callable[[Steps, Work], Generator[Outcome]]


def first_outcomes(
    input: Verifier, reading: Steps, steps: Steps, count: int, launch: Launch
) -> Generator[Outcome]:
    """Outcomes that hold the first rows. Types must be settled. `reading` gives the records."""
    wanted = count

    def on_records(records: int, work: Work) -> Generator[Outcome]:
        head: Step[Any, Any] = Step(partial(_first_records, count=records))
        return launch((*reading, head, *steps, Step(partial(_first_rows, count=count))), work)

    def again(index: int, records: int) -> Outcome:
        (outcome,) = on_records(records, [(index, input.splits[index], input.guesses)])
        return outcome

    def searched(index: int, outcome: Outcome) -> Outcome:
        return _on_fewest_records(outcome, _ALL if index else start, wanted, partial(again, index))

    # Python's steps take thousands of records before they give any, and a call may be costly.
    start = count if not count or any(step.calls_python for step in steps) else _ALL
    outcomes = input.in_turn(partial(on_records, start), partial(on_records, _ALL), searched)
    with closing(outcomes):
        for outcome in outcomes:
            outcome.blocks = _head(outcome.blocks, wanted)
            wanted -= _rows(outcome)
            yield outcome
            if outcome.blocks and not wanted:
                return


def _on_fewest_records(
    tried: Outcome, records: int, wanted: int, run: Callable[[int], Outcome]
) -> Outcome:
    """From a task's outcome for so many records, to one that no later record has had a part in."""
    found, too_few, enough = None, 0, _ALL
    while True:
        taken = tried.metrics[_TAKEN]
        if tried.failure or _rows(tried) >= wanted:
            found, enough = tried, min(records, taken + 1)
        elif taken < records:  # the split has no more
            return tried
        else:
            too_few = records
        if found and (enough - too_few <= 1 or not (found.failure or found.skipped.first)):
            return found
        records = min(max(4 * too_few, wanted), (too_few + enough) // 2)
        tried = run(records)


def _rows(outcome: Outcome) -> int:
    return sum(block.rows for block in outcome.blocks)


def _head(blocks: list[Block], rows: int) -> list[Block]:
    for number, block in enumerate(blocks):
        if block.rows > rows:
            return [*blocks[:number], Block.of(block.frame().head(rows))]
        rows -= block.rows
    return blocks


def _first_rows(
    frames: Iterator[pl.DataFrame], context: Context, *, count: int
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield frame.head(count)
        if (count := count - frame.height) <= 0:
            return


def _first_records(batches: Iterator[Any], context: Context, *, count: int) -> Iterator[Any]:
    """A reader rejects a batch's bad records before it gives the others, so those must wait."""
    outcome = context.outcome
    while True:
        skipped, outcome.skipped = outcome.skipped, (waiting := _Waiting(outcome.skipped.policy))
        try:
            batch = next(batches, None)
        finally:
            skipped.policy, outcome.skipped = waiting.policy, skipped
        if isinstance(batch, pl.DataFrame):
            if batch.height >= count:
                batch, context.lines = batch.head(count), None
                if not count:
                    waiting.records.clear()
                elif waiting.records and (last := context.place(batch, count - 1)):
                    waiting.drop_after(last)
            count -= batch.height
            outcome.metrics[_TAKEN] += batch.height
        for error, policy in waiting.records:
            context.reject(error, policy)
        if batch is not None:
            yield batch
        if batch is None or not count:
            return


@dataclass
class _Waiting(Skipped):
    records: list[tuple[BadRecord, BadRecordPolicy]] = field(default_factory=list)

    def add(self, error: BadRecord, store: BlockStore, policy: BadRecordPolicy) -> None:
        self.records.append((error, policy))

    def drop_after(self, last: Place) -> None:
        """Those of another file are of an earlier one, since a batch with bad records has one."""
        self.records = [
            (error, policy)
            for error, policy in self.records
            if not ((own := error.place) and own.file == last.file and own.line > last.line)
        ]


class _Ignored(Skipped):
    @property
    def policy(self) -> BadRecordPolicy:
        return BadRecordPolicy(skips=True)

    @policy.setter
    def policy(self, of_the_input: BadRecordPolicy) -> None:
        pass

    def add(self, error: BadRecord, store: BlockStore, policy: BadRecordPolicy) -> None:
        pass


def ignore_bad_records(batches: Iterator[Any], context: Context) -> Iterator[Any]:
    """For the passes that look beyond the limit. Those before it are met again afterwards."""
    context.outcome.skipped = _Ignored(context.outcome.skipped.policy)
    return batches


def discard_until_typed(batches: Iterator[Any], context: Context) -> Iterator[bytes]:
    """Only the first task may stop: a later one's start is verified by where the others ended."""
    next(batches, None)
    if context.number or not all(guess.final for guess in context.outcome.guesses.values()):
        deque(batches, maxlen=0)
    yield from ()
