"""What a mapper, combiner or reducer can call while it runs."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from keyfold.errors import KeyfoldError
from keyfold.runtime.context import running

_while_loading: ContextVar[Mapping[str, Path]] = ContextVar("side files for a job's top level")


@contextmanager
def loading(side_files: Mapping[str, Path]) -> Iterator[None]:
    """A job file's top level has side files, but is no task, so it counts nothing."""
    files, task = _while_loading.set(side_files), running.set(None)
    try:
        yield
    finally:
        running.reset(task)
        _while_loading.reset(files)


def increment(name: str, n: int = 1) -> None:
    """Add to a counter. A task that runs twice counts once. Outside a job this does nothing.

    >>> stats = {}
    >>> _ = kf.from_data(["a", "b"]).map(lambda line: kf.increment("lines")).collect(stats=stats)
    >>> stats["counters"]
    {'lines': 2}
    """
    if context := running.get(None):
        context.outcome.counters[str(name)] += n if type(n) is float else operator.index(n)


def side_file(name: str) -> Path:
    """The local path of a file that was shipped with `--file` or `files=`, by its base name.

    >>> def is_rare(word):
    ...     return word not in kf.side_file("stop_words.txt").read_text().split()
    >>> kf.from_data(["the", "fox"]).filter(is_rare).collect(files="demo/stop_words.txt").item()
    'fox'
    """
    context = running.get(None)
    shipped = context.settings.side_files if context else _while_loading.get({})
    if path := shipped.get(Path(name).name):
        return path
    known = f"The side files are: {', '.join(shipped)}." if shipped else "The job has none."
    raise KeyfoldError(f"There is no side file {name!r}. {known} Ship one with --file or files=.")
