"""The first code that runs on an executor. It travels by value, so it needs no keyfold there."""

import math
import os
import socket
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module, resources
from typing import Any


def enter(
    expected: dict[str, str], job: Any, tables: list[Any], number: int, records: Iterator[Any]
) -> Iterator[tuple[int, Any]]:
    """Refuse to go on with other code than the driver's: the shuffle relies on equal hashes."""
    from pyspark import TaskContext

    task = TaskContext.get()
    assert task
    # Polars sizes its thread pool as it is imported.
    os.environ["POLARS_MAX_THREADS"] = str(max(1, math.floor(task.cpus())))
    for name, version in versions().items():
        if version != expected[name]:
            raise RuntimeError(
                f"keyfold: An executor on {socket.gethostname()} has {version} in "
                f"{sys.executable}, and the driver has {expected[name]}. "
                "Install the same everywhere, and name that Python in PYSPARK_PYTHON."
            )
    if job:
        executor = import_module("keyfold.engines.spark.executor")
        yield from executor.run(job.value, tables, number, records)


def versions() -> dict[str, str]:
    """keyfold goes by a checksum of its source, which differs between any two commits."""
    found = {"keyfold": "no keyfold", "polars": "no Polars"}
    with suppress(ImportError):
        package = vars(import_module("keyfold"))  # unlike this module, it outlives a task
        if "_checksum" not in package:
            package["_checksum"] = _checksum(resources.files("keyfold"), 0)
        found["keyfold"] = f"keyfold {package['_checksum']:08x}"
        found["polars"] = f"Polars {import_module('polars').__version__}"
    return found


def _checksum(folder: Any, checksum: int) -> int:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            checksum = zlib.crc32(entry.read_bytes(), checksum)
        elif entry.name != "__pycache__" and entry.is_dir():
            checksum = _checksum(entry, checksum)
    return checksum
