"""The statistics that come with keyfold.

Its functions are named as users call them, so `min`, `max` and `sum` aren't Python's own here.
"""

import builtins
from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import islice
from typing import ClassVar

import polars as pl

from keyfold.errors import UsageError
from keyfold.patterns import histograms
from keyfold.plan.aggregate import Aggregate, State
from keyfold.types.objects import OBJECTS, pickled, python_values
from keyfold.types.views import Form


class BuiltIn(Aggregate):
    family: ClassVar[str]
    """Statistics of one family and column share a state."""


class _Count(BuiltIn):
    numeric, family, _folds = False, "count", "totals"

    def partial(self, values: pl.Expr) -> State:
        return {"count": (values.count() if self.column else pl.len()).cast(pl.Int64)}

    def merge(self, states: State) -> State:
        return {"count": states["count"].sum()}

    def finish(self, state: State) -> pl.Expr:
        return state["count"]


class _Sum(BuiltIn):
    family, _folds = "sum", "totals"

    def partial(self, values: pl.Expr) -> State:
        return {"sum": _widened(values).sum(), "count": values.count().cast(pl.Int64)}

    def merge(self, states: State) -> State:
        return {"sum": states["sum"].sum(), "count": states["count"].sum()}

    def finish(self, state: State) -> pl.Expr:
        def whole(total: pl.Expr, dtype: pl.DataType) -> pl.Expr:
            return total.cast(pl.Int128) if dtype == _CHECKED_INTEGER else total

        return pl.when(state["count"] > 0).then(state["sum"].pipe_with_dtype(whole))


class _Mean(_Sum):
    def finish(self, state: State) -> pl.Expr:
        return pl.when(state["count"] > 0).then(state["sum"].cast(pl.Float64) / state["count"])


class _Min(BuiltIn):
    _form, family, _folds = Form.RANKED, "min", "totals"

    def partial(self, values: pl.Expr) -> State:
        return {self.family: values.min()}

    def merge(self, states: State) -> State:
        return self.partial(states[self.family])

    def finish(self, state: State) -> pl.Expr:
        return state[self.family]


class _Max(_Min):
    family = "max"

    def partial(self, values: pl.Expr) -> State:
        return {self.family: values.max()}


class _Variance(BuiltIn):
    """Chan's pairwise update, measured from the least value so that large numbers cancel.

    `lift` is how far the mean lies above that `origin`.
    """

    family, _folds = "variance", "variance"

    def partial(self, values: pl.Expr) -> State:
        count, values = values.count().cast(pl.Int64), _widened(values)
        offsets = (values - values.min()).cast(pl.Float64)
        squares = offsets.var(ddof=0) * count
        return {"count": count, "origin": values.min(), "lift": offsets.mean(), "squares": squares}

    def merge(self, states: State) -> State:
        counts, origin = states["count"], states["origin"].min()
        means = (states["origin"] - origin).cast(pl.Float64) + states["lift"]
        mean = (counts * means).sum() / counts.sum()
        squares = (states["squares"] + counts * (means - mean) ** 2).sum()
        return {"count": counts.sum(), "origin": origin, "lift": mean, "squares": squares}

    def finish(self, state: State) -> pl.Expr:
        return pl.when(state["count"] > 1).then(state["squares"] / (state["count"] - 1))


class _Stddev(_Variance):
    def finish(self, state: State) -> pl.Expr:
        return super().finish(state).sqrt()


class _First(BuiltIn):
    _form, family, _needs_order = Form.EQUATED, "first", True

    def partial(self, values: pl.Expr) -> State:
        return {self.family: values.first(ignore_nulls=True)}

    def merge(self, states: State) -> State:
        return self.partial(states[self.family])

    def finish(self, state: State) -> pl.Expr:
        return state[self.family]


class _Last(_First):
    family = "last"

    def partial(self, values: pl.Expr) -> State:
        return {self.family: values.last(ignore_nulls=True)}


class _ListOfValues(BuiltIn):
    _form, family, _needs_order = Form.EQUATED, "values", True

    def partial(self, values: pl.Expr) -> State:
        return {"values": values.implode().list.drop_nulls()}

    def merge(self, states: State) -> State:
        return {"values": states["values"].explode(empty_as_null=False).implode()}

    def finish(self, state: State) -> pl.Expr:
        def readable(lists: pl.Expr, dtype: pl.DataType) -> pl.Expr:
            if dtype != pl.List(OBJECTS):
                return lists
            return lists.map_batches(_as_one_object, OBJECTS, is_elementwise=True)

        return state["values"].pipe_with_dtype(readable)


def _as_one_object(lists: pl.Series) -> pl.Series:
    """Only a whole column can be one of Python's objects, and not the items of its lists."""
    items = iter(python_values(lists.explode(empty_as_null=False)))
    return pickled([list(islice(items, length)) for length in lists.list.len()])


class Holistic(BuiltIn):
    """Its state lists a key's distinct values, which may be more than fit in memory."""

    PART = "values"

    @abstractmethod
    def finish_in_parts(self, parts: Callable[[], Iterator[pl.Series]]) -> float:
        """The answer from the entries of many states, in ranges of values from the least up.

        Each call of `parts` reads them again.
        """


