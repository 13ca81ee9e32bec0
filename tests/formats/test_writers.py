import gzip
import json
import os
from datetime import date, datetime
from pathlib import Path

import duckdb
import polars as pl
import pytest

import keyfold as kf

TABLE = pl.DataFrame(
    {
        "n": [1, None, -(2**62), None],
        "x": [0.1, 1e300, None, None],
        "s": ['a,"b"\n\tc', "NA", "é", None],
        "ok": [True, None, False, None],
        "day": [date(2024, 2, 29), None, date(1999, 1, 1), None],
        "at": [datetime(2024, 1, 1, 1, 2, 3, 4), None, datetime(2024, 1, 1), None],
    }
)


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o.parquet", "o.csv.gz", "o.tsv.zst", "o/"])
def test_a_table_survives_the_round_trip(name):
    kf.from_data(TABLE).write(name, split_size=40)
    assert kf.read(name).collect(split_size=40).equals(TABLE)


@pytest.mark.parametrize("name", ["o.csv", "o.jsonl", "o.parquet", "o.csv.gz"])
def test_duckdb_reads_the_output(name):
    kf.from_data(TABLE.head(3)).write(name, split_size=40)
    query = f"""select * replace ("at"::timestamp as "at") from '{name}'"""
    assert duckdb.sql(query).fetchall() == TABLE.head(3).rows()


def test_csv_goes_to_csv_as_written(save):
    text = "id,x,when\n007,1.50,03/04/2024\n008,NA,\n009,1e3,05/04/2024\n"
    kf.read(save("in.csv", text)).filter("id > 0").write("o.csv.gz", split_size=9)
    assert gzip.decompress(Path("o.csv.gz").read_bytes()).decode() == text


def test_an_empty_result_has_its_header(save):
    nothing = kf.read(save("in.csv", "a,b\n1,2\n")).filter("a > 5")
    nothing.write("o.csv")
    nothing.write("o/", format="parquet")
    assert Path("o.csv").read_text() == "a,b\n"
    assert pl.read_parquet("o/part-00000.parquet").columns == ["a", "b"]


def test_a_folder_lists_its_parts_under_a_format_version():
    kf.from_data({"n": range(9)}).write("o/", split_size=24, format="jsonl")
    parts = [f"part-0000{n}.jsonl" for n in range(3)]
    assert sorted(os.listdir("o")) == ["_SUCCESS", *parts]
    assert json.loads(Path("o/_SUCCESS").read_text()) == {"keyfold_format": 1, "files": parts}


def test_objects_are_json_in_files():
    pairs = [((1, "a"), {"s": {2, 1}}), (("b",), date(2024, 1, 2))]
    kf.from_data(pairs).map_reduce(lambda pair: [pair]).write("o.jsonl")
    assert list(map(json.loads, Path("o.jsonl").read_text().splitlines())) == [
        {"key": [1, "a"], "value": {"s": [1, 2]}},
        {"key": ["b"], "value": "2024-01-02"},
    ]


def test_a_limit_takes_the_first_records():
    kf.from_data({"n": range(100)}).write("o.csv", limit=5, split_size=24)
    assert Path("o.csv").read_text().split() == list("n01234")
