"""The line splitter against Python's own splitting, in each of its variations."""

import random

import polars as pl
import pytest

from keyfold.formats.escaping import restored
from keyfold.formats.lines import Decoding, LineEnds, Lines, without_lone_returns

STARTS = [b"", b"", b"x^", b"\x1f\x8b", b"\xef\xbb\xbf"]
PLAIN = [b"\n", b"\n", b"a", b'"', b"\0", b"\t"]
ODD = [b"\r", b"\r\n", "é".encode(), b"\xff", b"\xc3", "\U0010ff41".encode(), b"\xed\xa0\x80"]


def split(data, ends):
    if ends is not LineEnds.LINE_FEED:
        return data.splitlines()
    return data.removesuffix(b"\n").split(b"\n") if data else []


def valid(line):
    return line if line.decode(errors="ignore").encode() == line else None


def encoded(line, decoding):
    if decoding is Decoding.LATIN_1:
        return line.encode("latin-1")
    if decoding is Decoding.ESCAPED:
        return restored(line.encode())
    return None if line is None else line.encode()


@pytest.mark.parametrize("ends", LineEnds)
@pytest.mark.parametrize("decoding", Decoding)
def test_every_form_has_the_lines_that_python_finds(ends, decoding):
    chance = random.Random(1)
    for _ in range(200):
        pieces = PLAIN + chance.sample(ODD, chance.randrange(3))
        data = chance.choice(STARTS) + b"".join(chance.choices(pieces, k=chance.randrange(12)))
        if ends is LineEnds.LF_OR_CRLF:
            data = without_lone_returns(data)
        lines, expected = Lines(data, ends, decoding), split(data, ends)
        assert (len(lines), lines.as_bytes()) == (len(expected), expected)
        assert lines.with_line_feeds() == b"".join(line + b"\n" for line in expected)
        if decoding is Decoding.UTF_8:
            expected = list(map(valid, expected))
        assert [encoded(line, decoding) for line in lines.column] == expected


@pytest.mark.parametrize("rows", [[], [0, 999], [3, 1000], range(60_000)])
def test_some_of_many_lines_are_taken(rows):
    lines = Lines(b"".join(b"%d\r\n" % n for n in range(60_000)))
    assert lines.take(pl.Series(rows, dtype=pl.UInt32)).to_list() == list(map(str, rows))
    assert len(lines) == 60_000
