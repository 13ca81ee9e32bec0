"""CSV and TSV through the native kernel, which proves a chunk regular in the pass that reads it."""

import codecs
from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial

import polars as pl

from keyfold._kernel import ArrowColumn, DelimitedScanner, Scanned
from keyfold.errors import Place
from keyfold.formats.headers import Header
from keyfold.formats.reader import Batch, ScanFold, folded_batch
from keyfold.formats.syntax import Syntax
from keyfold.types.kinds import MISSING_WORDS
from keyfold.types.views import frame_of


class KernelParser:
    def __init__(
        self, syntax: Syntax, header: Header, titles: Sequence[str], positions: Mapping[str, int]
    ) -> None:
        left_by_cat = [codecs.BOM_UTF8, b"sep=", b'"sep=', *map(str.encode, titles)]
        self._positions = positions
        self._scanner = DelimitedScanner(
            ord(syntax.delimiter),
            ord(syntax.quote) if syntax.quote else None,
            len(positions),
            (header.cells, positions[header.word_column]) if header.word_column else None,
            left_by_cat,
            MISSING_WORDS,
        )

    def scan(
        self, data: bytes, names: Sequence[str], numbers: Set[str], locate: Callable[[int], Place]
    ) -> tuple[Scanned, Batch] | None:
        wanted = [(self._positions[name], name in numbers) for name in names]
        if not (found := self._scanner.scan(data, wanted)):
            return None
        scanned, columns = found
        frame = _frame(names, columns, scanned.rows)
        return scanned, Batch(frame, locate, partial(self._fetch, data, scanned))

    def fold(
        self, data: bytes, fold: ScanFold, locate: Callable[[int], Place]
    ) -> tuple[Scanned, Batch] | None:
        keys = [self._positions[name] for name in fold.keys]
        values = [(self._positions[name], name in fold.variances) for name in fold.values]
        if not (found := self._scanner.fold(data, keys, values)):
            return None
        return found[0], folded_batch(fold, found[1], locate)

    def _fetch(
        self, data: bytes, scanned: Scanned, names: Sequence[str], rows: pl.Series
    ) -> pl.DataFrame:
        positions = [self._positions[name] for name in names]
        if len(rows) > scanned.rows // 3:
            return _frame(names, self._scanner.fetch(data, scanned, None, positions), 0)[rows]
        return _frame(names, self._scanner.fetch(data, scanned, rows.to_list(), positions), 0)


def _frame(names: Sequence[str], columns: Sequence[ArrowColumn], height: int) -> pl.DataFrame:
    return frame_of(dict(zip(names, map(pl.Series, columns), strict=True)), height)
