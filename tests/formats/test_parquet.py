import os
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keyfold as kf

SPARK = Path(__file__).parent / "spark"
TIMES = [
    datetime(1, 1, 1),
    datetime(1000, 3, 1),
    datetime(1500, 1, 2, 3, 4, 5, 123456),
    datetime(1582, 10, 4, 23, 59, 59),
    datetime(1582, 10, 15),
    None,
    datetime.max,
]
INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}


@pytest.fixture(params=["disk", "s3"])
def read(request):
    """Reads a local file as it is, or from S3."""
    if request.param == "disk":
        return kf.read
    bucket = request.getfixturevalue("bucket")
    return lambda name: kf.read(bucket.put(Path(name).name, Path(name).read_bytes()))


def from_duckdb(query):
    duckdb.sql(f"copy ({query}) to 'in.parquet'")
    return "in.parquet"


def from_pyarrow(columns, name="in.parquet", **options):
    pq.write_table(pa.table(columns), name, **options)
    return name


@pytest.mark.parametrize("name", ["int96", "legacy-int96", "legacy-dates-only", "legacy-micros"])
def test_times_are_those_that_spark_was_given(read, name):
    times = [t and t.replace(tzinfo=UTC) for t in TIMES] if "micros" in name else TIMES
    assert read(SPARK / f"{name}.parquet").collect(split_size=50).to_dicts() == [
        {"t": t, "d": t and t.date(), "s": {"t": t, "m": {1: [t]}}} for t in times
    ]


def test_sparks_two_ways_to_store_timestamps_mix():
    frame = kf.read([SPARK / "int96.parquet", SPARK / "legacy-micros.parquet"]).collect()
    times = [t and t.replace(tzinfo=UTC) for t in TIMES] * 2
    assert frame.select("t", "s").rows() == [(t, {"t": t, "m": {1: [t]}}) for t in times]


def test_an_encoding_is_for_the_text_files_beside_it(save):
    names = [from_pyarrow({"city": ["Å"]}), save("in.csv", "city\né\n".encode("cp1252"))]
    assert kf.read(names, encoding="cp1252").collect()["city"].to_list() == ["Å", "é"]


def test_other_tools_can_read_wide_integers_in_lists():
    kf.from_data(pl.DataFrame({"l": [[2**70]]}, {"l": pl.List(pl.Int128)})).write("o.parquet")
    assert pq.read_table("o.parquet").to_pylist() == [{"l": [2**70]}]


def test_a_filter_sees_rebased_dates():
    found = kf.read(SPARK / "legacy-int96.parquet").filter("d < date '1500-01-03'").select("d")
    assert found.collect(split_size=50)["d"].to_list() == [t.date() for t in TIMES[:3]]


def test_old_legacy_times_in_another_zone_are_refused_and_dates_are_not():
    data = kf.read(SPARK / "legacy-los-angeles.parquet")
    with pytest.raises(kf.KeyfoldError, match=r"angeles\.parquet: 't' .* legacy calendar"):
        data.select("t").collect()
    assert data.select("d").collect()["d"].to_list() == [t and t.date() for t in TIMES]


def test_spark_2_wrote_the_legacy_calendar_without_saying_so():
    table = pa.table({"d": [date(1500, 1, 11)]})  # the Julian calendar's 2 January
    pq.write_table(table.replace_schema_metadata({"org.apache.spark.version": "2.4.8"}), "in.pq")
    assert kf.read("in.pq").collect().item() == date(1500, 1, 2)


def test_sparks_intervals_are_no_bare_integers_and_a_variant_matters_only_if_used(read):
    data, span = read(SPARK / "others.parquet"), timedelta(days=1, seconds=7384.5)
    assert data.select("n", "months", "spans").collect().row(0) == (1, {"months": 14}, [span])
    with pytest.raises(kf.KeyfoldError, match=r"'variant' of .*others\.parquet: .* variants"):
        data.collect()


def test_int96_from_other_writers_keeps_its_range(read):
    name = from_pyarrow({"t": pa.array(TIMES, pa.timestamp("us"))}, row_group_size=2, **INT96)
    assert read(name).collect(split_size=20)["t"].to_list() == TIMES
    assert read(name).filter("t > '3000-01-01'").collect().item() == datetime.max


def test_int96_keeps_nanoseconds_if_any_row_has_them(read):
    ticks = [0, 1000, 1_600_000_000_123_456_789]
    name = from_pyarrow({"t": pa.array(ticks, pa.timestamp("ns"))}, row_group_size=1, **INT96)
    assert read(name).collect(split_size=8)["t"].dt.epoch("ns").to_list() == ticks


