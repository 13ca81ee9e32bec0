"""Combiners and reducers that only fold their values, run as aggregations.

Each function gives None where the batch has anything that Polars would fold otherwise.
"""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compiler import layout, programs
from keyfold.compiler.execute import Unfit, execute
from keyfold.compiler.ir import Fold
from keyfold.compiler.lists import TooLarge
from keyfold.compiler.programs import PairProgram
from keyfold.compiler.symbols import FLOAT, INT, TEXT
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf.columnar import (
    KEY,
    Pairs,
    Runs,
    WeightedPairs,
    are_finite,
    by_key,
    has_negative_zero,
    in_order,
)

_COUNT = Fold("count", 0)
_ROW = Fold("min", -1)
"""Finds the first row of a key."""


def combined(
    program: PairProgram,
    pairs: Pairs | WeightedPairs | Runs,
    order: Callable[[pl.Series], pl.Series] | None = None,
) -> Iterable[Any] | None:
    """No two runs may have one key. `order` gives what the keys are to be sorted by."""
    folds = program.folds
    folded = _by_run(folds, pairs) if isinstance(pairs, Runs) else _by_key(folds, pairs)
    if folded is None:
        return None
    folded = folded[order(folded[KEY]).arg_sort()] if order else folded
    result = _finished(program, folded[KEY], folded)
    if isinstance(result, Pairs):
        return Pairs(result.column, one_for_a_key=result.keys.equals(folded[KEY]))
    return result


def can_derive(reducer: PairProgram) -> bool:
    """Whether one value can stand for several. It can't be both their sum and their least."""
    leaves = [fold.leaf for fold in reducer.folds - {_COUNT}]
    return reducer.is_whole and len(leaves) == len(set(leaves))


def derived(reducer: PairProgram, pairs: Pairs | WeightedPairs) -> Runs | None:
    """For each key, values that the reducer can't tell from the real ones, even as Python."""
    if (folded := _by_key(reducer.folds, pairs)) is None:
        return None
    leaves = [leaf.head(1).new_from_index(0, folded.height) for leaf in layout.leaves(pairs.values)]
    neutral = leaves.copy()
    for fold in reducer.folds - {_COUNT}:
        leaves[fold.leaf] = folded[fold.name]
        neutral[fold.leaf] = folded[fold.name] * 0 if fold.how == "sum" else folded[fold.name]
    value, filler = (layout.from_leaves(pairs.values.dtype, iter(x)) for x in (leaves, neutral))
    filling = (folded[_COUNT.name] - 1, filler) if _COUNT in reducer.folds else None
    return Runs.singly(folded[KEY], value, filling)


def reduced(keys: KeyRange, reducer: Callable[[Any], PairProgram | None]) -> Iterable[Any] | None:
    """`reducer` compiles it for pairs of a type."""
    for frame in keys.frames() if keys.fits else ():
        for rows, runs in Runs.all_in(frame):
            if rows.all() and (program := reducer(runs.dtype)):
                return _reduced(program, runs, frame[KEY])
    return None


def _reduced(program: PairProgram, runs: Runs, encoded: pl.Series) -> Iterable[Any] | None:
    if (by_run := _by_run(program.folds, runs)) is None:
        return None
    columns = by_run.drop(KEY).to_dict() | {_ROW.name: pl.int_range(len(encoded), eager=True)}
    # Keys of these types are equal just if their bytes are, and the kernel takes them.
    are_plain = all(leaf.dtype in (TEXT, INT) for leaf in layout.leaves(runs.keys))
    folded = _grouped([*program.folds, _ROW], runs.keys if are_plain else encoded, columns)
    folded = folded[encoded.gather(folded[_ROW.name]).arg_sort()]
    return _finished(program, runs.keys.gather(folded[_ROW.name]), folded)


