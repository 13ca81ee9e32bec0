import pickle
from pathlib import Path

import polars as pl

from keyfold.runtime.broadcast import Broadcast, caching_loader


def test_a_loader_gives_its_tasks_one_copy_of_a_table_and_shares_it_with_no_other():
    table = Broadcast(pl.DataFrame({"n": [1, 2]}), Path.cwd())
    load, tasks = caching_loader(), [pickle.dumps((number, table)) for number in range(2)]
    (_, first), (_, second) = map(load, tasks)
    assert first is second
    assert first.frame.rows() == [(1,), (2,)]
    assert caching_loader()(tasks[0])[1] is not first
