"""The progress bar: stage, bytes, rate and time left, on standard error."""

import sys
import threading
from typing import IO

from keyfold.runtime.task import Task

_DELAY = 0.5
"""Seconds before the bar appears. A quick job shows none, and doesn't pay for importing Rich."""


class Progress:
    def __init__(self, visible: bool) -> None:
        self.label, self._total, self._finished = "start", 0, 0
        self._running: dict[int, int] = {}
        self._stopped = threading.Event()
        self._drawer = threading.Thread(target=self._draw, args=[sys.stderr], daemon=True)
        if visible:
            self._drawer.start()

    def begin(self, label: str, total: int = 0) -> None:
        """Without a total of bytes, the bar only shows that work goes on."""
        self.label, self._total, self._finished, self._running = label, total, 0, {}

    def report(self, task: Task, done: int) -> None:
        self._running[id(task)] = min(done, task.split.size)

    def finish(self, task: Task) -> None:
        self._running.pop(id(task), None)
        self.add(task.split.size)

    def add(self, done: int) -> None:
        self._finished += done

    def close(self) -> None:
        self._stopped.set()
        if self._drawer.is_alive():
            self._drawer.join()

    def _draw(self, terminal: IO[str]) -> None:
        if self._stopped.wait(_DELAY):
            return
        from rich import console, progress

        columns = [progress.TextColumn("{task.description}"), progress.BarColumn()]
        of_bytes = progress.DownloadColumn, progress.TransferSpeedColumn
        figures = [column() for column in (*of_bytes, progress.TimeRemainingColumn)]
        with progress.Progress(
            console=console.Console(file=terminal),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            row, shown = bar.add_task(""), None
            while not self._stopped.is_set():
                if shown != (self.label, self._total):
                    shown = self.label, self._total
                    bar.columns = (*columns, *(figures if self._total else ()))
                    bar.remove_task(row)
                    row = bar.add_task(self.label, total=self._total or None)
                done = self._finished + sum(self._running.copy().values())
                bar.update(row, completed=min(done, self._total), refresh=True)
                self._stopped.wait(0.1)
