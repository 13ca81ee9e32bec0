"""Input as it is in the files. No task reads two of them, since a task is told its file's name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from keyfold.compat.text import Piece, Text, with_line_feeds
from keyfold.errors import KeyfoldError, printable
from keyfold.formats.lines import LineReader
from keyfold.formats.reader import Extent, Span
from keyfold.options import ReadOptions
from keyfold.runtime.context import Context
from keyfold.runtime.scan import FileSplit, Projection, ScanOptions
from keyfold.storage import files
from keyfold.storage.files import InputFile

_LAST_PIECE = 1.1
"""Hadoop lets it be so many times as long as the others."""
_UNREADABLE = (".deflate", ".lz4", ".lzo", ".snappy")


def find(names: Sequence[str], spool: Callable[[str], Path]) -> list[InputFile]:
    found = files.find(list(map(without_scheme, names)), ReadOptions(), "text", spool)
    for file in found:
        if file.name.endswith(_UNREADABLE):
            raise KeyfoldError(
                f"Can't read {printable(file.name)}. keyfold reads gzip, bzip2, xz and zstd."
            )
    return found


def without_scheme(name: str) -> str:
    return name.removeprefix("file:").removeprefix("//") if name.startswith("file:/") else name


def pieces(found: Sequence[InputFile], size: int) -> list[Piece]:
    """In reading order, but cut as Hadoop cuts them, and numbered as it does: the longest first."""
    cut = []
    for file in found:
        start = 0
        while file.splittable and file.size - start > _LAST_PIECE * size:
            cut.append(Piece(file, start, size))
            start += size
        cut.append(Piece(file, start, file.size - start))
    for number, index in enumerate(sorted(range(len(cut)), key=lambda n: -cut[n].length)):
        cut[index] = replace(cut[index], number=number)
    return cut


@dataclass(frozen=True)
class TextScan:
    """Its splits yield `Text`, even for an empty file."""

    found: Sequence[InputFile]
    as_hadoop: bool
    """A carriage return ends a line too, and a byte-order mark is dropped."""
    split_size: int | None = None
    """In place of the engine's choice."""
    reads: bool = True
    """If not, a task learns only which file is its own."""
    description: str = "lines"

    @property
    def size(self) -> int:
        return sum(file.size for file in self.found)

    def inferred(self) -> list[str]:
        return []

    def splits(self, size: int, shared: bool) -> Sequence["_Split"]:
        readers = {file.name: _Reader(file, self.as_hadoop) for file in self.found}
        cut = pieces(self.found, self.split_size or size)
        return [_Split.of(piece, readers[piece.file.name], self.reads) for piece in cut]


class _Reader(LineReader):
    verbatim = True

    def __init__(self, file: InputFile, as_hadoop: bool) -> None:
        super().__init__(file)
        self.verbatim, self.body = not as_hadoop, self.body * as_hadoop

    def parse(self, *_: object) -> NoReturn:
        raise AssertionError("its split takes the chunks")


@dataclass
class _Split(FileSplit):
    piece: Piece
    reads: bool

    @classmethod
    def of(cls, piece: Piece, reader: _Reader, reads: bool) -> "_Split":
        # On Hadoop, a line that starts right at a cut belongs to the piece before it.
        start, stop = piece.start, piece.start + piece.length
        span = Span(start and start + 1, stop + 1 if stop < reader.size else None, bool(start))
        return cls(ScanOptions({}), [Projection(reader, {})], span, piece.length, piece, reads)

    def read(self, context: Context) -> Iterator[Text]:  # type: ignore[override]
        reader, extent = self.projections[0].reader, Extent()
        assert isinstance(reader, _Reader)
        context.outcome.extent = extent
        yield Text(b"", self.piece)
        for chunk in reader.chunks(self.span, extent, context.reject) if self.reads else ():
            data = chunk.data if reader.verbatim else with_line_feeds(chunk.data)
            data += b"" if data.endswith(b"\n") else b"\n"
            chunk.lines = chunk.count("\n") if data is chunk.data else data.count(b"\n")
            context.outcome.metrics["records_read"] += chunk.lines
            context.report(extent.bytes_done)
            yield Text(data, self.piece, chunk.place(0, b""), chunk.lines)
