"""The report's two charts, as SVG."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import cycle

from keyfold.report.markup import Markup, tag
from keyfold.wording import in_units

_WIDTH, _HEIGHT = 1000, 240
_COLOURS = ("#3b7dd8", "#e8833a", "#3aa675", "#c94f7c", "#8a63c9", "#b5a021", "#2aa5b8", "#888")
_MOST_TASKS = 5_000


def sizes(partitions: Sequence[int]) -> Iterator[Markup]:
    """A bar for each, in key order."""
    step, largest = min(_WIDTH / len(partitions), 80), max(*partitions, 1)
    bars = []
    for n, size in enumerate(partitions):
        height, title = max(_HEIGHT * size / largest, 2), f"{n + 1}: {in_units(size)}"
        bars.append(_bar(n * step, _HEIGHT - height, 0.9 * step, height, _COLOURS[0], title))
    yield tag("svg", *bars, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img")
    extremes = dict.fromkeys(map(in_units, (min(partitions), max(partitions))))
    yield tag("small", f"{len(partitions):,} in all, with {' to '.join(extremes)}")


def timeline(tasks: Sequence[tuple[str, float, float]]) -> Iterator[Markup]:
    """Tasks that overlap in time lie in different rows."""
    if not tasks:
        yield tag("p", "No task ran.")
        return
    colours = dict(zip(dict.fromkeys(label for label, _, _ in tasks), cycle(_COLOURS)))
    drawn = sorted(tasks[:: len(tasks) // _MOST_TASKS + 1], key=lambda task: task[1])
    origin, rows = drawn[0][1], list(_rows(drawn))
    seconds = max(max(end for _, _, end in drawn) - origin, 1e-3)
    scale, height = _WIDTH / seconds, min(_HEIGHT / (max(rows) + 1), 24)
    bottom = height * (max(rows) + 1) + 14
    bars = []
    for (label, start, end), row in zip(drawn, rows, strict=True):
        x, width = (start - origin) * scale, max((end - start) * scale - 1, 1)
        title = f"{label}, {end - start:.3f} s"
        bars.append(_bar(x, row * height, width, 0.9 * height, colours[label], title))
    marks = (
        tag("text", f"{seconds * n / 4:.3g} s", x=_WIDTH * n // 4, y=bottom, text_anchor=anchor)
        for n, anchor in enumerate(["start", "middle", "middle", "middle", "end"])
    )
    yield tag("svg", *bars, *marks, viewBox=f"0 0 {_WIDTH} {bottom + 4}", role="img")
    keys = (tag("span", tag("i", style=f"background: {c}"), label) for label, c in colours.items())
    yield tag("p", *keys, class_="legend")
    if len(drawn) < len(tasks):
        yield tag("small", f"{len(drawn):,} of {len(tasks):,} tasks are drawn.")


def _rows(tasks: Sequence[tuple[str, float, float]]) -> Iterator[int]:
    busy: list[tuple[float, int]] = []
    for _, start, end in tasks:
        row = heapq.heappop(busy)[1] if busy and busy[0][0] <= start else len(busy)
        heapq.heappush(busy, (end, row))
        yield row


def _bar(x: float, y: float, width: float, height: float, colour: str, title: str) -> Markup:
    place = {"x": x, "y": y, "width": width, "height": height}
    rounded = {name: f"{value:.2f}" for name, value in place.items()}
    return tag("rect", tag("title", title), fill=colour, **rounded)
