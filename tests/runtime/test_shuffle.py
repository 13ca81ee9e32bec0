from collections import Counter
from pathlib import Path
from random import Random

import pytest

import keyfold as kf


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
