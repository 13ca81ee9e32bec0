import gzip
import os

import polars as pl
import pyarrow.parquet as pq
import pytest

import keyfold as kf
from keyfold.engines.workers import WorkerPool
from keyfold.options import GB, KB, MB, RunOptions
from keyfold.runtime import blocks, task
from keyfold.runtime.blocks import BlockStore, concat
from keyfold.runtime.budget import BudgetShares, divided
from keyfold.runtime.driver import Driver
from keyfold.runtime.map_output import IndexedBlock


def shares(memory, has_worker_processes=False, workers=2):
    return divided(RunOptions(memory=memory, workers=workers), has_worker_processes)


@pytest.fixture
def batches(monkeypatch):
    """The frames that tasks in this process give."""
    seen, keep = [], task.Task._keep

    def noting(self, batch, context):
        seen.extend([batch] * isinstance(batch, pl.DataFrame))
        return keep(self, batch, context)

    monkeypatch.setattr(task.Task, "_keep", noting)
    return seen


@pytest.mark.parametrize("memory", [256 * MB, 300 * MB, 512 * MB, GB, 16 * GB])
@pytest.mark.parametrize("processes", [1, 3])
def test_the_shares_leave_room_for_the_processes(memory, processes):
    task, blocks = shares(memory, has_worker_processes=processes > 1)
    assert processes * 95 * MB + 2 * 7 * task + blocks <= 1.5 * memory


def test_many_workers_or_a_tiny_budget_still_leave_something():
    assert shares(GB, True, workers=64).blocks > 256 * MB
    assert shares(64 * KB, True) == BudgetShares(task=4 * KB, blocks=32 * KB)


def test_the_tasks_before_a_python_step_leave_room_for_its_workers(monkeypatch):
    budgets, run = [], task.Task.run

    def noting(self, *arguments):
        budgets.append(self.settings.memory_budget)
        return run(self, *arguments)

    monkeypatch.setattr(task.Task, "run", noting)
    monkeypatch.setattr("keyfold.engines.local.claim_warm", lambda most: [])
    counts = kf.from_data({"k": [1, 1, 2]}).summarize(by="k", n=kf.count())
    counts.collect(memory="256MB", workers=2)
    assert set(budgets) == {shares(256 * MB).task}
    budgets.clear()
    counts.filter(lambda row: row["n"] > 1).collect(memory="256MB", workers=2)
    assert set(budgets) == {shares(256 * MB, True).task}


def test_a_file_that_cannot_be_split_is_read_in_smaller_chunks(tmp_path, batches):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(b"k\n" + (b"x" * 99 + b"\n") * 50_000, 1))
    assert kf.read("in.csv.gz").collect(memory="64MB", workers=2).height == 50_000
    assert 0 < max(map(len, batches)) * 100 < 2.1 * MB


def test_a_join_gives_repeated_keys_in_frames_that_fit(batches):
    left = kf.from_data({"k": [1] * 200, "a": range(200)})
    right = kf.from_data({"k": [1] * 200, "b": [f"{n:0200}" for n in range(200)]})
    joined = left.join(right, on="k").collect(memory="16MB", workers=2)
    assert joined.n_unique() == joined.height == 40_000
    assert max(map(blocks.footprint, batches)) < 1.1 * MB


def test_top_passes_on_the_rows_of_many_groups(monkeypatch, batches):
    monkeypatch.setattr("keyfold.formats.tables._ROWS_IN_A_BATCH", 50)
    monkeypatch.setattr("keyfold.patterns.top._MOST_HELD", 60)
    rows = kf.from_data({"k": [n % 300 for n in range(600)], "v": range(600)})
    assert rows.top(1, by="v", per="k").collect()["v"].to_list() == [*range(300, 600)]
    assert max(map(len, batches[:-1])) <= 110


def test_a_large_table_is_not_copied_to_worker_processes(monkeypatch):
    monkeypatch.setattr(Driver, "has_worker_processes", True)
    monkeypatch.setattr("keyfold.patterns.join.replicated.MB", 1)
    monkeypatch.setattr("keyfold.runtime.broadcast.Broadcast.__reduce__", None)
    left, right = (kf.from_data({"k": range(count)}) for count in (400, 200))
    kept = left.join(right, on="k").filter(lambda row: os.getpid() and row["k"] % 2)
    found = kept.collect(memory="32KB", workers=2, split_size=1000, stats=(stats := {}))
    assert (found["k"].to_list(), stats["joins"]) == ([*range(1, 200, 2)], ["replicated"])


def test_only_workers_that_have_run_a_task_are_dismissed(tmp_path):
    class Started:
        def __init__(self, has_served):
            self.has_served, self.is_closed = has_served, False

        def close(self):
            self.is_closed = True

    pool = WorkerPool(tmp_path, [used := Started(True), new := Started(False)])
    pool.dismiss_used()
    assert (pool.take_idle(), used.is_closed, new.is_closed) == ([new], True, False)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    "dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b", "c"]), pl.List(pl.Categorical)]
)
def test_tiny_blocks_that_are_read_together_keep_their_rows(tmp_path, dtype, compressed):
    def frame(*values, name="v"):
        values = [[value] for value in values] if dtype == pl.List else values
        return pl.Series(name, values, dtype).to_frame()

    frames = [frame("a", None), frame(), frame("c", "b"), frame("b", name="other"), frame("a")]
    store = BlockStore(tmp_path, compressed=compressed)
    assert concat(map(store.put, frames)).equals(pl.concat(frames, how="diagonal"))
    assert concat([store.put(pl.DataFrame(height=3))]).height == 3


def test_short_lines_come_in_smaller_chunks(save, batches):
    table = kf.read(save("in.csv", "k\n" + "abc\n" * 300_000))
    assert table.collect(memory="64MB", workers=2).height == 300_000
    assert max(map(len, batches)) <= 2 * MB // 32 + 1


def test_wide_rows_make_shorter_row_groups():
    kf.from_data({"text": [f"{n:05000}" for n in range(4000)]}).write("out.parquet", memory="8MB")
    assert pq.ParquetFile("out.parquet").num_row_groups == 3


@pytest.mark.parametrize("how", ["inner", "semi"])
def test_a_hash_table_that_is_built_in_parts_finds_the_same(monkeypatch, how):
    monkeypatch.setattr("keyfold.patterns.join.lookup._ROWS_IN_A_PART", 7)
    left = pl.DataFrame({"k": [None, *(f"k{n % 70}" for n in range(400))], "a": range(401)})
    right = pl.DataFrame({"k": [None, *(f"k{n % 50}" for n in range(80))], "b": range(81)})
    found = kf.from_data(left).join(kf.from_data(right), on="k", how=how).collect()
    assert sorted(found.rows()) == sorted(left.join(right, on="k", how=how).rows())


def test_tiny_and_large_pieces_share_a_file(tmp_path):
    frame, counts = pl.select(n=pl.int_range(100_006)), [2, 50_000, 3, 50_000, 1]
    block = IndexedBlock.in_memory(frame, counts).spilled(BlockStore(tmp_path))
    assert concat(map(block.part, range(len(counts)))).equals(frame)
