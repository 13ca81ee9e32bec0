"""The life of one run: its scratch folder, engine, progress bar and figures."""

import json
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from keyfold import engines
from keyfold.errors import KeyfoldError
from keyfold.options import RunOptions, keywords_for_flags_in
from keyfold.runtime import kept
from keyfold.runtime.driver import Driver
from keyfold.runtime.progress import Progress
from keyfold.storage.commit import Outputs
from keyfold.wording import printable

_START_OF_STATS = rb'\{\s*"format": \d+,\s*"records_read"'


@contextmanager
def running(options: RunOptions, progress: bool = True) -> Iterator[Driver]:
    visible = progress and not options.quiet and options.engine != "inline" and sys.stderr.isatty()
    with ExitStack() as stack:
        enter, outputs = stack.enter_context, Outputs()
        enter(_naming_keywords())
        enter(_unwinding_on_sigterm())
        if hasattr(signal, "siginterrupt"):  # Polars' hook has waits go on through a Ctrl-C
            signal.siginterrupt(signal.SIGINT, True)
        if isinstance(options.stats, str):  # opened first, so that a wrong path wastes no work
            stats_file = enter(outputs.new_report(options.stats, "--stats", _START_OF_STATS))
        if options.report:
            from keyfold.report import measuring, report

            page = enter(outputs.new_report(options.report, "--report", report.START))
        scratch = Path(enter(private_folder(options.tmp_dir)))
        engine = enter(closing(engines.start(options, scratch)))
        stack.callback(kept.forget, str(engine.scratch))
        with closing(Progress(visible)) as bar:
            driver = Driver.of(engine, bar, measuring.observe if options.report else None, outputs)
            enter(driver.rejects)
            stack.callback(driver.accounting.warnings.say)  # which may explain a failure, too
            yield driver
            driver.rejects.finish(driver.accounting.origins)
        driver.rejects.report()
        driver.accounting.lookalikes.warn()
        if options.report:
            page.write(report.page(driver.stats, driver.rejects.examples).encode())
        if isinstance(options.stats, str):
            stats_file.write(json.dumps(driver.stats.as_dict(), indent=2).encode() + b"\n")
        elif options.stats is not None:
            options.stats.update(driver.stats.as_dict())


@contextmanager
def explaining(options: RunOptions) -> Iterator[Driver]:
    """A run that leaves no file behind, and changes none."""
    with running(
        replace(options, stats=None, report=None, checkpoint=None, explain=True)
    ) as driver:
        yield driver.uncounted()


def private_folder(parent: str | None) -> tempfile.TemporaryDirectory[str]:
    try:
        if parent:
            os.makedirs(parent := os.path.abspath(parent), exist_ok=True)
        # Hidden, because the folder may lie among the input.
        return tempfile.TemporaryDirectory(prefix="_keyfold-", dir=parent)
    except OSError as error:
        raise KeyfoldError(
            f"Can't make a scratch folder in {printable(parent or 'the temporary folder')}: "
            f"{error.strerror}. Choose another place with --tmp-dir."
        ) from None


@contextmanager
def _naming_keywords() -> Iterator[None]:
    """Messages name flags. A note, which only Python's traceback shows, gives their keywords."""
    try:
        yield
    except KeyfoldError as error:
        if not hasattr(error, "__notes__") and (keywords := keywords_for_flags_in(str(error))):
            error.add_note(f"In Python, {', '.join(keywords)}.")
        raise


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default Python ends at once, which would leave scratch files behind."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        with suppress(ValueError):  # an abandoned iteration is closed by whichever thread drops it
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
