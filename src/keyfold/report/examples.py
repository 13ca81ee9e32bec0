"""Choosing the few records that `--explain` follows."""

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from keyfold.report.example_observer import Chosen, Detail, ExampleObserver, FirstShuffle
from keyfold.runtime import samples
from keyfold.runtime.driver import Driver
from keyfold.runtime.graph import inputs_first
from keyfold.runtime.stage import Flow, Stored
from keyfold.types.objects import python_values
from keyfold.wording import shown

_CPU_SECONDS, _SECONDS = 2, 10
"""To choose in. A busy machine shouldn't change the choice, but a job may also wait."""


class ExampleChooser:
    """Records that show something: that pass the filters, share a key, or find a partner."""

    def __init__(self, flow: Flow[Any], driver: Driver) -> None:
        self._flow, self._driver = flow, driver
        first = (each for each in inputs_first(flow, lambda each: each.inputs) if not each.inputs)
        self._scans = {id(f.source): f for f in first if not isinstance(f.source, Stored)}
        self._rows: dict[int, Sequence[int]] = dict.fromkeys(self._scans, range(samples.ROWS))
        self._deadlines = time.process_time() + _CPU_SECONDS, time.monotonic() + _SECONDS

    def chosen(self) -> Chosen:
        for scan, reading in self._scans.items():
            is_numbered = any(step.numbered for step in reading.steps)
            self._rows[scan] = (
                self._first_rows(scan) if is_numbered else self._representative_rows(scan)
            )
        # Two map tasks, to show that a key's values come together from both.
        return {
            scan: [rows[:-1], rows[-1:]] if rows[1:] else [rows]
            for scan, rows in self._rows.items()
        }

    def _first_rows(self, scan: int) -> range:
        """A sample goes by the rows' numbers, which stay true only if none is left out."""
        nothing = self._result(scan, [])
        last = self._find(0, lambda rows: self._result(scan, range(rows.stop)) != nothing)
        return range(max((last or 0) + 1, 3))

    def _representative_rows(self, scan: int) -> list[int]:
        def find(start: int, wanted: Callable[[list[Any]], bool]) -> int | None:
            return self._find(start, lambda rows: wanted(self._emitted(scan, rows)[0]))

        nothing, is_keyed = self._emitted(scan, [])
        if (first := find(0, lambda emitted: emitted != nothing)) is None:
            return [0, 1]
        if is_keyed:  # better still is one that outlasts the reducer
            empty = self._result(scan, [])
            first = self._find(first, lambda rows: self._result(scan, rows) != empty) or first
        keys, _ = self._emitted(scan, [first])
        found = {0, first} if len(self._rows) == 1 else {first}
        for _ in range(2 if is_keyed and keys else 0):
            found.add(find(max(found) + 1, lambda emitted: keys[0] in emitted) or first)
        found.add(find(first + 1, lambda emitted: emitted not in (nothing, keys)) or first)
        return sorted(found)

    def _find(self, start: int, has_it: Callable[[range], bool]) -> int | None:
        """The first row from `start` on that a range of rows needs, to have what is wanted."""
        size, (cpu, wall) = 1, self._deadlines
        while start < samples.ROWS and time.process_time() < cpu and time.monotonic() < wall:
            if has_it(range(start, start + size)):
                shorter = [range(start, start + length) for length in range(1, size)]
                return start + bisect_left(shorter, True, key=has_it)
            start, size = start + size, size * 4
        return None

    def _emitted(self, scan: int, rows: Sequence[int]) -> tuple[list[Any], bool]:
        """With one input and a shuffle, the keys that its mappers emit. Or else the result."""
        observer = self._observer(
            scan, rows, Detail.KEYS if len(self._rows) == 1 else Detail.RESULT
        )
        with suppress(FirstShuffle):
            return self._rows_of(observer), False
        return list(chain(*observer.logs[0].keys.values())), True

    def _result(self, scan: int, rows: Sequence[int]) -> list[str]:
        return self._rows_of(self._observer(scan, rows, Detail.RESULT))

    def _observer(self, scan: int, rows: Sequence[int], detail: Detail) -> ExampleObserver:
        chosen = {each: [rows if each == scan else own] for each, own in self._rows.items()}
        return ExampleObserver(self._driver, chosen, detail)

    def _rows_of(self, observer: ExampleObserver) -> list[str]:
        result = observer.result(self._flow)
        if isinstance(result, bytes):
            return sorted(map(repr, result.splitlines()))
        return sorted(map(shown, zip(*map(python_values, result), strict=True)))
