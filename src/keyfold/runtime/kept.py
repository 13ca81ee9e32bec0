"""What a process keeps from one task of a run to the next."""

from collections.abc import Hashable
from typing import Any

# Spark hands nothing from one task to the next, and never tells a worker that a run has ended.
_of_latest_run: dict[str, dict[Hashable, Any]] = {}


def of_run(run: str) -> dict[Hashable, Any]:
    """No later run sees any of it: the code may have changed by then, or a file that it read."""
    for other in _of_latest_run.copy().keys() - {run}:
        forget(other)
    return _of_latest_run.setdefault(run, {})


def forget(run: str) -> None:
    _of_latest_run.pop(run, None)


def forget_all() -> None:
    _of_latest_run.clear()
