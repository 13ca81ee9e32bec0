"""The lazy Dataset that users chain. Nothing is read until a call starts work."""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import polars as pl

from keyfold.core import sinks
from keyfold.core.explain import explain
from keyfold.core.runner import Runner
from keyfold.core.sources import Source, open_files
from keyfold.core.stage import Step
from keyfold.core.table import Form, Table
from keyfold.core.task import Context
from keyfold.errors import UsageError
from keyfold.formats.files import STANDARD_STREAM
from keyfold.formats.objects import OBJECTS, python_values
from keyfold.formats.tables import FrameReader
from keyfold.formats.writers import portable
from keyfold.jobs.blame import Records
from keyfold.jobs.job import Job, JobTable, Mapper, Reducer, python_records
from keyfold.jobs.records import tabulate
from keyfold.options import ReadOptions, RunOptions, WriteOptions
from keyfold.patterns.aggregates import Aggregate
from keyfold.patterns.columns import WithColumn
from keyfold.patterns.filter import Filter
from keyfold.patterns.grouping import Period
from keyfold.patterns.summarize import Summary, overview
from keyfold.pickling import dump_each
from keyfold.running import running

Name = str | os.PathLike[str]


class Dataset:
    """Records and the steps to apply to them. Get one from `read` or `from_data`.

    Methods that start work take the run options as keywords: `engine`, `workers`, `memory`,
    `split_size`, `partitions`, `combine`, `files`, `stats` and `quiet`.
    """

    def __init__(self, build: Callable[[Runner], Table]) -> None:
        self._build = build

    def _then(self, pattern: Callable[..., Table], *arguments: Any) -> "Dataset":
        return Dataset(lambda runner: pattern(self._build(runner), *arguments))

    def with_columns(self, /, **named: str | pl.Expr) -> "Dataset":
        """Add or replace columns, each from SQL text or a Polars expression, one after another."""
        data = self
        for name, value in named.items():
            _require(value, str | pl.Expr, "with_columns takes SQL text or Polars expressions")
            data = data._then(WithColumn, name, value)
        return data

    def filter(self, condition: str | pl.Expr) -> "Dataset":
        """Keep the records that meet a condition, in their order."""
        _require(condition, str | pl.Expr, "A condition is SQL text or a Polars expression")
        return self._then(Filter, condition)

    def summarize(
        self, /, *, by: str | Period | Sequence[str | Period] | None = None, **named: Aggregate
    ) -> "Dataset":
        """Statistics for each key, in key order: `summarize(by="site", worst=kf.max("pm25"))`.

        With no statistic named, it gives the count and an overview of every numeric column.
        """
        keys = _several(by, str | Period, "`by` takes column names, and periods such as kf.week")
        for name, aggregate in named.items():
            _require(aggregate, Aggregate, f"{name}= must be an aggregate such as kf.mean(column)")

        def build(runner: Runner) -> Table:
            source = self._build(runner)
            return Summary(source, keys, named or overview(source, keys, runner))

        return Dataset(build)

    def map_reduce(
        self,
        mapper: Mapper,
        reducer: Reducer | None = None,
        *,
        combiner: Reducer | None = None,
        files: Name | Iterable[Name] = (),
    ) -> "Dataset":
        """Run Python functions that yield (key, value) pairs. Only a reducer needs a shuffle.

        The mapper gets a `str` for a line, a `dict` for a row, and a pair after another job.
        Tasks find each of `files` with `kf.side_file`.
        """
        job, side_files = Job(mapper, combiner, reducer), _names(files)

        def build(runner: Runner) -> Table:
            runner.side_files.add(side_files)
            return JobTable(self._build(runner), job)

        return Dataset(build)

    def collect(self, **options: Any) -> pl.DataFrame:
        """Run, and hold the whole result in memory."""
        with running(RunOptions.of(options)) as runner:
            frame = pl.concat(sinks.frames(runner, self._build(runner), Form.STORED))
        return pl.DataFrame(
            pl.Series(c.name, python_values(c), pl.Object) if c.dtype == OBJECTS else portable(c)
            for c in frame
        )

    def write(self, path: Name, **options: Any) -> None:
        """Run, and write a file, a folder of parts (`"out/"`) or standard output (`"-"`).

        Beside the run options it takes `format`, `overwrite` and `limit`.
        """
        own = {name: options.pop(name) for name in WriteOptions.flags() if name in options}
        writing, name = WriteOptions.of(own), os.path.expanduser(path)
        # A bar would be drawn through rows that go to the same terminal.
        progress = name != STANDARD_STREAM or not sys.stdout.isatty()
        with running(RunOptions.of(options), progress) as runner:
            if name == STANDARD_STREAM:
                sys.stdout.flush()
                sinks.write_stream(runner, self._build(runner), sys.stdout.buffer, writing)
            else:
                sinks.write(runner, self._build(runner), name, writing)

    def explain(self, **options: Any) -> str:
        """The stages in words: what each mapper and reducer does, and what it emits."""
        with running(RunOptions.of(options)) as runner:
            return explain(self._build(runner).output(Form.WRITTEN), runner.options)

    def __iter__(self) -> Iterator[Any]:
        """Run, and yield the records as a mapper would get them: a job's pairs are unchanged."""
        with running(RunOptions.of({}), progress=False) as runner:
            flow = python_records(self._build(runner)).then(Step(_pickled))
            with closing(runner.stream(flow)) as blocks:
                for block in blocks:
                    yield from pickle.loads(block.data())


def read(inputs: Name | Iterable[Name], **options: Any) -> Dataset:
    """Files, folders or globs, in the order given. `"-"` is standard input.

    The options are `format`, `delimiter`, `encoding`, `header`, `null`, `types` and `date_format`.
    """
    return read_inputs(_names(inputs), ReadOptions.of(options), stream_format="csv")


def read_inputs(names: list[str], options: ReadOptions, stream_format: str) -> Dataset:
    if not names:
        raise UsageError("Name at least one input.")
    return Dataset(partial(open_files, names, options, stream_format))


def from_data(data: Any) -> Dataset:
    """A Polars, pandas or Arrow table, or a list: of dicts (rows), pairs, or any other records."""
    frame, shape = tabulate(data)
    description = f"{frame.height:,} records in memory"
    return Dataset(lambda runner: Source([FrameReader(frame)], ReadOptions(), description, shape))


def _pickled(batches: Iterator[Records], context: Context) -> Iterator[bytes]:
    return (dump_each([batch.items])[0] for batch in batches)


def _require(value: object, kind: Any, expected: str) -> None:
    if not isinstance(value, kind):
        raise UsageError(f"{expected}, not {type(value).__name__}.")


def _several(given: Any, kind: Any, expected: str) -> list[Any]:
    """Where a list is taken, so is one item or None."""
    listed = isinstance(given, Iterable) and not isinstance(given, kind | str | Mapping)
    items = list(given) if listed else [] if given is None else [given]
    for item in items:
        _require(item, kind, expected)
    return items


def _names(given: Name | Iterable[Name]) -> list[str]:
    return list(map(os.fspath, _several(given, str | os.PathLike, "Files are given by name")))
