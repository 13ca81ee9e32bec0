"""The second half of `--explain`: a few real records on their way through every stage."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from keyfold.core import samples
from keyfold.core.runner import Runner
from keyfold.core.stage import Barrier, Flow, Outline, Scan, Stage, Stored
from keyfold.errors import KeyfoldError, excerpt, printable
from keyfold.jobs.blame import shown
from keyfold.jobs.trial import unobserved
from keyfold.show.batches import Batch, key_text, keys_of, pairs_of, values_of
from keyfold.show.follower import Aim, ByTask, Chosen, FirstShuffle, Follower, Seen

_SECONDS_TO_CHOOSE = 2
_MOST_LINES = 8

Line = tuple[str, str]


def follow(flow: Flow, runner: Runner) -> str:
    try:
        with unobserved():
            follower = Follower(runner, _Choice(flow, runner).chosen(), Aim.STORY)
            lines = list(_story(follower, _result(follower, flow)))
    except KeyfoldError as error:
        return f"\nNo record can be followed, since the job fails on its first ones:\n{error}\n"
    width = max(len(label) for label, _ in lines) + 2
    return "\nA few records, as if they were all the input\n" + "".join(
        f"  {label:<{width}}{text}".rstrip() + "\n" for label, text in lines
    )


class _Choice:
    """Records that show something: that pass the filters, share a key, or find a partner."""

    def __init__(self, flow: Flow, runner: Runner) -> None:
        self._flow, self._runner = flow, runner
        self._rows: dict[int, Sequence[int]] = {id(s): range(samples.ROWS) for s in _scans(flow)}
        self._deadline = time.monotonic() + _SECONDS_TO_CHOOSE

    def chosen(self) -> Chosen:
        for scan in self._rows:
            self._rows[scan] = self._of(scan)
        # Two map tasks, to show that a key's values come together from both.
        return {
            scan: [rows[:-1], rows[-1:]] if rows[1:] else [rows]
            for scan, rows in self._rows.items()
        }

    def _of(self, scan: int) -> list[int]:
        nothing, _ = self._emitted(scan, [])
        first = self._find(scan, 0, lambda emitted: emitted != nothing)
        if first is None:
            return [0, 1]
        keys, is_keyed = self._emitted(scan, [first])
        found = {0, first} if len(self._rows) == 1 else {first}
        for _ in range(2 if is_keyed else 0):
            found.add(self._find(scan, max(found) + 1, lambda emitted: keys[0] in emitted) or first)
        found.add(
            self._find(scan, first + 1, lambda emitted: emitted not in (nothing, keys)) or first
        )
        return sorted(found)

    def _find(self, scan: int, start: int, wanted: Callable[[list[Any]], bool]) -> int | None:
        """The first row from `start` on that gives what is wanted."""

        def has_it(stop: int) -> bool:
            return wanted(self._emitted(scan, range(start, stop))[0])

        size = 1
        while start < samples.ROWS and time.monotonic() < self._deadline:
            if has_it(start + size):
                return start + bisect_left(range(start + 1, start + size), True, key=has_it)
            start, size = start + size, size * 4
        return None

    def _emitted(self, scan: int, rows: Sequence[int]) -> tuple[list[Any], bool]:
        """With one input and a shuffle, the keys that its mappers emit. Or else the result."""
        chosen = {each: [rows if each == scan else own] for each, own in self._rows.items()}
        follower = Follower(self._runner, chosen, Aim.KEYS if len(chosen) == 1 else Aim.RESULT)
        with suppress(FirstShuffle):
            return sorted(map(repr, _result(follower, self._flow).iter_rows())), False
        return list(chain(*follower.seen[0].keys.values())), True


def _scans(flow: Flow) -> Iterator[Scan]:
    match flow.source:
        case Stage(mappers=inputs) | Barrier(outline=Outline(inputs=inputs)) | Barrier(inputs):
            yield from chain.from_iterable(map(_scans, inputs))
        case Stored():
            pass
        case scan:
            yield scan


def _result(follower: Follower, flow: Flow) -> pl.DataFrame:
    return pl.concat(block.frame() for block in follower.survey(flow))


def _story(follower: Follower, result: pl.DataFrame) -> Iterator[Line]:
    for place in filter(None, (locate() for locate in follower.places.values())):
        yield "read", f"{printable(place.file)}, {place.unit} {place.line}: {excerpt(place.record)}"
    for seen in follower.seen:
        yield from _in_a_stage(seen, follower.options.combine)
    rows = values_of(result.head(_MOST_LINES + 1), named=True)
    yield from _few([("result", row) for row in rows], result.height) or [("result", "nothing")]


def _in_a_stage(seen: Seen, combines: bool) -> Iterator[Line]:
    stage = seen.stage
    yield f"in {stage.name}:", ""
    yield from _few(list(_pairs("mapper {} emits", seen.mapped, stage.readable_key)))
    if others := sum(key not in seen.followed for key in chain(*seen.keys.values())):
        yield "", f"and {others:,} with other keys, which aren't followed"
    if combines and stage.combiner and not stage.combiner.does.startswith("none"):
        yield from _few(list(_pairs("combiner {} gives", seen.combined, stage.readable_key)))
    yield from _few(list(_pairs("reducer {} gets", seen.received, stage.readable_key)))
    reduced = [
        (f"  reducer {task + 1} gives", text)
        for (_, task), batches in seen.reduced.items()
        for batch in batches
        for text in _records(batch)
    ]
    yield from _few(reduced)


def _pairs(label: str, by_task: ByTask, key: Sequence[str]) -> Iterator[Line]:
    """A line for each key of each task."""
    for number, ((_, task), batches) in enumerate(by_task.items()):
        values: dict[str, list[str]] = {}
        for batch in batches:
            for each, value in zip(keys_of(batch, key), values_of(batch, key), strict=True):
                values.setdefault(key_text(batch, each), []).append(value)
        who = label.format(1 + (task if "reducer" in label else number))
        yield from (
            (f"  {who}", f"{each} -> {' | '.join(own)}") for each, own in sorted(values.items())
        )


def _records(batch: Batch) -> list[str]:
    if isinstance(batch, pl.DataFrame):
        return values_of(batch)
    return [f"{shown(key)} -> {shown(value)}" for key, value in pairs_of(batch)]


def _few(lines: list[Line], count: int = 0) -> list[Line]:
    more = max(count, len(lines)) - _MOST_LINES
    return lines[:_MOST_LINES] + [("", f"and {more:,} more")] * (more > 0)
