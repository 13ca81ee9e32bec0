"""How a delimited file was saved, judged by its first lines. What is in doubt is never guessed."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from keyfold.errors import KeyfoldError, UsageError
from keyfold.formats.lines import first_line_of, line_breaks
from keyfold.formats.syntax import Syntax
from keyfold.options import ReadOptions
from keyfold.storage.files import InputFile
from keyfold.types.kinds import MISSING_WORDS
from keyfold.types.numerals import Notation
from keyfold.wording import printable

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}
_ROWS_IN_A_SAMPLE, _MOST_TITLES = 200, 30
FOR_EXCEL = re.compile(r'"?sep=([\t -!#-~])"?(?:\1|[,;\s])*', re.IGNORECASE)
_FIGURE = re.compile(r"[-+]?\.?\d[-+.,:/\d\sTZeE]*")
"""A number, date or time."""
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)


class Dialect(NamedTuple):
    syntax: Syntax
    lines_above: int
    notation: Notation
    doubtful_header: bool
    """The rows above it might be records, or the real header."""

    @property
    def delimiter(self) -> str:
        return self.syntax.delimiter.decode()

    def inferred(self) -> list[str]:
        return [
            f"{_DELIMITERS.get(self.delimiter, repr(self.delimiter))} between fields"
            + ", each with a space" * self.syntax.spaced,
            *["decimal commas"] * (self.notation == Notation.LIKELY_COMMA),
        ]

    def looks_like_totals(self, line: str) -> bool:
        label, *figures = [
            c for field in line.split(self.delimiter) if (c := field.strip("\"' "))
        ] or [""]
        return bool(_TOTAL.fullmatch(label) and figures and all(map(_is_figure, figures)))


class _SampleRow(NamedTuple):
    line: int
    cells: list[str]
    after_gap: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class _Candidate(NamedTuple):
    """The lines as one delimiter reads them."""

    delimiter: str
    rows: list[_SampleRow]
    """From the header on."""
    broken: bool

    @property
    def fit(self) -> float:
        """The share of rows that are as wide as the first, if there are columns to speak of."""
        widths = [len(row.cells) for row in self.rows] or [0]
        return (widths[0] > 1) * widths.count(widths[0]) / (len(widths) + self.broken)


def sniff(head: bytes, file: InputFile, options: ReadOptions) -> Dialect:
    lines = [line.decode(errors="replace") for line in head.splitlines(keepends=True)]
    quote = options.quote
    escape = options.escape if options.escape and options.escape != quote else ""
    told = FOR_EXCEL.fullmatch(lines[0]) if lines else None
    lines = ["\n", *lines[1:]] if told else lines
    usual, text = "\t" if file.format == "tsv" else ",", "".join(lines)
    given = options.delimiter or (told and told[1])
    others = (d for d in _DELIMITERS if d != usual and d in text)
    candidates = [d for d in ([given] if given else [usual, *others]) if d not in (quote, escape)]
    if not candidates:
        raise UsageError("--quote and --escape must differ from the delimiter.")
    titles = options.header and options.skip_rows is None
    syntaxes = (Syntax(d, quote, escape, spaced=d != " ") for d in candidates)
    table = _best([_table(text.encode(), syntax, titles) for syntax in syntaxes], file)
    delimiter, first = table.delimiter, table.rows[0].line if table.rows else int(bool(told))
    header = "".join(lines[first : first + 1]).rstrip(f"\r\n{delimiter}")
    unquoted = "_".join(header.split(quote)[::2]) if quote else header
    spaced = delimiter != " " and 0 < unquoted.count(delimiter) == unquoted.count(f"{delimiter} ")
    above = [line for line in lines[:first] if line.strip(f" \t\r\n{delimiter}")]
    is_doubtful = len(above) > 1 or any(_may_be_a_header(line, table) for line in above)
    return Dialect(Syntax(delimiter, quote, escape, spaced), first, _notation(table), is_doubtful)


def _may_be_a_header(title: str, table: _Candidate) -> bool:
    """Whether a title may name a file's only column, whose values hold the delimiter.

    It is surely a title if delimiters pad it, or a blank line parts it from a table with records.
    """
    header, *records = table.rows
    return table.delimiter not in title and not (header.after_gap and records)


def notation_of(head: bytes, syntax: Syntax) -> Notation:
    """That of a file whose syntax is known, and whose first line is its header."""
    if syntax.delimiter == b",":
        return Notation.PLAIN
    if syntax.delimiter != b";" and b"," not in head:
        return Notation.EITHER
    return _notation(_table(head.decode(errors="replace").encode(), syntax, titles=False))


def _notation(table: _Candidate) -> Notation:
    if table.delimiter == ",":
        return Notation.PLAIN
    figures = (cell for row in table.rows for cell in row.cells if cell[-1:].isdigit())
    return Notation.of(figures, table.delimiter)


def _best(tables: list[_Candidate], file: InputFile) -> _Candidate:
    """The first is the usual one. It is also the answer for a file of one column."""
    fitting = [table for table in tables if table.fit >= 0.5]
    if not fitting:
        return next((t for t in tables if t.rows and not t.broken and t.fit), tables[0])
    top = min(table.rows[0].line for table in fitting)
    fitting = [table for table in fitting if table.rows[0].line == top or table.fit == 1]
    best, *others = sorted(fitting, key=lambda table: (-table.fit, table.rows[0].line))
    rivals = [t for t in others if (t.fit, t.rows[0].line) == (best.fit, best.rows[0].line)]
    if rivals and not (file.format == "tsv" and best is tables[0]):
        raise KeyfoldError(
            f"The fields of {printable(file.name)} could be separated by "
            f"{_DELIMITERS[best.delimiter]} or by {_DELIMITERS[rivals[0].delimiter]}.\n"
            "Say which with --delimiter."
        )
    return best


def _table(sample: bytes, syntax: Syntax, titles: bool) -> _Candidate:
    rows, at, line, gap, broken = list[_SampleRow](), 0, 0, False, False
    while at < len(sample) and len(rows) < _ROWS_IN_A_SAMPLE:
        if found := syntax.record.match(sample, at):
            cells = [field.decode().strip() for field in syntax.fields(found[1])]
            if found[1].strip(b" \t" + syntax.delimiter):
                rows.append(_SampleRow(line, cells, gap))
            at, line, gap = found.end(), line + 1 + line_breaks(found[1]), not any(cells)
        elif rows and syntax.unfinished.match(sample, at):  # the sample ends inside a record
            break
        else:
            text, broken = first_line_of(sample, at), True
            rows = rows or [_SampleRow(line, [text.decode()], gap)]
            at, line = at + len(text), line + 1
    header = _header(rows) if titles and rows else 0
    return _Candidate(syntax.delimiter.decode(), rows[header:], broken)


def _header(rows: Sequence[_SampleRow]) -> int:
    """The first row, unless it has gaps and a later one is plainly the header."""
    cells_by_width = Counter(len(row.cells) for row in rows for _ in row.cells)
    width = max(cells_by_width, key=lambda width: (cells_by_width[width], width))
    wide = [row for row in rows if len(row.cells) == width]
    used = [column for column in range(1, width) if any(row.cells[column] for row in wide)]
    complete = (
        index
        for index, row in enumerate(islice(rows, _MOST_TITLES))
        if len(row.cells) == width and all(row.cells[column] for column in used)
    )
    if not (index := next(complete, 0)):
        return 0
    header, below = rows[index], [row for row in wide if row.line > rows[index].line]
    if any(row.filled >= header.filled for row in rows[:index]):
        return 0
    scanty = all(2 * row.filled <= max(width, 2) for row in rows[:index])
    set_apart = header.after_gap and not any(row.after_gap for row in below[:1])
    names_figures = not any(map(is_value, header.cells)) and any(
        _are_figures([row.cells[column] for row in below]) for column in range(width)
    )
    return index if scanty + set_apart + names_figures >= 2 else 0


def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell))


def is_value(cell: str) -> bool:
    return bool(cell and (_is_figure(cell) or cell.lower() in MISSING_WORDS))


def _are_figures(cells: list[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
    return 2 * sum(map(_is_figure, present)) > len(present)
