import os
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
}


@pytest.fixture(autouse=True)
def _many_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)


@pytest.mark.parametrize("version", LIMITS)
def test_a_containers_limits_count(save, tmp_path, version):
    for name, content in LIMITS[version].items():
        save(name, content)
    assert (machine.cores(tmp_path), machine.memory(tmp_path)) == (3, 1_000_000)


def test_without_limits_the_machine_counts(tmp_path):
    assert machine.cores(tmp_path) == 64
    assert machine.memory(tmp_path) == os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@pytest.mark.parametrize(("running", "is_idle"), [(1, True), (3, True), (4, False), (9, False)])
def test_a_core_is_idle_while_fewer_threads_run(save, monkeypatch, running, is_idle):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(machine, "cores", lambda root: 2)
    save("proc/loadavg", f"7.21 6.65 5.57 {running}/312 4242\n")
    assert machine.has_an_idle_core(Path()) == is_idle
