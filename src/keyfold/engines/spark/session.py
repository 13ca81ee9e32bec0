"""Finding or starting Spark, and running its jobs."""

import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from keyfold.engines.spark import archives, entry
from keyfold.errors import KeyfoldError, UsageError, missing_extra
from keyfold.options import RunOptions
from keyfold.runtime.fingerprint import fingerprint
from keyfold.wording import excerpt, printable

_QUIET = {"spark.log.level": "FATAL", "spark.ui.showConsoleProgress": "false"}
"""At ERROR, Spark prints pages for each failure that keyfold reports in a line."""
_ASKED = "spark.keyfold.settings"
_POLL = 0.5
_ATTEMPTS = 4
"""Spark's default on a cluster."""

_known_contexts: WeakKeyDictionary[Any, tempfile.TemporaryDirectory[str]] = WeakKeyDictionary()
"""Each SparkContext whose executors have passed the check of versions, and the folder of its
archives. An executor that joins later fetches every archive, so they must outlive their runs."""


class Session:
    """One run's use of the process's SparkContext, which outlives it."""

    def __init__(self, options: RunOptions) -> None:
        self.context, self._versions = _context(options), entry.versions()
        self._broadcasts: list[Any] = []
        # A thread of its own keeps the job group from the user's jobs, and Ctrl-C from Py4J.
        self._group = f"keyfold-{os.urandom(8).hex()}"
        self._pool = self.context.getLocalProperty("spark.scheduler.pool")
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="keyfold")
        if self.context not in _known_contexts:
            self.collect(self.tasks(self.empty(self.context.defaultParallelism), None, []))
            _known_contexts[self.context] = tempfile.TemporaryDirectory(prefix="_keyfold-")

    def broadcast(self, value: Any) -> Any:
        self._broadcasts.append(self.context.broadcast(value))
        return self._broadcasts[-1]

    def ship(self, files: Mapping[str, Path]) -> str:
        """Gives the name under which `SparkFiles` has a folder with these files."""
        return archives.ship(self.context, Path(_known_contexts[self.context].name), files)

    def empty(self, partitions: int) -> Any:
        return self.context.parallelize([], partitions)

    def pruned(self, rdd: Any, partitions: list[int]) -> Any:
        """Just these partitions, in order. PySpark has no call for Spark's own way to that."""
        from pyspark import RDD

        jvm, java = self.context._jvm, rdd._jrdd
        is_wanted = jvm.PythonUtils.toSeq(partitions).toSet()
        pruned = jvm.org.apache.spark.rdd.PartitionPruningRDD.create(java.rdd(), is_wanted)
        return RDD(java.wrapRDD(pruned), self.context, rdd._jrdd_deserializer)

    def tasks(self, inputs: Any, job: Any, tables: list[Any]) -> Any:
        """What executors make of some broadcast `JobDescription`, given these inputs."""
        return inputs.mapPartitionsWithIndex(partial(entry.enter, self._versions, job, tables))

    def collect(
        self, rdd: Any, only: int | None = None, report: Callable[[float], None] | None = None
    ) -> list[Any]:
        """All partitions, or one. `report` is told what share of the stage before them is done."""

        def job() -> list[Any]:
            self.context.setJobGroup(self._group, "keyfold")
            self.context.setLocalProperty("spark.scheduler.pool", self._pool)
            return list(self.context.runJob(rdd, list, None if only is None else [only]))

        running = self._thread.submit(job)
        try:
            while not wait([running], _POLL).done:
                if report:
                    report(self._share_done())
        finally:
            while not running.done():  # it may not have reached Spark yet
                self.context.cancelJobGroup(self._group)
                wait([running], _POLL)
        if error := running.exception():
            raise KeyfoldError(_explained(error))
        return running.result()

    def close(self, shuffles: list[Any]) -> None:
        with suppress(Exception):  # Spark may be gone, and all of this with it
            for rdd in shuffles:
                rdd.cleanShuffleDependencies()
            for broadcast in self._broadcasts:
                broadcast.destroy()
        self._thread.shutdown()

    def _share_done(self) -> float:
        status = self.context.statusTracker()
        job = status.getJobInfo(max(status.getJobIdsForGroup(self._group), default=-1))
        stages = sorted(job.stageIds) if job and job.status == "RUNNING" else []
        stage = status.getStageInfo(stages[-2]) if stages[1:] else None
        return float(stage.numCompletedTasks / stage.numTasks) if stage else 0


