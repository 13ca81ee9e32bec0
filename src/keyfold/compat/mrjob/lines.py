"""The shuffle of lines, for a job whose protocols or commands need their bytes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from keyfold.compat import text
from keyfold.compat.text import LINES
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf.columnar import KEY


@dataclass(frozen=True)
class EncodedPairs:
    """A `MapOutput` of lines. The key is what comes before the first tab."""

    data: bytes
    sorts_values: bool

    def __len__(self) -> int:
        return self.data.count(b"\n")

    def __iter__(self) -> Iterator[tuple[str, str]]:
        lines = self.data.decode(errors="replace").split("\n")[:-1]
        return (line.partition("\t")[::2] for line in lines)

    def only(self, keys: Collection[str]) -> Self:
        lines = zip(self.data.split(b"\n"), self, strict=False)
        return replace(self, data=b"".join(line + b"\n" for line, (k, _) in lines if k in keys))

    def commonest(self, count: int) -> Iterator[tuple[str, int]]:
        counts = self._rows()[KEY].value_counts(sort=True).head(count).iter_rows()
        return ((key.encode("latin-1").decode(errors="replace"), n) for key, n in counts)

    def received(self, keys: KeyRange) -> Self:
        return replace(self, data=b"".join(sorted_lines(keys, self.sorts_values)))

    def to_frame(self) -> pl.DataFrame:
        return self._rows() if self.sorts_values else text.by_key(self._rows())

    def _rows(self) -> pl.DataFrame:
        lines = text.as_column(self.data)
        return pl.DataFrame([lines.str.splitn("\t", 2).struct[0].alias(KEY), lines])


def sorted_lines(keys: KeyRange, sorts_values: bool) -> Iterator[bytes]:
    for frame in keys.sorted_frames((KEY, LINES) if sorts_values else (KEY,)):
        yield from text.as_bytes(frame[LINES])
