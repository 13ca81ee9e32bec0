"""Numerical summaries: statistics for each key, all in one pass."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial

import polars as pl

from keyfold.errors import UsageError
from keyfold.patterns import aggregates
from keyfold.patterns.aggregates import Aggregate
from keyfold.patterns.grouping import Key, Period, keys_of, warn_of_lookalikes
from keyfold.patterns.overflow import Overflow
from keyfold.patterns.states import States
from keyfold.plan.table import Chart, Derived, Table
from keyfold.runtime.aggregation import keys_rarely_repeat
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.parsing import convert
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.columns import Columns, Typing
from keyfold.types.views import Form, View


@dataclass(frozen=True)
class _Steps:
    keys: Sequence[Key]
    states: States
    in_any_order: bool
    """The built-in statistics don't mind if values and states reach them out of turn."""

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            yield pl.DataFrame([*self.states.values(frame), *(key.of(frame) for key in self.keys)])

    def combiner(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            is_futile = self.in_any_order and keys_rarely_repeat(frame, self.states.key)
            yield self.states.passed_by(frame) if is_futile else self.states.partial(frame)

    def reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        for key_range in ranges:
            overflow = Overflow({} if key_range.fits else self.states.holistic, context)
            merged = None
            for frame in key_range.frames():
                states = overflow.spill(self.states.of(frame))
                merged = states if merged is None else self.states.merge(merged.vstack(states))
            assert merged is not None
            if self.keys:
                merged = merged.sort(self.states.key, nulls_last=True)
            for key in self.keys:
                warn_of_lookalikes(key.name, merged[key.slot])
            labels = [key.label(merged[key.slot]) for key in self.keys]
            answers = pl.DataFrame([*labels, *self.states.finish(merged)])
            yield answers.with_columns(overflow.answers())


class Summary(Derived):
    def __init__(self, source: Table, by: Sequence[str | Period], named: Mapping[str, Aggregate]):
        super().__init__(source)
        self.shape, self.ordered = "row", True
        self._keys = keys_of(by, source.columns)
        self._named = named
        self._states = States(tuple(key.slot for key in self._keys), named, source.columns)
        names = (*(key.name for key in self._keys), *named)
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise UsageError(f"The summary would have two columns named {twice!r}.")
        self.columns = Columns(names, text=source.columns.text.intersection(names) - set(named))
        views, periods = (
            self.columns.views(Form.WRITTEN),
            {k.name: k.unit for k in self._keys if k.unit},
        )
        self.chart = Chart(views[: len(self._keys)], views[len(self._keys) :], periods)

    def flow(self, views: Set[View]) -> Frames:
        needed = {key.view for key in self._keys} | self._states.views
        keys = ", ".join(key.name for key in self._keys)
        values = ", ".join(sorted({view.column for view in self._states.views}))
        own = {n: a for n, a in self._named.items() if type(a).__module__ != aggregates.__name__}
        steps = _Steps(self._keys, self._states, in_any_order=not own)
        trial = _trial(own, self.source.columns) if own else None
        stage = Stage(
            "summarize",
            mappers=(self.source.flow(needed).then(Step(steps.mapper, trial=trial)),),
            combiner=Step(steps.combiner, "folds each key's values into one partial state"),
            key=self._states.key,
            reducer=Step(steps.reducer),
            description=Description(
                mapper="takes each row's key and the values to summarize",
                emits=f"key: {keys or 'the same for every row'}; value: {values or 'none'}",
                reducer="merges each key's partial states, and finishes each statistic",
                output=f"one row for each key, in key order: {', '.join(self.columns.names)}",
            ),
        )
        typing = Typing(declared=dict.fromkeys(self.columns.text, "text"))
        return Flow(stage).then(convert(views, self.columns.names, typing))


def _trial(named: Mapping[str, Aggregate], columns: Columns) -> Step[pl.DataFrame, bytes]:
    from keyfold.patterns import aggregate_trial  # few jobs need it, and it is slow to import

    return Step(partial(aggregate_trial.run, named=named, columns=columns))


def overview(source: Table, by: Sequence[str | Period], driver: Driver) -> dict[str, Aggregate]:
    """The count, and the range and mean of every column that turns out to hold numbers."""
    keys = {key.view.column for key in keys_of(by, source.columns)}
    views = [view for view in source.columns.views(Form.STORED) if view.column not in keys]
    emptied = Step(_without_rows)
    schema = driver.uncounted().store(source.flow(set(views)).then(emptied)).schema
    named: dict[str, Aggregate] = {"count": aggregates.count()}
    for view in views:
        if schema[view.name].is_numeric():
            for statistic in aggregates.min, aggregates.mean, aggregates.max:
                named[f"{statistic.__name__}_{view.column}"] = statistic(view.column)
    return named


def _without_rows(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    return (frame.clear() for frame in frames)
