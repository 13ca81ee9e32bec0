"""A mapper's input when it follows other Python code: batches of objects, or compiled columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import polars as pl

from keyfold.compiler import layout, programs
from keyfold.compiler.programs import PairProgram, Use
from keyfold.compiler.symbols import Function
from keyfold.runtime.context import Context
from keyfold.udf.columnar import Pairs, are_finite, parts_of
from keyfold.udf.failures import Records
from keyfold.udf.frames import PROBE, FrameFormat, FrameSlice, sample_text
from keyfold.udf.mapping import MapRunner
from keyfold.udf.pairs import PairStream
from keyfold.udf.records import RecordLayout

_NO_VIEWS = RecordLayout((), "record")


@dataclass(frozen=True)
class ColumnRecords:
    """Records of one type, as in `compiler.layout`. It can stand in for `Records`."""

    column: pl.Series

    def __len__(self) -> int:
        return len(self.column)

    @cached_property
    def items(self) -> list[Any]:
        return list(layout.to_python(self.column))

    def locate(self, index: int) -> None:
        return None


def without_keys(
    batches: Iterator[Records | Pairs], context: Context
) -> Iterator[Records | ColumnRecords]:
    """The records of `map` and its kin, which travel as the values of pairs."""
    for batch in batches:
        if isinstance(batch, Pairs):
            yield ColumnRecords(batch.values)
        else:
            yield Records([value for _, value in batch.items])


@dataclass(frozen=True)
class ChainedFormat(FrameFormat):
    """Its frames have one column, whose values are the records."""

    layout: RecordLayout = _NO_VIEWS

    def mapped(
        self, mapper: MapRunner, batches: Iterable[Any], prove: Callable[[], Function]
    ) -> Iterator[PairStream]:
        """Objects go through Python. Each run of columns of one type gets a program."""
        for dtype, alike in groupby(filter(len, batches), _type_of):
            if dtype is None:
                yield mapper.on_records(alike)
            else:
                yield from mapper.on_frames(
                    (self.slice_of(b.column, b.locate) for b in alike), self, prove
                )

    @staticmethod
    def slice_of(records: pl.Series, locate: Any = lambda row: None) -> FrameSlice:
        return FrameSlice(records.to_frame(programs.RECORD), locate)

    def objects(self, frame: pl.DataFrame) -> list[Any]:
        return list(layout.to_python(frame.to_series()))

    def columns(self, part: FrameSlice) -> dict[str, Callable[[], pl.Series]]:
        return {programs.RECORD: part.frame.to_series}

    def compiled(self, mapper: Function, first: FrameSlice, use: Use) -> PairProgram:
        def sample() -> str:
            return sample_text(parts_of(first.frame.to_series().head(PROBE)))

        return programs.for_chained_mapper(
            mapper, first.frame.dtypes[0], sample, use, self.arguments
        )

    def types(self, part: FrameSlice) -> tuple[pl.DataType, ...]:
        return tuple(part.frame.dtypes)

    def has_gaps(self, part: FrameSlice) -> bool:
        return not are_finite(part.frame.to_series())


def _type_of(batch: Records | Pairs | ColumnRecords) -> pl.DataType | None:
    return None if isinstance(batch, Records) else batch.column.dtype