class _Quantile(Holistic):
    """The state says how often each value occurs, so repeated values travel once."""

    family, _folds = "quantile", "values"

    def __init__(self, column: str, fraction: float) -> None:
        super().__init__(column)
        self._fraction = a_fraction(fraction)

    def partial(self, values: pl.Expr) -> State:
        return {self.PART: histograms.of(values)}

    def merge(self, states: State) -> State:
        return {self.PART: histograms.merged(states[self.PART])}

    def finish(self, state: State) -> pl.Expr:
        return histograms.quantile(state[self.PART], self._fraction)

    def finish_in_parts(self, parts: Callable[[], Iterator[pl.Series]]) -> float:
        return histograms.quantile_in_parts(parts, self._fraction)


class _DistinctCount(Holistic):
    _form, family = Form.KEY, "distinct"

    def partial(self, values: pl.Expr) -> State:
        return {self.PART: values.drop_nulls().unique().implode()}

    def merge(self, states: State) -> State:
        return self.partial(states[self.PART].explode())

    def finish(self, state: State) -> pl.Expr:
        return state[self.PART].list.len().cast(pl.Int64)

    def finish_in_parts(self, parts: Callable[[], Iterator[pl.Series]]) -> float:
        return builtins.sum(entries.n_unique() for entries in parts())


def a_fraction(fraction: float) -> float:
    if not 0 <= fraction <= 1:
        raise UsageError(f"A quantile lies between 0 and 1, such as 0.95, not {fraction}.")
    return fraction


_CHECKED_INTEGER = pl.Decimal(38, 0)


def _widened(values: pl.Expr) -> pl.Expr:
    """Polars' integers wrap around. 64-bit values can't fill 128 bits, and a decimal raises."""

    def widen(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        if not dtype.is_integer():
            return values
        return values.cast(_CHECKED_INTEGER if dtype == pl.Int128 else pl.Int128)

    return values.pipe_with_dtype(widen)


def count(column: str | None = None) -> Aggregate:
    """The number of rows or, given a column, of its values that aren't missing.

    >>> list(kf.from_data({"n": [1, None]}).summarize(rows=kf.count(), known=kf.count("n")))
    [{'rows': 2, 'known': 1}]
    """
    return _Count(column)


def sum(column: str) -> Aggregate:
    """The total. That of whole numbers is exact, up to 38 digits.

    >>> list(kf.from_data({"n": [1, 2, 6]}).summarize(x=kf.sum("n")))
    [{'x': 9}]
    """
    return _Sum(column)


def mean(column: str) -> Aggregate:
    """The arithmetic mean. It travels as a sum and a count.

    >>> list(kf.from_data({"n": [1, 2, 6]}).summarize(x=kf.mean("n")))
    [{'x': 3.0}]
    """
    return _Mean(column)


def min(column: str) -> Aggregate:
    """The least number, date or text.

    >>> list(kf.from_data({"n": [1, 2, 6]}).summarize(x=kf.min("n")))
    [{'x': 1}]
    """
    return _Min(column)


def max(column: str) -> Aggregate:
    """The greatest number, date or text.

    >>> list(kf.from_data({"n": [1, 2, 6]}).summarize(x=kf.max("n")))
    [{'x': 6}]
    """
    return _Max(column)


def variance(column: str) -> Aggregate:
    """The sample variance.

    >>> list(kf.from_data({"n": [2, 4, 6]}).summarize(x=kf.variance("n")))
    [{'x': 4.0}]
    """
    return _Variance(column)


def stddev(column: str) -> Aggregate:
    """The sample standard deviation.

    >>> list(kf.from_data({"n": [2, 4, 6]}).summarize(x=kf.stddev("n")))
    [{'x': 2.0}]
    """
    return _Stddev(column)


def median(column: str) -> Aggregate:
    """The exact median.

    >>> list(kf.from_data({"n": [1, 2, 6]}).summarize(x=kf.median("n")))
    [{'x': 2.0}]
    """
    return _Quantile(column, 0.5)


def quantile(column: str, fraction: float) -> Aggregate:
    """An exact quantile, interpolated linearly.

    >>> list(kf.from_data({"n": [1, 2, 6]}).summarize(x=kf.quantile("n", 0.75)))
    [{'x': 4.0}]
    """
    return _Quantile(column, fraction)


def distinct(column: str) -> Aggregate:
    """The exact number of different values.

    >>> list(kf.from_data({"n": [5, 7, 5]}).summarize(x=kf.distinct("n")))
    [{'x': 2}]
    """
    return _DistinctCount(column)


def first(column: str) -> Aggregate:
    """The first value that isn't missing, in input order.

    >>> list(kf.from_data({"n": [None, 2, 6]}).summarize(x=kf.first("n")))
    [{'x': 2}]
    """
    return _First(column)


def last(column: str) -> Aggregate:
    """The last value that isn't missing, in input order.

    >>> list(kf.from_data({"n": [6, 2, None]}).summarize(x=kf.last("n")))
    [{'x': 2}]
    """
    return _Last(column)


def values(column: str) -> Aggregate:
    """A list of the values that aren't missing, in input order. It must fit in memory.

    >>> tags = kf.from_data({"post": [2, 1, 2], "tag": ["x", "y", "z"]})
    >>> tags.summarize(by="post", tags=kf.values("tag")).collect().rows()
    [(1, ['y']), (2, ['x', 'z'])]
    """
    return _ListOfValues(column)
