"""What tasks note for a report: the sizes of their batches, and their commonest keys."""

from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from keyfold.pickling import dump
from keyfold.report.batches import key_text, keys_of, pairs_of
from keyfold.runtime.blocks import footprint
from keyfold.runtime.context import Outcome
from keyfold.types.views import ROW
from keyfold.udf.blame import Records
from keyfold.udf.columnar import Pairs
from keyfold.udf.groups import Groups

_SAMPLE, _KEYS_OF_A_BATCH = 5_000, 50


def observe(batch: Any, name: str, key: tuple[str, ...], outcome: Outcome) -> None:
    if isinstance(batch, pl.DataFrame | Groups | Pairs | Records) and len(batch):
        outcome.metrics[f"{name} bytes"] += _size(batch)
        if key:
            commonest = _counts(batch, key).most_common(_KEYS_OF_A_BATCH)
            outcome.hot_keys.update({key_text(batch, each): count for each, count in commonest})


def _size(batch: pl.DataFrame | Groups | Pairs | Records) -> int:
    """Python's objects go by the pickles of a few."""
    if isinstance(batch, pl.DataFrame | Pairs):
        frame = batch.column.to_frame() if isinstance(batch, Pairs) else batch
        return footprint(frame.drop(ROW, strict=False))
    with suppress(Exception):  # the job itself says what can't be pickled, if that matters
        return len(dump(few := list(islice(pairs_of(batch), 100)))) * len(batch) // len(few)
    return 0


def _counts(batch: pl.DataFrame | Groups | Pairs | Records, key: tuple[str, ...]) -> Counter[Any]:
    if isinstance(batch, Groups):
        return Counter({each: len(values) for each, values in batch.values.items()})
    if len(batch) <= _SAMPLE or isinstance(batch, Records):
        return Counter(keys_of(batch, key))
    is_compiled = isinstance(batch, Pairs)
    rows = (batch.column if isinstance(batch, Pairs) else batch).sample(_SAMPLE, seed=0)
    sample = Counter(keys_of(Pairs(rows) if is_compiled else rows, key))  # type: ignore[arg-type]
    # A key that was drawn a few times may owe that to chance.
    return Counter({each: n * len(batch) // _SAMPLE for each, n in sample.items() if n > 25})
