import os
import sys

import pytest

import keyfold as kf
from keyfold.pickling import JOB_MODULE
from keyfold.runtime import slow_items


@pytest.fixture(autouse=True)
def _as_a_script(monkeypatch):
    monkeypatch.delitem(sys.modules, JOB_MODULE, raising=False)


@pytest.fixture
def all_are_slow(monkeypatch):
    monkeypatch.setattr(slow_items, "_PATIENCE", 0)
    monkeypatch.setattr(slow_items, "_WORTH_WORKERS", 0)


def test_quick_items_stay_in_the_callers_process(monkeypatch):
    monkeypatch.setattr(slow_items, "_PATIENCE", 60)
    job = kf.from_data(range(50)).map_reduce(lambda n: [(n, os.getpid())])
    assert job.collect(workers=2).rows() == [(n, os.getpid()) for n in range(50)]


@pytest.mark.usefixtures("all_are_slow")
def test_slow_items_go_to_all_workers_and_keep_their_order():
    job = kf.from_data(range(50)).map_reduce(lambda n: [(n, os.getpid())])
    found = job.collect(workers=2, stats=(stats := {}))
    assert found["key"].to_list() == list(range(50))
    assert len(set(found["value"]) - {os.getpid()}) == 2
    assert stats["records_read"] == 50


@pytest.mark.usefixtures("all_are_slow")
def test_whole_files_are_items_too(save):
    data = kf.read([save(str(n), str(n % 5)) for n in range(1, 7)], format="file")
    job = data.map_reduce(lambda row: [(os.getpid(), 1 / int(row["content"]))])
    with pytest.raises(kf.KeyfoldError, match="in 5, line 1"):
        job.collect(workers=2)


@pytest.mark.usefixtures("all_are_slow")
def test_a_function_with_state_sees_all_items():
    seen = set()
    new = kf.from_data([1, 2, 1, 3, 2, 1]).filter(lambda n: not (n in seen or seen.add(n)))
    assert new.collect(workers=2).to_series().to_list() == [1, 2, 3]


@pytest.mark.usefixtures("all_are_slow")
def test_what_the_script_set_in_a_module_holds(save, monkeypatch, tmp_path):
    save("own_settings.py", "LIMIT = 0\ndef mapper(n):\n    yield n, LIMIT\n")
    monkeypatch.syspath_prepend(tmp_path)
    settings = __import__("own_settings")
    settings.LIMIT = 7
    try:
        found = kf.from_data(range(6)).map_reduce(settings.mapper).collect(workers=2, compile=False)
    finally:
        del sys.modules["own_settings"]
    assert found["value"].to_list() == [7] * 6
