"""One suite for all engines. Inputs are large enough that Spark keeps their blocks on executors."""

import io
import json
import random
import sys
from collections import Counter
from pathlib import Path

import duckdb
import polars as pl
import pytest

import keyfold as kf

pytestmark = pytest.mark.usefixtures("engine")

ROWS = 120_000


@pytest.fixture(autouse=True)
def _tables():
    pick = random.Random(7).randrange
    users = [0 if pick(3) == 0 else pick(60_000) for _ in range(ROWS)]  # 0 is a hot key
    pl.DataFrame(
        {
            "id": range(ROWS),
            "user": users,
            "amount": [pick(1000) for _ in users],
            "note": [f"note {pick(50)}" + "\nmore" * (pick(9) == 0) for _ in users],
        }
    ).write_csv("orders.csv")
    known = range(0, 100_000, 2)
    pl.DataFrame({"user": known, "name": [f"the user named {n}" for n in known]}).write_csv(
        "users.csv"
    )


ORDERS, USERS = kf.read("orders.csv"), kf.read("users.csv")


def sql(query):
    return duckdb.sql(query).fetchall()


PATTERNS = {
    "summary": (
        ORDERS.summarize(by="user", n=kf.count(), mid=kf.median("amount"), d=kf.distinct("note")),
        "select user, count(*), median(amount), count(distinct note) from 'orders.csv'"
        " group by all order by all",
    ),
    "filter": (ORDERS.filter("amount > 100"), "from 'orders.csv' where amount > 100"),
    "distinct": (
        ORDERS.select("user", "note").distinct(),
        "select user, note from 'orders.csv' group by all order by min(id)",
    ),
    "top": (
        ORDERS.top(1, by="amount", per="user").select("id"),
        "select first(id order by amount desc, id) from 'orders.csv' group by user order by user",
    ),
    "trace": (
        ORDERS.trace(id="user", having="amount = 7", order_by="amount"),
        "from 'orders.csv' where user in (select user from 'orders.csv' where amount = 7)"
        " order by user, amount, id",
    ),
    "grep": (ORDERS.grep("note 4[0-2]"), "from 'orders.csv' where note ~ '(?s)note 4[0-2].*'"),
    "two shuffles": (
        ORDERS.summarize(by=["user", "note"], n=kf.count()).summarize(by="n", users=kf.count()),
        "select n, count(*) from (select user, note, count(*) n from 'orders.csv' group by all)"
        " group by n order by n",
    ),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_agrees_with_duckdb(name):
    data, query = PATTERNS[name]
    assert data.collect(split_size="1MB", partitions=3).rows() == sql(query)


@pytest.mark.parametrize("strategy", ["replicated", "repartition", "semi"])
def test_a_join_agrees_with_duckdb(strategy):
    stats, memory = {}, "1GB" if strategy == "replicated" else "4MB"
    joined = ORDERS.join(USERS, on="user", how="full", strategy=strategy)
    rows = joined.collect(stats=stats, memory=memory, split_size="1MB").rows()
    assert Counter(rows) == Counter(sql("from 'orders.csv' full join 'users.csv' using (user)"))
    assert stats["joins"][0] == strategy


def test_a_sample_is_the_same_everywhere():
    sample = ORDERS.sample(0.3, seed=1)
    assert sample.collect(split_size="1MB").equals(sample.collect(engine="local"))


def test_a_late_value_widens_a_type():
    with open("orders.csv", "a") as file:
        file.write("-1,0,1000.5,last\n")
    found = ORDERS.summarize(by="user", most=kf.max("amount")).collect(split_size="1MB")
    assert (found.row(0), found["most"].dtype) == ((0, 1000.5), pl.Float64)


@pytest.mark.parametrize("compile", [True, False])
def test_a_python_job(compile):
    def mapper(row):
        yield row["user"], row["amount"]

    def total(key, values):
        yield key, sum(values)

    job, stats = ORDERS.map_reduce(mapper, total, combiner=total), {}
    found = job.collect(compile=compile, stats=stats, split_size="1MB")
    assert found.rows() == sql("select user, sum(amount) from 'orders.csv' group by 1 order by 1")
    assert stats["records_compiled"] == ROWS * compile


def test_functions_of_records_and_of_batches():
    def doubled(row):
        kf.increment("rows")
        return {"user": row["user"] % 5, "amount": row["amount"] * 2}

    rows = ORDERS.map(doubled).flat_map(lambda row: [row] * (row["user"] > 0))
    halved = rows.map_batches(lambda frame: frame.with_columns(pl.col("amount") // 2))
    totals, stats = halved.summarize(by="user", total=kf.sum("amount")), {}
    assert totals.collect(stats=stats, split_size="1MB").rows() == sql(
        "select user % 5 k, sum(amount) from 'orders.csv' where k > 0 group by k order by k"
    )
    assert stats["counters"] == {"rows": ROWS}


def test_side_files_counters_and_the_order_of_values(save):
    def mapper(row):
        kf.increment("rows")
        yield row["amount"] % 2, row["id"]

    def reducer(key, ids):
        ids = list(ids)
        yield (kf.side_file("names") / f"{key}.txt").read_text(), ids == sorted(ids)

    save("names/0.txt", "even")
    save("names/1.txt", "odd")
    job, stats = ORDERS.map_reduce(mapper, reducer, files="names"), {}
    assert job.collect(stats=stats, split_size="1MB").rows() == [("even", True), ("odd", True)]
    assert stats["counters"] == {"rows": ROWS}


def test_a_wrong_combiner_is_found():
    def count(key, values):
        kf.increment("calls")
        yield key, len(list(values))

    with pytest.raises(kf.KeyfoldError, match="count of groups"):
        USERS.map_reduce(lambda row: [(0, 1)], count, combiner=count).collect()


def test_bad_records_stop_the_job_or_are_kept(save):
    lines = [f"{n},{'x' * 40}" + ",one too many" * (n > 500 and n % 2) for n in range(60_000)]
    name = save("in.csv", "a,b\n" + "\n".join(lines))
    with pytest.raises(kf.KeyfoldError, match=r"in\.csv, line 503"):
        kf.read(name).collect(split_size="2MB")
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 29,750"):
        kept = kf.read(name, bad_records="skip", rejects="bad.jsonl").collect(split_size="2MB")
    assert kept.height == 60_000 - 29_750
    rejected = [json.loads(line)["line"] for line in Path("bad.jsonl").read_text().splitlines()]
    assert rejected == list(range(503, 60_002, 2))


def test_standard_input_and_data_in_memory(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"user,n\n2,5\n4,6\n")))
    joined = kf.read("-").join(kf.from_data([{"user": 4, "name": "d"}]), on="user")
    assert joined.collect().rows() == [(4, 6, "d")]


@pytest.mark.parametrize("name", ["out/", "out.csv.gz", "out.parquet"])
def test_output(name):
    ORDERS.write(name, split_size="1MB")
    assert sql(f"from '{name.replace('/', '/*.csv')}'") == sql("from 'orders.csv'")
    assert list(Path().glob(".*")) == []


def test_an_index():
    USERS.index("index", id="user", text="name", split_size="300KB", partitions=2)
    assert kf.search("index", '"named 4242"')["id"].to_list() == [4242]
    assert kf.search("index", "user", k=None).height == 50_000
    most = USERS.filter("user >= 10000").with_columns(name="'renamed'")
    most.index("index", update=True, delete=range(0, 10_000, 2), split_size="300KB", partitions=2)
    assert not list(Path("index").glob("*/segment-000000-*")), "the segments are merged"
    assert kf.search("index", "renamed", k=None).height == most.collect().height


def test_from_s3_to_s3(bucket):
    orders = kf.read(bucket.put("in/orders.csv", Path("orders.csv").read_bytes()))
    orders.write(f"{bucket.url}/parts/", format="parquet", split_size="1MB")
    kf.read(f"{bucket.url}/parts").write(f"{bucket.url}/one.csv")
    assert bucket.get("one.csv") == Path("orders.csv").read_bytes()
    parts = [f"parts/part-0000{n}.parquet" for n in range(3)]
    assert bucket.names() == ["in/orders.csv", "one.csv", "parts/_SUCCESS", *parts]
