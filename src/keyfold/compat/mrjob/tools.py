"""The small functions that jobs take from `mrjob.compat`, `.conf`, `.parse`, `.py2` and `.util`."""

import logging
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from typing import Any

from keyfold.compat.mrjob.protocol import to_text
from keyfold.compat.settings import current_name, variable


def jobconf_from_env(name: str, default: Any = None) -> Any:
    """A setting of the running task, such as `mapreduce.map.input.file`."""
    return os.environ.get(variable(name), os.environ.get(variable(current_name(name)), default))


jobconf_from_env.reads_environment = True  # type: ignore[attr-defined]


def combine_dicts(*dicts: Mapping[Any, Any] | None) -> dict[Any, Any]:
    return {key: value for each in dicts for key, value in (each or {}).items()}


def parse_mr_job_stderr(stderr: bytes | Iterable[bytes], counters: Any = None) -> dict[str, Any]:
    found: dict[str, Any] = {
        "counters": {} if counters is None else counters,
        "statuses": [],
        "other": [],
    }
    for line in map(to_text, BytesIO(stderr) if isinstance(stderr, bytes) else stderr):
        if counted := re.match(r"reporter:counter:([^,]*),([^,]*),(-?\d+)$", line.rstrip()):
            group = found["counters"].setdefault(counted[1], {})
            group[counted[2]] = group.get(counted[2], 0) + int(counted[3])
        elif status := re.match(r"reporter:status:([^\r\n]*)", line):
            found["statuses"].append(status[1])
        else:
            found["other"].append(line)
    return found


def to_unicode(text: str | bytes) -> str:
    return to_text(text) if isinstance(text, bytes) else text


def to_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Lines with their ends. An empty chunk ends a file, and so a line."""
    rest = b""
    for chunk in chunks:
        lines = BytesIO(rest + chunk).readlines()
        rest = lines.pop() if chunk and not chunk.endswith(b"\n") else b""
        yield from lines
    yield from filter(None, [rest])


def cmd_line(words: Iterable[Any]) -> str:
    return shlex.join(map(str, words))


def file_ext(name: str) -> str:
    """All of its extensions."""
    return "".join(name.lstrip(".").partition(".")[1:])


def log_to_stream(
    name: str | None = None,
    stream: Any = None,
    format: str | None = None,
    level: int | None = None,
    debug: bool = False,
) -> None:
    logger, handler = logging.getLogger(name), logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter(format))
    logger.setLevel(level or (logging.DEBUG if debug else logging.INFO))
    logger.addHandler(handler)


def log_to_null(name: str | None = None) -> None:
    logging.getLogger(name).addHandler(logging.NullHandler())
