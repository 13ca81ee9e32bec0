"""Real HDFS and YARN. Input goes in, and output comes out, through Hadoop's own client."""

import random
from pathlib import Path

import duckdb
import polars as pl
import pytest
from servers import QUICK_JVM

import keyfold as kf
from keyfold.storage.names import located

pytestmark = pytest.mark.xdist_group("hadoop")


@pytest.fixture(scope="module")
def tables(hadoop, tmp_path_factory):
    """Their folder on this machine. On HDFS it is /in, and the orders take several blocks."""
    folder, pick = tmp_path_factory.mktemp("tables"), random.Random(7).randrange
    orders = [(n, pick(60_000), pick(1000)) for n in range(300_000)]
    pl.DataFrame(orders, ["id", "user", "amount"], orient="row").write_csv(folder / "orders.csv")
    users = pl.select(user=pl.int_range(50_000), name=pl.format("user {}", pl.int_range(50_000)))
    users.write_parquet(folder / "users #1.parquet")
    hadoop("-put", folder, "/in")
    return folder


@pytest.fixture(scope="module")
def yarn(hadoop, java):
    """The options that run a job there."""
    from pyspark import SparkContext

    settings = {
        "spark.yarn.jars": f"local:{java}/jars/*",
        "spark.driver.host": "127.0.0.1",
        "spark.executorEnv.SPARK_LOCAL_IP": "127.0.0.1",
        "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.executor.instances": "2",
        "spark.ui.enabled": "false",
    }
    yield {"engine": "spark", "master": "yarn", "spark_conf": settings, "split_size": "1MB"}
    context = SparkContext.getOrCreate()
    assert context.applicationId.startswith("application_")
    context.stop()


def written(hadoop, name):
    hadoop("-get", name, "out")
    assert Path("out/_SUCCESS").exists()
    return duckdb.sql("from 'out/*.csv' order by all").fetchall()


def sql(tables, query):
    with duckdb.connect(config={"file_search_path": str(tables)}) as database:
        return database.sql(f"from ({query}) order by all").fetchall()


def test_a_summary_on_yarn(hadoop, tables, yarn):
    summary = kf.read("hdfs:///in/orders.csv").summarize(by="user", mid=kf.median("amount"))
    summary.write("hdfs:///summary/", **yarn)
    expected = sql(tables, "select user, median(amount) from 'orders.csv' group by user")
    assert written(hadoop, "/summary") == expected


def test_a_python_job_with_a_side_file_on_yarn(hadoop, tables, yarn, save):
    def mapper(row):
        yield row["user"] % 100, row["amount"]

    def reducer(key, amounts):
        rate = kf.side_file("rate.txt")
        assert "usercache" in str(rate), "it came through YARN's folders"
        yield key, sum(amounts) * int(rate.read_text())

    job = kf.read("hdfs:///in/*.csv").map_reduce(mapper, reducer, files=save("rate.txt", "3"))
    job.write("hdfs:///job/", **yarn)
    expected = sql(tables, "select user % 100, 3 * sum(amount) from 'orders.csv' group by 1")
    assert written(hadoop, "/job") == expected


def test_a_repartition_join_on_yarn(hadoop, tables, yarn):
    orders, users = kf.read("hdfs:///in/orders.csv"), kf.read("hdfs:///in/users #1.parquet")
    orders.join(users, on="user", strategy="repartition").write("hdfs:///joined/", **yarn)
    expected = sql(tables, "from 'orders.csv' join 'users #1.parquet' using (user)")
    assert written(hadoop, "/joined") == expected


@pytest.mark.parametrize("engine", ["local", "inline"])
@pytest.mark.parametrize("name", ["parts/", "one.csv.gz", "one.parquet"])
def test_output_on_hdfs_is_replaced_whole_or_not_at_all(hadoop, tables, engine, name):
    orders, out = kf.read("hdfs:///in/orders.csv"), f"hdfs:///{engine}/{name}"
    orders.filter("id < 9").write(out, engine=engine)
    with pytest.raises(kf.KeyfoldError, match="--overwrite"):
        orders.write(out, engine=engine)
    with pytest.raises(kf.KeyfoldError, match="ZeroDivisionError"):
        kf.from_data([0]).map_reduce(lambda n: [(1 / n, n)]).write(out, overwrite=True)
    assert kf.read(out).collect().height == 9
    orders.write(out, engine=engine, overwrite=True, split_size="1MB")
    assert kf.read(out).collect().rows() == sql(tables, "from 'orders.csv'")
    assert ".keyfold" not in hadoop("-ls", "-R", "/")


def test_partitioned_output_on_hdfs(hadoop):
    keys = ["../a", "12:30", None, "a b#é", "x" * 253, "12:30"]
    kf.from_data({"k": ["old"], "n": [0]}).write("hdfs:///by-k/", partition_by="k")
    table = kf.from_data({"k": keys, "n": range(len(keys))})
    table.write("hdfs:///by-k/", partition_by="k", format="parquet", overwrite=True)
    assert kf.read("hdfs:///by-k").collect().sort("n").rows() == list(enumerate(keys))
    assert kf.read("hdfs:///by-k").filter("k = '12:30'").collect()["n"].to_list() == [1, 5]
    hadoop("-get", "/by-k", "out")
    assert duckdb.sql("from 'out/*/*.parquet' order by n").fetchall() == list(enumerate(keys))


def test_an_index_on_hdfs(tables):
    kf.read("hdfs:///in/*.parquet").index("hdfs:///index", id="user", text="name")
    assert kf.search("hdfs:///index", "4242")["id"].item() == 4242
    kf.from_data([{"user": 7, "name": "4242"}]).index("hdfs:///index", delete=4242)
    assert kf.search("hdfs:///index", "4242")["id"].item() == 7
    with located("hdfs:///index").locked(), pytest.raises(kf.KeyfoldError, match="another job"):
        kf.from_data([]).index("hdfs:///index", delete=7)


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize("where", ["here", "yarn"])
def test_a_checkpoint_on_hdfs(request, monkeypatch, where):
    monkeypatch.setenv("KEYFOLD_CHECKPOINT_KEY", "a dummy key for the tests")
    options = request.getfixturevalue("yarn") if where == "yarn" else {"split_size": "1MB"}
    job = kf.read("hdfs:///in/orders.csv").map_reduce(
        lambda row: [(row["id"] % 3, row["id"])], lambda key, ids: [(key, sum(ids))]
    )
    options, first, second = options | {"compile": False}, {}, {}
    for stats in first, second:
        result = job.collect(checkpoint="hdfs:///kept", partitions=2, stats=stats, **options)
        assert result.rows() == [(key, sum(range(key, 300_000, 3))) for key in range(3)]
    assert (first["tasks_reused"], second["tasks_run"]) == (0, 0)
