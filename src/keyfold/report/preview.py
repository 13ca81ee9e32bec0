"""A dataset in a notebook's cell."""

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.patterns.lowering import output
from keyfold.patterns.resolving import resolve
from keyfold.plan.node import Node
from keyfold.report.markup import table, tag
from keyfold.runtime import samples
from keyfold.runtime.driver import Driver
from keyfold.types.objects import as_text
from keyfold.types.views import Form
from keyfold.udf.trial import unobserved
from keyfold.wording import excerpt

_ROWS = 10


def html(plan: Node, driver: Driver) -> str:
    try:
        with unobserved():
            blocks = driver.store(output(resolve(plan, driver), driver, Form.STORED)).blocks
    except KeyfoldError as error:
        return tag("div", *(tag("pre", line) for line in str(error).split("\n")))
    frame = pl.concat(block.frame().head(_ROWS) for block in blocks).head(_ROWS)
    cells = (map(excerpt, as_text(column).fill_null("")) for column in frame)
    note = (
        f"A preview, worked out from at most the first {samples.ROWS:,} records of each input. "
        "For the real answer, call .collect() or .write()."
    )
    return tag("div", table(frame.columns, zip(*cells, strict=True)), tag("small", note))
