"""Run a job file. It defines `mapper`, and optionally `combiner`, `reducer` and `order_by`;
or it defines `pipeline(data)`, which returns a Dataset.

example:
  keyfold run word_count.py books/ -o counts.csv
"""

from __future__ import annotations

import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from types import ModuleType
from typing import TYPE_CHECKING

import keyfold
from keyfold.cli import shared
from keyfold.errors import KeyfoldError, KeyfoldWarning, printable
from keyfold.options import RunOptions

if TYPE_CHECKING:
    from keyfold.dataset import Dataset

USAGE = "JOB.py INPUT... [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB.py", help="the job file")
    shared.add_inputs(parser)
    shared.add_shared_flags(parser, plots=True)


def run(given: Namespace) -> None:
    with loaded(given) as result:
        shared.deliver(result, given)


@contextmanager
def loaded(given: Namespace) -> Iterator[Dataset]:
    data = shared.read(given, stream_format="text")
    from keyfold.udf import jobfile

    with _output_kept_apart():
        with redirect_stdout(sys.stderr):
            module = jobfile.load(given.job, shared.keywords(given, RunOptions)["files"] or ())
            result = _apply(module, data, printable(given.job))
        yield result


def _apply(module: ModuleType, data: Dataset, name: str) -> Dataset:
    from keyfold.udf.failures import own_frames

    defined = vars(module)
    if "pipeline" not in defined:
        if "mapper" not in defined:
            raise KeyfoldError(f"{name} defines neither mapper(record) nor pipeline(data).")
        for slip, role in ("reduce", "reducer"), ("combine", "combiner"):
            is_own = getattr(defined.get(slip), "__module__", None) == module.__name__
            if is_own and role not in defined:
                message = f"{name} has no {role}. If {slip}() is meant as one, rename it."
                warnings.warn(message, KeyfoldWarning, stacklevel=1)
        return data.map_reduce(
            defined["mapper"],
            defined.get("reducer"),
            combiner=defined.get("combiner"),
            order_by=defined.get("order_by"),
        )
    try:
        result = defined["pipeline"](data)
    except Exception as error:
        raise KeyfoldError(f"pipeline() in {name} failed.\n{own_frames(error)}") from None
    if not isinstance(result, keyfold.Dataset):
        raise KeyfoldError(f"pipeline() must return a Dataset, not {type(result).__name__}.")
    return result


@contextmanager
def _output_kept_apart() -> Iterator[None]:
    """Point descriptor 1 at standard error, so not even a child process writes to the result."""
    sys.stdout.flush()
    with open(os.dup(1), "w", encoding=sys.stdout.encoding) as output, redirect_stdout(output):
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(output.fileno(), 1)
