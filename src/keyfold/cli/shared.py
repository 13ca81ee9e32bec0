"""The flags that commands share, and the way from them to a dataset and on to its output."""

from __future__ import annotations

import csv
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from keyfold.allocators import polars_settings
from keyfold.engines.processes import import_without_gc
from keyfold.errors import UsageError
from keyfold.options import Options, ReadOptions, RunOptions, WriteOptions
from keyfold.storage.long_records import has_long_lines
from keyfold.wording import printable

if TYPE_CHECKING:
    from keyfold.dataset import Dataset


def add_inputs(parser: ArgumentParser, nargs: str = "+") -> None:
    parser.add_argument(
        "inputs", nargs=nargs, metavar="INPUT", help="files, folders or globs; - is standard input"
    )


def add_shared_flags(parser: ArgumentParser, plots: bool = False) -> None:
    add_read_flags(parser)
    add_write_flags(parser)
    add_run_flags(parser, plots)


def add_read_flags(parser: ArgumentParser) -> None:
    add_options(parser.add_argument_group("reading"), ReadOptions)
    before = parser.add_argument_group("add columns and filter rows")
    before.add_argument(
        "--with", action="append", dest="columns", metavar="NAME=SQL", help="add a column"
    )
    before.add_argument("--where", action="append", metavar="SQL", help="keep the rows that match")


def add_write_flags(parser: ArgumentParser) -> None:
    writing = parser.add_argument_group("writing")
    writing.add_argument(
        "-o", "--output", metavar="PATH", help="a file, or DIR/ for a folder of parts"
    )
    add_options(writing, WriteOptions)


def add_run_flags(parser: ArgumentParser, plots: bool = False) -> None:
    running = parser.add_argument_group("running")
    add_options(running, RunOptions, only=[n for n in RunOptions.flags() if plots or n != "plot"])
    running.add_argument(
        "--explain", action="store_true", help="show the stages on a few records, and stop"
    )


def add_engine_flags(parser: ArgumentParser, *more: str) -> None:
    """For the commands that take another program's arguments."""
    names = "engine master spark_conf workers memory split_size tmp_dir stats quiet".split()  # noqa: SIM905
    add_options(parser.add_argument_group("running"), RunOptions, only=[*names, *more])


def add_options(group: Any, options: type[Options], only: Collection[str] = ()) -> None:
    for name, flag in options.flags().items():
        if only and name not in only:
            continue
        how: dict[str, Any] = {"action": "store_const", "const": not getattr(options, name)}
        if flag.metavar:
            how = {"action": "append" if flag.repeated else "store", "metavar": flag.metavar}
        help = flag.help.replace("%", "%%")
        action = group.add_argument(flag.name, dest=f"{options.__name__}.{name}", help=help, **how)
        if choices := getattr(flag.parse, "choices", None):
            action.completer = lambda choices=choices, **_: choices


def keywords(given: Namespace, options: type[Options]) -> dict[str, Any]:
    return {name: getattr(given, f"{options.__name__}.{name}", None) for name in options.flags()}


def start_polars(given: Namespace, module: str = "keyfold.dataset") -> None:
    """Polars sets up its threads and allocator as it is imported, so settings must come first."""
    if "polars" not in sys.modules:
        workers = RunOptions.of(keywords(given, RunOptions)).workers
        os.environ.setdefault("POLARS_MAX_THREADS", str(workers))
        os.environ.update(polars_settings(workers, has_long_lines(sys.argv[1:])))
        import_without_gc(module)


def may_use_workers(given: Namespace) -> bool:
    options = RunOptions.of(keywords(given, RunOptions))
    return options.engine == "local" and options.workers > 1 and not given.explain


def read(given: Namespace, stream_format: str = "csv") -> Dataset:
    start_polars(given)
    from keyfold.dataset import read_inputs

    data = read_inputs(given.inputs, ReadOptions.of(keywords(given, ReadOptions)), stream_format)
    for name, sql in new_columns(given):
        data = data.with_columns(**{name: sql})
    for condition in given.where or ():
        data = data.filter(condition)
    return data


def new_columns(given: Namespace) -> Iterator[tuple[str, str]]:
    for assignment in given.columns or ():
        name, _, sql = assignment.partition("=")
        if not (name.strip() and sql.strip()):
            raise UsageError(f"--with takes NAME=SQL, not {printable(assignment)}.")
        yield name.strip(), sql


def names(text: str) -> list[str]:
    """`A,B` is read as a row of CSV, so a name that holds a comma goes in double quotes."""
    is_a_row = text and not {"\r", "\n"}.intersection(text)
    return next(csv.reader([text], skipinitialspace=True)) if is_a_row else [text]


def deliver(data: Dataset, given: Namespace) -> None:
    from keyfold.cli import terminal
    from keyfold.dataset import for_the_first

    running, writing = keywords(given, RunOptions), keywords(given, WriteOptions)
    if given.explain:
        print(data.explain(partition_by=writing["partition_by"], **running), end="")
        return
    stats = running["stats"] = running["stats"] or {}
    if given.output or writing["format"] or writing["partition_by"] or not sys.stdout.isatty():
        data.write(given.output or "-", **writing, **running)
    else:
        limit = WriteOptions.of(writing).limit
        terminal.show(for_the_first(data, limit), RunOptions.of(running), limit)
    if isinstance(stats, dict) and not running["quiet"]:
        show_counters(stats["counters"])


def show_counters(counters: Mapping[str, float]) -> None:
    for name, value in counters.items():
        print(f"{printable(name)}: {value:,}", file=sys.stderr)
