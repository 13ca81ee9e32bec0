"""Partitioned output, and what reads it back."""

import json
import os
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pytest
from servers import ON_SPARK

import keyfold as kf
from keyfold.patterns import partitioned
from keyfold.storage.commit import StagingFolder

ODD_VALUES = [
    *("East", "east", None, ".", "..", "../x", "/a/b/", "a\\b", "_x", ".x", "007", "7", "NULL"),
    *("__HIVE_DEFAULT_PARTITION__", "x._COPYING_", "50%", "%41", "a=b", "*?[a]{b}#", "a+b c "),
    *("12:30", "São Paulo", "東京", "two\nlines", "'\"", "x" * 253),
]


def files(folder="out"):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("part-*"))


def read_back(folder="out", **options):
    return kf.read(folder, **options).collect().sort("n").select("n", "k")


def numbered(values, dtype=None):
    return pl.DataFrame({"n": range(len(values)), "k": pl.Series(values, dtype=dtype)})


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "parquet", "arrow"])
def test_any_value_names_a_folder_and_is_read_back(format):
    table = numbered(ODD_VALUES * 2)
    kf.from_data(table).write("out/", partition_by="k", format=format, split_size=200)
    assert os.listdir() == ["out"]
    assert {len(Path(name).parts) for name in files()} == {2}
    assert len(files()) == len(ODD_VALUES)
    assert read_back().equals(table)
    if format != "arrow":
        assert duckdb.sql(f"from 'out/*/*.{format}' order by n").fetchall() == table.rows()


@ON_SPARK
def test_spark_writes_the_same_folders_and_reads_them(spark):
    times = [datetime(2025, 1, 2, 3, 4, 5), None]
    for number, values in enumerate([ODD_VALUES[:-6], ["007", "7", "1.10", "1.1"], times]):
        table = numbered(values * 2)
        for engine in "spark", "local":
            out = os.path.abspath(f"{engine}-{number}")
            data = kf.from_data(table)
            data.write(out, partition_by="k", format="parquet", engine=engine, split_size=200)
            assert read_back(out).equals(table)
        assert files(f"spark-{number}") == files(out)
        assert sorted(map(tuple, spark.read.parquet(out).collect())) == table.rows()


def test_folders_hold_the_other_columns_in_input_order(save, keyfold):
    save("in.csv", "year,n,month\n2025,3,01\n2024,9,02\n2025,1.0,01\n2025,2,10\n")
    keyfold("filter", "in.csv", "-o", "out", "--partition-by", "YEAR", "--partition-by", "month")
    assert {name: Path("out", name).read_text() for name in files()} == {
        "year=2024/month=02/part-00000.csv": "n\n9\n",
        "year=2025/month=01/part-00000.csv": "n\n3\n1.0\n",
        "year=2025/month=10/part-00000.csv": "n\n2\n",
    }
    assert json.loads(Path("out/_SUCCESS").read_text()) == {"keyfold_format": 1, "files": files()}


@pytest.mark.parametrize("run", [{"partitions": 4}, {"partitions": 1, "memory": "1MB"}])
def test_a_value_that_has_most_rows_keeps_their_order(run):
    table = numbered([n % 7 if n % 10 == 0 else 3 for n in range(150_000)])
    kf.from_data(table).write("out/", partition_by="k", split_size="200KB", **run)
    assert kf.read("out").collect().equals(table.sort("k", maintain_order=True))
    assert (len(files("out/k=3")) > 1) == (run["partitions"] > 1)


@pytest.mark.parametrize(
    ("values", "in_files"),
    [
        ([1, -2, None], False),
        ([1.0, 2.5], False),
        ([True, False], False),
        ([date(2025, 1, 2)], False),
        ([datetime(2025, 1, 2, 3, 4, 5, 6)], False),
        ([datetime(2025, 1, 2, tzinfo=UTC)], None),
        (["01", "12"], False),
        (["1", "2"], True),
        (["1.10", "1.1"], True),
        (["NA", "5"], True),
        (["01/02/2025"], None),
        ([Decimal("1.50")], True),
        ([float("nan"), 1.5], True),
        ([b"\xff", b"\\xff"], True),
        ([[1, 2], []], True),
    ],
)
def test_files_hold_the_column_if_names_would_lose_its_type(values, in_files):
    kf.from_data(table := numbered(values)).write("out.parquet", partition_by="k")
    assert read_back("out.parquet").equals(table)
    assert read_back("out.parquet").schema == table.schema
    stored = pl.read_parquet_schema(f"out.parquet/{files('out.parquet')[0]}")
    assert in_files in (None, "k" in stored)


@pytest.mark.parametrize(
    ("format", "values"),
    [
        ("csv", ["a", "é" * 300 + "1", "é" * 300 + "2", "/" * 100, "x" * 254]),
        ("parquet", ["a", "é" * 30_000]),
        ("parquet", ["a", "", None, ""]),
        ("jsonl", ["", None]),
    ],
)
def test_files_hold_values_that_no_name_can(format, values):
    with pytest.warns(kf.KeyfoldWarning, match="files hold the column too"):
        kf.from_data(table := numbered(values)).write("out/", partition_by="k", format=format)
    assert read_back().equals(table)
    assert len(files()) == len({value or None for value in values})
    function = "read_json" if format == "jsonl" else f"read_{format}"
    own = duckdb.sql(f"from {function}('out/*/*', hive_partitioning=false) order by n")
    assert own.fetchall() == table.rows()


