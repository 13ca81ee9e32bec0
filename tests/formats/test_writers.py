import csv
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


@pytest.mark.parametrize(
    "name", ["o.xlsx", "o.AVRO", "o.orc/", "o.xml.gz", "o.zip", "o.deflate", "o.brotli", "o.odt"]
)
def test_a_name_of_a_format_that_keyfold_cannot_write_is_refused(name):
    with pytest.raises(kf.KeyfoldError, match=r"(?s)doesn't write.*--to"):
        kf.from_data(TABLE).write(name)
    assert not os.listdir()


@pytest.mark.parametrize(("name", "start"), [("o.csv.bzip2", b"BZh"), ("o.parq", b"PAR1")])
def test_a_less_usual_extension_is_kept_to(name, start):
    kf.from_data({"n": [1]}).write(name)
    assert Path(name).read_bytes().startswith(start)


def test_such_a_name_is_taken_with_a_format_or_for_lines_that_may_be_in_it(save):
    kf.from_data({"n": [1]}).write("o.xls", format="tsv")
    kf.read(save("in.txt", "<a/>\n")).write("o.xml")
    assert (Path("o.xls").read_text(), Path("o.xml").read_text()) == ("n\n1\n", "<a/>\n")


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o/"])
def test_formulas_are_escaped_and_numbers_are_not(name):
    formulas = ["=1+1", "+A1", "-2+3", "@home", " =A1", "\tx", "\r=A1", '=F("a,b")', "-1e3+A1"]
    others = ["-5", "+2", "-1.5e3", "-1.234,5", "-.5", "a=b", "'x", None]
    kf.from_data({"=x": formulas + others, "n": -1}).write(name, escape_formulas=True)
    with open(name + "part-00000.csv" * (name == "o/"), newline="") as file:
        header, *rows = csv.reader(file, delimiter="\t" if name == "o.tsv" else ",")
    assert header == ["'=x", "n"]
    assert rows == [[cell or "", "-1"] for cell in [f"'{cell}" for cell in formulas] + others]


def test_only_csv_and_tsv_have_formulas_to_escape():
    with pytest.raises(kf.KeyfoldError, match="for CSV and TSV, not jsonl"):
        kf.from_data(TABLE).write("o.jsonl", escape_formulas=True)


def test_the_keys_of_a_map_become_text_in_json():
    maps = "map {1: 'a', 2: null} m, [map {date '2024-01-02': 1}] l, null::map(int, int) n"
    duckdb.sql(f"copy (select {maps}) to 'in.parquet'")
    kf.read("in.parquet").write("o.jsonl")
    expected = {"m": {"1": "a", "2": None}, "l": [{"2024-01-02": 1}], "n": None}
    assert json.loads(Path("o.jsonl").read_text()) == expected


def test_nanoseconds_in_a_list_are_written():
    kf.from_data(pl.DataFrame({"x": [[1]]}).cast(pl.List(pl.Datetime("ns")))).write("o.csv")
    assert "1970-01-01T00:00:00.000000001" in Path("o.csv").read_text()
