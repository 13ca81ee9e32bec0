"""Input as it is in the files. No task reads two of them, since a task is told its file's name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from keyfold.compat.text import InputSplit, LineBatch
from keyfold.formats.line_reader import LineFile, block_span
from keyfold.formats.lines import LineEnds, Lines
from keyfold.formats.reader import Extent, Span
from keyfold.options import ReadOptions
from keyfold.runtime.context import Context
from keyfold.runtime.scan import SpanSplit
from keyfold.storage import finding
from keyfold.storage.files import InputFile
from keyfold.storage.signatures import UTF_16
from keyfold.wording import printable

_SPLIT_SLOP = 1.1
"""Hadoop lets the last split of a file be so many times as long as the others."""


def find(
    names: Sequence[str], spool: Callable[[str], Path], in_tasks: finding.InTasks | None = None
) -> list[InputFile]:
    found = finding.find(
        list(map(without_scheme, names)), ReadOptions(), "text", spool, in_tasks=in_tasks
    )
    # Text in any encoding passes through undecoded.
    found = [replace(f, not_text=None) if f.not_text == UTF_16 else f for f in found]
    for file in found:
        file.require_text()
    return found


def find_as_they_are(names: Sequence[str], spool: Callable[[str], Path]) -> list[InputFile]:
    return finding.find_as_they_are(list(map(without_scheme, names)), spool)


def without_scheme(name: str) -> str:
    return name.removeprefix("file:").removeprefix("//") if name.startswith("file:/") else name


@dataclass(frozen=True)
class TextScan:
    """Its splits yield `LineBatch`, even for an empty file."""

    found: Sequence[InputFile]
    as_hadoop: bool
    """A carriage return ends a line too, and a byte-order mark is dropped."""
    split_size: int | None = None
    """In place of the engine's choice."""
    reads: bool = True
    """If not, a task learns only which file is its own."""

    @property
    def description(self) -> str:
        names = printable(self.found[0].name) if len(self.found) == 1 else None
        return f"the lines of {names or f'{len(self.found):,} files'}, {self.size:,} bytes"

    @property
    def size(self) -> int:
        return sum(file.size for file in self.found)

    def inferred(self) -> list[str]:
        return []

    def for_a_sample(self) -> Self:
        """A sample comes from the first split, so empty files go last."""
        return replace(self, found=sorted(self.found, key=lambda file: not file.size))

    def input_splits(self, size: int = 0) -> list[InputSplit]:
        """In reading order, but cut as Hadoop cuts them, and numbered as it does: longest first."""
        cut, size = [], self.split_size or size
        for file in self.found:
            start, is_cut = 0, file.splittable or (self.as_hadoop and file.has_blocks)
            while is_cut and file.size - start > _SPLIT_SLOP * size:
                cut.append(InputSplit(file, start, size))
                start += size
            cut.append(InputSplit(file, start, file.size - start))
        for number, index in enumerate(sorted(range(len(cut)), key=lambda n: -cut[n].length)):
            cut[index] = replace(cut[index], number=number)
        return cut

    def splits(self, size: int, shared: bool) -> list["_LineSplit"]:
        ends = LineEnds.ANY if self.as_hadoop else LineEnds.LINE_FEED
        opened = {f.name: LineFile(f, ends, keeps_mark=not self.as_hadoop) for f in self.found}
        return [
            _LineSplit(_span(split), split.length, split, opened[split.file.name], self.reads)
            for split in self.input_splits(size)
        ]


def _span(split: InputSplit) -> Span:
    """On Hadoop, a line that starts right at a cut belongs to the split before it."""
    start, stop = split.start, split.start + split.length
    if split.file.has_blocks and split.length < split.file.size:
        return block_span(start, stop if stop < split.file.size else None)
    return Span(start and start + 1, stop + 1 if stop < split.file.size else None, bool(start))


@dataclass
class _LineSplit(SpanSplit[LineBatch]):
    split: InputSplit
    file: LineFile
    reads: bool

    def read(self, context: Context) -> Iterator[LineBatch]:
        extent = context.outcome.extent = Extent()
        yield LineBatch(b"", self.split)
        span = self.span_for(context)
        for chunk in self.file.chunks(span, extent, context.reject) if self.reads else ():
            lines = Lines(chunk.data, self.file.ends)
            chunk.lines = len(lines)
            context.outcome.metrics["records_read"] += chunk.lines
            context.report(extent.bytes_done)
            first, is_plain = chunk.place(0, b""), lines.are_surely_utf_8 and not lines.has_returns
            yield LineBatch(lines.with_line_feeds(), self.split, first, chunk.lines, is_plain)
