"""What tasks note for a report: the sizes of their batches, and their commonest keys."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from keyfold.pickling import dump
from keyfold.report.batches import MapOutput, key_text, keys_of
from keyfold.runtime.blocks import footprint
from keyfold.runtime.context import Outcome
from keyfold.types.views import ROW

_SAMPLE, _KEYS_OF_A_BATCH = 5_000, 50


def observe(batch: Any, name: str, key: tuple[str, ...], outcome: Outcome) -> None:
    if len(batch):
        outcome.metrics[f"{name} bytes"] += _size(batch)
        if key:
            commonest = _commonest(batch, key)
            outcome.hot_keys.update({key_text(batch, each): count for each, count in commonest})


def _size(batch: Any) -> int:
    """In bytes. For Python pairs it is estimated by pickling the first few."""
    if isinstance(batch, pl.DataFrame):
        return footprint(batch.drop(ROW, strict=False))
    if isinstance(batch, bytes):
        return len(batch)
    with suppress(Exception):  # the job itself says what can't be pickled, if that matters
        return len(dump(few := list(islice(batch, 100)))) * len(batch) // len(few)
    return 0


def _commonest(batch: pl.DataFrame | MapOutput, key: tuple[str, ...]) -> Iterable[tuple[Any, int]]:
    if not isinstance(batch, pl.DataFrame):
        return batch.commonest(_KEYS_OF_A_BATCH)
    if len(batch) <= _SAMPLE:
        return Counter(keys_of(batch, key)).most_common(_KEYS_OF_A_BATCH)
    sample = Counter(keys_of(batch.sample(_SAMPLE, seed=0), key)).most_common(_KEYS_OF_A_BATCH)
    # A key that was drawn a few times may owe that to chance.
    return [(each, n * len(batch) // _SAMPLE) for each, n in sample if n > 25]
