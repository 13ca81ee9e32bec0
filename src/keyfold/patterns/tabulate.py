"""A table whose columns only the user's function knows, as after `map` or `map_batches`.

Later nodes need those columns before the plan is lowered. So resolving the plan runs it up to
here, and stores the records for the rest of the run.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.patterns import lowering, overview
from keyfold.plan.node import Node
from keyfold.plan.python_nodes import MapBatches, Tabulate
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Barrier, Flow, Frames, Placement, Step, Stored
from keyfold.types.columns import Columns, Parsing, Shape
from keyfold.types.views import Form
from keyfold.udf import batch_functions, record_tables, tables
from keyfold.udf.job import name_of
from keyfold.udf.shipping import Pickled
from keyfold.udf.trial import unobserved


def resolved(node: Tabulate, driver: Driver, uses: Counter[Node], on_a_sample: bool) -> Node:
    """`uses` tells how many nodes of the whole plan read each of those before it."""
    source = node.inputs[0]
    if isinstance(node, MapBatches):
        node = replace(node, record=tuple(source.columns.views(Form.STORED)))
    is_final = not on_a_sample and overview.may_run_ahead(node, uses)
    looking = driver if is_final else driver.sampling() if on_a_sample else driver.uncounted()
    flow = lowering.lower(source, looking, node.record).then(_first_pass(node))
    with nullcontext() if is_final else unobserved():
        stored = looking.store(flow)
    names, shape = _columns(node, tables.schemas_of(stored))
    columns = Columns(names, default=Parsing(date_format=source.columns.default.date_format))
    node = node.like_its_input(columns=columns, shape=shape, is_sampled=on_a_sample)
    return replace(node, inputs=(), stored=flow, size=stored.size) if is_final else node


def lower(node: Tabulate, driver: Driver, *source: Flow[Any]) -> Frames:
    flow = node.stored or source[0].then(_first_pass(node))
    return Flow(Barrier((flow,), partial(_second_pass, node)))


def _first_pass(node: Tabulate) -> Step[Any, pl.DataFrame]:
    if not isinstance(node, MapBatches):
        return Step(record_tables.to_frames)
    function = Pickled(node.function, batch_functions.ROLE)
    does = f"calls {name_of(node.function)} on each batch of rows"
    return Step(batch_functions.BatchFunction(function, node.record).run, does, Placement.PYTHON)


def _columns(node: Tabulate, schemas: Sequence[pl.Schema]) -> tuple[tuple[str, ...], Shape]:
    if isinstance(node, MapBatches):
        return tables.names_in(schemas), "row"
    return record_tables.columns_of(schemas)


def _second_pass(node: Tabulate, stored: Stored) -> Frames:
    if not node.is_sampled:
        names, _ = _columns(node, tables.schemas_of(stored))
        if set(names) != set(node.columns.names):
            raise KeyfoldError(
                "A function gave other columns when it ran again on the same records: "
                f"{list(node.columns.names)}, and then {list(names)}.\nGive the same each time."
            )
    if isinstance(node, MapBatches):
        return batch_functions.typed(stored, list(node.makes))
    return record_tables.typed(stored, list(node.makes), node.shape)
