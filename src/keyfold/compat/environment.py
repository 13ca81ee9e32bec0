"""What one task finds around it: a folder with the shipped files, and an environment."""

import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from keyfold.compat.settings import JobConf
from keyfold.compat.text import InputSplit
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

    shipped: Path
    settings: Mapping[str, str]
    variables: Mapping[str, str]
    as_hadoop: bool
    counter_prefix: str = ""
    job: str = field(default_factory=lambda: f"local{time.time_ns() // 10**6}_0001")

    @contextmanager
    def for_task(
        self,
        is_map: bool,
        number: int,
        piece: InputSplit | None,
        counters: Counter[str],
        scratch: Path,
    ) -> Iterator[TaskEnvironment]:
        number = piece.number if piece else number
        task = f"{self.job}_{'m' if is_map else 'r'}_{number:06}"
        own = {
            "mapreduce.job.id": f"job_{self.job}",
            "mapreduce.task.id": f"task_{task}",
            "mapreduce.task.attempt.id": f"attempt_{task}_0",
            "mapreduce.task.ismap": str(is_map).lower(),
            "mapreduce.task.partition": str(number),
        }
        if piece:
            own["mapreduce.map.input.file"] = self._uri(piece.file)
            own["mapreduce.map.input.start"] = str(piece.start)
            own["mapreduce.map.input.length"] = str(piece.length)
        settings, role = JobConf(self.settings, own), "map" if is_map else "reduce"
        listed = settings.get(f"mapreduce.{role}.env", settings.get("mapred.child.env", ""))
        for_the_role = dict(re.findall("([^=,]+)=([^,]*)", listed))
        environment = for_the_role | settings.as_environment() | dict(self.variables)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            for entry in _made_executable(self.shipped):
                Path(folder, entry.name).symlink_to(entry)
            yield TaskEnvironment(Path(folder), environment, counters, self.counter_prefix)

    def _uri(self, file: InputFile) -> str:
        if not (path := file.path.local):
            return str(file.path)
        return f"file:{os.path.normpath(path)}" if self.as_hadoop else f"file://{file.name}"


@lru_cache(maxsize=1)
def _made_executable(folder: Path) -> list[Path]:
    """Its entries. This is done where the tasks run, since Spark drops the files' modes."""
    for each in folder.rglob("*"):
        if not each.is_symlink():
            each.chmod(0o700)
    return list(folder.iterdir())
