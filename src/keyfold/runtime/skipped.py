"""Bad records that a task leaves out. They are part of its outcome, so a rerun counts once."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from keyfold.errors import BadRecord, Place
from keyfold.options import MB, BadRecordPolicy
from keyfold.runtime.blocks import Block, BlockStore

COLUMNS = ["file", "line", "reason", "record"]
KEPT_IN = "kept in"
_SCHEMA = dict.fromkeys([*COLUMNS, KEPT_IN], pl.String) | {"line": pl.Int64}


@dataclass
class Skipped:
    policy: BadRecordPolicy
    """For a record that comes without one of its own."""
    counts: Counter[BadRecordPolicy] = field(default_factory=Counter)
    first: BadRecord | None = None
    blocks: list[Block] = field(default_factory=list)
    """For `--rejects`. Their lines are counted from the start of the split."""
    _waiting: list[tuple[str | None, int | None, str, str, str]] = field(default_factory=list)
    _size: int = 0

    def add(self, error: BadRecord, store: BlockStore, policy: BadRecordPolicy) -> None:
        if not policy.skips:
            raise error
        self.counts[policy] += 1
        self.first = self.first or BadRecord(*error.args)
        policy.require_few(self.counts[policy], error)
        if policy.file:
            place = error.place or Place("", 0, "")
            texts = (
                t.encode(errors="backslashreplace").decode()
                for t in (place.file, error.problem, place.record)
            )
            file, reason, record = texts
            self._waiting.append((file or None, place.line or None, reason, record, policy.file))
            self._size += 200 + len(record)
            if self._size > 8 * MB:
                self.flush(store)

    def flush(self, store: BlockStore) -> None:
        if self._waiting:
            frame = pl.DataFrame(self._waiting, _SCHEMA, orient="row")
            file_order = pl.int_range(pl.len()).min().over("file")
            self.blocks.append(store.put(frame.sort(file_order, "line", maintain_order=True)))
            self._waiting, self._size = [], 0