def test_int96_that_needs_both_range_and_nanoseconds_gets_a_warning():
    from_pyarrow({"t": pa.array([1], pa.timestamp("ns"))}, "1.parquet", **INT96)
    from_pyarrow({"t": pa.array([datetime.max], pa.timestamp("us"))}, "2.parquet", **INT96)
    with pytest.warns(kf.KeyfoldWarning, match="cut to microseconds"):
        assert kf.read("*.parquet").collect()["t"].max() == datetime.max


def test_uuids_and_json_are_text(read):
    id = str(UUID(int=2**127 + 5))
    name = from_duckdb(f"select '{id}'::uuid u, [u, null] l, {{'u': u}} s, '[1]'::json j")
    assert read(name).filter(f"u = '{id}'").collect().row(0) == (id, [id, None], {"u": id}, "[1]")


def test_sixteen_bytes_are_no_uuid_unless_the_file_says_so():
    name = from_pyarrow({"b": pa.array([b"x" * 16], pa.binary(16))})
    assert kf.read(name).collect().item() == b"x" * 16


def test_an_interval_has_months_days_and_milliseconds(read):
    name = from_duckdb("select unnest([interval '1 year 2 days 3 seconds', null]) i, 7 n")
    parts = {"months": 12, "days": 2, "milliseconds": 3000}
    assert read(name).collect().rows() == [(parts, 7), (None, 7)]
    assert read(name).summarize(days=kf.sum("i.days")).collect().item() == 2


@pytest.mark.parametrize(("zone", "minutes"), [("+05:30", 330), ("+05:45", 345), ("-03:00", -180)])
def test_a_zone_may_be_an_offset(read, zone, minutes):
    moment = datetime(2024, 1, 1, 0, 10, tzinfo=timezone(timedelta(minutes=minutes)))
    columns = {"t": pa.array([moment] * 3, pa.timestamp("us", zone)), "d": [timedelta(1)] * 3}
    read(from_pyarrow(columns, row_group_size=2)).write("o.csv", split_size=20)
    assert Path("o.csv").read_text().split()[1:] == [f"{moment.isoformat()},P1D"] * 3


def test_a_zone_that_polars_lacks_becomes_utc_with_a_warning():
    name = from_pyarrow({"t": pa.array([0], pa.timestamp("us", "-03:30"))})
    with pytest.warns(kf.KeyfoldWarning, match="zone -03:30"):
        assert kf.read(name).collect().item() == datetime(1970, 1, 1, tzinfo=UTC)


def test_a_decimal_that_is_too_wide_matters_only_if_used(read):
    data = read(from_pyarrow({"x": pa.array([Decimal(1)], pa.decimal256(76, 38)), "n": [5]}))
    assert data.summarize(n=kf.sum("n")).collect().item() == 5
    with pytest.raises(kf.KeyfoldError, match="more than 38 digits"):
        data.write("o.csv")


@pytest.mark.parametrize("footer", [b"", b"\xff" * 9, b"\x29\xfc\xff\xff\xff\x7f", b"\x1c" * 5000])
def test_a_damaged_footer_is_named(save, footer):
    name = save("in.parquet", b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    with pytest.raises(kf.KeyfoldError, match=r"in\.parquet: its metadata is damaged"):
        kf.read(name).collect()


def fine_times(extra):
    ticks = pl.Series([1000, 2000, 3000 + extra])
    moments, clocks = ticks.cast(pl.Datetime("ns")), ticks.cast(pl.Time)
    frame = pl.DataFrame({"at": moments, "clock": clocks, "whole": [time(1)] * 3})
    return frame.with_columns(inner=pl.struct(all=pl.concat_list("at"), clock="clock"))


@pytest.mark.parametrize("name", ["o.parquet", "o.parquet/"])
@pytest.mark.parametrize(("extra", "unit"), [(0, "us"), (1, "ns")])
def test_times_are_written_in_microseconds_unless_that_loses_any(name, extra, unit):
    frame = fine_times(extra)
    kf.from_data(frame).write(name, split_size=1)
    parts = sorted(Path(name).glob("part*")) if os.path.isdir(name) else [name]
    assert len(parts) == (3 if os.path.isdir(name) else 1)
    for part in parts:
        types = [str(column.logical_type) for column in pq.ParquetFile(part).schema]
        assert ["ns" if "nanoseconds" in t else "us" for t in types] == [
            unit,
            unit,
            "us",
            unit,
            unit,
        ]
    assert kf.read(name).collect().cast(frame.schema).equals(frame)
