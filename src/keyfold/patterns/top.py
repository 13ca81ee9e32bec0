"""Top-k: each mapper keeps its best k, the combiner does the same, and a reducer ranks them."""

import math
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any

import polars as pl

from keyfold.patterns.ordering import tie_breaks
from keyfold.plan.table import Chart, Derived, Table
from keyfold.runtime.context import Context
from keyfold.runtime.parsing import convert
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Placement, Stage, Step
from keyfold.types.columns import Columns, Typing, unused_name
from keyfold.types.views import Form, View, renamed, written
from keyfold.udf import keys
from keyfold.udf.functions import RecordFunction

RANK = "rank"
_SCORE = "@score"


@dataclass(frozen=True)
class _Steps:
    k: int
    by: Sequence[str]
    per: tuple[str, ...]
    smallest: bool
    function: RecordFunction | None
    origins: dict[str, View]

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            if self.function:
                frame = frame.hstack([self.function.evaluate(frame, context).alias(_SCORE)])
            yield self._best(frame)

    def combiner(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        return self._best_of_all(frames)

    def reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        for key_range in ranges:
            for best in self._best_of_all(key_range.frames()):
                ranks = best.select(self._rank.alias(written(RANK)))
                yield ranks.hstack(renamed(best, self.origins).get_columns())

    def _best_of_all(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        best = None
        for frame in frames:
            best = self._best(frame if best is None else best.vstack(frame))
        if best is not None:
            yield best

    def _best(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The sort is stable and frames come in input order, so the earlier record wins a tie."""
        scores = frame[self.by[0]]
        wanted = scores.is_not_null()
        if not self.per and len(scores) > 2 * self.k:  # most rows needn't be sorted
            best = scores.bottom_k(self.k) if self.smallest else scores.top_k(self.k)
            worst = best.drop_nulls().sort(descending=self.smallest).head(1)
            if len(worst):
                wanted = scores <= worst if self.smallest else scores >= worst
        ranked = frame.filter(wanted).sort(
            [*self.per, *self.by],
            descending=[False] * len(self.per) + [not self.smallest] * len(self.by),
            nulls_last=True,
            maintain_order=True,
        )
        return ranked.filter(self._rank <= self.k)

    @property
    def _rank(self) -> pl.Expr:
        """From 1 in each group of a sorted frame. `over` would take seconds with many groups."""
        row = pl.int_range(pl.len())
        starts = (pl.col(name).ne_missing(pl.col(name).shift()) for name in self.per)
        return row + 1 - (row * pl.any_horizontal(False, *starts)).cum_max()


class Top(Derived):
    def __init__(self, source: Table, k: int, by: Any, per: Sequence[str], smallest: bool) -> None:
        """`by` is a function of a record, or a list of columns."""
        super().__init__(source)
        old, self._k, self._smallest = source.columns, k, smallest
        self._per = list(dict.fromkeys(View(old.find(name), Form.KEY) for name in per))
        self._function = RecordFunction("ranking", by, source, _scores) if callable(by) else None
        names = [] if self._function else by
        self._by = list(dict.fromkeys(View(old.find(name), Form.RANKED) for name in names))
        self._old_rank = unused_name(RANK, old.names) if RANK in old.names else None
        kept = (self._old_rank or name if name == RANK else name for name in old.names)
        self.columns = Columns((RANK, *kept), old.nested, old.text - {RANK})
        self.shape, self.ordered = "row", True
        if self._by and (measure := self._by[0]).column != RANK:
            labels = [*(view.column for view in self._per), RANK, *self.columns.names]
            named = [
                View(name, Form.WRITTEN) for name in dict.fromkeys(labels) if name != measure.column
            ]
            self.chart = Chart(named[: len(self._per) + 3], [measure], is_ranked=True)

    def flow(self, views: Set[View]) -> Frames:
        origins = {
            view.name: view._replace(column=RANK) if view.column == self._old_rank else view
            for view in sorted(views)
            if view.column != RANK
        }
        function, per = self._function, tuple(view.name for view in self._per)
        by = [_SCORE] if function else [view.name for view in self._by]
        ties = tie_breaks(self.source)
        steps = _Steps(
            self._k, by + [view.name for view in ties], per, self._smallest, function, origins
        )
        needs = {*ties, *self._per, *(function.views if function else self._by)}
        mapper = Step(
            steps.mapper, placement=Placement.PYTHON if bool(function) else Placement.ANY_THREAD
        )
        measure = function.text if function else ", ".join(view.column for view in self._by)
        best = f"the {self._k} rows with the {'least' if self._smallest else 'greatest'} {measure}"
        groups = ", ".join(view.column for view in self._per)
        stage = Stage(
            "top",
            mappers=(self.source.picked(mapper, needs, set(origins.values())),),
            combiner=Step(steps.combiner, "keeps the best of a task's batches"),
            key=per,
            reducer=Step(steps.reducer),
            description=Description(
                mapper=f"keeps {best}" + f", for each {groups}" * bool(groups),
                emits=f"key: {groups or 'the same for every row'}; value: the row",
                reducer="keeps the best of each key, and ranks them",
                output="the rank and the row, in order of key and rank",
            ),
        )
        return Flow(stage).then(convert(views, [RANK], Typing()))


def _scores(results: Iterator[Any]) -> pl.Series:
    """What a ranking function gives, in the order of job keys. None and NaN are missing."""
    scores = [None if score is math.nan else score for score in map(keys.admit, results)]
    encoded = pl.Series(keys.encode_all(scores), dtype=pl.Binary)
    return encoded.set(pl.Series([score is None for score in scores], dtype=pl.Boolean), None)
