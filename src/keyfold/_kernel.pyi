"""The native kernel. Each loop releases the GIL if it can, and gives `None` to decline a batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar, final

import polars as pl

_T = TypeVar("_T")

@final
class ArrowColumn:
    """`pl.Series` takes it without a copy."""

    def __arrow_c_array__(
        self, requested_schema: object | None = None
    ) -> tuple[object, object]: ...

@final
class PlainCollector:
    """Makes columns of pairs of text, numbers, `None`, tuples, lists and dicts."""

    size: int
    def __init__(self, is_json: bool, groups: bool) -> None: ...
    def __len__(self) -> int: ...
    def add(self, emitted: Iterable[Any]) -> list[Any]:
        """Take some pairs. It stops at one that it declines, and gives that back in a list."""
    def finish(self) -> ArrowColumn | None:
        """The column of a `Pairs`. If it groups, the fields are the keys and lists of `Runs`."""

@final
class Objects(Iterator[Any]):
    def __next__(self) -> Any: ...

@final
class RunsOfObjects(Iterator[Objects]):
    def __init__(self, values: Objects, lengths: Objects) -> None: ...
    def __next__(self) -> Objects: ...

def objects_in(frame: pl.DataFrame) -> Objects | None:
    """The values of its one column, which must be in one chunk."""

def pairs_from_json(data: bytes, keyed: bool) -> ArrowColumn | None: ...
def column_as_json(frame: pl.DataFrame) -> ArrowColumn | None: ...
def objects_as_json(emitted: Iterable[Any], keyed: bool, write: Callable[[Any], bytes]) -> bytes:
    """Some lines. `write` makes that of a pair which is unusual."""

def group_pairs(how: object, emitted: Iterable[Any], groups: dict[Any, list[Any]]) -> int: ...
def list_pairs(how: object, emitted: Iterable[Any]) -> list[tuple[Any, Any]]: ...
def rows_as_dicts(columns: Sequence[tuple[str, list[Any]]], rows: int) -> list[dict[str, Any]]: ...

@final
class Scanned:
    """The whole records at the start of a chunk."""

    rows: int
    lines: int
    size: int

@final
class Folded:
    """A row for each way in which the keys are written."""

    first_rows: ArrowColumn
    sizes: ArrowColumn
    keys: list[ArrowColumn]
    totals: list[dict[str, ArrowColumn]]

def fold_frames(
    frames: Sequence[pl.DataFrame], keys: int, wanted: Sequence[Sequence[str]]
) -> Folded | None:
    """See `kernel/src/tables.rs`."""

def rows_by_range(
    keys: pl.DataFrame, last: pl.DataFrame, alone: pl.DataFrame
) -> tuple[ArrowColumn, list[int]] | None:
    """The rows of all ranges, and how many each has. See `kernel/src/partitioner.rs`."""

def sorted_rows(keys: pl.DataFrame) -> ArrowColumn | None: ...
def count_lines(data: bytes) -> tuple[int, bool] | None:
    """And whether there is a carriage return. None unless they are UTF-8."""

def cut_lines(
    data: bytes, separator: int | None, is_stripped: bool, parts: Sequence[tuple[str, int, str]]
) -> list[list[ArrowColumn]] | None:
    """See `kernel/src/lines.rs`, and `compiler.ir.Part`."""

def count_tokens(data: bytes, separator: int | None, is_stripped: bool) -> list[ArrowColumn] | None:
    """The columns of `compiler.cutting.Tokens`."""

@final
class CutWords:
    """See `kernel/src/words.rs`."""

    spellings: ArrowColumn
    lengths: ArrowColumn
    def invert(self, ranks: pl.DataFrame, first: int) -> list[ArrowColumn] | None:
        """Lists of documents, counts and positions for each rank. Each spelling has a rank."""

def characters_beyond_ascii(texts: pl.DataFrame) -> str | None: ...
def cut_words(texts: pl.DataFrame, classes: Sequence[str]) -> CutWords | None:
    """It takes those characters of each of the `CharacterClasses`."""

@final
class DelimitedScanner:
    """See `kernel/src/delimited`. Columns are named by their positions."""

    def __init__(
        self,
        delimiter: int,
        quote: int | None,
        width: int,
        header: tuple[Sequence[str], int] | None,
        titles: Sequence[bytes],
        missing_words: Sequence[str],
    ) -> None: ...
    def scan(
        self, data: bytes, wanted: Sequence[tuple[int, bool]]
    ) -> tuple[Scanned, list[ArrowColumn]] | None: ...
    def fetch(
        self, data: bytes, scanned: Scanned, rows: Sequence[int] | None, positions: Sequence[int]
    ) -> list[ArrowColumn]: ...
    def fold(
        self, data: bytes, keys: Sequence[int], values: Sequence[tuple[int, bool]]
    ) -> tuple[Scanned, Folded] | None: ...

_Passed = tuple[int, int, list[tuple[int, bytes]]]

@final
class JsonScanner:
    """See `kernel/src/json`, and `formats/json_kernel.py` for what the tuples mean."""

    def __init__(
        self, wanted: Sequence[tuple[Sequence[Sequence[str]], tuple[str, int, object]]]
    ) -> None: ...
    def scan(self, data: bytes, most: int) -> tuple[_Passed, list[ArrowColumn]] | None: ...
    def scan_each_line(self, data: bytes) -> list[ArrowColumn] | None: ...

def survey_json(
    data: bytes, most_fields: int, make: Callable[..., _T]
) -> tuple[_Passed, _T] | None: ...
