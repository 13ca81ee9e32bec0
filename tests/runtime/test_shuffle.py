import runpy
from collections import Counter
from pathlib import Path
from random import Random

import duckdb
import pytest

import keyfold as kf
from keyfold.runtime.blocks import BlockStore
from keyfold.runtime.shuffle_planning import ShufflePlanner

ROWS = 8_000
MANY_TASKS = {"split_size": "4KB", "partitions": 6, "workers": 2}


@pytest.fixture
def rows_spilled(monkeypatch):
    heights, write = [], BlockStore.write

    def noting(store, content, file):
        heights.append(getattr(content, "height", 0))
        return write(store, content, file)

    monkeypatch.setattr(BlockStore, "write", noting)
    return heights


@pytest.fixture
def early(results_of):
    """For each stage that ran a sample of its tasks, the partitions that it chose from those."""
    return results_of(ShufflePlanner, "_from_the_sample")


def table(save, keys, name="in.csv"):
    return kf.read(save(name, "k,n\n" + "".join(f"{key},{n}\n" for n, key in enumerate(keys))))


def test_most_rows_are_written_once(save, rows_spilled, monkeypatch):
    monkeypatch.setattr(BlockStore, "hold", lambda *arguments, **named: False)
    keys = Random(1).sample(range(10**6), ROWS)
    table(save, keys).sort("k").write("out/", **MANY_TASKS)
    assert ROWS < sum(rows_spilled) < 1.25 * ROWS
    parts = [kf.read(part).collect()["k"].to_list() for part in sorted(Path("out").glob("part*"))]
    assert [key for part in parts for key in part] == sorted(keys)
    assert max(map(len, parts)) < 1.3 * ROWS / 6


def shuffled(count, values):
    return Random(6).choices(values, k=count)


@pytest.mark.parametrize(
    ("files", "where"),
    [
        pytest.param([range(ROWS)], "true", id="sorted"),
        pytest.param([range(10_000, 10_000 + ROWS // 4)] * 4, "true", id="each file sorted"),
        pytest.param([range(ROWS)], f"k > {ROWS * 0.7}", id="only the end is kept"),
        pytest.param([[*shuffled(ROWS, range(10**6)), 0.5]], "true", id="a late fraction"),
        pytest.param([shuffled(ROWS, [0, 1])], "true", id="two values"),
    ],
)
def test_input_that_would_mislead_a_sample_gets_even_partitions(save, files, where):
    for number, keys in enumerate(files):
        table(save, keys, f"in/{number}.csv")
    kf.read("in").filter(where).sort("k").write("out/", **MANY_TASKS | {"partitions": 12})
    heights = [kf.read(part).collect().height for part in Path("out").glob("part*")]
    assert heights == pytest.approx([sum(heights) / 12] * 12, rel=0.25)


@pytest.mark.parametrize("odd", ["0.5", "text", ""])
def test_a_key_may_get_another_type_after_the_sample(save, early, odd):
    keys = [str(key) for key in Random(2).choices(range(300), k=ROWS)]
    keys[-1] = odd
    found = table(save, keys).summarize(by="k", n=kf.sum("n")).collect(**MANY_TASKS)
    query = "select k, sum(n) from read_csv('in.csv', sample_size=-1) group by k order by k"
    assert found.rows() == duckdb.sql(query).fetchall()
    assert early[0]


def test_sampled_tasks_may_have_started_in_a_quoted_field(save, early):
    keys = Random(3).choices(range(50), k=60)
    note = '"' + "7,like a row\n" * 100 + '"'
    data = kf.read(save("in.csv", "k,note\n" + "".join(f"{key},{note}\n" for key in keys)))
    found = data.summarize(by="k", n=kf.count()).collect(**MANY_TASKS)
    assert found.rows() == sorted(Counter(keys).items())
    assert early


def test_values_keep_their_input_order(save, early):
    keys = Random(4).choices(range(20), k=ROWS)
    found = table(save, keys).summarize(by="k", all=kf.values("n")).collect(**MANY_TASKS)
    assert found.rows() == [(k, [n for n, key in enumerate(keys) if key == k]) for k in range(20)]
    assert early[0]


@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti"])
def test_hot_keys_of_either_side_of_a_join_are_spread(save, early, how):
    """Key 0 is hot on the left, 1 only there, 2 on the right, and 3 only there."""
    random, cold = Random(5), range(10, 400)
    for name, hot, rare in ("left.csv", (0, 1), 2), ("right.csv", (2, 3), 0):
        keys = [random.choice([*hot, random.choice(cold)]) for _ in range(ROWS // 2)]
        table(save, [*keys, rare, rare], name)
    joined = kf.read("left.csv").join(kf.read("right.csv"), on="k", how=how, strategy="repartition")
    found = joined.collect(**MANY_TASKS | {"partitions": 24})
    query = f"from 'left.csv' {how} join 'right.csv' using (k)"
    assert Counter(found.rows()) == Counter(duckdb.sql(query).fetchall())
    assert len(early[0].shares) == (2 if how in ("semi", "anti") else 4)


def test_what_the_driver_handles_grows_with_tasks_plus_partitions(tmp_path):
    """With ten times as many of both, a block for each pair would take a hundred times as much."""
    simulation = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "simulation.py"))
    figures = []
    for cores in 4, 40:
        simulation["make_input"](folder := tmp_path / str(cores), cores * 2**28, 2**30)
        job = "summary, keys rarely repeat"
        figures.append(simulation["simulate"](job, folder, cores))
    small, large = figures
    assert large["map tasks"] >= 10 * small["map tasks"]
    assert large["reduce tasks"] >= 9 * small["reduce tasks"]
    assert large["bytes exchanged"] < 12 * small["bytes exchanged"]


@pytest.mark.parametrize("hot_share", [0, 0.9, 1])
def test_data_many_times_the_budget_comes_back_grouped_and_sorted(hot_share):
    random = Random(1)
    keys = [500 if random.random() < hot_share else random.randrange(1000) for _ in range(20_000)]
    summary = kf.from_data({"k": keys}).summarize(by="k", n=kf.count())
    found = summary.collect(memory="100KB", split_size="20KB", partitions=2, combine=False)
    assert found.rows() == sorted(Counter(keys).items())


def test_blocks_spill_only_past_the_budget_and_leave_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def spilled(key, values):
        yield key, any(Path(tmp_path).glob("_keyfold-*/*.blocks"))

    job = kf.from_data(range(500)).map_reduce(lambda n: [(0, n)], spilled)
    assert job.collect(memory=1000, partitions=1)["value"].to_list() == [True]
    assert job.collect(memory="1GB", partitions=1)["value"].to_list() == [False]
    assert not list(tmp_path.iterdir())
