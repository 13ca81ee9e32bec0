"""Combiners and reducers that only fold their values, run as aggregations.

Each function gives None where the batch has anything that Polars would fold otherwise.
"""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from keyfold.compiler import layout, programs
from keyfold.compiler.execute import TooLarge, Unfit, execute
from keyfold.compiler.ir import Fold
from keyfold.compiler.programs import PairProgram
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf.columnar import (
    KEY,
    Pairs,
    Runs,
    WeightedPairs,
    by_key,
    has_negative_zero,
    in_order,
)

_COUNT = Fold("count", 0)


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
    parts = by_run.drop(KEY).to_dict()
    row = pl.int_range(len(encoded), eager=True)
    merges = map(_merge, program.folds)
    folded = by_key(encoded, {"row": row, **parts}, pl.col("row").min(), *merges).sort(KEY)
    return _finished(program, runs.keys.gather(folded["row"]), folded)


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
    if not isinstance(pairs, WeightedPairs):
        return by_key(pairs.keys, columns, *(_aggregate(fold, fold.name) for fold in folds))
    columns |= {f.name: columns[f.name] * pairs.weights for f in folds if f.how == "sum"}
    return by_key(pairs.keys, columns | {_COUNT.name: pairs.weights}, *map(_merge, folds))


def _merge(fold: Fold) -> pl.Expr:
    """Of a column of partial results."""
    return _aggregate(fold._replace(how="sum") if fold == _COUNT else fold, fold.name)


def _aggregate(fold: Fold, name: str) -> pl.Expr:
    def widened(result: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        return result.cast(pl.Int64) if dtype.is_integer() else result

    result = pl.len() if fold == _COUNT else getattr(pl.col(name), fold.how)()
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
    try:
        result = execute(
            program.block, folded.to_dict() | {programs.FOLDED_KEY: key}, folded.height
        )
    except (TooLarge, Unfit):
        return None
    return None if len(result.left) else in_order(result.emitted, [], [])
