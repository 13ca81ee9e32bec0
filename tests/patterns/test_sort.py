import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf
from keyfold.cli.main import main

words = st.sampled_from(["a", "ab", "B", "é", "z" * 40, "z" * 41, "a\0"])
numbers = st.sampled_from([-1e300, -2.5, -0.0, 0.0, 9, 10, float("inf")])
days = st.dates(date(1969, 12, 30), date(1970, 1, 2))


@given(
    rows=st.lists(st.tuples(maybe(words), maybe(numbers), maybe(days)), max_size=25),
    order=st.dictionaries(st.sampled_from([0, 1, 2]), st.booleans(), min_size=1),
    run=runs,
)
def test_a_sort_equals_pythons_stable_one(save_rows, rows, order, run):
    rows = [(*row, number) for number, row in enumerate(rows)]
    data = kf.read(save_rows("in.csv", ["c0", "c1", "c2", "id"], rows))
    for n, descends in reversed(order.items()):
        present = [row for row in rows if row[n] is not None]
        missing = [row for row in rows if row[n] is None]
        rows = sorted(present, key=lambda row: row[n], reverse=descends) + missing
    result = data.sort([f"c{n}" for n in order], descending=list(order.values()))
    assert result.collect(**run)["id"].to_list() == [row[-1] for row in rows]
    assert result.limit(3).collect(**run)["id"].to_list() == [row[-1] for row in rows[:3]]


@pytest.fixture
def skewed():
    pick = random.Random(3).randrange
    values = [7 if pick(10) else pick(1000) for _ in range(20_000)]
    pl.DataFrame({"id": range(len(values)), "n": values}).write_csv("in.csv")
    return duckdb.sql("from 'in.csv' order by n desc, id").fetchall()


@pytest.mark.parametrize("run", [{}, {"memory": "300KB", "split_size": "10KB"}])
def test_parts_are_even_though_one_value_is_most_of_the_rows(skewed, run):
    kf.read("in.csv").sort("n", descending=True).write("out/", partitions=7, **run)
    parts = [pl.read_csv(path) for path in sorted(Path("out").glob("part-*"))]
    assert pl.concat(parts).rows() == skewed
    assert [len(part) for part in parts] == pytest.approx([len(skewed) / 7] * 7, rel=0.15)


def test_one_part_may_be_larger_than_memory(skewed):
    result = kf.read("in.csv").sort("n", descending=True).collect(partitions=1, memory="1MB")
    assert result.rows() == skewed


def test_a_limit_spares_the_shuffle(skewed):
    stats = {}
    result = kf.read("in.csv").sort("n", descending=True).limit(5).collect(stats=stats)
    assert (result.rows(), stats["records_shuffled"]) == (skewed[:5], 5)


def test_a_checkpoint_keeps_equal_rows_in_order_when_a_file_is_added(save):
    save("in/b.csv", "k,id\n1,b1\n0,b2\n")
    save("in/c.csv", "k,id\n1,c1\n")
    data, stats = kf.read("in").sort("k"), {}
    data.collect(checkpoint="kept")
    assert data.collect(checkpoint="kept", stats=stats)["id"].to_list() == ["b2", "b1", "c1"]
    assert stats["tasks_run"] == 0
    save("in/a.csv", "k,id\n1,a0\n1,a1\n1,a2\n")
    assert data.collect(checkpoint="kept")["id"].to_list() == ["b2", "a0", "a1", "a2", "b1", "c1"]


@pytest.mark.parametrize(
    "values",
    [
        [-(2**63), -1, 2**53, 2**53 + 1, 2**70],
        [Decimal("-1.5"), Decimal("0.25"), Decimal("10")],
        [False, True],
        [b"", b"\0", b"\xff"],
    ],
)
def test_typed_values_keep_their_order(values):
    column = pl.Series("v", [None, *values], pl.Int128 if type(values[0]) is int else None)
    result = kf.from_data(column.to_frame()).sort("v", descending=True)
    assert [row["v"] for row in result] == [*values[::-1], None]


def test_text_is_written_as_it_was_read(save):
    rows = ['2,,"",\0', f'1,"a,\n""b""",{"é" * 300},007', "3,x, y ,"]
    kf.read(save("in.csv", "\n".join(["n,a,b,c", *rows, ""]))).sort("n").write("out.csv")
    kf.read(save("in.csv", "\n".join(["n,a,b,c", *sorted(rows), ""]))).write("expected.csv")
    assert Path("out.csv").read_bytes() == Path("expected.csv").read_bytes()


def test_records_come_out_as_they_went_in(save):
    lines = ['{"u":{"n":10},"x":1.50}', '{"b":[],"u":{"n":9}}', '{"c":null}']
    kf.read(save("in.jsonl", "\n".join(lines))).sort("u.n").write("out.jsonl")
    assert Path("out.jsonl").read_text().splitlines() == [lines[1], lines[0], lines[2]]
    pairs = kf.from_data([10, 9]).map_reduce(lambda n: [(n, {n})])
    assert list(pairs.sort("key")) == [(9, {9}), (10, {10})]
    assert list(kf.from_data(["b", "a"]).map(str.upper).sort("line")) == ["A", "B"]


@pytest.mark.parametrize("strategy", ["replicated", "repartition"])
def test_after_a_join_the_rows_text_settles_ties(strategy):
    left = kf.from_data({"k": [3, 1, 2], "same": [0, 0, 0]})
    joined = left.join(kf.from_data({"k": [2, 3, 1]}), on="k", strategy=strategy)
    assert joined.sort("same").collect(partitions=3)["k"].to_list() == [1, 2, 3]


def test_a_stray_word_among_numbers_is_an_error(save):
    with pytest.raises(
        kf.KeyfoldError, match=r"(?s)line 4.*can't be ranked|can't be ranked.*line 4"
    ):
        kf.read(save("in.csv", "n\n10\n9\nten\n")).sort("n").collect()


def test_the_command_takes_a_direction_for_each_column(save):
    save("in.csv", "a:b,n\nx,1.0\ny,02\nx,10\n")
    assert main(["sort", "in.csv", "--by", "a:b:desc", "--by", "N:asc", "-o", "out.csv"]) == 0
    assert Path("out.csv").read_text() == "a:b,n\ny,02\nx,1.0\nx,10\n"
    for name, content in ("header.csv", "n\n"), ("empty.csv", ""):
        assert main(["sort", save(name, content), "--by", "n", "-o", f"out-{name}"]) == 0
        assert Path(f"out-{name}").read_text() == content
