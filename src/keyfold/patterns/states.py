"""Runs several aggregates side by side on frames, in one pass."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

import polars as pl

from keyfold import kernel
from keyfold.errors import KeyfoldError
from keyfold.patterns import kernel_states
from keyfold.patterns.aggregates import BuiltIn, Holistic
from keyfold.plan.aggregate import Aggregate
from keyfold.runtime.aggregation import aggregated
from keyfold.types.views import Form, View, written

_ONE = "one"
"""The value of each row, for an aggregate that names no column."""
_UNCOMBINED = "@uncombined"

Statistic = tuple[str, Aggregate, View | None]
"""Its name in the output, how it is worked out, and from what."""


class States:
    def __init__(self, key: tuple[str, ...], statistics: Iterable[Statistic]):
        self.key, self.views, self._folds = key, set[View](), bool(key)
        self._partial: list[pl.Expr] = []
        self._merge: list[pl.Expr] = []
        self._finish: list[pl.Expr] = []
        self._needs_ones, self._unsigned_zeros = False, set[str]()
        self._parts: dict[str, kernel_states.StatePart] = {}
        self.holistic: dict[str, dict[str, Holistic]] = {}
        """For each column of states that lists values, the aggregates that it serves."""
        shared: dict[Hashable, dict[str, pl.Expr]] = {}
        for name, aggregate, view in statistics:
            if view:
                self.views.add(view)
            else:  # a count by key takes no values
                self._needs_ones |= not (key and isinstance(aggregate, BuiltIn))
            self._folds &= bool(aggregate._folds)
            values = view.expr if view else pl.col(_ONE)
            identity = (aggregate.family, view) if isinstance(aggregate, BuiltIn) else name
            with _blaming(name):
                if identity not in shared:
                    shared[identity] = self._add_state(aggregate, values, f"state {len(shared)}")
                    for part, state in shared[identity].items():
                        self._parts[state.meta.output_name()] = view, part
                self._finish.append(aggregate.finish(shared[identity]).alias(written(name)))
            if isinstance(aggregate, BuiltIn) and not aggregate._needs_order:
                self._unsigned_zeros.add(written(name))
            if isinstance(aggregate, Holistic):
                column = shared[identity][aggregate.PART].meta.output_name()
                self.holistic.setdefault(column, {})[written(name)] = aggregate
        self._same_values = [
            (view.name, summed.name)
            for view in sorted(self.views)
            if view.form == Form.RANKED
            and (summed := view._replace(form=Form.NUMBER)) in self.views
        ]
        """A column that is both ranked and summed. If as one type, it need travel only once."""

    def _add_state(self, aggregate: Aggregate, values: pl.Expr, prefix: str) -> dict[str, pl.Expr]:
        partial = aggregate.partial(values)
        of_column = f"({aggregate.column})" if aggregate.column else ""
        names = {part: f"{prefix} {part}{of_column}" for part in partial}
        state = {part: pl.col(name) for part, name in names.items()}
        merged = aggregate.merge(state)
        if merged.keys() != partial.keys():
            raise ValueError(f"partial() gives {list(partial)}, but merge() gives {list(merged)}")
        self._partial += [expr.alias(names[part]) for part, expr in partial.items()]
        self._merge += [merged[part].alias(names[part]) for part in partial]
        return state

    def values(self, frame: pl.DataFrame) -> list[pl.Series]:
        columns = [frame[view.name] for view in sorted(self.views)]
        if self._needs_ones:
            columns.append(pl.repeat(1, frame.height, dtype=pl.Int64, eager=True).alias(_ONE))
        return columns

    def of_folded(self, values: pl.DataFrame, folded: pl.Series) -> pl.DataFrame:
        """The states that a scan has folded. Each row of `values` has a key and its types."""
        totals = folded.struct.unnest()
        parts = {view: totals[written(view.column)].struct.unnest() for view in self.views}
        keys = [values[name] for name in self.key]
        return kernel_states.assembled(keys, totals["count"], parts, self._parts, values.schema)

    def uncombined(self, values: pl.DataFrame) -> pl.DataFrame:
        """Values that will be shuffled beside states."""
        mark = pl.repeat(True, values.height, eager=True).alias(_UNCOMBINED)
        same = {
            name for name, summed in self._same_values if values[name].dtype == values[summed].dtype
        }
        return pl.DataFrame([*(column for column in values if column.name not in same), mark])

    def are_in(self, frame: pl.DataFrame) -> bool:
        return next(iter(self._parts)) in frame.columns

    def of(self, shuffled: pl.DataFrame) -> pl.DataFrame:
        """A state for each key, from values, states or both."""
        if not self.are_in(shuffled):
            return self.partial(shuffled)
        if _UNCOMBINED in shuffled.columns:
            late = self.partial(shuffled.filter(_UNCOMBINED))
            shuffled = pl.concat(
                [shuffled.filter(pl.col(_UNCOMBINED).is_null()), late], how="diagonal"
            )
        return self.merge(shuffled)

    def partial(self, values: pl.DataFrame) -> pl.DataFrame:
        present = set(values.columns)
        left_out = [
            values[summed].alias(name) for name, summed in self._same_values if name not in present
        ]
        values = values.hstack(left_out)
        if self._folds and kernel.is_on():
            states = kernel_states.folded(values, self.key, self._parts, dict(self._same_values))
            if states is not None:
                return states
        return self._for_each_key(values, self._partial)

    def merge(self, states: pl.DataFrame) -> pl.DataFrame:
        return self._for_each_key(states, self._merge)

    def finish(self, states: pl.DataFrame) -> list[pl.Series]:
        schema = states.schema
        for expr in self._finish:
            if not expr.meta.is_row_separable(schema=_used_by(expr, schema)):
                name = expr.meta.output_name().removeprefix(written(""))
                raise KeyfoldError(
                    f"finish() of the aggregate {name!r} must not look at other keys."
                )
        answers = states.with_columns(self._finish).get_columns()[states.width :]
        return [_without_negative_zero(a) if a.name in self._unsigned_zeros else a for a in answers]

    def _for_each_key(self, frame: pl.DataFrame, exprs: list[pl.Expr]) -> pl.DataFrame:
        if self.key:
            return aggregated(frame, self.key, exprs)
        # Several values for a group make a list in `agg`, but several rows in `select`.
        schema = frame.schema
        return frame.select(
            e if e.meta.is_scalar(schema=_used_by(e, schema)) else e.implode() for e in exprs
        )


def _without_negative_zero(answers: pl.Series) -> pl.Series:
    """-0.0 equals 0.0, so which is the least or the middle one would depend on the splits."""
    return answers.set(answers == 0, 0.0) if answers.dtype.is_float() else answers


def _used_by(expr: pl.Expr, schema: pl.Schema) -> dict[str, pl.DataType]:
    """Polars copies the schema that it is given, which is slow for thousands of statistics."""
    return {name: schema[name] for name in expr.meta.root_names() if name in schema} or schema


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from keyfold.udf.failures import own_frames

        raise KeyfoldError(f"The aggregate {name!r} is faulty.\n{own_frames(error)}") from error
