"""Input that is in columns already: Parquet files, and tables in memory."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import polars as pl

from keyfold.errors import Place
from keyfold.formats.reader import Batch, Extent, Reader, Reject, Span, even_cuts
from keyfold.types.objects import python_values

_ROWS_IN_A_BATCH = 500_000


class TableReader(Reader):
    """Its spans are ranges of rows, so there is nothing to guess."""

    rows: int
    first_row = 0

    @abstractmethod
    def fetch(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame: ...

    def spans(self, size: int) -> list[Span]:
        return [Span(start, stop) for start, stop in even_cuts(0, self.rows, self._rows_in(size))]

    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        if not self._may_matter(span.start, end := span.stop or self.rows):
            extent.passed_over += end - span.start
            return
        for start, stop in self._batches(span.start, end, span.chunk_size):
            frame = self.fetch(names, start, stop) if names else pl.DataFrame(height=stop - start)
            whole = cache(partial(self.fetch, list(self.columns), start, stop))
            yield Batch(frame, partial(self._locate, self.first_row + start, whole))

    def _may_matter(self, start: int, stop: int) -> bool:
        return True

    def _batches(self, start: int, stop: int, size: int) -> list[tuple[int, int]]:
        return even_cuts(start, stop, min(self._rows_in(size), _ROWS_IN_A_BATCH))

    def _rows_in(self, size: int) -> int:
        return max(1, self.rows * size // max(self.size, 1))

    def _locate(self, start: int, whole: Callable[[], pl.DataFrame], row: int) -> Place:
        record = {column.name: python_values(column)[0] for column in whole().slice(row, 1)}
        return Place(self.name, start + row + 1, repr(record), unit="row")


class FrameReader(TableReader):
    """Some rows of a table in memory. A task gets a reader that holds just its own."""

    def __init__(self, frame: pl.DataFrame, first_row: int = 0) -> None:
        self.frame, self.first_row = frame, first_row
        self.name, self.columns = "the given data", dict(frame.schema)
        self.rows, self.size = frame.height, int(frame.estimated_size())

    def narrowed(self, span: Span) -> tuple[Reader, Span]:
        return FrameReader(self.frame[span.start : span.stop], span.start), Span()

    def fetch(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        return pl.DataFrame([self.frame[name][start:stop] for name in names])
