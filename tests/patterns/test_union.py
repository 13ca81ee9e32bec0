from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf

pytestmark = pytest.mark.filterwarnings("ignore::keyfold.KeyfoldWarning")

CELLS = [
    ["1", "-20"],
    ["2.50"],
    ["007"],
    ["9007199254740993"],
    ["2025-01-31"],
    ["2025-01-31 10:00"],
    ["true"],
    ["word"],
    ["NA"],
    [None],
    [],
]


@given(st.lists(st.sampled_from(CELLS), min_size=2, max_size=3))
def test_a_union_of_csv_files_equals_reading_them_together(save_rows, columns):
    names = [
        save_rows(f"{n}.csv", ["v", "file"], [(cell, n) for cell in cells])
        for n, cells in enumerate(columns)
    ]
    union, together = kf.Dataset.union(*map(kf.read, names)), kf.read(names)
    assert repr(union.collect().rows()) == repr(together.collect().rows())
    counts = (data.summarize(by="v", n=kf.count()).collect().rows() for data in (union, together))
    assert repr(next(counts)) == repr(next(counts))


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (1, 2.5, [1.0, 2.5]),
        (2**53 + 1, 2.0, [2**53 + 1, 2]),
        (1, Decimal("0.25"), [Decimal("1.00"), Decimal("0.25")]),
        (1, "007", ["1", "007"]),
        (None, date(2025, 1, 1), [None, date(2025, 1, 1)]),
        (date(2025, 1, 1), datetime(2025, 1, 1, 9), [datetime(2025, 1, 1, h) for h in (0, 9)]),
        ([1], [0.5], [[1.0], [0.5]]),
        (2**53 + 1, 0.5, [2**53 + 1, 0.5]),
    ],
)
def test_types_are_widened_without_loss(one, other, expected):
    first, second = (kf.from_data(pl.DataFrame({"v": [value]})) for value in (one, other))
    for union in first.union(second), first.union(second).cache():
        assert repr([row["v"] for row in union]) == repr(expected)


def test_a_key_needs_one_type():
    union = kf.from_data({"v": [1]}).union(kf.from_data({"v": [date(2025, 1, 1)]}))
    with pytest.raises(kf.KeyfoldError, match="whole numbers in input 1 and dates in input 2"):
        union.summarize(by="v", n=kf.count()).collect()


def test_columns_are_matched_by_name_and_written_as_they_were_read(save):
    first, second = kf.read(save("a.csv", "k,n\na,1.50\n")), kf.read(save("b.csv", "N,k\n02,b\n"))
    first.union(kf.read(save("none.csv", "")), second, first).write("out.csv")
    assert Path("out.csv").read_text() == "k,n\na,1.50\nb,02\na,1.50\n"


def test_a_column_that_an_input_lacks_is_an_error_if_it_is_used():
    first, second = kf.from_data({"k": [1], "n": [2]}), kf.from_data({"k": [3]})
    with pytest.raises(kf.KeyfoldError, match="Input 2 of the union has no column 'n'"):
        first.union(second).collect()
    assert first.union(second).select("k").collect().rows() == [(1,), (3,)]
    assert first.union(second.with_columns(n="NULL")).collect().rows() == [(1, 2), (3, None)]


def test_each_input_keeps_its_way_of_being_read(save):
    european = kf.read(
        save("a.csv", "day;n\n01/02/2025;1,5\n01/02/2025;bad\n"),
        date_format="%d/%m/%Y",
        decimal_comma=True,
        bad_records="skip",
    )
    american = kf.read(save("b.csv", "day,n\n01/02/2025,2.25\n"), date_format="%m/%d/%Y")
    totals = european.union(american).summarize(by=kf.month("day"), n=kf.sum("n"))
    assert totals.collect().rows() == [("2025-01", 2.25), ("2025-02", 1.5)]
    save("b.csv", "day,n\n01/02/2025,worse\n")
    with pytest.raises(kf.KeyfoldError, match=r"b\.csv, line 2"):
        totals.collect()
    with pytest.raises(kf.KeyfoldError, match=r"b\.csv, line 2"):
        list(european.union(american).map(lambda row: 1 / (row["n"] != "worse")))


def test_json_records_keep_their_keys(save):
    first = kf.read(save("a.jsonl", '{"a":1,"u":{"x":1}}\n'))
    second = kf.read(save("b.jsonl", '{"b":[1],"a":2.50}\n'))

    def lines(data):
        data.write("out.jsonl", overwrite=True)
        return Path("out.jsonl").read_text().split()

    assert lines(first.union(second)) == ['{"a":1,"u":{"x":1}}', '{"b":[1],"a":2.50}']
    marked = first.with_columns(a="0").union(second.with_columns(a="1"))
    assert [dict(row) for row in marked] == [{"a": 0, "u": {"x": 1}}, {"a": 1, "b": [1]}]
    assert lines(first.select("a").union(second.select("a"))) == ['{"a":1}', '{"a":2.50}']
    assert [row["u"] for row in second.union(first)] == [None, {"x": 1}]
    assert first.union(second).select("u.x", "b").collect().rows() == [(1, None), (None, [1])]
    assert list(first.select("a").union(kf.from_data({"a": [3]}))) == [{"a": 1}, {"a": 3}]


def test_python_objects_are_unchanged():
    numbers = kf.from_data([1])
    whole, halves = (numbers.map_reduce(lambda n, by=by: [("k", n * by)]) for by in (1, 0.5))
    assert repr(list(whole.union(halves))) == repr([("k", 1), ("k", 0.5)])
    records = numbers.map(lambda n: {"a": n}).union(numbers.map(lambda n: {"b": {n}}))
    assert list(records) == [{"a": 1}, {"b": {1}}]
    assert records.select("a").collect().rows() == [(1,), (None,)]


def test_a_limit_reads_no_more_inputs_than_it_needs_and_changes_no_type(save):
    union = kf.read(save("a.csv", "n\n1\n2\n")).union(kf.read(save("b.csv", "n\n0.5\n1,1\n")))
    assert repr(union.limit(1).collect().rows()) == "[(1.0,)]"
    assert union.limit(3).collect().rows() == [(1,), (2,), (0.5,)]
    with pytest.raises(kf.KeyfoldError, match=r"b\.csv, line 3"):
        union.limit(4).collect()


def test_text_output_in_two_notations_gets_a_warning(save):
    german = kf.read(save("de.csv", "k;n\na;1.000\n"), decimal_comma=True)
    with pytest.warns(kf.KeyfoldWarning, match="spell numbers or dates in different ways"):
        german.union(kf.read(save("us.csv", "k,n\nb,1.000\n"))).write("out.csv")
