"""`--plot`: lines over time, or bars over categories, with a panel for each statistic."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import polars as pl

from keyfold.errors import KeyfoldError, KeyfoldWarning, printable
from keyfold.formats import commit
from keyfold.formats.objects import as_text
from keyfold.tables.table import Chart, View

_MOST_PANELS, _MOST_BARS, _LONGEST_LABEL = 6, 30, 48
_COLOURED_LINES, _MOST_LINES = 8, 500
_START = rb"\x89PNG|<\?xml[^>]*>\s*<!DOCTYPE svg"
_STYLE = {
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
    "week": lambda weeks: (weeks + "-1").str.to_date("%G-W%V-%u"),
    "month": lambda months: (months + "-01").str.to_date("%Y-%m-%d"),
    "year": lambda years: years.to_frame().select(pl.date(pl.first(), 1, 1)).to_series(),
}


@contextmanager
def new_picture(name: str) -> Iterator[Callable[[pl.DataFrame, Chart], None]]:
    """All that can fail does so before the job runs."""
    try:
        import matplotlib
    except ImportError:
        raise KeyfoldError(
            "--plot needs Matplotlib, which is keyfold's `plot` extra.\n"
            'In keyfold\'s folder, run: pip install ".[plot]"'
        ) from None
    with commit.new_report(name, "--plot", _START) as file, matplotlib.rc_context(_STYLE):
        yield partial(_draw, file, name[-3:].lower())


def _draw(file: BinaryIO, format: str, frame: pl.DataFrame, chart: Chart) -> None:
    from matplotlib.figure import Figure

    numeric = [view for view in chart.values if frame[view.name].dtype.is_numeric()]
    if not (values := numeric[:_MOST_PANELS]) and frame.height:
        raise KeyfoldError("--plot needs a statistic or ranking that is a number.")
    values = values or [*chart.values[:1]]
    numbers = pl.col([view.name for view in values]).cast(pl.Float64, strict=False)
    frame = frame.with_columns(pl.when(numbers.is_finite()).then(numbers))
    times = [
        v
        for v in chart.labels
        if v.column in chart.periods or frame[v.name].dtype in (pl.Date, pl.Datetime)
    ]
    figure = Figure(layout="constrained", dpi=120)
    if times and not chart.is_ranked:
        note = _lines(figure, frame, chart, times[-1], values)
    else:
        note = _bars(figure, frame, chart, values)
    left_out = f"The first {len(values)} of {len(numeric)} statistics." * (
        len(numeric) > len(values)
    )
    figure.suptitle(f"{note} {left_out}".strip(), x=0.01, ha="left", size="medium")
    with warnings.catch_warnings(record=True, action="always") as noted:
        figure.savefig(file, format=format)
    if format == "png" and any("Glyph" in str(each.message) for each in noted):
        message = "The plot's font lacks some characters. An .svg leaves them to its viewer."
        warnings.warn(message, KeyfoldWarning, stacklevel=1)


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
    figure.set_size_inches(5 + 2.5 * len(values), 1.4 + 0.26 * max(frame.height, 2))
    panels = figure.subplots(1, len(values), sharey=True, squeeze=False)[0]
    for panel, view in zip(panels, values, strict=True):
        column = frame[view.name]
        bars = panel.barh(range(frame.height), column.fill_null(0).to_list())
        panel.bar_label(
            bars, ["" if n is None else _number(n) for n in column], padding=3, size="small"
        )
        panel.set_xlabel(_names([view]))
        panel.margins(x=0.2, y=0.02)
        panel.locator_params(axis="x", nbins=4)
        panel.grid(axis="x")
    panels[0].set_yticks(range(frame.height), _labels(frame, chart.labels))
    panels[0].invert_yaxis()
    return note


def _lines(
    figure: Any, frame: pl.DataFrame, chart: Chart, time: View, values: Sequence[View]
) -> str:
    """Outliers are what people look for, so the groups with the highest peaks get the colours."""
    others, start = (
        [v for v in chart.labels if v != time],
        _STARTS.get(chart.periods.get(time.column, "")),
    )
    frame = frame.with_columns(time=start(frame[time.name]) if start else frame[time.name])
    groups = (
        frame.drop_nulls("time")
        .sort("time")
        .group_by([pl.col(view.name) for view in others] or [pl.lit(0)], maintain_order=True)
    )
    lines = groups.agg("time", *(view.name for view in values), peak=pl.col(values[0].name).max())
    lines = lines.sort("peak", descending=True, nulls_last=True, maintain_order=True)
    figure.set_size_inches(10, 1.6 + 2.6 * len(values))
    panels = figure.subplots(len(values), sharex=True, squeeze=False)[:, 0]
    for panel, view in zip(panels, values, strict=True):
        for number, (x, y) in enumerate(lines.select("time", view.name).head(_MOST_LINES).rows()):
            style = {"marker": "." * (len(x) < 60)}
            if number >= _COLOURED_LINES:
                style = {"color": "0.8", "linewidth": 0.5, "zorder": 1}  # type: ignore[dict-item]
            panel.plot(x, y, **style)
        panel.set_ylabel(_names([view]))
        panel.grid()
    if others:
        labels = _labels(lines.head(_COLOURED_LINES), others)
        figure.legend(
            panels[0].lines[: len(labels)], labels, loc="outside right center", frameon=False
        )
    note = f"By {_names(chart.labels)}."
    if lines.height > _COLOURED_LINES:
        grey = min(lines.height, _MOST_LINES) - _COLOURED_LINES
        note += f" Of {lines.height:,} lines, the highest are coloured and the next {grey} grey."
    return note


def _labels(frame: pl.DataFrame, views: Sequence[View]) -> list[str]:
    columns = (as_text(frame[view.name]).fill_null("(missing)") for view in views)
    return [_short(", ".join(row)) for row in zip(*columns, strict=True)] or ["all"] * frame.height


def _names(views: Sequence[View]) -> str:
    return _short(", ".join(view.column for view in views))


def _short(text: str) -> str:
    return printable(text[:_LONGEST_LABEL]) + "..." * (len(text) > _LONGEST_LABEL)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
