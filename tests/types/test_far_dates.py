import json
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb
import pytest

import keyfold as kf
from keyfold.cli.main import main

TEXTS = ["-infinity", "-0043-03-15", "2020-01-01", "+12345-01-01", "infinity"]


def far(kind):
    values = ", ".join(f"'{text.lstrip('+')}'::{kind}" for text in TEXTS)
    rows = f"select unnest(range(5)) n, unnest([{values}]) x, {{'all': [x]}} s"
    duckdb.sql(f"copy ({rows}) to 'in.parquet'")
    return kf.read("in.parquet")


@pytest.mark.parametrize("kind", ["date", "timestamp"])
def test_they_are_written_as_they_were_read(kind):
    data = far(kind).filter("n >= 0")
    for name in ("o.csv", "o.jsonl", "o.parquet"):
        data.write(name)
    assert not duckdb.sql("from 'o.parquet' except from 'in.parquet'").fetchall()
    texts = [text + "T00:00:00" * (kind != "date" and "inf" not in text) for text in TEXTS]
    assert [line.split(",")[1] for line in Path("o.csv").read_text().splitlines()[1:]] == texts
    assert list(map(json.loads, Path("o.jsonl").read_text().splitlines())) == [
        {"n": n, "x": text, "s": {"all": [text]}} for n, text in enumerate(texts)
    ]


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
@pytest.mark.parametrize("condition", ["x > '2024-01-01 10:00:00'", "x < date '2000-01-01'"])
def test_they_compare_as_in_duckdb(kind, condition):
    found = far(kind).filter(condition).select("n").collect(split_size=1)
    assert found.rows() == duckdb.sql(f"select n from 'in.parquet' where {condition}").fetchall()


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
@pytest.mark.parametrize(
    "sql",
    [
        "x",
        "x > date '9999-12-31'",
        "x <= timestamp '0001-01-01 00:00:00'",
        "extract(year from x)",
        "extract(epoch from x)",
        "cast(x as date)",
        "cast(x + interval '1 day' as date)",
        "cast(date_trunc('month', x) as date)",
        "cast(least(x, timestamp '2030-01-01 00:00:00') as date)",
        "cast(cast(x as date) as varchar)",
        "cast(x as date) = cast(x as timestamp)",
    ],
)
def test_infinity_in_expressions_is_duckdbs(kind, sql):
    far(kind).filter("n in (0, 2, 4)").with_columns(y=sql).select("n", "y").write("o.parquet")
    expected = f"select n, {sql} from 'in.parquet' where n in (0, 2, 4)"
    assert not duckdb.sql(f"{expected} except from 'o.parquet'").fetchall()


def test_no_duration_reaches_infinity():
    days = "x - date '2019-12-31'"
    with pytest.raises(kf.KeyfoldError, match="infinite date"):
        far("date").with_columns(y=days).select("y").collect()
    found = far("date").with_columns(y=f"case when n = 2 then {days} end").select("y").collect()
    assert found["y"].drop_nulls().to_list() == [timedelta(1)]


def test_infinity_is_a_key_and_an_extreme():
    far("date").summarize(by="x", n=kf.count()).select("x").write("keys.txt")
    far("date").summarize(first=kf.min("x"), last=kf.max("x")).write("ends.txt")
    assert Path("keys.txt").read_text().split() == TEXTS
    assert Path("ends.txt").read_text().split() == ["-infinity", "infinity"]
    years = far("timestamp").summarize(by="year:x", n=kf.count()).collect()["year"]
    assert years.to_list() == [-43, 1, 2020, 9999, 12345]


def test_a_function_gets_pythons_last_moment_for_infinity():
    found = far("timestamp").map_reduce(lambda row: [(row["n"], repr(row["x"]))]).collect()
    moments = [datetime.min, f"{TEXTS[1]}T00:00:00", datetime(2020, 1, 1)]
    moments += [f"{TEXTS[3]}T00:00:00", datetime.max]
    assert found["value"].to_list() == list(map(repr, moments))
    is_open = far("date").filter("n = 4").map_reduce(lambda row: [(row["x"] == date.max, 1)])
    assert is_open.collect()["key"].to_list() == [True]


@pytest.mark.parametrize("kind", ["date", "timestamptz"])
def test_they_are_explained_and_plotted(kind, capsys):
    far(kind)
    assert main(["filter", "in.parquet", "--explain"]) == 0
    assert "x=-infinity" in capsys.readouterr().out
    assert main(["summarize", "in.parquet", "--by", "x", "--count", "--plot", "o.svg"]) == 0
    assert "far-off time: 4" in Path("o.svg").read_text()


def test_a_column_with_infinity_is_collected_as_text():
    with pytest.warns(kf.KeyfoldWarning, match="has infinite dates"):
        found = far("date").collect()
    assert found.rows() == [(n, text, {"all": [text]}) for n, text in enumerate(TEXTS)]
    assert str(far("date").filter("n in (1, 2)").collect()["x"].dtype) == "Date"
