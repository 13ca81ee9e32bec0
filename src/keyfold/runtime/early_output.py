"""Output that is written before the types are settled, since a file can be cut short again."""

from typing import BinaryIO

from keyfold.runtime.context import Outcome


class EarlyOutput:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._start = file, 0
        self.written: set[int] = set()
        """The tasks whose bytes are in the file, but might be wrong."""

    def write(self, task: int, outcome: Outcome) -> None:
        self._start = self._start if self.written else self._file.tell()
        self.written.add(task)
        while outcome.blocks:
            self._file.write(outcome.blocks.pop(0).data())

    def take_back(self) -> set[int]:
        self._file.truncate(self._file.seek(self._start))
        tasks, self.written = self.written, set()
        return tasks
