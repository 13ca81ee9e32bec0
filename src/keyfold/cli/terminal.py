"""A result as a table for a person to read."""

import sys

import polars as pl

from keyfold import actions
from keyfold.dataset import Dataset
from keyfold.options import RunOptions
from keyfold.patterns import sinks
from keyfold.plan.node import Node
from keyfold.running import running
from keyfold.types.objects import as_text
from keyfold.types.views import Form
from keyfold.wording import printable

_ROWS_SHOWN = 200
_WIDEST_CELL = 80


def show(data: Dataset, options: RunOptions, limit: int | None) -> None:
    most = _ROWS_SHOWN if limit is None else limit

    def first_rows(plan: Node) -> tuple[Node, pl.DataFrame, int]:
        total, head = 0, list[pl.DataFrame]()
        for frame in sinks.frames(driver, plan, Form.WRITTEN, limit):
            if total < most or not head:
                head.append(frame.head(most - total))
            total += frame.height
        return plan, pl.concat(head), total

    with running(options) as driver:
        plan, shown, total = actions.run(data._plan, driver, first_rows)
    if plan.shape == "line":
        for line in as_text(shown.to_series()):
            print("\t".join(map(printable, (line or "").split("\t"))))
    else:
        print(*_lines(shown), sep="\n")
    if total > most:
        print(f"{most} of {total:,} records. For all, use -o, --limit or a pipe.", file=sys.stderr)


def _lines(frame: pl.DataFrame) -> list[str]:
    """Columns keep their width even if the terminal is narrower: a cut number would mislead."""
    from rich.cells import cell_len

    columns = []
    for column in frame:
        cells = [printable(column.name), *map(_cell, _texts(column))]
        width = max(map(cell_len, cells))
        cells.insert(1, "-" * width)
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = (
            zip(gaps, cells, strict=True) if _is_numeric(column) else zip(cells, gaps, strict=True)
        )
        columns.append(list(map("".join, pairs)))
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _texts(column: pl.Series) -> list[str]:
    if column.dtype.is_float():
        return ["" if value is None else f"{value:.10g}" for value in column]
    return as_text(column).fill_null("").to_list()


def _cell(text: str) -> str:
    return printable(text[:_WIDEST_CELL]) + "..." * (len(text) > _WIDEST_CELL)


def _is_numeric(column: pl.Series) -> bool:
    return as_text(column).cast(pl.Float64, strict=False).null_count() == column.null_count()
