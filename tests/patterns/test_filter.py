import csv
import os
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf
from keyfold.formats.parquet import ParquetReader

notes = st.sampled_from(["", "x^", "\ufeffa", " b ", "NA", "plain", "plain", 'q"\n,'])


@given(
    rows=st.lists(st.tuples(notes, st.integers(0, 9)), max_size=30),
    least=st.integers(0, 9),
    run=runs,
)
def test_columns_that_are_parsed_late_equal_a_plain_loops(save_rows, rows, least, run):
    data = kf.read(save_rows("in.csv", ["note", "n"], rows))
    data.filter(f"n >= {least}").write("o.csv", overwrite=True, **run)
    with Path("o.csv").open(newline="") as file:
        assert list(csv.reader(file))[1:] == [[note, str(n)] for note, n in rows if n >= least]


@pytest.mark.parametrize("condition", ["n > 1", kf.col("n") > 1, lambda row: row["n"] > 1])
def test_every_kind_of_condition_gives_the_same_without_a_shuffle(save, condition):
    data, stats = kf.read(save("in.csv", "n,s\n3,a\n1,b\n2.5,c\n")), {}
    found = data.filter(condition).select("S", "n").collect(engine="inline", stats=stats)
    assert (found.rows(), stats["records_shuffled"]) == ([("a", 3.0), ("c", 2.5)], 0)


def test_missing_depends_on_the_columns_type(save):
    data = kf.read(save("in.csv", "country,n\nNA,1\nDE,NA\n,2\n"))
    assert data.drop_missing().collect().rows() == [("NA", 1)]
    assert data.drop_missing("country").collect().height == 2


@given(
    rows=st.lists(st.tuples(maybe(st.integers(0, 3)), maybe(st.sampled_from("ab"))), max_size=30),
    run=runs,
)
def test_distinct_keeps_the_first_of_each_in_order(save_rows, rows, run):
    found = kf.read(save_rows("in.csv", ["n", "s"], rows)).distinct().collect(**run)
    assert found.rows() == list(dict.fromkeys(rows))


def test_distinct_needs_no_date_format(save):
    assert kf.read(save("in.csv", "d\n01/02/2024\n01/02/2024\n")).distinct().collect().height == 1


def test_a_sample_depends_on_the_seed_alone(save_rows):
    data = kf.read(save_rows("in.csv", ["n", "s"], [(n, "a\nb") for n in range(2000)]))
    data.write("in.parquet")

    def drawn(data, seed, **run):
        return data.filter("n % 2 = 0").sample(0.25, seed=seed).collect(**run)["n"].to_list()

    chosen = drawn(data, 1)
    assert (
        chosen == drawn(data, 1, split_size=700) == drawn(kf.read("in.parquet"), 1, split_size=3000)
    )
    assert 200 < len(chosen) < 300
    assert 35 < len(set(chosen) & set(drawn(data, 2))) < 90


def test_a_sample_takes_equal_rows_one_by_one():
    same = kf.from_data(["same"] * 1000)
    assert [len(list(same.sample(fraction))) for fraction in (0, 1)] == [0, 1000]
    assert 430 < len(list(same.sample(0.5))) < 570


def test_a_sample_of_a_join_does_not_depend_on_the_strategy():
    data = kf.from_data({"k": range(200)})
    first, second = (
        set(data.join(data, on="k", strategy=strategy).sample(0.5).collect(partitions=3)["k"])
        for strategy in ("replicated", "repartition")
    )
    assert first == second
    assert 70 < len(first) < 130


def test_grep_keeps_lines_or_rows():
    assert list(kf.from_data(["A cat", "cats"]).grep("CAT", word=True, ignore_case=True)) == [
        "A cat"
    ]
    rows = kf.from_data({"a": ["x", None, "1.5"], "b": [1.5, 105.0, None]})
    assert list(rows.grep("1.5", fixed=True, invert=True)) == [{"a": None, "b": 105.0}]
    with pytest.raises(kf.KeyfoldError, match="unclosed group"):
        rows.grep("(")


def test_rows_that_are_dropped_need_no_numbers(save):
    data = kf.read(save("in.csv", "kind,v\nw,on\nw,off\nw,on\nn,10\nn,9\n")).filter("kind = 'n'")
    assert data.summarize(m=kf.max("v"), s=kf.sum("v")).collect(split_size=5).rows() == [(10, 19)]


@pytest.mark.parametrize(
    ("condition", "batches"),
    [
        ("n >= 95", 1),
        ("95 <= n", 10),
        ("x between 10.5 and 25 and n <> 12", 2),
        ("day < '2024-01-05' and name = 'row 3'", 1),
        ("n < 5 or n > 95", 10),
        ("n > 1000", 0),
    ],
)
def test_parquet_is_read_only_where_a_row_can_match(monkeypatch, condition, batches):
    duckdb.sql(
        "select range n, range::double x, date '2024-01-01' + range::int as day,"
        " 'row ' || range as name from range(100)"
    ).pl().write_parquet("in.parquet", row_group_size=10)
    fetch, calls = ParquetReader.fetch, []
    monkeypatch.setattr(ParquetReader, "fetch", lambda *given: calls.append(1) or fetch(*given))
    size = max(os.path.getsize("in.parquet"), 3200) // 10 + 1
    found = kf.read("in.parquet").filter(condition).collect(split_size=size, stats=(stats := {}))
    assert found.rows() == duckdb.sql(f"from 'in.parquet' where {condition}").fetchall()
    assert (len(calls), stats["records_read"]) == (batches, 100)
