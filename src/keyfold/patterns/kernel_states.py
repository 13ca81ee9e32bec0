"""The partial states of the built-in aggregates, as the native kernel folds them."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import polars as pl

from keyfold.patterns import histograms
from keyfold.types.views import View

StatePart = tuple[View | None, str]
"""What a column of states is made from, and which part of an aggregate's state it is."""

_FOLDED, _LARGE_CHUNK = (pl.Int64, pl.Float64), 5_000


def folded(
    values: pl.DataFrame,
    key: Sequence[str],
    wanted: Mapping[str, StatePart],
    same: Mapping[str, str],
) -> pl.DataFrame | None:
    """A state for each key. A view that is the `same` as another, in one type, is folded once."""
    from keyfold._kernel import fold_frames

    schema, keys = values.schema, [values[name] for name in key]
    sources = {view: view.name for view, _ in wanted.values() if view}
    for view, name in sources.items():
        if name in same and schema[name] == schema[same[name]]:
            sources[view] = same[name]
    names = list(dict.fromkeys(sources.values()))
    if not (values.height and all(schema[n] in _FOLDED for n in names) and all(map(_is_key, keys))):
        return None
    columns = [own if own.dtype == pl.String else own.to_physical().cast(pl.Int64) for own in keys]
    needs = [[*{part for v, part in wanted.values() if v and sources[v] == n}] for n in names]
    frame = pl.DataFrame([*columns, *(values[name] for name in names)])
    if not (found := fold_frames(_chunks(frame), len(keys), needs)):
        return None
    totals = [pl.DataFrame({n: pl.Series(c) for n, c in own.items()}) for own in found.totals]
    parts = {view: totals[names.index(name)] for view, name in sources.items()}
    rows = pl.Series(found.first_rows)
    return assembled([own[rows] for own in keys], pl.Series(found.sizes), parts, wanted, schema)


def assembled(
    keys: Sequence[pl.Series],
    records: pl.Series,
    parts: Mapping[View, pl.DataFrame],
    wanted: Mapping[str, StatePart],
    schema: pl.Schema,
) -> pl.DataFrame:
    """In the types that the aggregates' own `partial` gives for values of this schema."""
    states = []
    for name, (view, part) in wanted.items():
        column = parts[view][part] if view else records
        if view and part in ("min", "max", "sum", "origin"):
            is_widened = schema[view.name].is_integer() and part in ("sum", "origin")
            column = column.cast(pl.Int128 if is_widened else schema[view.name])
        elif part == "values":
            column = histograms.of_lists(column)
        states.append(column.alias(name))
    return pl.DataFrame([*keys, *states])


def _chunks(frame: pl.DataFrame) -> list[pl.DataFrame]:
    """Polars copies a frame of several chunks when it hands it over, which pays for small ones."""
    if len(lengths := frame.to_series().chunk_lengths()) * _LARGE_CHUNK > frame.height:
        return [frame]
    return list(map(frame.slice, accumulate(lengths, initial=0), lengths))


def _is_key(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Int64, pl.Boolean, pl.Date, pl.Datetime)
