"""A condition on a partition column skips folders, and changes no answer."""

from pathlib import Path

import duckdb
import polars as pl
import pytest

import keyfold as kf
from keyfold.patterns import skipping

TABLE = pl.DataFrame(
    [
        (y, s, "x", n)
        for n, (y, s) in enumerate((y, s) for y in (9, 10, 11) for s in ("a/b", "c", None))
    ],
    ["year", "site", "note", "n"],
    orient="row",
)


@pytest.fixture
def compared(monkeypatch):
    """A job's rows, which must be those that it has without skipping, and the records read."""

    def run(data):
        result = data.collect(stats=(stats := {}))
        with monkeypatch.context() as patch:
            patch.setattr(skipping, "ruled_out", lambda *_: None)
            plain = data.collect()
        assert (result.schema, result.rows()) == (plain.schema, plain.rows())
        return result.rows(), stats["records_read"]

    return run


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_only_the_folders_that_may_match_are_read(format, compared):
    kf.from_data(TABLE).write("t/", partition_by=["year", "site"], format=format)
    for condition, folders in {
        "year > 9": 6,
        "YEAR in (9, 11) and site = 'a/b'": 2,
        "site like 'a%' or year = 10": 5,
        "site is not null and n > 4 and year between 10 and 11": 4,
        "year = 9 or n = 8": 9,
        "year = 12": 1,
    }.items():
        job = kf.read("t").filter(condition).summarize(by="note", total=kf.sum("n"))
        query = f"select note, sum(n) from TABLE_ where {condition} group by note"
        expected = duckdb.connect().register("TABLE_", TABLE).sql(query).fetchall()
        assert compared(job) == (expected, folders), condition


@pytest.mark.parametrize("format", ["csv", "parquet", "arrow"])
def test_skipped_files_are_not_opened(format):
    kf.from_data(TABLE).write("t/", partition_by="year", format=format)
    Path(f"t/year=9/part-00000.{format}").write_bytes(b"\0damaged")
    job = kf.read("t").with_columns(big="upper(note)").filter("n > 0").filter(kf.col("year") == 10)
    job.select("big", "n", "year").write("o.csv")
    assert Path("o.csv").read_text() == "big,n,year\nX,3,10\nX,4,10\nX,5,10\n"
    assert "fail the condition: 2 files" in job.explain()


@pytest.mark.parametrize(
    ("kept", "skipped"),
    [("1", "2.5"), ("1.10", "n/a?"), ("01/02/2025", "13/02/2025"), ("", "a")],
)
def test_skipped_text_still_has_a_say_in_a_type(save, compared, kept, skipped):
    save("t/k=a/p.csv", f"v,n\n{kept},1\n")
    save("t/k=b/p.csv", f"v,n\n{skipped},2\n")
    save(f"u/k=a/v={kept.replace('/', '-')}/p.csv", "n\n1\n")
    save(f"u/k=b/v={skipped.replace('/', '-')}/p.csv", "n\n2\n")
    for name in "t", "u":
        assert compared(kf.read(name).filter("k = 'a'").select("v"))[1] == 2


def test_a_column_that_is_computed_first_has_the_type_of_all_rows(save, compared):
    save("t/k=a/p.csv", "n\n1\n")
    save("t/k=b/p.csv", "n\n2.5\n")
    assert compared(kf.read("t").with_columns(m="n * 2").filter("k = 'a'").select("m"))[1] == 2


def test_a_column_that_only_skipped_files_have_is_missing(save, compared):
    save("t/k=a/p.jsonl", '{"n": 1}\n')
    save("t/k=b/p.jsonl", '{"n": 2.5, "error": "x"}\n')
    assert compared(kf.read("t").filter("k = 'a'")) == ([(1.0, "a", None)], 1)
    save("u/k=a/p.csv", "s\nx\n")
    save("u/k=b/p.csv", "s,t\ny,z\n")
    compared(kf.read("u", allow_missing_columns=True).filter("k = 'a'"))


def test_nothing_is_skipped_if_the_column_is_not_the_folders(save, compared):
    save("t/k=1/p.csv", "s,k\nx,2\n")
    save("t/k=2/p.csv", "s,k\ny,1\n")
    assert compared(kf.read("t").filter("k = 1").select("s")) == ([("y",)], 2)
    save("u/k=1/p.csv", "s\nx\n")
    save("u/k=2/p.csv", "s\ny\n")
    data = kf.read("u")
    assert compared(data.with_columns(k="3 - k").filter("k = 1").select("s")) == ([("y",)], 2)
    assert len(compared(data.filter("k = 1").join(data, on="s", how="right"))[0]) == 2
    assert compared(kf.read("u", null="2").filter("k is null").select("s"))[0] == [("y",)]


def test_a_folder_that_is_no_number_is_still_a_bad_record(save):
    save("t/k=1/p.csv", "s\nx\n")
    save("t/k=one/p.csv", "s\ny\n")
    with pytest.raises(kf.KeyfoldError, match=r"(?s)not a number.*k=one"):
        kf.read("t").filter("k = 1").collect()
