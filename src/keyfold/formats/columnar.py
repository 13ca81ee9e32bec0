"""What the readers of Parquet and Arrow files share."""

import struct
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import chain, pairwise, repeat
from typing import Self

import polars as pl

from keyfold.formats.arrow_schema import ArrowSchema
from keyfold.formats.reader import Span
from keyfold.formats.repairs import UNREADABLE, Meaning, unchanged
from keyfold.formats.tables import TableReader
from keyfold.storage.files import InputFile
from keyfold.types.nested import Change, leaves, with_leaves
from keyfold.types.widening import MOST_DIGITS
from keyfold.warning import warn
from keyfold.wording import first_line, printable


class ColumnarReader(TableReader):
    starts: Sequence[int] = ()
    """If the file is read in whole row groups or batches: the first row of each, and the end."""

    def __init__(self, file: InputFile) -> None:
        self.file, self.name, self.columns = file, file.name, {}
        self.unreadable: dict[str, str] = {}
        """What those columns hold. Here they are all missing, so a job that uses one must fail."""
        self._repairs: dict[str, Sequence[Change]] = {}
        with self._reading():
            self._open()
        self.size = self._size_of(len(self.columns))

    @abstractmethod
    def _open(self) -> None:
        """Count the rows, and add the columns."""

    @abstractmethod
    def _stored(self, positions: Sequence[int], start: int, stop: int) -> pl.DataFrame:
        """Rows of some columns, as Polars reads them."""

    def _add_column(
        self, name: str, stored: pl.DataType, meanings: Sequence[Meaning], repairs: Sequence[Change]
    ) -> None:
        """There is a meaning and a repair for each leaf."""
        refusals = [UNREADABLE[meaning] for meaning in meanings if meaning in UNREADABLE]
        if any(getattr(leaf, "precision", 0) > MOST_DIGITS for leaf in leaves(stored)):
            refusals.append(f"decimals of more than {MOST_DIGITS} digits")
        if refusals:
            self.columns[name], self.unreadable[name] = pl.Null(), refusals[0]
        elif set(repairs) - {unchanged} or "Extension" in str(stored):
            self._repairs[name] = repairs
            self.columns[name] = self._repaired(pl.Series(name, dtype=stored)).dtype
        else:
            self.columns[name] = stored

    def _warn_of_zones(self, schema: ArrowSchema) -> None:
        for zone in schema.lost_zones:
            warn(f"Times in the zone {printable(zone)} are read as the same instants in UTC.")

    def fetch(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        wanted = set(names) - self.unreadable.keys()
        positions = [n for n, name in enumerate(self.columns) if name in wanted]
        with self._reading():
            stored = self._stored(positions, start, stop) if positions and stop > start else ()
            found = {column.name: self._repaired(column) for column in stored}
        for name in set(names) - found.keys():
            found[name] = pl.Series(dtype=self.columns[name]).clear(stop - start)
        return pl.DataFrame({name: found[name] for name in names})

    def _repaired(self, column: pl.Series) -> pl.Series:
        if column.name not in self._repairs:
            return column
        return with_leaves(column, chain(self._repairs[column.name], repeat(unchanged)))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self.file.reading():
            try:
                yield
            except (LookupError, RecursionError, StopIteration, struct.error):
                raise ValueError("its metadata is damaged") from None
            except pl.exceptions.PanicException as error:  # which is no Exception
                raise ValueError(first_line(error)) from None

    def _size_of(self, width: int) -> int:
        """A split is sized by the memory it takes, which compression hides."""
        return max(self.file.size, self.rows * width * 8)

    def within(self, width: int, bounds: Sequence[pl.Expr]) -> Self:
        reader = copy(self)
        reader.size = self._size_of(width)
        return reader

    def spans(self, size: int) -> list[Span]:
        return [
            Span(*cut) for cut in self._aligned([s.start for s in super().spans(size)], self.rows)
        ]

    def _batches(self, start: int, stop: int, size: int) -> list[tuple[int, int]]:
        return self._aligned([first for first, _ in super()._batches(start, stop, size)], stop)

    def _aligned(self, rows: Sequence[int], stop: int) -> list[tuple[int, int]]:
        """Ranges that start at these rows or just before, so that nothing is fetched twice."""
        if self.starts:
            rows = [self.starts[bisect_right(self.starts, row) - 1] for row in rows]
        return list(pairwise(sorted({*rows, stop}))) or [(0, 0)]
