"""Running one command under a clock."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
from workloads import OUTPUT


def run(command: list[str], folder: Path, watch: bool) -> tuple[float, int]:
    """Its seconds and, if watched, the most resident memory of all its processes together.

    A command that counts only part of its time leaves that in a file named `seconds`.
    """
    (own_time := folder / "seconds").unlink(missing_ok=True)
    (folder / OUTPUT).unlink(missing_ok=True)
    os.sync()  # or this command would pay for writing the last one's output to disk
    peak, started = 0, time.perf_counter()
    process = subprocess.Popen(command, cwd=folder)
    while watch and process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02 if time.perf_counter() - started < 5 else 0.1)
    if status := process.wait():
        raise SystemExit(f"Exit status {status} from {command}")
    elapsed = time.perf_counter() - started
    return float(own_time.read_text()) if own_time.exists() else elapsed, peak
