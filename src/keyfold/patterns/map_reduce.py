"""A Python job as a stage."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from keyfold.compiler import programs
from keyfold.compiler.purity import pure
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.source import Sources
from keyfold.compiler.symbols import Function
from keyfold.errors import KeyfoldError
from keyfold.plan.node import Node
from keyfold.plan.python_nodes import Map, MapReduce
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import fetch_late
from keyfold.runtime.stage import Description, Flow, Frames, Placement, Stage, Step
from keyfold.udf import mapping, output, transforms
from keyfold.udf.chaining import ChainedFormat, without_keys
from keyfold.udf.columnar import KEY
from keyfold.udf.failures import Records
from keyfold.udf.frames import FrameFormat, FrameSlice
from keyfold.udf.job import Job, name_of
from keyfold.udf.json_mappers import json_format
from keyfold.udf.records import RecordLayout
from keyfold.udf.reducing import how_it_runs
from keyfold.udf.shipping import Pickled
from keyfold.udf.steps import JobSteps
from keyfold.udf.text_times import TextTimes
from keyfold.udf.trial import unobserved

_ROLES = ("mapper", "combiner", "reducer")


def resolved(node: MapReduce, driver: Driver) -> Node:
    """With what the rules need to know of its mapper."""
    node = node.resolved()
    if node.record_columns.has_records:
        format = FrameFormat(RecordLayout.of(node.record_columns, node.record_shape))
        with suppress(Refusal):
            _pure_mapper(node, Sources(), driver)
            format = json_format(pure(node.mapper, Sources()), node.record_columns, format.layout)
        record = (*format.layout.views, *(format.guards or ()))
        return replace(node, record=record, json_input=format)
    with suppress(Refusal):
        _pure_mapper(node, Sources(), driver)
        node = replace(node, compiles=True)
        if node.record_shape == "row":
            node = replace(node, reads=_fields_needed(node))
    return node


def _fields_needed(node: MapReduce) -> frozenset[str] | None:
    """The columns that the mapper's rows must have, or None for all of them.

    A mapper that indexes an absent column gets all, so that its error can list those that exist.
    """
    reads, known = programs.fields_read(pure(node.mapper, Sources())), node.record_columns.names
    if reads is None or any(use == "index" and name not in known for name, use in reads):
        return None
    return frozenset(name for name, _ in reads)


def _job(node: MapReduce) -> Job:
    if isinstance(node, Map):
        return transforms.as_job(node)
    return Job(node.mapper, node.combiner, node.reducer, node.order_by)


def lower(node: MapReduce, driver: Driver, source: Flow[Any]) -> Flow[Any]:
    job = _job(node)
    sources = Sources() if driver.options.compile else None
    if node.record_shape == "row":
        source = source.then(Step(TextTimes.among(node.record, node.record_columns).watch))
    what = job.role if isinstance(node, Map) else "job"
    steps = JobSteps(Pickled(job, what), sources, None, False, driver.options.combine)
    try:
        mapper = _pure_mapper(node, sources, driver)
        steps = replace(steps, format=_format(node, sources))
        first = _first_records(node, source, driver) if driver.options.explain else None
        compiled = tuple(_described(node, job, steps, mapper, first))
    except Refusal as refusal:
        steps = replace(steps, format=None)
        compiled = tuple(_described_in_python(job, steps, refusal))
        if not node.takes_pairs:  # so placed, the pass that finds types makes no records
            source = _layout(node).records_of(_parsed(node, source), Placement.PYTHON)
    if node.record_shape == "record":
        source = source.then(Step(without_keys))
    impure = {r for r in _ROLES if steps.format and not _is_pure(getattr(job, r), sources)}
    are_pure = bool(steps.format) and not (impure or job.order_by)
    steps = replace(steps, are_pure=are_pure)

    def step(role: str, run: Any, does: str = "", **more: Any) -> Step[Any, Any]:
        compiles = steps.format and role not in impure
        return Step(run, does, Placement.COMPILED if compiles else Placement.PYTHON, **more)

    calls = f"calls {name_of(node.mapper)} on each {node.record_shape}"
    if not job.reducer:
        return source.then(step("mapper", steps.map_only, calls, compiled=compiled))
    combiner = trial = None
    may_run_again = all(earlier.placement <= Placement.COMPILED for earlier in source.steps)
    if job.combiner:
        does = f"calls {name_of(job.combiner)} on each key of a map task"
        combiner = step("combiner", steps.combine, does)
        trial = Step(steps.trial, placement=Placement.COMPILED if are_pure else Placement.PYTHON)
    elif steps.format and may_run_again and "mapper" not in impure:
        combiner = step("mapper", steps.derive, "none of its own")
    stage = Stage(
        "map_reduce",
        mappers=(source.then(step("mapper", steps.map, trial=trial, compiled=compiled)),),
        combiner=combiner,
        key=(KEY,),
        reducer=step("reducer", steps.reduce),
        description=Description(
            mapper=calls,
            emits="the key and value of each pair that it yields",
            reducer=f"calls {name_of(job.reducer)} on each key and its values"
            + (f", in order of {name_of(job.order_by)}" if job.order_by else ""),
            output="the pairs that it yields, in order of their reducer's key",
        ),
    )
    return Flow(stage)


def _pure_mapper(node: MapReduce, sources: Sources | None, driver: Driver) -> Function:
    if driver.options.compile and node.record_shape == "pair" and not node.takes_pairs:
        raise Refusal("its input is a list of tuples", "Give it dicts, or a table.")
    sources = sources if driver.options.compile else None
    try:
        return pure(_job(node).mapper, sources)
    except Refusal:
        pure(node.mapper, sources)  # whose reason names no line of keyfold's own
        raise


def _layout(node: MapReduce) -> RecordLayout:
    return (
        node.json_input.layout if node.json_input else RecordLayout(node.record, node.record_shape)
    )


def _format(node: MapReduce, sources: Sources | None) -> FrameFormat:
    if node.takes_pairs:
        return ChainedFormat()
    format: FrameFormat = node.json_input or FrameFormat(_layout(node), node.fetches)
    if node.json_input and format.guards is None:
        mapper = pure(node.mapper, sources)
        return json_format(mapper, node.record_columns, format.layout)  # which says why not
    return format


def _is_pure(function: Any, sources: Sources | None) -> bool:
    with suppress(Refusal):
        return not pure(function, sources).prints
    return False


def _parsed(node: MapReduce, source: Frames) -> Frames:
    return source.then(Step(fetch_late)) if node.fetches else source


def _first_pairs(node: MapReduce, source: Flow[Any], driver: Driver) -> FrameSlice | None:
    first = None
    with suppress(KeyfoldError), unobserved():
        first = output.first_batch(source, driver)
    if isinstance(first, Records):
        raise Refusal("the step before it gives Python objects, and not columns")
    if first is None:
        return None
    return ChainedFormat.slice_of(first.values if node.record_shape == "record" else first.column)


def _first_records(node: MapReduce, source: Flow[Any], driver: Driver) -> FrameSlice | None:
    if node.takes_pairs:
        return _first_pairs(node, source, driver)
    with suppress(KeyfoldError):
        if frames := [block.frame() for block in driver.sampling().stream(_parsed(node, source))]:
            return FrameSlice(pl.concat(frames), lambda row: None)
    return None


def _described_in_python(job: Job, steps: JobSteps, refusal: Refusal) -> Iterator[str]:
    """Proving a function pure also notes its source, which a worker may have no file for."""
    yield how_it_runs(job.role, refusal)
    yield from _folds_described(job, steps, None)


def _described(
    node: MapReduce, job: Job, steps: JobSteps, mapper: Function, first: FrameSlice | None
) -> Iterator[str]:
    """Types decide what compiles, so this takes those of the first records."""
    assert steps.format
    fact, pair_type = mapping.described(job.role, mapper, first, steps.format, job.use)
    fields = ", ".join(view.column for view in steps.format.views) or "rows"
    yield fact + f", and reads only {fields}" * (node.pruned and first is not None)
    yield from _folds_described(job, steps, pair_type)


def _folds_described(job: Job, steps: JobSteps, pair_type: Any) -> Iterator[str]:
    derives = steps.combines and not job.combiner
    for role in "combiner", "reducer":
        if getattr(job, role) and (steps.combines or role == "reducer"):
            facts, pair_type = steps.runner(job, role).described(pair_type, derives)
            yield from facts
