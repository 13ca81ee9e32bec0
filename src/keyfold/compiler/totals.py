"""Adds what a program emitted for an attribute of `self` to that attribute, as in-mapper combining
does. Records that are left to Python change it themselves, so each must come in its turn.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from keyfold.compiler import ir, layout, per_list
from keyfold.compiler.emitted import Emitted, Repeated, merged, weights_of
from keyfold.compiler.execute import Result, Unfit
from keyfold.compiler.ir import ZEROS, Best, Start
from keyfold.compiler.lists import numbers
from keyfold.compiler.operations.changes import beats
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import FLOAT, INT, TEXT, Dictionary

_NUMBERS = {int, float}


def as_a_symbol(name: str, total: Any) -> Any:
    """Only its type matters to the compiler."""
    if type(total) in (Counter, defaultdict):
        return Dictionary([], type(total), getattr(total, "default_factory", None))
    if type(total) in (list, set, dict):
        return type(total)()
    if type(total) in (int, float, str, tuple, type(None)):
        return total
    raise Refusal(
        f"`{name}` has the type {type(total).__name__}", "Use a number, a list, a set or a dict."
    )


class Updates:
    """The updates of one attribute, for one batch. Nothing changes until they are applied."""

    def __init__(
        self,
        owner: object,
        name: str,
        channel: ir.Channel,
        emitted: Sequence[Emitted | Repeated],
        some_are_left: bool,
        is_whole: bool,
    ) -> None:
        """If the program `is_whole`, no record that is left adds a float where it adds integers."""
        self._owner, self._name, self._channel, self._done = owner, name, channel, 0
        self._start = channel.detail if isinstance(channel.detail, Start) else None
        total = getattr(owner, name)
        dtype = layout.common((some.values.dtype for some in emitted), nullable=False)
        regroups = self._require_fitting(total, dtype) and (is_whole or not some_are_left)
        if (
            regroups
            and not some_are_left
            and (len(emitted) == 1 or (channel.how == "+" and not self._start))
        ):
            values = pl.concat(some.values for some in emitted)
            records, weights = numbers(len(values)), pl.concat(map(weights_of, emitted))
        else:
            each = [some.written_out() if isinstance(some, Repeated) else some for some in emitted]
            places = [some.place.to_series() for some in each if some.place is not None]
            values, weights = merged(each), None
            records = pl.concat(places).sort() if places else numbers(len(values))
        if self._start is Start.NONE and type(total) in (dict, list) and channel.how != "=":
            keys = total if type(total) is dict else range(-len(total), len(total))
            if not all(key in keys for key in layout.to_python(values.struct[0].unique())):
                raise Unfit("a key is absent")
        if self._start and channel.how == "+" and values.struct[1].has_nulls():
            raise Unfit("it adds None")
        if regroups:
            values, records = _regrouped(values, records, weights, channel.how, bool(self._start))
        self._values, self._records = values, records

    @classmethod
    def all_of(
        cls, totals: Mapping[str, tuple[object, str]], result: Result, is_whole: bool
    ) -> "list[Updates]":
        return [
            cls(*totals[channel.variable], channel, emitted, len(result.left) > 0, is_whole)
            for channel, emitted in result.added.items()
        ]

    def _require_fitting(self, total: Any, dtype: Any) -> bool:
        """So that no update raises an error. It tells whether their order within a key is free."""
        how, held = self._channel.how, [total]
        zero: Any = ZEROS.get(self._start or Start.NONE, 0)
        if self._start:
            if layout.mark_of(dtype) != "(" or not isinstance(total, dict | list):
                raise Unfit("its keys or values are of several types")
            key, dtype = (field.dtype for field in dtype.fields)
            if type(total) is list and (key != INT or how != "+" or self._start is not Start.NONE):
                raise Unfit("a list is changed at an index")
            if not (layout.is_hashable(key) and layout.is_comparable(key)):
                raise Unfit("its keys are of several types")
            factory = getattr(total, "default_factory", list if how == "append" else int)
            if self._start is Start.NONE and how in ("+", "append"):
                if factory not in (int, float, list) or (how, type(total)) == ("append", Counter):
                    raise Unfit("it has a default that isn't compiled")
                zero = factory()
            held = [
                *(total.values() if isinstance(total, dict) else total),
                *[zero] * (how == "+" or zero == []),
            ]
        kinds = set(map(type, held))
        fits = {
            "+": kinds <= _NUMBERS and set(layout.alternatives(dtype)) <= {INT, FLOAT},
            "append": kinds <= {list},
            "add": layout.is_hashable(dtype),
            "best": _are_ordered(total, dtype, self._channel),
        }
        if not fits.get(how, True):
            raise Unfit("it holds values of another type")
        return (how == "+" and kinds == {int} and dtype == INT) or (how == "add" and dtype == TEXT)

    def apply(self, before: int | None = None) -> None:
        """Those that are still due for the records before that one."""
        end = len(self._values) if before is None else bisect_left(self._records, before)
        values, self._done = layout.to_python(self._values[self._done : end]), end
        total, how, start = getattr(self._owner, self._name), self._channel.how, self._start
        if start:
            _BY_KEY[how](total, values, start)
        elif how in ("append", "add"):
            (total.extend if how == "append" else total.update)(values)
        elif how == "+":
            setattr(self._owner, self._name, per_list.one_by_one(values, total))
        else:
            assert isinstance(self._channel.detail, Best)
            wins = beats(self._channel.detail)
            for value in values:
                total = value if total is None or wins(value, total) else total
            setattr(self._owner, self._name, total)


def _are_ordered(total: Any, dtype: Any, channel: ir.Channel) -> bool:
    if not isinstance(channel.detail, Best) or dtype not in (INT, FLOAT, TEXT):
        return False
    if total is None:
        return channel.detail.none_is_empty
    return (type(total) is str) == (dtype == TEXT) and type(total) is not tuple


def _regrouped(
    values: pl.Series, records: pl.Series, weights: pl.Series | None, how: ir.How, by_key: bool
) -> tuple[pl.Series, pl.Series]:
    """One update for each key, at the record of its first."""
    if how == "add":
        return values.filter(firsts := values.is_first_distinct()), records.filter(firsts)
    amounts: Any = values.struct[1] if by_key else values
    count = len(amounts) if weights is None else weights.sum()
    if max(-(amounts.min() or 0), amounts.max() or 0) * count >= 2**63:
        raise Unfit("a sum may pass 64 bits")
    amounts = amounts if weights is None else amounts * weights
    if not by_key:
        return amounts.to_frame().sum().to_series().head(len(records)), records.head(1)
    keys = values.struct[0]
    leaves = {str(n): leaf for n, leaf in enumerate(layout.leaves(keys))}
    frame = pl.DataFrame(leaves | {"amount": amounts}).with_row_index()
    groups = frame.group_by(list(leaves), maintain_order=True)
    rows, sums = groups.agg(pl.col("index").first(), pl.col("amount").sum())[:, -2:]
    return layout.struct({"(0": keys.gather(rows), "(1": sums}), records.gather(rows)


def _add(total: Any, pairs: Any, start: Start) -> None:
    zero = ZEROS.get(start)
    for key, amount in pairs:
        if start is Start.NONE or key in total:
            total[key] += amount
        else:
            total[key] = amount if zero is None else zero + amount


def _append(total: Any, pairs: Any, start: Start) -> None:
    for key, value in pairs:
        (total[key] if start is Start.NONE else total.setdefault(key, [])).append(value)


def _set(total: Any, pairs: Any, start: Start) -> None:
    dict.update(total, pairs)


def _set_if_absent(total: Any, pairs: Any, start: Start) -> None:
    for key, value in pairs:
        total.setdefault(key, value)


_BY_KEY: dict[ir.How, Callable[[Any, Any, Start], None]] = {
    "+": _add,
    "append": _append,
    "=": _set,
    "setdefault": _set_if_absent,
}
