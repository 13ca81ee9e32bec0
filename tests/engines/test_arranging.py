"""Sort, union, limit and cross join on all engines, with blocks that Spark keeps on executors."""

import duckdb
import polars as pl
import pytest

import keyfold as kf

pytestmark = pytest.mark.usefixtures("engine")

ROWS, FEW = kf.read("rows.csv"), kf.from_data({"id": [0.5, -1.0], "n": [3, 7], "note": ["a", "b"]})
BOTH = "(from 'rows.csv' union all values (0.5::double, 3, 'a'), (-1, 7, 'b'))"

JOBS = {
    "union and sort": (
        ROWS.union(FEW).sort(["n", "note"], descending=[True, False]),
        f"from {BOTH} order by n desc, note, id",
    ),
    "cross join and limit": (
        ROWS.limit(50_000).join(FEW.select("note"), how="cross"),
        "from (from 'rows.csv' limit 50000), (values ('a'), ('b')) t(x) order by id, x",
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_the_rows_are_duckdbs_in_the_same_order(name):
    number = pl.int_range(90_000)
    note = pl.format("a note of some length, {}", number % 11)
    pl.select(id=number, n=(number % 50).clip(0, 7), note=note).write_csv("rows.csv")
    job, query = JOBS[name]
    assert job.collect(split_size="1500KB", partitions=3).rows() == duckdb.sql(query).fetchall()
