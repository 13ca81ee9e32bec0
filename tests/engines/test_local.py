import os
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

import keyfold as kf
from keyfold.engines import processes
from keyfold.engines.processes import Worker


def process_ids(**run):
    job = kf.from_data(range(8)).map_reduce(lambda n: [(os.getpid(), n)])
    return set(job.collect(**run)["key"])


def test_only_several_splits_start_workers():
    assert process_ids() == process_ids(engine="inline") == {os.getpid()}
    assert os.getpid() not in process_ids(split_size=8)


def test_a_script_needs_no_main_guard(save):
    script = """
import keyfold as kf

class Weight:
    def __init__(self, n):
        self.n = n

factor = 3
job = kf.from_data(range(100)).map_reduce(
    lambda n: [(n % 2, Weight(n * factor))], lambda k, ws: [(k, sum(w.n for w in ws))]
)
print(job.collect(split_size=100, memory="10KB").rows())
"""
    for how in [save("script.py", script)], ["-c", script]:
        printed = subprocess.check_output([sys.executable, *how], text=True, timeout=120)
        assert printed == "[(0, 7350), (1, 7500)]\n"


def test_a_worker_that_imported_the_users_module_is_not_reused(save, monkeypatch):
    def values(value):
        def mapper(n):
            import edited_between_runs

            yield edited_between_runs.VALUE, n

        save("my-packages/edited_between_runs.py", f"VALUE = {value}")
        return set(kf.from_data(range(8)).map_reduce(mapper).collect(split_size=8)["key"])

    monkeypatch.syspath_prepend(os.path.abspath("my-packages"))
    assert [values(1), values(22)] == [{1}, {22}]


def test_a_worker_that_keeps_dying_is_reported():
    with pytest.raises(kf.KeyfoldError, match="worker process died"):
        kf.from_data(range(4)).map_reduce(lambda n: os._exit(1)).collect(split_size=8)


def test_an_early_worker_is_passed_over_if_python_would_now_start_otherwise(monkeypatch):
    with closing(Worker()) as worker:
        monkeypatch.setattr(processes, "_early", SimpleNamespace(get=lambda: [worker]))
        monkeypatch.setenv("SET_LATER", "yes")
        assert processes.claim_early() == [worker]
        monkeypatch.setenv("PYTHONHASHSEED", "12345")
        assert processes.claim_early() == []


def test_a_small_job_gets_a_worker_that_started_before_it_was_loaded(save):
    job = """
import os, psutil, helper

def pipeline(data):
    (early,) = [child.pid for child in psutil.Process().children()]
    os.environ["SET_LATER"] = "yes"
    return data.map_reduce(lambda line: [(os.getpid() == early, helper.setting())])
"""
    save("code/helper.py", "import os\ndef setting(): return os.environ['SET_LATER']")
    on_an_idle_machine = (
        "import keyfold.machine, keyfold.cli.main as cli;"
        "keyfold.machine.has_an_idle_core = lambda: True; cli.main()"
    )
    words = "run", save("code/job.py", job), save("in.txt", "a\n"), "--workers=2"
    output = subprocess.check_output([sys.executable, "-c", on_an_idle_machine, *words])
    assert output == b"key,value\ntrue,yes\n"
