"""Piping lines through a program.

One loop serves all three of its pipes, so it can't block on any of them.
"""

import errno
import os
import re
import selectors
import shlex
import shutil
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Self

from keyfold.compat.environment import TaskEnvironment
from keyfold.errors import KeyfoldError
from keyfold.formats.escaping import for_terminal
from keyfold.options import KB, MB
from keyfold.runtime.side_files import stamps
from keyfold.wording import excerpt, printable

_REPORT = re.compile(rb"^reporter:(?:counter:(.*,.*),\s*(-?\d+)\s*?|status:.*)\n", re.MULTILINE)
_PATH = re.compile(r"""(?<![\w./])/[^\s'"`|;&<>(),]+""")
_REDIRECTION = re.compile(r">\s*[^\s|;&]+")
_POLL_SECONDS = 0.2
_TAIL_LINES = 20
"""So many lines of standard error are held back, to be part of a failure's message."""


@dataclass(frozen=True)
class Command:
    role: str
    words: Sequence[str]
    may_fail: bool = False
    success: int = 0
    """An exit status that is as good as 0."""

    def __str__(self) -> str:
        return f"The {self.role} `{excerpt(shlex.join(self.words))}`"

    def __fingerprint__(self) -> object:
        """With the files that it names outside the task's folder, as `sh -c 'awk -f /a/b'` does."""
        inner = (name for word in self.words for name in _PATH.findall(_REDIRECTION.sub("", word)))
        named = (Path(name) for name in (*self.words, *inner) if os.path.isabs(name))
        return vars(self), stamps(file for file in named if not file.is_relative_to("/dev"))

    def for_a_sample(self) -> Self:
        """In a few lines a grep may well find nothing, and then it exits with 1."""
        return replace(self, success=1) if any("grep" in word for word in self.words) else self

    def run(self, data: Iterable[bytes], task: TaskEnvironment, size: int) -> Iterator[bytes]:
        """Yields whole lines, about `size` bytes at a time."""
        errors, held = _StandardError(task), bytearray()
        with self._started(task) as process:
            try:
                for output in _exchange(process, iter(data), errors):
                    held += output
                    if len(held) >= size and b"\n" in output:
                        yield _whole_lines(held)
                status = process.wait()
            finally:
                process.kill()
        tail = errors.rest()
        if status not in (0, self.success) and not self.may_fail:
            end = f"exited with status {status}" if status > 0 else f"got signal {-status}"
            if {"|", ">", "<", "&&"}.intersection(self.words):
                tail += "A command runs without a shell. For one, write: sh -c 'a | b'"
            raise KeyfoldError(f"{self} {end}.\n{tail}".rstrip())
        sys.stderr.write(tail)
        if held:
            yield bytes(held) + b"\n" * (not held.endswith(b"\n"))

    def _started(self, task: TaskEnvironment) -> Popen[bytes]:
        environment, (name, *arguments) = os.environ | task.environment, self.words
        program = shutil.which(task.folder / name) or shutil.which(
            os.path.basename(name) * (os.sep not in name), path=environment.get("PATH")
        )
        if not program:
            raise KeyfoldError(
                f"{self} can't start: there is no executable {printable(name)} in the task's "
                "folder or on the PATH. A script must be shipped with the job."
            )

        def start(words: list[str]) -> Popen[bytes]:
            return Popen(
                words, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=task.folder, env=environment
            )

        try:
            return start([program, *arguments])
        except OSError as error:
            if error.errno == errno.ENOEXEC:  # it has no #! line, which Java takes as a shell does
                return start(["sh", program, *arguments])
            raise KeyfoldError(
                f"{self} can't start: {error.strerror}.\n"
                "Does its #! line name a program that is here, and end without a carriage return?"
            ) from None


def _exchange(
    process: Popen[bytes], data: Iterator[bytes], errors: "_StandardError"
) -> Iterator[bytes]:
    """Yields what the process writes to standard output."""
    assert process.stdin
    assert process.stdout
    assert process.stderr
    os.set_blocking(process.stdin.fileno(), False)
    unsent, data = memoryview(b""), filter(None, data)
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ)
        pipes.register(process.stderr, selectors.EVENT_READ)
        while pipes.get_map():
            ready = pipes.select(_POLL_SECONDS)
            if not ready and process.poll():  # it failed, and a child of its own holds the pipes
                return
            for pipe, _ in ready:
                if pipe.fileobj is process.stdin:
                    if unsent := unsent or memoryview(next(data, b"")):
                        with suppress(BrokenPipeError):  # it has read all that it wants
                            unsent = unsent[os.write(pipe.fd, unsent) :]
                            continue
                    pipes.unregister(process.stdin)
                    process.stdin.close()
                elif not (received := os.read(pipe.fd, 64 * KB)):
                    pipes.unregister(pipe.fileobj)
                elif pipe.fileobj is process.stdout:
                    yield received
                else:
                    errors.add(received)


def _whole_lines(held: bytearray) -> bytes:
    lines = bytes(memoryview(held)[: held.rfind(b"\n") + 1])
    del held[: len(lines)]
    return lines


class _StandardError:
    """Takes counters from a program's standard error, and passes the rest on."""

    def __init__(self, task: TaskEnvironment) -> None:
        self._task, self._held, self._last = task, bytearray(), deque[bytes]()

    def add(self, data: bytes) -> None:
        self._held += data + b"\n" * (len(self._held) > MB)
        lines = _REPORT.sub(self._count, _whole_lines(self._held))
        self._last += lines.splitlines(keepends=True)
        older = [self._last.popleft() for _ in range(len(self._last) - _TAIL_LINES)]
        sys.stderr.write(for_terminal(b"".join(older)).decode())

    def rest(self) -> str:
        self.add(b"\n" * bool(self._held))
        return for_terminal(b"".join(line[: 2 * KB] for line in self._last)).decode()

    def _count(self, report: re.Match[bytes]) -> bytes:
        if report[1]:
            name = self._task.counter_prefix + report[1].decode(errors="replace")
            self._task.counters[name] += int(report[2])
        return b""
