"""Text search. It is map-only: each mapper emits its matching lines, and their neighbours."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

import polars as pl

from keyfold.formats.escaping import escaped
from keyfold.formats.patterns import checked
from keyfold.formats.raw_lines import COLUMNS, FILE, LINE, PROBLEM, RawLineReader
from keyfold.plan.computations import Computation
from keyfold.runtime.context import Context
from keyfold.runtime.scan import FileScan, Projection, ScanOptions
from keyfold.runtime.stage import Flow, Frames
from keyfold.types.columns import Columns, Shape
from keyfold.types.views import Form, View
from keyfold.wording import counted


@dataclass(frozen=True)
class Search:
    regex: str
    invert: bool
    text: str
    """Completes "keeps the lines that ..."."""

    @classmethod
    def of(
        cls,
        patterns: Sequence[str],
        *,
        fixed: bool,
        ignore_case: bool,
        word: bool,
        whole_line: bool,
        invert: bool,
    ) -> "Search":
        """A search for any of the patterns. Of fixed ones, the longest match is found."""
        patterns = [escaped(text.encode(errors="surrogateescape")) for text in patterns]
        longest_first = sorted(patterns, key=len, reverse=True)
        choices = map(pl.escape_regex, longest_first) if fixed else map(checked, patterns)
        regex = "|".join(f"(?:{choice})" for choice in choices)
        if whole_line or word:
            regex = (
                f"^(?:{regex})$" if whole_line else rf"\b{{start-half}}(?:{regex})\b{{end-half}}"
            )
        text = f"{'do not ' * invert}match {' or '.join(patterns)}"
        return cls(checked("(?i)" * ignore_case + regex), invert, text)


def mapper(
    frames: Iterator[pl.DataFrame],
    context: Context,
    *,
    search: Search,
    before: int,
    after: int,
    are_lines: bool,
) -> Iterator[pl.DataFrame]:
    """Lines are numbered within their batch, and a missing line after its last gives its length.

    The lines at a batch's ends go along too: they may be the context of another's match.
    Records of several lines are numbered likewise, and `inner` counts the line ends within those
    before each.
    """
    number, matches = pl.col("number"), pl.col("matches")
    near = (number <= after) | (number > pl.len().cast(pl.Int64) - 1 - before) | matches
    if before or after:
        near |= is_near_a_match(before, after)
    line = pl.col(LINE)
    ends = pl.lit(0, pl.Int64) if are_lines else line.str.count_matches("\n").cast(pl.Int64)
    for frame in filter(len, frames):
        kept = frame.select(
            number=pl.int_range(1, pl.len() + 1),
            line=line,
            matches=searched(are_lines).str.contains(search.regex) != search.invert,
            inner=ends.cum_sum() - ends,
        ).filter(near)
        inner = 0 if are_lines else frame.select(ends.sum()).item()
        end = pl.DataFrame([(frame.height + 1, None, None, inner)], kept.schema, orient="row")
        yield kept.vstack(end).with_columns(
            file=pl.lit(frame[FILE][0], pl.UInt32), problem=pl.lit(frame[PROBLEM][0], pl.String)
        )


def searched(are_lines: bool) -> pl.Expr:
    """The text without the carriage returns at its lines' ends."""
    text = pl.col(LINE).str.strip_suffix("\r")
    return text if are_lines else text.str.replace_all("\r\n", "\n", literal=True)


def is_near_a_match(before: int, after: int) -> pl.Expr:
    number = pl.col("number")
    match = pl.when("matches").then(number)
    is_near = (number - match.forward_fill() <= after) | (match.backward_fill() - number <= before)
    return is_near.fill_null(False)


def counter(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    """The combiner, when only the number of matching lines is wanted."""
    totals = pl.col("matches").sum(), pl.col("problem").first()
    return (frame.group_by("file").agg(totals) for frame in frames)


def scan(readers: Sequence[RawLineReader]) -> Frames:
    projections = [Projection(reader, {name: (name,) for name in COLUMNS}) for reader in readers]
    size = sum(reader.size for reader in readers)
    description = f"{counted(len(readers), 'file')}, {size:,} bytes"
    return Flow(FileScan(description, projections, ScanOptions(COLUMNS)))


@dataclass(frozen=True)
class InAnyColumn(Computation):
    """The condition of `Dataset.grep`."""

    search: Search
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"the values {self.search.text}"

    def resolved(self, columns: Columns, shape: Shape) -> Computation:
        return InAnyColumn(self.search, columns.names)

    @property
    def views(self) -> Set[View]:
        return {View(name, Form.TEXT) for name in self.names}

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        found = pl.repeat(False, frame.height, eager=True)
        for view in self.views:
            found |= frame[view.name].str.contains(self.search.regex).fill_null(False)
        return found != self.search.invert
