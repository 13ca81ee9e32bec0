"""A chart as lines over time, or bars over numbers or categories, with a panel for a statistic."""

import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_low
from typing import Any, BinaryIO

import polars as pl

from keyfold.report.chart import Chart
from keyfold.types.far_dates import finite
from keyfold.types.objects import as_text
from keyfold.types.views import View
from keyfold.warning import warn
from keyfold.wording import printable

_MOST_PANELS, _MOST_BARS, _LONGEST_LABEL = 6, 30, 48
_COLOURED_LINES, _MOST_LINES = 8, 500
_MOST_DOTS, _STEPS_IN_A_GAP, _MOST_WIDE_BARS = 200, 10, 400
_LARGEST, _YEARS = 1e300, (1000, 2999)
"""Beyond these lie infinity and placeholders such as 9999-12-31, on which Matplotlib fails."""
_PERIODS = ("hour", "", "day", "week", "month", "year")
"""From the finest. A plain date or time has no unit."""
STYLE = {
    "text.parse_math": False,  # `$` in a label is a dollar
    "text.usetex": False,
    "svg.fonttype": "none",
    "date.converter": "concise",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
}
_STARTS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "week": lambda weeks: (weeks + "-1").str.to_date("%G-W%V-%u", strict=False),
    "month": lambda months: (months + "-01").str.to_date("%Y-%m-%d", strict=False),
    "year": lambda years: years.to_frame().select(pl.date(pl.first(), 1, 1)).to_series(),
}


def draw_chart(file: BinaryIO, format: str, frame: pl.DataFrame, chart: Chart) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained", dpi=120)
    numeric = [view for view in chart.values if frame[view.name].dtype.is_numeric()]
    values = numeric[:_MOST_PANELS]
    frame = frame.with_columns(view.expr.cast(pl.Float64) for view in values)
    if not frame.height:
        notes = ["The result has no rows."]
    elif not values:  # only the finished job can tell, and its output is worth more than an error
        notes = ["There is nothing to plot: no statistic or ranking is a number."]
        warn(notes[0])
    elif time := _time_axis(frame, chart):
        notes = _lines(figure, frame, chart, time, values)
    elif not chart.is_ranked and _is_a_histogram(frame, chart.labels):
        notes = _histogram(figure, frame, chart.labels[0], values)
    else:
        notes = [_bars(figure, frame, chart, values)]
    if frame.height and len(numeric) > len(values):
        notes.append(f"The first {len(values)} of {len(numeric)} statistics.")
    figure.suptitle(" ".join(notes).strip(), x=0.01, ha="left", size="medium", wrap=True)
    with warnings.catch_warnings(record=True, action="always") as noted:
        figure.savefig(file, format=format)
    if format == "png" and any("Glyph" in str(each.message) for each in noted):
        warn("The plot's font lacks some characters. An .svg leaves them to its viewer.")


def _time_axis(frame: pl.DataFrame, chart: Chart) -> View | None:
    times = (
        view
        for view in reversed(() if chart.is_ranked else chart.labels)
        if view.column in chart.periods or frame[view.name].dtype in (pl.Date, pl.Datetime)
    )
    return min(times, key=lambda v: _PERIODS.index(chart.periods.get(v.column, "")), default=None)


def _is_a_histogram(frame: pl.DataFrame, labels: Sequence[View]) -> bool:
    """A few numbers that lie far apart, such as status codes, are better read as categories."""
    if len(labels) != 1 or not frame[labels[0].name].dtype.is_numeric():
        return False
    keys = _drawable(frame[labels[0].name].cast(pl.Float64)).drop_nulls().unique().sort().to_list()
    if len(keys) < 3:
        return False
    return len(keys) > _MOST_BARS or keys[-1] - keys[0] <= _MOST_BARS * _least_step(keys)


def _histogram(figure: Any, frame: pl.DataFrame, key: View, values: Sequence[View]) -> list[str]:
    """Every key has a bar at its own place on the axis."""
    keys = _drawable(frame[key.name].cast(pl.Float64))
    rows, places = frame.filter(keys.is_not_null()), keys.drop_nulls().to_list()
    width = 0.9 * _least_step(sorted(set(places)))
    figure.set_size_inches(10, 1.6 + 2.6 * len(values))
    panels = figure.subplots(len(values), sharex=True, squeeze=False)[:, 0]
    for panel, view in zip(panels, values, strict=True):
        heights = _drawable(rows[view.name]).fill_null(0).to_list()
        if max(places) - min(places) < _MOST_WIDE_BARS * width:
            panel.bar(places, heights, width)
        else:  # a bar would be thinner than a pixel
            panel.vlines(places, 0, heights, rasterized=len(places) > _MOST_LINES)
        panel.set_ylabel(_names([view]))
        panel.grid(axis="y")
    panels[-1].set_xlabel(_names([key]))
    panels[-1].locator_params(axis="x", integer=frame[key.name].dtype.is_integer())
    left_out = frame.height - rows.height
    note = f"Groups left out for a missing or infinite key: {left_out:,}."
    return [f"By {_names([key])}.", *[note] * bool(left_out)]


def _least_step(ascending: list[float]) -> float:
    return min(later - earlier for earlier, later in pairwise(ascending))


