"""The driver's time and memory for jobs of many terabytes, on a simulated Spark cluster.

All of keyfold's driver is real: listing and planning, the scheduler, the shuffle's planning, the
Spark engine with its pickling, and the commit. Only Spark's session is replaced. Its executors move
no data. They run each job's steps once on a few real rows, and report sizes scaled from those.

The input is sparse files, of which only the first rows are there. Spark's own driver, in the JVM,
isn't simulated.
"""

import argparse
import copy
import json
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import polars as pl

import keyfold as kf
from keyfold.formats.reader import Span
from keyfold.options import GB, KB, MB
from keyfold.pickling import dump
from keyfold.runtime import lookalikes
from keyfold.runtime.blocks import Block, BlockStore, MemoryBudget
from keyfold.runtime.key_samples import NO_SAMPLE, sample_keys
from keyfold.runtime.map_output import IndexedBlock
from keyfold.runtime.scan import SpanSplit
from keyfold.runtime.shuffle import ReduceInput

TB, CHUNK = 1024 * GB, 16 * MB
_POLLS = 7200
"""The driver asks Spark for its progress twice a second, and here each job takes an hour."""
REAL_START = 1200 * KB
LATE = "sort, as if the input were in order"
"""The early sample is then given up, and all map output is partitioned by further tasks."""
JOBS = {
    "summary, keys rarely repeat": lambda data: data.summarize(by="id", n=kf.mean("value")),
    "summary, 2,000 keys": lambda data: data.summarize(by="site", n=kf.mean("value")),
    "sort": lambda data: data.sort("value"),
    LATE: lambda data: data.sort("value"),
    "join, with a key in a third of the rows": lambda data: data.select("id").join(
        data.with_columns(id="case when value < 3333 then 'hot' else id end").select("id", "value"),
        on="id",
    ),
}
COLUMNS = "shuffled GB", "map tasks", "reduce tasks", "seconds", "peak MB", "result MB"


class FakeRDD(NamedTuple):
    partitions: int
    job: object = None
    tables: tuple = ()

    def mapPartitions(self, function):
        return self

    def partitionBy(self, partitions, function):
        return self._replace(partitions=partitions)


class FakeSession:
    """It has the methods of keyfold's `Session`, and of the SparkContext in that."""

    def __init__(self, cores, executors):
        self.context, self.defaultParallelism = self, cores
        self.executors, self.seconds = executors, 0.0
        self.sent, self.results = 0, []

    def sparkUser(self):
        return "simulated"

    def union(self, rdds):
        return rdds[0]._replace(partitions=sum(rdd.partitions for rdd in rdds))

    def broadcast(self, value):
        self.sent += len(pickle.dumps(value))
        return value

    def ship(self, files):
        return "archive"

    def empty(self, partitions):
        return FakeRDD(partitions)

    def pruned(self, rdd, partitions):
        return FakeRDD(len(partitions))

    def tasks(self, inputs, job, tables):
        return FakeRDD(inputs.partitions, job, tuple(tables))

    def collect(self, rdd, only, report):
        started = time.process_time()
        results = list(self.executors.run(rdd.job, rdd.tables))
        self.results.append(sum(len(pickled) for _, (_, _, pickled) in results))
        self.seconds += time.process_time() - started
        for poll in range(_POLLS):
            report(poll / _POLLS)
        return results

    def close(self, shuffles):
        pass


