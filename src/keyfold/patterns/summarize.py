"""Numerical summaries: statistics for each key, all in one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from keyfold.patterns.aggregates import BuiltIn
from keyfold.patterns.spilled_values import SpilledValues
from keyfold.patterns.states import States, Statistic
from keyfold.plan.grouping import Key
from keyfold.plan.nodes import Summarize
from keyfold.runtime.aggregation import keys_rarely_repeat
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.lookalikes import MOST_KEYS, KeySample
from keyfold.runtime.partitioner import sorted_by
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.views import FOLDED
from keyfold.warning import warn


@dataclass(frozen=True)
class SummaryJob:
    keys: Sequence[Key]
    states: States
    in_any_order: bool
    """Most built-in statistics don't mind if values and states reach them out of turn."""

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            values = pl.DataFrame([*self.states.values(frame), *(k.of(frame) for k in self.keys)])
            if (folded := frame.get_column(FOLDED, default=None)) is not None:
                combined = int(folded.struct.field("count").sum()) - frame.height
                context.outcome.metrics["records_mapped"] += combined
                values = self.states.of_folded(values, folded)
            yield values

    def combiner(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            if self.states.are_in(frame):
                yield frame
            elif self.in_any_order and keys_rarely_repeat(frame, self.states.key):
                yield self.states.uncombined(frame)
            else:
                yield self.states.partial(frame)

    def reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        for key_range in ranges:
            spilled = SpilledValues({} if key_range.fits else self.states.holistic, context)
            merged = None
            for states in map(spilled.spill, map(self.states.of, key_range.frames())):
                merged = states if merged is None else self.states.merge(merged.vstack(states))
                del states  # or they would be held while the next are read
            assert merged is not None
            if self.keys:
                merged = sorted_by(merged, self.states.key)
            for key in self.keys:
                _look_for_lookalikes(key.name, merged[key.slot], context)
            labels = [key.label(merged[key.slot]) for key in self.keys]
            answers = pl.DataFrame([*labels, *self.states.finish(merged)])
            yield answers.with_columns(spilled.answers())


def lower(node: Summarize, driver: Driver, source: Frames) -> Frames:
    statistics = list(zip(node.named, node.named.values(), node.values, strict=True))
    own = [each for each in statistics if not isinstance(each[1], BuiltIn)]
    states = States(tuple(key.slot for key in node.keys), statistics)
    needs_order = any(each._needs_order for each in node.named.values())
    job = SummaryJob(node.keys, states, in_any_order=not (own or needs_order))
    keys = ", ".join(key.name for key in node.keys)
    values = ", ".join(sorted({view.column for view in states.views}))
    stage = Stage(
        "summarize",
        mappers=(source.then(Step(job.mapper, trial=_trial(own) if own else None)),),
        combiner=Step(job.combiner, "folds each key's values into one partial state"),
        key=states.key,
        reducer=Step(job.reducer),
        description=Description(
            mapper="takes each row's key and the values to summarize",
            emits=f"key: {keys or 'the same for every row'}; value: {values or 'none'}",
            reducer="merges each key's partial states, and finishes each statistic",
            output=f"one row for each key, in key order: {', '.join(node.columns.names)}",
        ),
    )
    return Flow(stage)


def _trial(statistics: Sequence[Statistic]) -> Step[pl.DataFrame, bytes]:
    from keyfold.patterns import aggregate_trial  # few jobs need it, and it is slow to import

    return Step(partial(aggregate_trial.run, statistics=statistics))


def _look_for_lookalikes(name: str, keys: pl.Series, context: Context) -> None:
    if keys.dtype != pl.String:
        return
    if keys.str.contains(r"^\s|\s$").any():
        warn(
            f"Some values of {name!r} start or end with a space, and are other keys than the same "
            'text without it.\nTo make them one, add --with "COLUMN=trim(COLUMN)".'
        )
    context.outcome.key_samples.append(KeySample.of((name,), 0, keys.head(MOST_KEYS), True))
