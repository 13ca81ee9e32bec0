"""What one task finds around it: a folder with the shipped files, and an environment."""

import os
import stat
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from keyfold.compat.distributed_cache import DistributedCache
from keyfold.compat.settings import OUTPUT_FOLDER, JobConf
from keyfold.compat.text import InputSplit
from keyfold.runtime.side_files import stamps
from keyfold.storage.files import InputFile


@dataclass(frozen=True)
class TaskEnvironment:
    folder: Path
    environment: dict[str, str]
    """What is added to that of the process."""
    counters: Counter[str]
    counter_prefix: str


@dataclass(frozen=True)
class JobEnvironment:
    """What the tasks of one step have in common."""

    cache: DistributedCache
    settings: Mapping[str, str]
    variables: Mapping[str, str]
    as_hadoop: bool
    counter_prefix: str = ""
    job: str = field(default_factory=lambda: f"local{time.time_ns() // 10**6}_0001")

    def __fingerprint__(self) -> object:
        """The job's id and its output folder differ from run to run, so they are left out.

        A command may start any program on its PATH, by way of a shell or a script.
        """
        settings = {name: v for name, v in self.settings.items() if name != OUTPUT_FOLDER}
        added = [JobConf(settings).task_variables(role) for role in ("map", "reduce")]
        paths = {(os.environ | self._added(role, {})).get("PATH", "") for role in ("map", "reduce")}
        given = settings, added, self.variables, self.as_hadoop, self.counter_prefix
        return self.cache, given, list(map(_programs, sorted(paths)))

    @contextmanager
    def for_task(
        self,
        is_map: bool,
        number: int,
        split: InputSplit | None,
        counters: Counter[str],
        scratch: Path,
    ) -> Iterator[TaskEnvironment]:
        number = split.number if split else number
        task = f"{self.job}_{'m' if is_map else 'r'}_{number:06}"
        own = {
            "mapreduce.job.id": f"job_{self.job}",
            "mapreduce.task.id": f"task_{task}",
            "mapreduce.task.attempt.id": f"attempt_{task}_0",
            "mapreduce.task.ismap": str(is_map).lower(),
            "mapreduce.task.partition": str(number),
        }
        if split:
            own["mapreduce.map.input.file"] = self._uri(split.file)
            own["mapreduce.map.input.start"] = str(split.start)
            own["mapreduce.map.input.length"] = str(split.length)
        environment = self._added("map" if is_map else "reduce", own)
        _make_executable(self.cache.folder)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            for entry in self.cache.folder.iterdir():
                Path(folder, entry.name).symlink_to(entry)
            yield TaskEnvironment(Path(folder), environment, counters, self.counter_prefix)

    def _added(self, role: str, own: Mapping[str, str]) -> dict[str, str]:
        settings = JobConf(self.settings, own)
        return settings.task_variables(role) | settings.as_environment() | dict(self.variables)

    def _uri(self, file: InputFile) -> str:
        if not (path := file.path.local):
            return file.within(str(file.path))
        return (
            file.within(f"file:{os.path.normpath(path)}")
            if self.as_hadoop
            else f"file://{file.name}"
        )


def _make_executable(folder: Path) -> None:
    """This is done where the tasks run, since Spark drops modes. The sticky bit says it is done."""
    if not folder.stat().st_mode & stat.S_ISVTX:
        for each in folder.rglob("*"):
            if not each.is_symlink():
                each.chmod(0o700)
        folder.chmod(0o700 | stat.S_ISVTX)


def _programs(search_path: str) -> list[object]:
    """A relative folder of the PATH is the task's own, so its programs are shipped."""
    folders = (Path(name) for name in search_path.split(os.pathsep) if os.path.isabs(name))
    return [stamps(file for file in f.glob("*") if os.access(file, os.X_OK)) for f in folders]
