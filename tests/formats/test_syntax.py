"""--quote and --escape."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keyfold as kf
from keyfold.formats import rows
from keyfold.formats.delimited import DelimitedReader

TEXT = {"a": "text", "b": "text"}
cells = st.text("xy ,\"'\\\n\ré", max_size=6)
tables = st.lists(st.tuples(cells.map("k{}".format), cells), max_size=8)
split_sizes = st.integers(1, 40) | st.none()


def as_spark_writes(cell, quote, escape):
    """Escapes are doubled only inside quotes."""
    if not any(c in cell for c in f"{quote},\r\n"):
        return cell
    return quote + "".join(escape * (c in (quote, escape)) + c for c in cell) + quote


def read(name, split_size=None, **options):
    found = kf.read(name, types=TEXT, **options).collect(split_size=split_size)
    return [tuple(cell or "" for cell in row) for row in found.rows()]


@settings(max_examples=settings().max_examples * 2)
@given(tables, st.sampled_from(['"\\', "'\\", '""', "''", "\"'"]), split_sizes)
def test_any_split_reads_escaped_quotes(save, table, marks, split_size):
    lines = (",".join(as_spark_writes(cell, *marks) for cell in row) + "\n" for row in table)
    name = save("in.csv", "a,b\n" + "".join(lines))
    assert read(name, split_size, quote=marks[0], escape=marks[1]) == table


@given(tables, split_sizes)
def test_without_quotes_an_escape_protects_delimiters_and_line_breaks(save, table, split_size):
    text = io.StringIO()
    dialect = {"quoting": csv.QUOTE_NONE, "quotechar": None, "escapechar": "\\"}
    csv.writer(text, **dialect).writerows([("a", "b"), *table])
    assert read(save("in.csv", text.getvalue()), split_size, quote="none", escape="\\") == table


@pytest.mark.parametrize(
    ("options", "line", "row"),
    [
        (
            {"escape": "\\"},
            r'\\host\dir\,"5\" \\ \x, ""y"""',
            ("\\\\host\\dir\\", '5" \\ \\x, "y"'),
        ),
        ({"quote": "'"}, "5\",'it''s,\n\"'", ('5"', "it's,\n\"")),
        ({"quote": "none"}, '"a,b"', ('"a', 'b"')),
    ],
)
def test_regular_rows_stay_with_the_fast_parser(save, monkeypatch, options, line, row):
    monkeypatch.delattr(DelimitedReader, "_parse_irregular")
    assert read(save("in.csv", "a,b\n" + f"{line}\n" * 99), 200, **options) == [row] * 99


def test_an_escaped_quote_needs_no_quotes_around_it(save):
    assert read(save("in.csv", 'a,b\n\\"x\\",\\"\n'), escape="\\") == [('"x"', '"')]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (r'1,"say \"hi\" now"', "--escape"),
        (r'1,"a 5\", or so"', "--escape"),
        (r'1,"5\""', "--escape"),
        ('1,"Big" Day', "--quote none"),
        ('1,"Big Day', "--quote none"),
        ("1,'x, y'", '--quote "\'"'),
    ],
)
def test_a_broken_row_names_the_likely_option(save, line, advice):
    with pytest.raises(kf.KeyfoldError, match=rf"(?s)line 4.*{advice}"):
        read(save("in.csv", f"a,b\n0,x\n0,y\n{line}\n2,z\n"))


def test_the_quote_is_not_the_delimiter(save):
    with pytest.raises(kf.KeyfoldError, match="must differ from the delimiter"):
        read(save("in.csv", "a;b\n"), quote=";", delimiter=";")


@pytest.mark.parametrize("split_size", [4, None])
@pytest.mark.parametrize("irregular", ["", '7\t3" nail\n'])
def test_a_quoted_field_that_swallows_rows_gets_a_warning(save, split_size, irregular):
    text = 'a\tb\n0\tx\n1\t"Big Day\n2\tQuiet\n3\tPipe 5"\n4\t"Again\n5\t9"\n' + irregular
    with pytest.warns(kf.KeyfoldWarning, match=r"(?s)line 3: 1.*1 more line.*--quote none"):
        assert len(read(save("in.tsv", text), split_size)) == 3 + bool(irregular)
    assert read("in.tsv", split_size, quote="none") == [
        tuple(line.split("\t")) for line in text.splitlines()[1:]
    ]


@pytest.mark.filterwarnings("error")
def test_a_quoted_field_of_several_lines_is_no_cause_for_a_warning(save):
    assert read(save("in.tsv", 'a\tb\n1\t"x\ny\t\tz"\n')) == [("1", "x\ny\t\tz")]
    assert read(save("in.csv", 'a,b\n1,"Dear Al,\n"\n2,"x\ny, z"\n'))[1] == ("2", "x\ny, z")


@pytest.mark.parametrize("split_size", [500, None])
def test_the_rows_after_an_unclosed_quote_are_rows(save, split_size):
    name = save("in.csv", 'a,b\n1,"open\n' + "2,x\n" * 3000)
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1 bad record"):
        assert read(name, split_size, bad_records="skip") == [("2", "x")] * 3000


def test_an_unclosed_quote_is_not_followed_past_the_longest_record(save, monkeypatch):
    monkeypatch.setattr(rows, "LONGEST_RECORD", 1000)
    with pytest.raises(kf.KeyfoldError, match=r"(?s)longer than.*line 2.*--quote none"):
        read(save("in.csv", 'a,b\n1,"open\n' + "2,x\n" * 3000), 500)
