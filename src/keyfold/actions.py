"""The actions, as Spark calls them: what runs a plan, for a result, an output or a description."""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import Any, BinaryIO, TypeVar

import polars as pl

from keyfold.formats.collected import as_collected
from keyfold.options import RunOptions, WriteOptions
from keyfold.patterns import sinks
from keyfold.patterns.index_request import IndexRequest
from keyfold.patterns.lowering import lower, output
from keyfold.patterns.resolving import resolve
from keyfold.pickling import dump_each
from keyfold.plan.named_fields import NeedsSurvey
from keyfold.plan.node import Node
from keyfold.running import explaining, running
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Frames, Step
from keyfold.storage.commit import is_stream
from keyfold.storage.files import STANDARD_STREAM
from keyfold.types.views import Form

T = TypeVar("T")


def collect(plan: Node, options: RunOptions) -> pl.DataFrame:
    with running(options) as driver:
        frame = run(plan, driver, lambda own: pl.concat(sinks.frames(driver, own, Form.STORED)))
    return as_collected(frame)


def write(plan: Node, name: str, writing: WriteOptions, options: RunOptions) -> None:
    # A bar would be drawn through rows that go to the same terminal.
    progress = name != STANDARD_STREAM or not sys.stdout.isatty()
    with running(options, progress) as driver:
        if name == STANDARD_STREAM:
            with _standard_output() as stream:
                run(plan, driver, lambda own: sinks.write_stream(driver, own, stream, writing))
        else:  # closing a named pipe would end its reader
            sinks.require_writable(driver, name, writing)
            sink = partial(sinks.write, driver, name=name, options=writing)
            run(plan, driver, sink, may_restart=not is_stream(name))


def records(plan: Node) -> Iterator[Any]:
    from keyfold.udf.chaining import without_keys
    from keyfold.udf.records import RecordLayout

    with running(RunOptions.of({}), progress=False) as driver:
        plan = resolve(plan, driver, for_python=True)
        if plan.holds_pairs:
            flow = lower(plan, driver)
            if plan.shape == "record":
                flow = flow.then(Step(without_keys))
        else:
            layout = RecordLayout.of(plan.columns, plan.shape)
            flow = layout.records_of(lower(plan, driver, layout.views))
        with closing(driver.stream(flow.then(Step(_pickled)))) as blocks:
            for block in blocks:
                yield from pickle.loads(block.data())


def index(plan: Node, request: IndexRequest, options: RunOptions) -> None:
    from keyfold.patterns import indexing

    with running(options) as driver:
        indexing.write(driver, plan, request)


def check(plan: Node, options: RunOptions) -> str:
    from keyfold.udf.trial import unobserved

    with running(replace(options, check=True, combine=True)) as driver:
        flow = output(resolve(plan, driver, on_a_sample=True), driver, Form.WRITTEN)
        trying = driver.sampling()
        with unobserved():
            trying.store(flow)
    lines = trying.accounting.trials or ["There is no combiner to check."]
    return "".join(f"{line}\n" for line in lines)


def explain(plan: Node, writing: WriteOptions, options: RunOptions) -> str:
    return _explained(plan, partial(sinks.outline, options=writing), options)


def explain_index(plan: Node, request: IndexRequest, options: RunOptions) -> str:
    from keyfold.patterns import indexing

    return _explained(plan, partial(indexing.outline, request=request), options)


def preview(plan: Node) -> str:
    """HTML for a notebook."""
    from keyfold.report.preview import html

    with running(RunOptions(check=False), progress=False) as driver:
        return html(plan, driver.sampling())


def run(plan: Node, driver: Driver, sink: Callable[[Node], T], may_restart: bool = True) -> T:
    """JSON Lines is first read as if it had the fields that the job names."""
    with suppress(NeedsSurvey):
        return sink(_for_output(plan, driver, may_restart))
    return sink(_for_output(plan, driver, may_restart=False))


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        yield sys.stdout.buffer
    else:  # a notebook's takes only text
        yield (held := BytesIO())
        sys.stdout.write(held.getvalue().decode(errors="replace"))


def _for_output(plan: Node, driver: Driver, may_restart: bool) -> Node:
    plan = resolve(plan, driver, may_restart=may_restart)
    if not driver.options.plot:
        return plan
    from keyfold.report import chart, plots

    return plots.Plot((plan,), driver.options.plot, chart.chart_of(plan)).like_its_input()


def _explained(plan: Node, lowered: Callable[[Node, Driver], Frames], options: RunOptions) -> str:
    from keyfold.report.explain import explain
    from keyfold.report.walkthrough import follow

    with explaining(options) as driver:
        flow = lowered(resolve(plan, driver, on_a_sample=True), driver)
        return explain(flow, driver.options) + follow(flow, driver)


def _pickled(batches: Iterator[Any], context: Context) -> Iterator[bytes]:
    return (dump_each([batch.items])[0] for batch in batches)
