"""What this process may use of the machine. In a container, that is less than the machine has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path, PurePosixPath

ROOT = Path("/")


def cores(root: Path = ROOT) -> int:
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for group in _control_groups("cpu", root):
        for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            if len(quota := _numbers(group, files)) == 2:
                counts.append(math.ceil(quota[0] / quota[1]))
    return min(count or 1 for count in counts)


def has_an_idle_core(root: Path = ROOT) -> bool:
    """Right now. Only Linux tells how many threads are running, and it counts all the machine's."""
    running = 0
    with suppress(OSError):
        running = int((root / "proc/loadavg").read_text().split()[3].partition("/")[0])
    return cores(root) > 1 and running < (os.cpu_count() or 1)


def memory(root: Path = ROOT) -> float:
    """In bytes, or infinity where nothing tells."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for group in _control_groups("memory", root):
        limits += _numbers(group, ["memory.max", "memory.high", "memory.limit_in_bytes"])
    return min(limits)


def _control_groups(controller: str, root: Path) -> Iterator[Path]:
    """The process's group and those above it, of version 1 or 2. Each may set a limit."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                # Red Hat mounts `cpuacct,cpu` under another name, which the link `cpu` leads to.
                mounts = {controllers, controllers and controller}
                for mount, group in product(mounts, [own, *own.parents]):
                    yield root / "sys/fs/cgroup" / mount / group


def _numbers(group: Path, files: list[str]) -> list[int]:
    """No limit is spelled `max` or `-1`."""
    words = []
    for name in files:
        with suppress(OSError):
            words += (group / name).read_text().split()
    return [int(word) for word in words if word.isdecimal()]
