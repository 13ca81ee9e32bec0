"""The life of one run: its scratch folder, engine, progress bar and figures."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from keyfold.core.progress import Progress
from keyfold.core.runner import Runner
from keyfold.engines import ENGINES
from keyfold.errors import UsageError, printable
from keyfold.formats import commit
from keyfold.formats.files import STANDARD_STREAM
from keyfold.options import RunOptions


def _new_stats_file(name: str) -> AbstractContextManager[BinaryIO]:
    """It replaces earlier figures only: `--stats data.csv` is an easy slip."""
    if name == STANDARD_STREAM:
        raise UsageError("--stats takes a file's name, such as stats.json or /dev/stderr.")
    if os.path.isfile(name) and os.path.getsize(name) and not name.startswith("/dev/std"):
        with open(name, "rb") as file:
            if b'"records_read"' not in file.read(100):
                raise UsageError(f"--stats won't replace {printable(name)}: it holds other data.")
    return commit.new_file(name, overwrite=True)


@contextmanager
def running(options: RunOptions, progress: bool = True) -> Iterator[Runner]:
    visible = progress and not options.quiet and options.engine != "inline" and sys.stderr.isatty()
    with ExitStack() as stack:
        if isinstance(options.stats, str):  # opened first, so that a wrong path wastes no work
            stats_file = stack.enter_context(_new_stats_file(options.stats))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keyfold-")))
        engine = stack.enter_context(closing(ENGINES[options.engine](options, scratch)))
        runner = Runner(engine, stack.enter_context(closing(Progress(visible))))
        yield runner
        if isinstance(options.stats, str):
            stats_file.write(json.dumps(runner.stats.as_dict(), indent=2).encode() + b"\n")
        elif options.stats is not None:
            options.stats.update(runner.stats.as_dict())
