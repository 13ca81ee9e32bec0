"""Parquet files, wherever they lie."""

import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from itertools import accumulate
from typing import IO, Any, Literal, Self

import polars as pl

from keyfold.formats.columnar import ColumnarReader
from keyfold.formats.parquet_footer import MAGIC, BareFooter, Footer, RowGroup
from keyfold.formats.reader import Reader, Span
from keyfold.formats.repairs import REPAIRS, Meaning, unchanged
from keyfold.formats.spark_metadata import SparkNotes
from keyfold.types.far_dates import is_outside_python
from keyfold.types.nested import leaves, with_leaf_types


class ParquetReader(ColumnarReader):
    """Polars reads a file on this machine itself. It would fetch the whole of a remote one, and
    some footers stop it. For those it gets a sparse copy: the needed columns, and a new footer.
    """

    _bounds: Sequence[pl.Expr] = ()
    _footer: BareFooter | None = None
    """Only for a file that is copied."""

    def _open(self) -> None:
        with self.file.open() as stream:
            footer = Footer(stream, self.file.size)
        if self.file.is_local and not footer.stops_polars:
            scan = pl.scan_parquet(str(self.file.path), glob=False, hive_partitioning=False)
            schema, self.rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
        else:
            self._footer, groups = footer.taken_apart()
            self.starts = [0, *accumulate(group.rows for group in groups)]
            self._groups, self.rows = dict(enumerate(groups)), self.starts[-1]
            schema = pl.scan_parquet(MAGIC + self._footer.footer([])).collect_schema()
        if footer.arrow:
            self._warn_of_zones(footer.arrow)
        spark = SparkNotes(footer, self.name)
        self._schema, self._meanings = dict(schema), dict(zip(schema, footer.meanings, strict=True))
        self._int96 = {name for name, own in self._meanings.items() if Meaning.INT96 in own}
        self.maybe_nanoseconds: set[str] = set()
        """INT96 columns that are read in microseconds, though their writer has a finer unit."""
        self.instants = self._int96 if spark.version else set()
        """INT96 has no zone, but Spark's is in UTC."""
        for name, meanings in self._meanings.items():
            if name in self._int96:
                self._schema[name] = self._with_int96(name, "us")
                if not spark.version and self._schema[name] != schema[name]:
                    self.maybe_nanoseconds.add(name)
            noted = spark.intervals.get(name, meanings)
            repairs = [
                spark.rebasing(name, leaf, own) or REPAIRS.get(own) or REPAIRS.get(other, unchanged)
                for leaf, own, other in zip(leaves(schema[name]), meanings, noted, strict=False)
            ]
            self._add_column(name, self._schema[name], meanings, repairs)

    def _with_int96(self, name: str, unit: Literal["us", "ns"]) -> pl.DataType:
        """Polars reads INT96 in nanoseconds unless told otherwise, and those end in 2262."""
        stored = self._schema[name]
        changed = (
            pl.Datetime(unit, leaf.time_zone)
            if meaning == Meaning.INT96 and isinstance(leaf, pl.Datetime)
            else leaf
            for leaf, meaning in zip(leaves(stored), self._meanings[name], strict=True)
        )
        return with_leaf_types(stored, changed)

    def in_nanoseconds(self, name: str) -> Self:
        """A reader that gives this INT96 column in nanoseconds."""
        reader = copy(self)
        reader._schema = self._schema | {name: self._with_int96(name, "ns")}
        reader.columns = self.columns | {
            name: reader._repaired(pl.Series(name, dtype=reader._schema[name])).dtype
        }
        return reader

    def within(self, width: int, bounds: Sequence[pl.Expr]) -> Self:
        reader = super().within(width, bounds)
        # The file's statistics are about the values as they are stored.
        changed = self._int96 | self._repairs.keys()
        reader._bounds = [
            bound | is_outside_python(name, self.columns[name])
            for bound in bounds
            if (name := bound.meta.root_names()[0]) not in changed
        ]
        return reader

    def narrowed(self, span: Span) -> tuple[Reader, Span]:
        reader = copy(self)
        if self._footer:
            reader._groups = self._groups_of(span.start, span.stop or self.rows)
        return reader, span

    def _may_matter(self, start: int, stop: int) -> bool:
        """Polars answers from the row groups' statistics where it can."""
        if self._bounds and not self._footer:
            # Reading the rows will say what is wrong.
            with self.file.reading(), suppress(pl.exceptions.PolarsError, OSError):
                names = (bound.meta.root_names()[0] for bound in self._bounds)
                rows = self._scan(str(self.file.path), names).slice(start, stop - start)
                rows = rows.filter(self._bounds)
                return bool(rows.select(pl.len()).collect().item())
        return True

    def _scan(self, source: str | IO[bytes], names: Iterable[str]) -> pl.LazyFrame:
        """Polars takes INT96's unit from the schema that it is given, but not inside a map."""
        wanted = pl.Schema({name: self._schema[name] for name in names})
        asked = {n: _without_maps(own) if n in self._int96 else own for n, own in wanted.items()}
        scan = pl.scan_parquet(
            source, schema=asked, extra_columns="ignore", glob=False, hive_partitioning=False
        )
        return scan if asked == wanted else scan.cast(wanted)

    def _stored(self, positions: Sequence[int], start: int, stop: int) -> pl.DataFrame:
        every_name = list(self._schema)
        names = [every_name[n] for n in positions]
        if not self._footer:
            return self._scan(str(self.file.path), names).slice(start, stop - start).collect()
        groups = list(self._groups_of(start, stop).values())
        with self.file.open() as stream, tempfile.TemporaryFile() as gapped:
            gapped.write(MAGIC)
            for first, end in self._ranges(groups, positions):
                stream.seek(first)
                gapped.seek(first)
                gapped.write(stream.read(end - first))
            gapped.seek(self.file.size)
            gapped.write(self._footer.footer(groups))
            gapped.seek(0)
            return self._scan(gapped, names).collect()

    def _groups_of(self, start: int, stop: int) -> dict[int, RowGroup]:
        numbers = range(bisect_left(self.starts, start), bisect_left(self.starts, stop))
        return {number: self._groups[number] for number in numbers}

    def _ranges(
        self, groups: Sequence[RowGroup], positions: Sequence[int]
    ) -> list[tuple[int, int]]:
        """The byte ranges of these columns. Those that touch are fetched as one."""
        firsts = [0, *accumulate(map(len, self._meanings.values()))]
        wanted = [leaf for n in positions for leaf in range(firsts[n], firsts[n + 1])]
        ranges: list[tuple[int, int]] = []
        for start, stop in (own for group in groups for own in group.ranges(wanted)):
            ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, stop))
        return ranges


def _without_maps(dtype: Any) -> Any:
    """A map is stored as a list of its entries."""
    match dtype:
        case pl.Map():
            return _without_maps(pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})))
        case pl.List():
            return pl.List(_without_maps(dtype.inner))
        case pl.Struct():
            return pl.Struct({field.name: _without_maps(field.dtype) for field in dtype.fields})
    return dtype
