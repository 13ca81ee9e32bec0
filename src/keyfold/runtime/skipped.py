"""Bad records that a task leaves out. They are part of its outcome, so a rerun counts once."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from keyfold.errors import BadRecord, Place
from keyfold.options import MB, BadRecordPolicy
from keyfold.runtime.blocks import Block, BlockStore

COLUMNS = ["file", "line", "reason", "record"]
KEPT_IN = "kept in"
ORIGIN = "origin"
"""The unit of a place whose line is a record's origin, which only the driver can trace."""
_SCHEMA = dict.fromkeys([*COLUMNS, KEPT_IN], pl.String) | {"line": pl.Int64}


def row_of(place: Place | None, reason: str) -> tuple[str | None, int | None, str, str]:
    place = place or Place("", 0, "")
    texts = (
        t.encode(errors="backslashreplace").decode() for t in (place.file, reason, place.record)
    )
    file, reason, record = texts
    return file or None, place.line or None, reason, record


@dataclass
class Skipped:
    policy: BadRecordPolicy
    """For a record that comes without one of its own."""
    counts: Counter[BadRecordPolicy] = field(default_factory=Counter)
    by_origin: dict[int, tuple[BadRecordPolicy, str]] = field(default_factory=dict)
    """Reasons for records that another task read. A join may repeat one, so the driver counts."""
    first: BadRecord | None = None
    blocks: list[Block] = field(default_factory=list)
    """For `--rejects`. Their lines are counted from the start of the split."""
    _waiting: list[tuple[str | None, int | None, str, str, str]] = field(default_factory=list)
    _size: int = 0

    def add(self, error: BadRecord, store: BlockStore, policy: BadRecordPolicy) -> None:
        if not policy.skips:
            raise error
        self.first = self.first or BadRecord(*error.args)
        if error.place and error.place.unit == ORIGIN:
            self.by_origin[error.place.line] = policy, error.problem
            return
        self.counts[policy] += 1
        policy.require_few(self.counts[policy], error)
        if policy.file:
            self._waiting.append((*row_of(error.place, error.problem), policy.file))
            self._size += 200 + len(self._waiting[-1][3])
            if self._size > 8 * MB:
                self.flush(store)

    def flush(self, store: BlockStore) -> None:
        if self._waiting:
            frame = pl.DataFrame(self._waiting, _SCHEMA, orient="row")
            file_order = pl.int_range(pl.len()).min().over("file")
            self.blocks.append(store.put(frame.sort(file_order, "line", maintain_order=True)))
            self._waiting, self._size = [], 0
