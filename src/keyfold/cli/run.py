"""Run a job file. It defines `mapper`, and optionally `combiner`, `reducer`, `order_by`,
`key_columns` and `value_columns`; or it defines `pipeline(data)`, which returns a Dataset.

example:
  keyfold run word_count.py books/ -o counts.csv
"""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from types import ModuleType
from typing import TYPE_CHECKING

import keyfold
from keyfold.cli import shared
from keyfold.engines.processes import SMALL_INPUT, starting_early
from keyfold.errors import KeyfoldError, UsageError
from keyfold.options import FORMATS, MB, RunOptions
from keyfold.warning import warn
from keyfold.wording import printable

if TYPE_CHECKING:
    from keyfold.dataset import Dataset

USAGE = "JOB.py INPUT... [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB.py", help="the job file")
    shared.add_inputs(parser)
    naming = parser.add_argument_group("naming the output's columns")
    for side, example in ("key", "A,B"), ("value", "C,D"):
        naming.add_argument(
            f"--{side}-columns",
            type=lambda text: shared.names(text) if text else [],
            metavar=example,
            help=f"names for the {side}, a tuple's parts, or a dict's fields",
        )
    shared.add_shared_flags(parser, plots=True)


def run(given: Namespace) -> None:
    with _an_early_worker(given), loaded(given) as result:
        from keyfold.dataset import named_columns

        shared.deliver(named_columns(result, given.key_columns, given.value_columns), given)


def _an_early_worker(given: Namespace) -> AbstractContextManager[None]:
    """Importing Polars here and then in a worker would be most of a small job's time."""
    compiles = RunOptions.of(shared.keywords(given, RunOptions)).compile
    are_files = all(map(os.path.isfile, given.inputs))
    is_small = are_files and sum(map(os.path.getsize, given.inputs)) <= SMALL_INPUT
    if shared.may_use_workers(given) and (is_small or not compiles):
        return starting_early(preload="keyfold.patterns.map_reduce")
    return nullcontext()


@contextmanager
def loaded(given: Namespace) -> Iterator[Dataset]:
    data = shared.read(given, stream_format="text")
    from keyfold.udf import jobfile

    with _stdout_for_the_result_only():
        with redirect_stdout(sys.stderr), _noting_a_swap(given.job, given.inputs[-1]):
            module = jobfile.load(given.job, shared.keywords(given, RunOptions)["files"] or ())
            result = _apply(module, data, printable(given.job))
        yield result


@contextmanager
def _noting_a_swap(job: str, last: str) -> Iterator[None]:
    """For `keyfold run data.csv job.py`, where the job and its input have changed places.

    A job file may have any name. So unless it plainly is data, it is loaded, and the advice is
    only added if that fails.
    """
    if job.endswith(".py") or not last.endswith(".py"):
        yield
        return
    advice = f"If {printable(last)} is the job, it comes first."
    if job.endswith(tuple(f".{name}" for name in FORMATS)) or _is_large(job):
        raise UsageError(f"{printable(job)} looks like input. {advice}")
    try:
        yield
    except KeyfoldError as error:
        raise UsageError(f"{error}\n{advice}") from None


def _is_large(name: str) -> bool:
    return os.path.isfile(name) and os.path.getsize(name) > MB


def _apply(module: ModuleType, data: Dataset, name: str) -> Dataset:
    from keyfold.udf.failures import own_frames

    defined = vars(module)
    if "pipeline" not in defined:
        if "mapper" not in defined:
            advice = "\nRun a job for mrjob with `keyfold mrjob`." * ("MRJob" in defined)
            raise KeyfoldError(f"{name} defines neither mapper(record) nor pipeline(data).{advice}")
        for slip, role in ("reduce", "reducer"), ("combine", "combiner"):
            is_own = getattr(defined.get(slip), "__module__", None) == module.__name__
            if is_own and role not in defined:
                warn(f"{name} has no {role}. If {slip}() is meant as one, rename it.")
        return data.map_reduce(
            defined["mapper"],
            defined.get("reducer"),
            combiner=defined.get("combiner"),
            order_by=defined.get("order_by"),
            key_columns=defined.get("key_columns"),
            value_columns=defined.get("value_columns"),
        )
    try:
        result = defined["pipeline"](data)
    except Exception as error:
        raise KeyfoldError(f"pipeline() in {name} failed.\n{own_frames(error)}") from None
    if not isinstance(result, keyfold.Dataset):
        raise KeyfoldError(f"pipeline() must return a Dataset, not {type(result).__name__}.")
    return result


@contextmanager
def _stdout_for_the_result_only() -> Iterator[None]:
    """Point descriptor 1 at standard error, so not even a child process writes to the result."""
    sys.stdout.flush()
    with open(os.dup(1), "w", encoding=sys.stdout.encoding) as output, redirect_stdout(output):
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(output.fileno(), 1)
