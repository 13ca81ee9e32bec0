"""The chart of the benchmark page."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

COLOURS = {"keyfold": "#2f6fd0", "DuckDB": "#e0b23c", "Polars": "#9aa5b1"}


def draw(seconds: dict[str, dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(8, 0.8 + 0.6 * len(seconds)), layout="constrained")
    axes = figure.subplots()
    for number, (tool, colour) in enumerate(COLOURS.items()):
        rows = [row + (number - 1) * 0.27 for row in range(len(seconds))]
        bars = axes.barh(rows, [t[tool] for t in seconds.values()], 0.27, color=colour, label=tool)
        axes.bar_label(bars, fmt="%.2f", padding=3, size=8)
    axes.set_yticks(range(len(seconds)), seconds)
    axes.set_xlabel("Seconds for the whole process. Shorter is better.")
    axes.margins(x=0.08, y=0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
