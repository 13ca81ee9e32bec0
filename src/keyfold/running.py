"""The life of one run: its scratch folder, engine, progress bar and figures."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from keyfold.core.progress import Progress
from keyfold.core.runner import Runner
from keyfold.engines import ENGINES
from keyfold.formats import commit
from keyfold.options import RunOptions


@contextmanager
def running(options: RunOptions, progress: bool = True) -> Iterator[Runner]:
    visible = progress and not options.quiet and options.engine != "inline" and sys.stderr.isatty()
    with ExitStack() as stack:
        if isinstance(options.stats, str):  # opened first, so that a wrong path wastes no work
            stats_file = stack.enter_context(commit.new_file(options.stats, overwrite=True))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keyfold-")))
        engine = stack.enter_context(closing(ENGINES[options.engine](options, scratch)))
        runner = Runner(engine, stack.enter_context(closing(Progress(visible))))
        yield runner
        if isinstance(options.stats, str):
            stats_file.write(json.dumps(runner.stats.as_dict(), indent=2).encode() + b"\n")
        elif options.stats is not None:
            options.stats.update(runner.stats.as_dict())