def _context(options: RunOptions) -> Any:
    try:
        from pyspark import SparkConf, SparkContext, cloudpickle
        from pyspark.sql.utils import is_remote
    except ImportError:
        raise missing_extra("--engine spark needs Java 17 and PySpark", "spark") from None
    asked = dict(options.spark_conf) | ({"spark.master": options.master} if options.master else {})
    remote = asked.get("spark.remote") or os.environ.get("SPARK_REMOTE")
    if is_remote() or remote or asked.get("spark.master", "").startswith("sc://"):
        raise UsageError(
            "keyfold can't use Spark Connect, which has no RDDs and no broadcast variables.\n"
            "Use a classic session: --master without SPARK_REMOTE, or spark-submit."
        )
    cloudpickle.register_pickle_by_value(entry)
    named = {} if "PYSPARK_GATEWAY_PORT" in os.environ else {"spark.app.name": "keyfold"}
    # Spark adds to some settings, so only this shows that it was started with these very ones.
    named[_ASKED] = fingerprint(sorted(asked.items()))
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        conf = SparkConf().setAll([*(_QUIET | named | asked).items()])
        SparkContext._ensure_initialized(conf=conf)  # only its JVM knows Spark's default master
        conf.setMaster(_with_retries(conf.get("spark.master") or SparkConf().get("spark.master")))
        context = SparkContext.getOrCreate(conf)
    except Exception as error:
        if "JAVA_GATEWAY_EXITED" not in str(error):
            raise KeyfoldError(_explained(error)) from None
        raise KeyfoldError(
            "Spark didn't start, for the reason above. It needs Java 17 or newer, such as "
            "the package openjdk-17-jre-headless, on the PATH or in JAVA_HOME."
        ) from None
    finally:
        if signal.getsignal(signal.SIGINT) != on_interrupt:  # PySpark's cancels all users' jobs
            signal.signal(signal.SIGINT, on_interrupt)
    settings = context.getConf()
    same = {("spark.master", options.master)} if _is_the_master(options.master, context) else ()
    differing = [name for name, value in asked.items() - same if settings.get(name) != value]
    if differing and settings.get(_ASKED) != named[_ASKED]:
        raise UsageError(
            f"Spark is running already, with another {printable(differing[0])}. "
            "Stop that session, or leave the setting out."
        )
    if "PYSPARK_PYTHON" not in os.environ and context.pythonExec == "python3":
        usual = sys.executable if context.master.startswith("local") else "python3"
        context.pythonExec = settings.get("spark.pyspark.python", usual)
    return context


def _with_retries(master: str | None) -> str:
    """On this machine Spark tries a task only once, unless the master's name says otherwise."""
    if local := re.fullmatch(r"local(?:\[(\d+|\*)\])?", master := master or "local[*]"):
        return f"local[{local[1] or 1},{_ATTEMPTS}]"
    return master


def _is_the_master(asked: str | None, context: Any) -> bool:
    return bool(asked) and _with_retries(asked) == context.master


def _explained(error: BaseException) -> str:
    """Of Spark's pages of stack traces, the line that names the cause."""
    text = str(error)
    if own := re.search(r"(?:RuntimeError: keyfold|KeyfoldError): (.*)", text):
        return printable(own[1])
    before_java_frames = text.partition("\n\tat ")[0].partition("\nDriver stacktrace")[0]
    lines = [line for line in before_java_frames.splitlines() if line[:1].strip()]
    cause = lines[-1].removeprefix(": ").rpartition("most recent failure: ")[2] if lines else ""
    return f"Spark failed: {excerpt(cause or type(error).__name__)}"
