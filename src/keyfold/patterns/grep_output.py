"""What the search's mappers emit, stitched together across splits and spelled as grep does."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.formats.escaping import escaped, restored
from keyfold.formats.patterns import checked
from keyfold.formats.raw_lines import RawLineReader
from keyfold.formats.writers import with_line_ends
from keyfold.patterns import grep
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Frames, Step
from keyfold.storage.files import STANDARD_INPUT, InputFile
from keyfold.types.rowwise import computed


@dataclass(frozen=True)
class Layout:
    names: bool
    numbers: bool
    only_matching: bool
    context: tuple[int, int] | None
    """Lines before and after. Even with none of either, groups of lines are separated."""
    counts: bool
    names_only: bool


class Listing:
    def __init__(
        self,
        files: Sequence[InputFile],
        search: grep.Search,
        layout: Layout,
        limit: int | None,
        on_error: Callable[[KeyfoldError], None],
        record_start: str | None = None,
    ) -> None:
        """`on_error` hears of each file that can't be read. If it returns, the search goes on."""
        self._search, self._layout, self._on_error = search, layout, on_error
        self._failed: set[int] = set()
        self._are_lines = record_start is None
        if record_start is not None:
            checked(record_start)
        readers = []
        for number, file in enumerate(files):
            try:
                readers.append(RawLineReader(file, number, record_start))
            except KeyfoldError as error:
                self._fail(number, error)
        names = (f"({f.name})" if f.name == STANDARD_INPUT else f.name for f in files)
        self._names = [escaped(os.fsencode(name)) for name in names]
        self._tallied = layout.counts or layout.names_only
        self._context = None if self._tallied or layout.only_matching else layout.context
        before, after = self._context or (0, 0)
        mapper = partial(
            grep.mapper, search=search, before=before, after=after, are_lines=self._are_lines
        )
        self.flow: Frames = grep.scan(readers).then(
            Step(mapper, f"keeps the lines that {search.text}")
        )
        if self._tallied:
            self.flow = self.flow.then(Step(grep.counter, "counts them"))
        self.found, self._limit = False, limit

    def text(self, driver: Driver) -> Generator[bytes]:
        with closing(driver.stream(self.flow)) as blocks:
            frames = self._readable(block.frame() for block in blocks if block.rows)
            metrics = driver.stats.metrics
            for lines in self._tallies(frames) if self._tallied else self._lines(frames):
                if self._limit is not None:
                    lines = lines.head(self._limit - metrics["records_written"])
                metrics["records_written"] += len(lines)
                if len(lines):
                    yield restored(with_line_ends(lines))
                if metrics["records_written"] == self._limit:
                    return

    def _readable(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Each frame is of one file. Of a file that fails, those up to there are given."""
        for frame in frames:
            if (file := frame["file"][0]) in self._failed:
                continue
            if problem := frame["problem"][0]:
                self._fail(file, KeyfoldError(problem))
            else:
                yield frame.drop("problem")

    def _fail(self, file: int, error: KeyfoldError) -> None:
        self._failed.add(file)
        self._on_error(error)

    def _tallies(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.Series]:
        counts = Counter[int]()
        for frame in frames:
            counts.update(dict(frame.rows()))
        self.found = any(counts.values())
        named = dict(enumerate(self._names))
        if self._layout.names_only:
            yield pl.Series([name for file, name in named.items() if counts[file]])
        else:  # the count of a file that failed would be too low
            prefixes = {file: f"{name}:" * self._layout.names for file, name in named.items()}
            yield pl.Series([f"{prefixes[f]}{counts[f]}" for f in named if f not in self._failed])

    def _lines(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.Series]:
        for file, batches in groupby(frames, lambda frame: frame["file"][0]):
            last = None
            for frame in _shown(batches, *self._context or (0, 0)):
                lines = self._spelled(frame, self._names[file])
                if self._context:
                    gap = (frame["number"] != frame["number"].shift(fill_value=last) + 1).fill_null(
                        self.found
                    )
                    lines = ("--\n" + lines).zip_with(gap, lines)
                self.found, last = True, frame["number"][-1]
                yield lines

    def _spelled(self, frame: pl.DataFrame, name: str) -> pl.Series:
        line = pl.col("line")
        if self._layout.only_matching:
            parts = grep.searched(self._are_lines).str.extract_all(self._search.regex)
            frame = frame.with_columns(parts).explode("line").filter(line != "")
        mark = pl.when("matches").then(pl.lit(":")).otherwise(pl.lit("-"))
        prefix = [pl.lit(name), mark] * self._layout.names + [
            pl.col("number") + pl.col("inner"),
            mark,
        ] * self._layout.numbers
        return computed(frame.get_columns(), pl.concat_str(*prefix, line))


def _shown(batches: Iterable[pl.DataFrame], before: int, after: int) -> Iterator[pl.DataFrame]:
    """One file's matches and their context, under their true line numbers."""
    number = pl.col("number")
    offset, inner, last_shown, carried = 0, 0, 0, list[pl.DataFrame]()
    for batch in batches:
        frame = pl.concat([*carried, batch.with_columns(number + offset, pl.col("inner") + inner)])
        inner += batch["inner"][-1]
        offset += batch["number"][-1] - 1
        is_new = number.is_between(last_shown + 1, offset)
        shown = frame.filter(grep.is_near_a_match(before, after) & is_new)
        carried = [frame.filter(number.is_between(offset + 1 - max(before, after), offset))]
        if shown.height:
            last_shown = shown["number"][-1]
            yield shown
