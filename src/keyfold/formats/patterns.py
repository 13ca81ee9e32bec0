"""Lines of text as columns, from the named groups of a regular expression."""

from collections.abc import Sequence

import polars as pl

from keyfold.errors import BadRecord, UsageError
from keyfold.formats.chunks import Chunk
from keyfold.formats.reader import Batch
from keyfold.formats.text import LINE, TextReader
from keyfold.storage.files import InputFile
from keyfold.types.views import frame_of
from keyfold.wording import excerpt

_QUOTED = r'(?:[^"\\]|\\.)*'
BUILT_IN = {
    # The common and the combined format. Servers log broken requests, and cut long lines short.
    "apache": r"^(?P<ip>\S+) \S+ (?P<user>\S+) \[(?P<time>[^\]]+)\] "
    rf'"(?:(?P<method>[A-Z]+) (?P<path>\S+) (?P<protocol>HTTP/[0-9.]+)|{_QUOTED})" '
    r"(?P<status>[0-9]{3}|-) (?P<bytes>[0-9]+|-)"
    rf'(?: "(?P<referrer>{_QUOTED})" "(?P<agent>{_QUOTED}))?'
}


def checked(regex: str) -> str:
    """Refuse a broken regular expression, before there is any text to try it on."""
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.PolarsError as error:
        lines = str(error).splitlines()
        reason = next((line for line in lines if line.startswith("error: ")), lines[0])
        advice = "\nMatch the characters themselves: ^\\S, say, in place of ^(?!\\s)."
        raise UsageError(
            f"{excerpt(regex)} is no valid regular expression: "
            f"{excerpt(reason.removeprefix('error: '))}." + advice * ("look-around" in reason)
        ) from None
    return regex


class PatternReader(TextReader):
    def __init__(
        self, file: InputFile, pattern: str, skip_rows: int | None, record_start: str | None = None
    ) -> None:
        super().__init__(file, skip_rows, record_start)
        self.regex = checked(BUILT_IN.get(pattern, pattern))
        self.layout = self.layout and ("pattern", self.regex)
        groups = pl.Series([""]).str.extract_groups(self.regex).struct.fields
        self.columns = {name: pl.String() for name in groups if not name.isdigit()}
        self.untyped = frozenset(self.columns)
        if not self.columns:
            raise UsageError(
                "--pattern needs a named group for each column, such as (?P<status>\\d+), "
                f"or one of these names: {', '.join(BUILT_IN)}."
            )

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        lines = super().parse(chunk, [LINE])
        # A blank line is added, since Polars would copy a lone long one in every operation.
        text = lines.frame[LINE].append(pl.Series([""]))
        good = text.str.contains(r"\S")
        chunk.blank_rows = lines.frame.height - int(good.sum())
        groups = text.str.extract_groups(self.regex).struct.unnest()
        empty = (groups.select(pl.all_horizontal(pl.all().is_null())).to_series() & good).arg_true()
        failed = empty.filter(~text.gather(empty).str.contains(self.regex))
        noun = "line" if self.record_start is None else "record"
        for row in failed:
            chunk.reject(BadRecord(f"This {noun} doesn't match --pattern.", lines.locate(row)))
        kept = (good := good.scatter(failed, False)).arg_true()
        columns = {name: groups[name].replace(["", "-"], None).filter(good) for name in names}
        return Batch(frame_of(columns, len(kept)), lambda row: lines.locate(kept[row]))
