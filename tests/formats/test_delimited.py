import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keyfold as kf

cells = st.text('ab ,"\n\r\té\0', max_size=5) | st.sampled_from(["x^", "a,b\nc,d\n"])
TEXT = {"a": "text", "b": "text"}


def by_csv_module(text):
    """The rows after the header, or None if the text is malformed."""
    lines = io.StringIO(text, newline="").readlines()
    reader, rows, start = csv.reader(lines, strict=True), [], 0
    try:
        for fields in reader:
            if "".join(lines[start : reader.line_num]).strip(" \t\r\n,"):
                rows.append(tuple(field or None for field in fields))
            start = reader.line_num
    except csv.Error:
        return None
    return rows[1:] if all(len(row) == 2 for row in rows) else None


@given(
    rows=st.lists(st.tuples(cells, cells), max_size=8),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    mark=st.sampled_from(["", "\ufeff"]),
    split_size=st.integers(1, 40),
)
def test_any_split_reads_what_the_csv_module_wrote(save, rows, quoting, mark, split_size):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([("a", "b"), *rows])
    data = kf.read(save("in.csv", mark + text.getvalue()), types=TEXT)
    assert data.collect(split_size=split_size).rows() == by_csv_module(text.getvalue())


@settings(max_examples=settings().max_examples * 5)
@given(
    pieces=st.lists(st.sampled_from([*'x,"\n\r ', "1,2\n", '"y",', '5" z,w\r\n']), max_size=10),
    split_size=st.sampled_from([3, 8, 1000]),
)
def test_arbitrary_text_is_read_or_refused_as_the_csv_module_does(save, pieces, split_size):
    text = "a,b\n" + "".join(pieces)
    data = kf.read(save("in.csv", text), types=TEXT, skip_rows=0)  # or "a,b" may pass for a title
    if (expected := by_csv_module(text)) is None:
        with pytest.raises(kf.KeyfoldError, match=r"in\.csv, line"):
            data.collect(split_size=split_size)
    else:
        assert data.collect(split_size=split_size).rows() == expected


@pytest.mark.parametrize("odd", ["1,2", "1,2,3,4", "1,2,3,", ",,,4", "1,2,3,4\n1,2", "1,\0,3,\0"])
@pytest.mark.parametrize("split_size", [100_000, None])
def test_a_ragged_row_is_found_even_among_unused_columns(save, odd, split_size):
    good = "10,,30\n" * 50_000
    data = kf.read(save("in.csv", f"a,b,c\n{good}{odd}\n{good}")).summarize(s=kf.sum("a"))
    with pytest.raises(kf.KeyfoldError, match=r"(?s)fields, but the first has 3.*line 50002"):
        data.collect(split_size=split_size)


def test_line_numbers_count_the_newlines_inside_quotes(save):
    data = kf.read(save("in.csv", "a,b\n" + '1,"x\ny"\n' * 10 + "oops,z\n"))
    with pytest.raises(kf.KeyfoldError, match="line 22: oops,z"):
        data.summarize(s=kf.sum("a")).collect(split_size=5)


def test_blank_rows_are_skipped_and_counted(save):
    stats = {}
    found = kf.read(save("in.csv", 'a,b\n1,2\n\n,\n"",\n')).collect(stats=stats)
    assert (found.rows(), stats["blank_rows"]) == ([(1, 2), (None, None)], 2)


def test_the_reading_options(save):
    name = save("in.txt", "é|-999\nü|2\n".encode("cp1252"))
    found = kf.read(name, delimiter="|", encoding="cp1252", header=False, null="-999").collect()
    assert found.to_dict(as_series=False) == {"column_1": ["é", "ü"], "column_2": [None, 2]}


def test_bytes_that_are_not_utf8_name_the_flag(save):
    with pytest.raises(kf.KeyfoldError, match=r"(?s)line 3.*--encoding"):
        kf.read(save("in.csv", b"a,b\nx,1\n\xe9,2\n")).collect()
