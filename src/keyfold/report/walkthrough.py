"""The second half of `--explain`: a few real records on their way through every stage."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.report.batches import Batch, key_text, keys_of, values_of
from keyfold.report.example_observer import ByTask, Detail, ExampleObserver, StageLog
from keyfold.report.examples import ExampleChooser
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Flow
from keyfold.udf.trial import unobserved
from keyfold.wording import excerpt, printable, shown

_MOST_LINES, _MOST_READ = 8, 12

Line = tuple[str, str]


def follow(flow: Flow[Any], driver: Driver) -> str:
    try:
        with unobserved():
            observer = ExampleObserver(
                driver, ExampleChooser(flow, driver).chosen(), Detail.EVERY_STEP
            )
            lines = list(_lines(observer, observer.result(flow), driver.options.combine))
    except KeyfoldError as error:
        return (
            "\nNo record can be followed. The job fails on a few of its first ones, where a "
            f"reducer gets only some of a key's values:\n{error}\n"
        )
    width = max(len(label) for label, _ in lines) + 2
    return "\nA few records, as if they were all the input\n" + "".join(
        f"  {label:<{width}}{text}".rstrip() + "\n" for label, text in lines
    )


def _lines(
    observer: ExampleObserver, result: pl.DataFrame | bytes, combines: bool
) -> Iterator[Line]:
    locators = list(observer.places.values())
    if (earlier := len(locators) - _MOST_READ) > 0:
        yield "read", f"{earlier:,} records, and then"
    for place in filter(None, (locate() for locate in locators[-_MOST_READ:])):
        yield "read", f"{printable(place.file)}, {place.unit} {place.line}: {excerpt(place.record)}"
    for log in observer.logs:
        yield from _in_a_stage(log, combines)
    count = 0 if isinstance(result, bytes) else result.height
    rows = values_of(result[: _MOST_LINES + 1] if count else result, named=True)
    yield from _few([("result", row) for row in rows or ["nothing from these"]], count)


def _in_a_stage(log: StageLog, combines: bool) -> Iterator[Line]:
    stage = log.stage
    yield f"in {stage.name}:", ""
    yield from _few(list(_pairs("mapper {} emits", log.mapped, stage.readable_key)))
    if others := sum(key not in log.followed for key in chain(*log.keys.values())):
        yield "", f"and {others:,} with other keys, which aren't followed"
    if combines and stage.combiner and not stage.combiner.does.startswith("none"):
        yield from _few(list(_pairs("combiner {} gives", log.combined, stage.readable_key)))
    yield from _few(list(_pairs("reducer {} gets", log.received, stage.readable_key)))
    reduced = [
        (f"  reducer {task + 1} gives", text)
        for (_, task), batches in log.reduced.items()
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
        is_sorted = "reducer" in label and not any(isinstance(b, pl.DataFrame) for b in batches)
        for each in values if is_sorted else sorted(values):  # a comparator has its own order
            yield f"  {who}", f"{each} -> {' | '.join(values[each])}"


def _records(batch: Batch) -> list[str]:
    if isinstance(batch, pl.DataFrame | bytes):
        return values_of(batch)
    return [f"{shown(key)} -> {shown(value)}" for key, value in batch]


def _few(lines: list[Line], count: int = 0) -> list[Line]:
    more = max(count, len(lines)) - _MOST_LINES
    return lines[:_MOST_LINES] + [("", f"and {more:,} more")] * (more > 0)
