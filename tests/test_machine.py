import os
import subprocess
import sys
from pathlib import Path

import pytest

from keyfold import machine

LIMITS = {
    "version 2": {
        "proc/self/cgroup": "0::/pod/job\n",
        "sys/fs/cgroup/pod/job/cpu.max": "max 100000\n",
        "sys/fs/cgroup/pod/job/memory.max": "max\n",
        "sys/fs/cgroup/pod/cpu.max": "250000 100000\n",
        "sys/fs/cgroup/pod/memory.max": "1000000\n",
    },
    "version 1": {
        "proc/self/cgroup": "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "250000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000000\n",
    },
    "version 1, mounted under another name": {
        "proc/self/cgroup": "4:memory:/a\n3:cpuacct,cpu:/a\n0::/\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/cpu/a/cpu.cfs_quota_us": "300000\n",
        "sys/fs/cgroup/cpu/a/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
        "sys/fs/cgroup/memory/a/memory.limit_in_bytes": "1000000\n",
    },
}


@pytest.fixture(autouse=True)
def _many_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)


@pytest.mark.parametrize("version", LIMITS)
def test_a_containers_limits_count(save, tmp_path, version):
    for name, content in LIMITS[version].items():
        save(name, content)
    assert (machine.cores(tmp_path), machine.memory(tmp_path)) == (3, 1_000_000)


IN_A_CONTAINER = """
import functools, os, pathlib, sys
from keyfold import machine

os.sched_getaffinity = lambda process: range(64)
machine.cores = functools.partial(machine.cores, pathlib.Path())
machine.memory = functools.partial(machine.memory, pathlib.Path())

from keyfold.cli.main import main
from keyfold.options import MB, RunOptions

assert main(sys.argv[1:]) == 0
print(RunOptions().memory // MB, RunOptions().workers, sys.modules["polars"].thread_pool_size())
"""


@pytest.mark.parametrize(
    ("version", "megabytes", "command", "expected"),
    [
        ("version 2", 2048, ["filter"], "512 3 3"),
        ("version 1", 400, ["run", "job.py"], "100 1 1"),
    ],
)
def test_the_defaults_and_polars_threads_follow_them(
    save, monkeypatch, version, megabytes, command, expected
):
    for name, content in LIMITS[version].items():
        save(name, content.replace("1000000", str(megabytes * 2**20)))
    save("job.py", "import polars\n\ndef mapper(row):\n    yield 1, 1\n")
    monkeypatch.delenv("POLARS_MAX_THREADS", raising=False)
    command = [*command, save("in.csv", "a\n1\n"), "-o", "out.csv"]
    printed = subprocess.check_output([sys.executable, "-c", IN_A_CONTAINER, *command], timeout=120)
    assert printed.decode().strip() == expected


def test_without_limits_the_machine_counts(tmp_path):
    assert machine.cores(tmp_path) == 64
    assert machine.memory(tmp_path) == os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@pytest.mark.parametrize(("running", "is_idle"), [(1, True), (3, True), (4, False), (9, False)])
def test_a_core_is_idle_while_fewer_threads_run(save, monkeypatch, running, is_idle):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(machine, "cores", lambda root: 2)
    save("proc/loadavg", f"7.21 6.65 5.57 {running}/312 4242\n")
    assert machine.has_an_idle_core(Path()) == is_idle
