"""Where the records and fields of delimited text end, given its delimiter, quote and escape."""

import re
from functools import cached_property

import polars as pl

from keyfold.formats.lines import count


class Syntax:
    r"""Without an escape, it reads what Python's `csv` module reads in strict mode.

    An escape is Spark's: it counts before a quote, and inside quotes before itself. Where there are
    no quotes it is Hive's, and counts before the delimiter, a line break and itself.

    >>> Syntax(",", '"', "\\").fields(rb'C:\\,"say \"hi\", or ""ho"" \\"')
    [b'C:\\\\', b'say "hi", or "ho" \\']
    """

    def __init__(self, delimiter: str, quote: str, escape: str, spaced: bool = False) -> None:
        """An empty `quote` or `escape` is none. If `spaced`, a space follows each delimiter."""
        self.delimiter, self.quote, self.escape = (c.encode() for c in (delimiter, quote, escape))
        self.spaced = spaced
        d, q, e = (b"\\x%02x" % ord(c) if c else b"" for c in (delimiter, quote, escape))
        pair = b"|".join([q + q] * bool(q) + [e + rb"(?:\r\n|[\s\S])"] * bool(e))
        if quote:
            inside = rb"[^%s]*+%s" % (q + e, _repeated(rb"(?:%s)[^%s]*+" % (pair, q + e)))
            bare, unclosed = rb"(?!%s)[^%s\r\n]*+" % (q, d), q + inside
            escaped = rb"[%s]([%s])" % (q + e, q + e)
            regular = rb"%s[^%s]*(?:(?:%s)[^%s]*)*%s|[^%s\r\n]*" % (q, q + e, pair, q + e, q, q + d)
        else:
            inside = b"(?!)"
            bare = unclosed = _repeated(rb"[^%s\r\n]++|%s" % (d + e, pair or b"(?!)"))
            escaped, regular = rb"%s([%s\r\n])" % (e, e + d), rb"[^%s\r\n]*" % (d + e)
        gap = b" *+" * spaced
        field = rb"%s(?:%s|%s)" % (gap, q + inside + q, bare)
        # A file that `cat` has appended may start with a byte-order mark before a quote.
        mark = rb"(?>\xef\xbb\xbf(?=%s)|)" % q if quote else b""
        start = mark + _repeated(field + d)
        self.record = re.compile(rb"(%s%s)(?:\r\n?|\n|(?<![\r\n])\Z)" % (start, field))
        """Its first group is the record without its line end."""
        self._unfinished = rb"%s%s%s\Z" % (start, gap, unclosed)
        self._fields = rb"(?:\A%s|%s)%s(?:%s(%s)%s|(%s))" % (mark, d, gap, q, inside, q, bare)
        self._regular, self._escaped = f"(?:{regular.decode()})", escaped

    @cached_property
    def unfinished(self) -> re.Pattern[bytes]:
        """The start of a record, whose last field goes on in the next line."""
        return re.compile(self._unfinished)

    @cached_property
    def _field(self) -> re.Pattern[bytes]:
        return re.compile(self._fields)

    def __fingerprint__(self) -> object:
        return self.delimiter, self.quote, self.escape, self.spaced

    def is_plain(self, data: bytes) -> bool:
        """Whether every delimiter ends a field, and every line end a record."""
        special = self.quote or self.escape
        return not special or special not in data

    def regular_record(self, width: int) -> str:
        """A pattern, for Python and Polars, of a record that has quotes only around fields."""
        field = self._regular
        return rf"{field}(?:\x{ord(self.delimiter):02x}{field}){{{width - 1}}}"

    def width(self, record: bytes) -> int:
        """The number of its fields, without the memory that they would take."""
        if self.is_plain(record):
            return record.count(self.delimiter) + 1
        return sum(1 for _ in self._field.finditer(record))

    def fields(self, record: bytes) -> list[bytes]:
        if self.is_plain(record):
            fields = record.split(self.delimiter)
            return [field.lstrip(b" ") for field in fields] if self.spaced else fields
        found, quote, escape = self._field.findall(record), self.quote, self.escape
        if not escape or escape not in record:
            return [bare or quoted.replace(2 * quote, quote) for quoted, bare in found]
        if not quote:
            return [re.sub(self._escaped, rb"\1", bare) for _, bare in found]
        return [
            bare.replace(escape + quote, quote) or re.sub(self._escaped, rb"\1", quoted)
            for quoted, bare in found
        ]

    def ends_in_quotes(self, records: bytes) -> bool:
        """Whether regular records stop inside a quoted field."""
        quotes = count(records, self.quote.decode())
        if self.escape and self.escape in records:
            quotes -= records.replace(2 * self.escape, b"").count(self.escape + self.quote)
        return quotes % 2 == 1

    def without_escapes(self, records: bytes) -> bytes:
        """Regular records as Polars reads them, which knows only of quotes written twice."""
        if not self.escape or self.escape not in records:
            return records
        quote, escape = self.quote.decode(), self.escape.decode()
        text = pl.Series([records]).cast(pl.String)
        text = text.str.replace_many([2 * escape, escape + quote], [2 * escape, 2 * quote])
        if 2 * self.escape in records:
            part, is_inside = pl.first(), pl.int_range(pl.len()) % 2 == 1
            single = pl.when(is_inside).then(part.str.replace_many([2 * escape], [escape]))
            parts = text.str.split(quote).explode().to_frame()
            text = parts.select(single.otherwise(part).str.join(quote)).to_series()
        return bytes(text.cast(pl.Binary).item())

    def advice_on(self, record: bytes) -> str:
        """The option that a broken record may need."""
        if not self.quote:
            return ""
        if not self.escape and b"\\" + self.quote in record:
            return "If a backslash comes before each quote inside a field, add --escape '\\'."
        if self.quote in record:
            return "If a quote is only a character in this file, add --quote none."
        if re.search(rb"(?:\A|%s) *'" % re.escape(self.delimiter), record):
            return """If fields have single quotes around them, add --quote "'"."""
        return ""


def _repeated(pattern: bytes) -> bytes:
    """Possessive, so that it takes no memory for backtracking. Before Python 3.11.5, a repetition
    that fails halfway loses its place unless another branch is tried."""
    return rb"(?:%s|(?!))*+" % pattern