def _by_run(folds: Iterable[Fold], runs: Runs) -> pl.DataFrame | None:
    if not _are_plain(folds, runs.values, len(runs)):
        return None
    lists, parts = layout.leaves(runs.lists), {KEY: runs.keys}
    for fold in folds:
        if fold == _COUNT:
            parts[fold.name] = runs.lengths + (runs.filling[0] if runs.filling else 0)
        else:
            part = getattr(lists[fold.leaf].list, fold.how)()
            parts[fold.name] = part.cast(pl.Int64) if part.dtype.is_integer() else part
    return pl.DataFrame(parts)


def _by_key(folds: Iterable[Fold], pairs: Pairs | WeightedPairs) -> pl.DataFrame | None:
    if not _are_plain(folds, pairs.values, len(pairs)):
        return None
    leaves = layout.leaves(pairs.values)
    columns = {fold.name: leaves[fold.leaf] for fold in folds if fold != _COUNT}
    if isinstance(pairs, WeightedPairs):
        columns |= {f.name: columns[f.name] * pairs.weights for f in folds if f.how == "sum"}
        columns |= {_COUNT.name: pairs.weights} if _COUNT in folds else {}
    return _grouped(folds, pairs.keys, columns)


def _grouped(folds: Iterable[Fold], keys: pl.Series, columns: dict[str, pl.Series]) -> pl.DataFrame:
    """A row for each key. Each fold has a column, except for a count of rows."""
    hows = {f.name: "sum" if f == _COUNT and f.name in columns else f.how for f in folds}
    if (folded := _by_kernel(hows, keys, columns)) is not None:
        return folded
    return by_key(keys, columns, *(_aggregate(how, name) for name, how in hows.items()))


def _by_kernel(
    hows: dict[str, str], keys: pl.Series, columns: dict[str, pl.Series]
) -> pl.DataFrame | None:
    parts = layout.leaves(keys)
    are_numbers = all(column.dtype in (INT, FLOAT) for column in columns.values())
    if not (kernel.is_on() and are_numbers and all(part.dtype in (TEXT, INT) for part in parts)):
        return None
    from keyfold._kernel import fold_frames

    frame = pl.DataFrame({str(n): c for n, c in enumerate([*parts, *columns.values()])})
    if not (found := fold_frames([frame.rechunk()], len(parts), [[hows[n]] for n in columns])):
        return None
    totals = dict(zip(columns, found.totals, strict=True))
    folded = {n: found.sizes if how == "count" else totals[n][how] for n, how in hows.items()}
    distinct = keys.gather(pl.Series(found.first_rows))
    return pl.DataFrame({KEY: distinct} | {name: pl.Series(own) for name, own in folded.items()})


def _aggregate(how: str, name: str) -> pl.Expr:
    def widened(result: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        return result.cast(pl.Int64) if dtype.is_integer() else result

    result = pl.len() if how == "count" else getattr(pl.col(name), how)()
    return result.pipe_with_dtype(widened).alias(name)


def _are_plain(folds: Iterable[Fold], values: pl.Series, count: int) -> bool:
    """No None or NaN, no sum that could overflow, and no zero whose sign depends on the order."""
    leaves = layout.leaves(values)
    for fold in set(folds) - {_COUNT}:
        leaf = leaves[fold.leaf]
        if leaf.has_nulls() or has_negative_zero(leaf):
            return False
        if leaf.dtype.is_float() and not leaf.is_finite().all():
            return False
        if fold.how == "sum" and leaf.dtype.is_numeric():
            extremes: list[Any] = [leaf.min(), leaf.max()]
            if max(map(abs, extremes)) * count >= (1e300 if leaf.dtype.is_float() else 2**63):
                return False
    return True


def _finished(program: PairProgram, key: pl.Series, folded: pl.DataFrame) -> Iterable[Any] | None:
    if not are_finite(key):
        return None
    try:
        result = execute(program.block, folded.to_dict() | {programs.KEY: key}, folded.height)
    except (TooLarge, Unfit):
        return None
    return None if len(result.left) else in_order(result.emitted, [], [])