class Executors:
    def __init__(self, folder, in_order):
        self.in_order = in_order
        """Whether each task's keys fall in one partition."""
        self._store = BlockStore(folder, MemoryBudget(sys.maxsize))
        self._rows = {}
        """By their columns, rows that tasks really gave. They stand in for any such block."""

    def run(self, job, tables):
        shared, real = self._loaded(job.common, tables), None
        for tasks in job.tasks:
            for number, pickled in tasks.items():
                task = replace(self._loaded(pickled, tables), **shared)
                real = real or self._really_run(task, sys.maxsize)
                outcome = self._scaled(task, *real)
                if outcome.written:  # so that there is a file to commit
                    outcome.written = self._really_run(task, 10)[0].written
                yield job.partitions, (number, 0, dump(outcome))

    def _loaded(self, pickled, tables):
        class Loader(pickle.Unpickler):
            def persistent_load(self, reference):
                match reference:
                    case "block", _, size, rows, schema:
                        return Block(size, rows, schema)
                    case "partition", index, _, _, size:
                        return Block(size, 1, tables[index][0][1])

        return Loader(BytesIO(pickled)).load()

    def _really_run(self, task, rows):
        """The outcome of its steps on a few rows, before any partitioning, and their size."""

        def stand_in(blocks):
            return [Block.of(self._rows[tuple(blocks[0].schema)].head(rows))]

        if isinstance(task.split, SpanSplit):
            split = replace(task.split, span=Span(0, REAL_START - KB), size=REAL_START)
        elif isinstance(task.split, ReduceInput):
            split = replace(task.split, sides=list(map(stand_in, task.split.sides)))
        else:
            split = task.split._replace(blocks=stand_in(task.split.blocks))
        steps = task.steps[: -1 if task.partitioning else None]
        task = replace(task, split=split, steps=steps, sampler=NO_SAMPLE, number=0)
        if (outcome := task.run(self._store)).failure:
            raise outcome.failure
        for block in outcome.blocks:
            self._rows.setdefault(tuple(block.schema), block.frame())
        return outcome, split.size

    def _scaled(self, task, real, size):
        outcome, chunks = copy.copy(real), task.split.size // CHUNK + 1
        outcome.spill_file = outcome.partition_size = None
        outcome.evidence = [copy.deepcopy(own) for own in real.evidence * chunks]
        outcome.key_samples = lookalikes.for_the_driver(real.key_samples, task.number)
        if isinstance(task.split, SpanSplit):
            reader, span = task.split.projections[-1].reader, task.split.span
            end = min(span.stop or reader.size, reader.size)
            outcome.extent = replace(real.extent, file=reader.name, start=span.start, end=end)
        if not real.blocks:
            return outcome
        block = real.blocks[0]
        # A combiner that leaves a tenth of the rows has few keys, and leaves as many of any chunk.
        has_few_keys = block.rows * 10 < real.metrics["records_mapped"]
        total = block.size * (chunks if has_few_keys else task.split.size / size)
        count = int(total // task.settings.memory_budget) + 1 if task.partitioning else chunks
        each = int(total / count), int(total / count * block.rows / block.size), block.schema
        if task.partitioning:
            partitions = task.partitioning.count
            empty = (1 << partitions) - 1 - (1 << task.number % partitions) if self.in_order else 0
            outcome.blocks = [
                IndexedBlock(*each, partitions=partitions, empty=empty) for _ in range(count)
            ]
        else:
            is_sampled = bool(task.sampler.key)
            outcome.blocks = [Block(*each, is_sampled=is_sampled) for _ in range(count)]
            if is_sampled:
                keys = block.frame().sample(
                    min(2 * task.sampler.size, block.rows), seed=task.number
                )
                outcome.shuffle_sample = sample_keys(
                    keys, task.sampler.key, int(total), keys.height
                )
        return outcome


def make_input(folder, size, file_size=4 * GB):
    """Generated rows, and then a hole."""
    row = pl.int_range(REAL_START // 40)
    rows = pl.select(
        id=pl.format("id-{}", row.hash(1) % 10**12),
        site=pl.format("site-{}", row.hash(2) % 2000),
        value=row.hash(3) % 10**7 / 1000,
        note=pl.format("reading {}", row.hash(4) % 10**14),
    )
    start = rows.write_csv().encode()
    folder.mkdir()
    for number in range(size // file_size):
        with open(folder / f"{number:05}.csv", "wb") as file:
            file.write(start)
            file.truncate(file_size)


def simulate(job, input, cores):
    """Gives the figures of one run, at the default settings."""
    with tempfile.TemporaryDirectory() as folder:
        session = FakeSession(cores, Executors(Path(folder), in_order=job == LATE))
        started = time.process_time()
        with (
            mock.patch("keyfold.engines.spark.engine.Session", return_value=session),
            mock.patch("keyfold.runtime.shuffle_planning.is_clustered", return_value=True)
            if job == LATE
            else nullcontext(),
        ):
            JOBS[job](kf.read(input)).write(f"{folder}/out/", engine="spark", stats=(stats := {}))
        seconds = time.process_time() - started - session.seconds
    return {
        "shuffled GB": stats["bytes_shuffled"] / GB,
        "map tasks": sum(stage["map_tasks"] for stage in stats["stages"]),
        "reduce tasks": sum(stage["reduce_tasks"] for stage in stats["stages"]),
        "seconds": seconds,
        "result MB": max(session.results) / MB,
        "bytes exchanged": sum(session.results) + session.sent,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("jobs", nargs="*", help="parts of their names; by default all")
    parser.add_argument("--terabytes", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--cores", type=int, default=1600)
    parser.add_argument("--input", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.input:  # each run has a process, whose peak memory is then its own
        figures = simulate(given.jobs[0], given.input, given.cores)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * KB
        print(json.dumps(figures | {"peak MB": peak / MB}))
        return
    print("| Job | TB | Shuffled GB | Map tasks | Reduce tasks | Seconds | Peak MB | Result MB |")
    print("| --- | --: | --: | --: | --: | --: | --: | --: |")
    for terabytes in given.terabytes:
        with tempfile.TemporaryDirectory() as folder:
            make_input(input := Path(folder, "input"), int(terabytes * TB))
            for job in (job for job in JOBS if any(part in job for part in given.jobs or [""])):
                flags = "--input", str(input), "--cores", str(given.cores)
                own = json.loads(subprocess.check_output([sys.executable, __file__, job, *flags]))
                cells = [f"{own[name]:,.0f}" for name in COLUMNS]
                print(f"| {job} | {terabytes:g} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