def test_a_disk_that_ignores_case_gets_names_that_differ_otherwise(monkeypatch):
    monkeypatch.setattr(StagingFolder, "ignores_case", lambda self: True)
    table = numbered(["East", "east", "EAST", "É/", "é/", "West"])
    kf.from_data(table).write("out/", partition_by="k")
    assert len({name.casefold() for name in files()}) == 6
    assert "k=West" in os.listdir("out")
    assert read_back().equals(table)


def test_records_of_json_lines_keep_their_own_fields(save):
    save("in.jsonl", '{"k":"a","n":1.50,"u":{"c":"x"}}\n{"more":[],"k":"a"}\n{"n":2}\n')
    kf.read("in.jsonl").write("out/", partition_by="k", format="jsonl")
    assert [Path("out", name).read_text() for name in files()] == [
        '{"n":2}\n',
        '{"n":1.50,"u":{"c":"x"}}\n{"more":[]}\n',
    ]
    for format in "jsonl", "csv":
        kf.read("in.jsonl").write("out/", partition_by="u.c", format=format, overwrite=True)
        assert kf.read("out/u.c=x").select("k", "u.c").collect().rows() == [("a", "x")]


def test_any_name_of_a_column_will_do():
    row = {"@folder": "a", "^b$": "b", "_c": "c", ".d/e=%": "d"}
    for key in row:
        kf.from_data([row, row | {key: "z"}]).write("out/", partition_by=key, overwrite=True)
        assert list(kf.read("out").filter(f"\"{key}\" <> 'z'")) == [row]


def test_lines_of_text(save):
    lines = kf.read(save("in.txt", "apple\nbean\navocado\n"))
    lines.with_columns(k="left(line, 1)").write("out/", partition_by="k", format="text")
    assert Path("out/k=a/part-00000.txt").read_text() == "apple\navocado\n"


def test_the_only_column_stays_in_the_files():
    kf.from_data({"k": [1, 2, 1]}).write("out/", partition_by="k")
    assert duckdb.sql("from 'out/*/*.csv' order by k").fetchall() == [(1,), (1,), (2,)]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_empty_result_still_has_its_columns(format):
    kf.from_data(numbered([1])).filter("k > 1").write("out/", partition_by="k", format=format)
    assert kf.read("out").collect().shape == (0, 2)


def test_all_folders_have_nanoseconds_if_one_needs_them():
    times = pl.Series("t", [1000, 1001]).cast(pl.Datetime("ns"))
    table = numbered(["a", "b"]).with_columns(times)
    kf.from_data(table).write("out/", partition_by="k", format="parquet")
    assert pl.read_parquet("out/*/*.parquet")["t"].equals(times, check_dtypes=True)


def test_it_is_replaced_whole_or_not_at_all(save, monkeypatch):
    kf.from_data(numbered(["a", "b"])).write("out/", partition_by="k")
    new = kf.from_data(numbered(["b", "c", "d"]))
    with pytest.raises(kf.KeyfoldError, match="--overwrite"):
        new.write("out/", partition_by="k")
    with monkeypatch.context() as patch:
        patch.setattr(partitioned, "MOST_FOLDERS", 2)
        for split_size in 1, "1MB":
            with pytest.raises(kf.KeyfoldError, match="too many folders: the limit is 2"):
                new.write("out/", partition_by="k", overwrite=True, split_size=split_size)
    assert (os.listdir(), read_back()["k"].to_list()) == (["out"], ["a", "b"])
    new.write("out/", partition_by="k", overwrite=True, limit=2, stats=(stats := {}))
    assert sorted(os.listdir("out")) == ["_SUCCESS", "k=b", "k=c"]
    assert stats["records_written"] == 2
    save("out/k=b/mine.txt", "")
    with pytest.raises(kf.KeyfoldError, match="didn't write"):
        new.write("out/", partition_by="k", overwrite=True)


def test_a_task_has_one_file_open_at_a_time(monkeypatch):
    attempt, counts = StagingFolder.attempt, []
    monkeypatch.setattr(
        StagingFolder, "attempt", lambda s: counts.append(len(os.listdir("/dev/fd"))) or attempt(s)
    )
    kf.from_data(numbered([*range(200)] * 2)).write("out/", partition_by="k", engine="inline")
    assert len(counts) == 201
    assert max(counts) - min(counts) < 10


@pytest.mark.parametrize(
    ("name", "by", "problem"),
    [
        ("-", "k", "writes folders"),
        ("/dev/null", "k", "writes folders"),
        ("out.csv.gz", "k", "aren't compressed"),
        ("out/", "size", "no column 'size'"),
        ("out/", ["k", "K"], "twice"),
        ("out/", 3, "a column's name"),
    ],
)
def test_mistakes_are_refused(name, by, problem):
    with pytest.raises(kf.KeyfoldError, match=problem):
        kf.from_data(numbered([1])).write(name, partition_by=by)
    assert not os.listdir()


def test_explain_describes_it_and_writes_nothing():
    text = kf.from_data(numbered(["a/b", "c", "a/b"])).explain(partition_by="k")
    assert "key: the folder, k=VALUE" in text
    assert "k=a%2Fb" in text
    assert not os.listdir()


def test_a_column_whose_name_differs_only_in_case_does_not_hide_the_folders():
    kf.from_data({"k": ["a", "b"], "K": [2, 1]}).write("out/", partition_by="k", format="parquet")
    assert kf.read("out").filter("k = 'a'").collect().to_dicts() == [{"k": "a", "K": 2}]


def test_python_keys_that_are_spelled_alike_stay_apart():
    job = kf.from_data([1, "1"]).map_reduce(lambda key: [(key, 0)])
    job.write("out/", partition_by="key", format="jsonl")
    (part,) = Path("out").glob("*/part-*")
    assert part.read_text() == '{"key":1,"value":0}\n{"key":"1","value":0}\n'
