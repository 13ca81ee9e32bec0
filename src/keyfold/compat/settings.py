"""Hadoop's settings: their older names, and how a task finds them in its environment."""

import os
import re
from collections.abc import Mapping

from keyfold.errors import UsageError
from keyfold.wording import printable

REDUCES, OUTPUT_FOLDER = "mapreduce.job.reduces", "mapreduce.output.fileoutputformat.outputdir"
_RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"
_IGNORE_SUBDIRS = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs"
_VARIABLE = "[A-Za-z_][A-Za-z0-9_]*"

_OLD_NAMES = {
    "map.input.file": "mapreduce.map.input.file",
    "map.input.length": "mapreduce.map.input.length",
    "map.input.start": "mapreduce.map.input.start",
    "map.output.key.field.separator": "mapreduce.map.output.key.field.separator",
    "mapred.cache.archives": "mapreduce.job.cache.archives",
    "mapred.cache.files": "mapreduce.job.cache.files",
    "mapred.input.dir.recursive": _RECURSIVE,
    "mapred.job.id": "mapreduce.job.id",
    "mapred.job.name": "mapreduce.job.name",
    "mapred.map.child.env": "mapreduce.map.env",
    "mapred.map.tasks": "mapreduce.job.maps",
    "mapred.min.split.size": "mapreduce.input.fileinputformat.split.minsize",
    "mapred.output.compress": "mapreduce.output.fileoutputformat.compress",
    "mapred.output.compression.codec": "mapreduce.output.fileoutputformat.compress.codec",
    "mapred.output.key.comparator.class": "mapreduce.job.output.key.comparator.class",
    "mapred.reduce.child.env": "mapreduce.reduce.env",
    "mapred.reduce.tasks": REDUCES,
    "mapred.task.id": "mapreduce.task.attempt.id",
    "mapred.task.is.map": "mapreduce.task.ismap",
    "mapred.task.partition": "mapreduce.task.partition",
    "mapred.text.key.comparator.options": "mapreduce.partition.keycomparator.options",
    "mapred.text.key.partitioner.options": "mapreduce.partition.keypartitioner.options",
    "mapred.textoutputformat.separator": "mapreduce.output.textoutputformat.separator",
    "mapred.tip.id": "mapreduce.task.id",
}


class JobConf(dict[str, str]):
    """Settings by their current names. Of two spellings, the later one counts."""

    def __init__(self, *layers: Mapping[str, str]) -> None:
        super().__init__(
            (current_name(name), value) for layer in layers for name, value in layer.items()
        )

    def number(self, name: str, default: int, least: int = 0) -> int:
        given = self.get(name, str(default)).strip()
        if not (given.isdecimal() and int(given) >= least):
            raise UsageError(f"{name} must be {least} or more, not {printable(given)}.")
        return int(given)

    def is_on(self, name: str, default: bool) -> bool:
        return {"true": True, "false": False}.get(self.get(name, "").strip().lower(), default)

    @property
    def ignores_subfolders(self) -> bool:
        return self.is_on(_IGNORE_SUBDIRS, False) and not self.is_on(_RECURSIVE, False)

    def task_variables(self, role: str) -> dict[str, str]:
        """`mapreduce.map.env.A=1` beats `mapreduce.map.env=A=2,B=3`. `$C` is expanded."""
        prefix = f"mapreduce.{role}.env"
        listed = self.get(prefix, self.get("mapred.child.env", ""))
        given = dict(re.findall("([^=,]+)=([^,]*)", listed)) | {
            name.removeprefix(f"{prefix}."): value
            for name, value in self.items()
            if name.startswith(f"{prefix}.")
        }
        return {
            name: re.sub(rf"\$({_VARIABLE})", lambda found: os.environ.get(found[1], ""), value)
            for name, value in given.items()
        }

    def as_environment(self) -> dict[str, str]:
        old = {name: self[new] for name, new in _OLD_NAMES.items() if new in self}
        return {variable(name): value for name, value in (old | self).items()}


def current_name(name: str) -> str:
    return _OLD_NAMES.get(name, name)


def variable(name: str) -> str:
    return re.sub("[^A-Za-z0-9]", "_", name)