def _bars(figure: Any, frame: pl.DataFrame, chart: Chart, values: Sequence[View]) -> str:
    note = f"By {_names(chart.labels)}." * bool(chart.labels)
    if frame.height > _MOST_BARS:
        which = "first" if chart.is_ranked else f"with the greatest {_names(values[:1])}"
        note += f" Of {frame.height:,}, the {_MOST_BARS} {which}."
        if not chart.is_ranked:
            frame = frame.sort(
                values[0].name, descending=True, nulls_last=True, maintain_order=True
            )
    frame = frame.head(_MOST_BARS)
    labels = _labels(frame, chart.labels)
    margin = max(5, 1 + _inches(labels))
    figure.set_size_inches(margin + 2.5 * len(values), 1.4 + 0.26 * max(frame.height, 2))
    panels = figure.subplots(1, len(values), sharey=True, squeeze=False)[0]
    for panel, view in zip(panels, values, strict=True):
        column = frame[view.name]
        bars = panel.barh(range(frame.height), _drawable(column).fill_null(0).to_list())
        panel.bar_label(
            bars, ["" if n is None else _number(n) for n in column], padding=3, size="small"
        )
        panel.set_xlabel(_names([view]))
        panel.margins(x=0.2, y=0.02)
        panel.locator_params(axis="x", nbins=4)
        panel.grid(axis="x")
    panels[0].set_yticks(range(frame.height), labels)
    panels[0].invert_yaxis()
    return note


def _lines(
    figure: Any, frame: pl.DataFrame, chart: Chart, time: View, values: Sequence[View]
) -> list[str]:
    """Outliers are what people look for, so the groups with the highest peaks get the colours."""
    others = [view for view in chart.labels if view != time]
    start = _STARTS.get(chart.periods.get(time.column, ""), lambda times: times)
    points = frame.with_columns(time=start(finite(frame[time.name])))
    points = points.filter(pl.col("time").dt.year().is_between(*_YEARS)).sort("time")
    too_large = sum(int((points[view.name].abs() >= _LARGEST).sum()) for view in values)
    lines = (
        points.with_columns(_drawable(points[view.name]) for view in values)
        .group_by([view.expr for view in others] or [pl.lit(0)], maintain_order=True)
        .agg("time", *(view.name for view in values), peak=values[0].expr.max())
        .sort("peak", descending=True, nulls_last=True, maintain_order=True)
    )
    labels = _labels(lines.head(_COLOURED_LINES), others) if others else []
    figure.set_size_inches(max(10, 8 + _inches(labels)), 1.6 + 2.6 * len(values))
    panels = figure.subplots(len(values), sharex=True, squeeze=False)[:, 0]
    for panel, view in zip(panels, values, strict=True):
        for number, (x, y) in enumerate(lines.select("time", view.name).head(_MOST_LINES).rows()):
            _line(panel, x, y, is_coloured=number < _COLOURED_LINES)
        panel.set_ylabel(_names([view]))
        panel.grid()
    if labels:
        figure.legend(
            panels[0].lines[: len(labels)], labels, loc="outside right center", frameon=False
        )
    notes = [f"By {_names(chart.labels)}."]
    if lines.height > _COLOURED_LINES:
        grey = min(lines.height, _MOST_LINES) - _COLOURED_LINES
        notes.append(
            f"Of {lines.height:,} lines, the highest are coloured and the next {grey} grey."
        )
    if undated := frame.height - points.height:
        notes.append(f"Rows left out for a missing or far-off time: {undated:,}.")
    return notes + [f"Infinite values left out: {too_large:,}."] * bool(too_large)


def _line(panel: Any, times: list[Any], numbers: list[float | None], is_coloured: bool) -> None:
    """It breaks at a long gap. A point without neighbours needs a dot, or it wouldn't show."""
    steps = [later - earlier for earlier, later in pairwise(times)]
    usual = median_low(steps) if steps else 0
    x, y = times[:1], numbers[:1]
    for step, time, number in zip(steps, times[1:], numbers[1:], strict=True):
        if step > usual * _STEPS_IN_A_GAP:  # Matplotlib lifts the pen at a missing value
            x.append(time)
            y.append(None)
        x.append(time)
        y.append(number)
    has_dots = is_coloured and len(x) <= _MOST_DOTS
    around = zip([None, *y[:-1]], [*y[1:], None], strict=True)
    dots = [has_dots or neighbours == (None, None) for neighbours in around]
    grey = {} if is_coloured else {"color": "0.8", "linewidth": 0.5, "zorder": 1}
    panel.plot(x, y, marker=".", markersize=6 if len(x) < 60 else 3, markevery=dots, **grey)


def _drawable(numbers: pl.Series) -> pl.Series:
    return numbers.set(~(numbers.abs() < _LARGEST).fill_null(False), None)


def _labels(frame: pl.DataFrame, views: Sequence[View]) -> list[str]:
    texts = (as_text(frame[view.name]) for view in views)
    columns = (text.replace("", "(empty)").fill_null("(missing)") for text in texts)
    return [_short(", ".join(row)) for row in zip(*columns, strict=True)] or ["all"] * frame.height


def _inches(labels: list[str]) -> float:
    return 0.13 * max(map(len, labels), default=0)


def _names(views: Sequence[View]) -> str:
    return _short(", ".join(view.column for view in views))


def _short(text: str) -> str:
    """Paths and addresses differ at their ends, so it is the middle that goes."""
    half = _LONGEST_LABEL // 2
    return printable(f"{text[:half]}...{text[-half:]}" if len(text) > _LONGEST_LABEL + 3 else text)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
