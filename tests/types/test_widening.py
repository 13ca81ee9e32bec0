import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal as D
from pathlib import Path

import polars as pl
import pytest

import keyfold as kf

DAY, NOON, LAST = date(2024, 1, 2), datetime(2024, 1, 2, 12), datetime(9999, 12, 31)
LONG = D("12345678901234567890.1234")


def files(*columns):
    for n, column in enumerate(columns, 1):
        pl.DataFrame({"x": column, "n": n}).write_parquet(f"{n}.parquet")
    return kf.read("*.parquet")


def one(value, dtype=None):
    return pl.Series([value], dtype=dtype)


CASES = [
    (one(1, pl.Int8), one(200, pl.UInt8), pl.Int16, [1, 200]),
    (one(1, pl.Int32), one(2**40), pl.Int64, [1, 2**40]),
    (one(-1), one(2**64 - 1, pl.UInt64), pl.Decimal(38, 0), [-1, 2**64 - 1]),
    (one(3), one(0.5), pl.Float64, [3.0, 0.5]),
    (one(2**53 + 1), one(7.0), pl.Int64, [2**53 + 1, 7]),
    (one(D("1.1"), pl.Decimal(9, 2)), one(LONG), pl.Decimal(38, 4), [D("1.1"), LONG]),
    (one(D("1.1"), pl.Decimal(9, 2)), one(2**62), pl.Decimal(21, 2), [D("1.1"), 2**62]),
    (one(D("0.1"), pl.Decimal(38, 18)), one(0.5), pl.Float64, [0.1, 0.5]),
    (one(LONG), one(0.1), pl.Decimal(38, 4), [LONG, D("0.1")]),
    (one(3), one("1.10"), pl.String, ["3", "1.10"]),
    (one("NA", pl.Categorical), one("007"), pl.String, ["NA", "007"]),
    (one(None), one(DAY), pl.Date, [None, DAY]),
    (one(DAY), one(NOON), pl.Datetime("us"), [datetime(2024, 1, 2), NOON]),
    (one(NOON, pl.Datetime("ms")), one(NOON, pl.Datetime("ns")), pl.Datetime("ns"), [NOON] * 2),
    (one(LAST), one(NOON, pl.Datetime("ns")), pl.Datetime("us"), [LAST, NOON]),
    (
        one(NOON).dt.replace_time_zone("Europe/Oslo"),
        one(NOON).dt.replace_time_zone("Asia/Tokyo"),
        pl.Datetime("us", "UTC"),
        [NOON.replace(hour=hour, tzinfo=UTC) for hour in (11, 3)],
    ),
    (
        one(5, pl.Duration("ms")),
        one(5, pl.Duration("us")),
        pl.Duration("us"),
        [timedelta(0, 0, 5000), timedelta(0, 0, 5)],
    ),
    (pl.Series([[1], None, []]), one([0.5]), pl.List(pl.Float64), [[1.0], None, [], [0.5]]),
    (one([1], pl.Array(pl.Int64, 1)), one([2, 3]), pl.List(pl.Int64), [[1], [2, 3]]),
    (
        pl.Series([{"a": 1, "b": [{"c": 2}]}, None]),
        one({"d": "1.10", "a": 0.5}),
        pl.Struct({"a": pl.Float64, "b": pl.List(pl.Struct({"c": pl.Int64})), "d": pl.String}),
        [{"a": 1.0, "b": [{"c": 2}], "d": None}, None, {"a": 0.5, "b": None, "d": "1.10"}],
    ),
    (
        one({"k": 1}, pl.Map(pl.String, pl.Int32)),
        one({"k": 2**40}, pl.Map(pl.String, pl.Int64)),
        pl.Map(pl.String, pl.Int64),
        [{"k": 1}, {"k": 2**40}],
    ),
]


@pytest.mark.parametrize(("first", "second", "dtype", "values"), CASES)
def test_types_are_widened_without_loss(first, second, dtype, values):
    column = files(first, second).collect()["x"]
    assert (column.dtype, column.to_list()) == (dtype, values)


@pytest.mark.parametrize("condition", ["true", "n > 0"])
def test_a_sum_of_decimals_keeps_its_digits(condition):
    data = files(one(D("1.10"), pl.Decimal(10, 2)), one(LONG, pl.Decimal(30, 4))).filter(condition)
    assert data.summarize(x=kf.sum("x")).collect().item() == LONG + D("1.10")


CLASHES = [
    (one(2**53 + 1), one(0.5)),
    (one(10**37, pl.Decimal(38, 0)), one(D("0.001"))),
    (one(NOON), one(NOON.replace(tzinfo=UTC))),
    (one(True), one(3)),
    (one({"a": 1}), one("text")),
    (one({"a": [1]}), one({"a": 1})),
]


@pytest.mark.parametrize(("first", "second"), CLASHES)
def test_where_no_type_holds_both_the_files_are_named(first, second):
    data, both = files(first, second), r"'x' holds .* in 1\.parquet and .* in 2\.parquet"
    with pytest.raises(kf.KeyfoldError, match=both):
        data.summarize(by="x", n=kf.count()).collect()
    with pytest.warns(kf.KeyfoldWarning, match=both):
        assert [row["x"] for row in data] == first.to_list() + second.to_list()
    assert data.summarize(n=kf.sum("n")).collect().item() == 3


def test_a_column_that_is_passed_on_is_written_as_it_was_read():
    files(one(2**53 + 1), one(0.5), one(DAY)).filter("n > 0").write("o.csv")
    assert Path("o.csv").read_text() == "x,n\n9007199254740993,1\n0.5,2\n2024-01-02,3\n"


def test_a_declared_type_settles_a_clash():
    files(one(True), one(3))
    assert kf.read("*.parquet", types={"x": "text"}).collect()["x"].to_list() == ["true", "3"]


@pytest.mark.parametrize(
    ("stored", "written", "options", "values"),
    [
        (one("1.10"), "2", {}, ["1.10", "2"]),
        (one(1), "2.5", {}, [1.0, 2.5]),
        (one(D("1.10")), "2.505", {}, [1.1, 2.505]),
        (one(DAY), "2024-01-03", {}, [DAY, date(2024, 1, 3)]),
        (one(1.234), '"2,5"', {"decimal_comma": True}, [1.234, 2.5]),
    ],
)
def test_parquet_beside_csv(save, stored, written, options, values):
    files(stored)
    data = kf.read(["1.parquet", save("2.csv", f"x,n\n{written},2\n")], **options)
    assert data.collect()["x"].to_list() == values


def test_long_decimals_beside_csv_are_not_rounded(save):
    files(one(LONG))
    data = kf.read(["1.parquet", save("2.csv", "x,n\n1.5,2\n")])
    with pytest.raises(kf.KeyfoldError, match=r"in 1\.parquet and text in 2\.csv"):
        data.summarize(x=kf.sum("x")).collect()


def test_nanoseconds_are_kept_beside_dates_that_they_cannot_hold():
    data = files(one(date.max), one(1, pl.Datetime("ns")))
    for name in ("o.jsonl", "o.parquet"):
        with pytest.warns(kf.KeyfoldWarning, match="passed on as it is"):
            data.write(name)
    texts = ["9999-12-31", "1970-01-01T00:00:00.000000001"]
    assert [json.loads(line)["x"] for line in Path("o.jsonl").read_text().splitlines()] == texts
    assert [text.strip('"') for text in pl.read_parquet("o.parquet")["x"]] == texts
