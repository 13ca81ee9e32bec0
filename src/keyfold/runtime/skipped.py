"""Bad records that a task leaves out. They are part of its outcome, so a rerun counts once."""

from dataclasses import dataclass, field

import polars as pl

from keyfold.errors import BadRecord, Place, RecordError
from keyfold.options import MB, ReadOptions
from keyfold.runtime.blocks import Block, BlockStore

_SCHEMA = {"file": pl.String, "line": pl.Int64, "reason": pl.String, "record": pl.String}
COLUMNS = list(_SCHEMA)


@dataclass(frozen=True)
class BadRecordPolicy:
    skips: bool = False
    file: str | None = None
    most: int | None = None

    @classmethod
    def of(cls, options: ReadOptions) -> "BadRecordPolicy":
        return cls(options.bad_records == "skip", options.rejects, options.max_bad)

    def require_few(self, count: int, example: BadRecord) -> None:
        if self.most is not None and count > self.most:
            raise RecordError(
                f"There are more bad records than --max-bad {self.most:,} allows. "
                f"One of them:\n{example.problem}",
                example.place,
                example.advice,
            )


@dataclass
class Skipped:
    policy: BadRecordPolicy
    count: int = 0
    first: BadRecord | None = None
    blocks: list[Block] = field(default_factory=list)
    """For `--rejects`. Their lines are counted from the start of the split."""
    _waiting: list[tuple[str | None, int | None, str, str]] = field(default_factory=list)
    _size: int = 0

    def add(self, error: BadRecord, store: BlockStore) -> None:
        if not self.policy.skips:
            raise error
        self.count, self.first = self.count + 1, self.first or BadRecord(*error.args)
        self.policy.require_few(self.count, error)
        if self.policy.file:
            place = error.place or Place("", 0, "")
            texts = (
                t.encode(errors="backslashreplace").decode()
                for t in (place.file, error.problem, place.record)
            )
            file, reason, record = texts
            self._waiting.append((file or None, place.line or None, reason, record))
            self._size += 200 + len(record)
            if self._size > 8 * MB:
                self.flush(store)

    def flush(self, store: BlockStore) -> None:
        if self._waiting:
            frame = pl.DataFrame(self._waiting, _SCHEMA, orient="row")
            file_order = pl.int_range(pl.len()).min().over("file")
            self.blocks.append(store.put(frame.sort(file_order, "line", maintain_order=True)))
            self._waiting, self._size = [], 0
