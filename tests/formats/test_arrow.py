from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import polars as pl
import pyarrow as pa
import pytest

import keyfold as kf

TABLE = pa.table(
    {
        "n": range(10),
        "kind": pa.array(list("abcabcabca")).dictionary_encode(),
        "price": [Decimal("1.10"), None] * 5,
        "more": [{"days": [date(2024, 1, 2)], "at": time(1, 2)}, None] * 5,
    }
)


def saved(table, name="in.arrow", new=pa.ipc.new_file, **options):
    with new(name, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=3)
    return name


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("rows", [0, 10])
def test_files_and_streams_are_read_in_any_splits(new, compression, rows):
    data = kf.read(saved(table := TABLE[:rows], "in.feather", new, compression=compression))
    for size in (1, 700, "1MB"):
        frame = data.collect(split_size=size)
        assert (frame.columns, frame.to_dicts()) == (table.column_names, table.to_pylist())


def test_polars_own_files_are_read():
    pl.DataFrame(TABLE).write_ipc("in.arrow", record_batch_size=4)
    assert kf.read("in.arrow").collect(split_size=100).to_dicts() == TABLE.to_pylist()


@pytest.mark.parametrize("name", ["o.arrow", "o.feather", "o.arrow/"])
def test_pyarrow_reads_the_output(name):
    kf.read(saved(TABLE)).write(name, split_size=100)
    parts = sorted(Path(name).glob("part-*.arrow")) or [name]
    rows = [row for part in parts for row in pa.ipc.open_file(str(part)).read_all().to_pylist()]
    assert rows == kf.read(name).collect().to_dicts() == TABLE.to_pylist()


def test_arrow_goes_to_s3_and_back(bucket):
    kf.read(saved(TABLE)).write(url := f"{bucket.url}/o.arrow", split_size=100)
    assert kf.read(url).collect(split_size=100).to_dicts() == TABLE.to_pylist()


def test_types_that_polars_lacks():
    moment = datetime(2024, 1, 1, tzinfo=timezone(timedelta(minutes=330)))
    columns = {
        "id": pa.array([UUID(int=5).bytes], pa.uuid()),
        "span": pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        "at": pa.array([[moment]], pa.list_(pa.timestamp("ms", "+05:30"))),
        "json": pa.array(["[1]"], pa.json_()),
    }
    data = kf.read(saved(pa.table(columns)))
    assert data.select("id", "at", "json").collect().row(0) == (str(UUID(int=5)), [moment], "[1]")
    with pytest.raises(kf.KeyfoldError, match=r"'span' of in\.arrow"):
        data.collect()


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_a_file_that_is_cut_off_is_named(save, new):
    save("cut.arrow", Path(saved(TABLE, new=new)).read_bytes()[:-30])
    with pytest.raises(kf.KeyfoldError, match=r"Can't read cut\.arrow"):
        kf.read("cut.arrow").collect()


def test_a_name_that_two_columns_have_is_refused():
    with pytest.raises(kf.KeyfoldError, match="two columns named 'a'"):
        kf.read(saved(pa.table([[1], [2]], names=["a", "a"]))).collect()
