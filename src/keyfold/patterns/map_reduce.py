"""A Python job as a stage."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from keyfold.compiler import programs
from keyfold.compiler.ir import Refusal
from keyfold.compiler.purity import Function
from keyfold.compiler.source import Sources
from keyfold.errors import KeyfoldError
from keyfold.plan.node import Node
from keyfold.plan.nodes import MapReduce
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import fetch_late
from keyfold.runtime.stage import Description, Flow, Frames, Placement, Stage, Step
from keyfold.udf.columnar import KEY
from keyfold.udf.job import Job, name_of
from keyfold.udf.mapping import Input, Part
from keyfold.udf.records import records_of
from keyfold.udf.shipping import Shipped
from keyfold.udf.steps import Steps
from keyfold.udf.translation import Compiler, as_python


def resolved(node: MapReduce, driver: Driver) -> Node:
    """With what the rules need to know of its mapper."""
    node = node.resolved()
    with suppress(Refusal):
        mapper = _pure_mapper(node, _compiler(node, Sources(), driver), driver)
        reads = programs.columns_read(mapper) if node.record_shape == "row" else None
        return replace(node, compiles=True, reads=None if reads is None else frozenset(reads))
    return node


def lower(node: MapReduce, driver: Driver, source: Flow[Any]) -> Flow[Any]:
    job, sources = _job(node), Sources()
    shipped, compiler = Shipped(job, "job"), _compiler(node, sources, driver)
    input: Input | None = Input(list(node.record), node.record_shape, unparsed=node.fetches)
    try:
        mapper = _pure_mapper(node, compiler, driver)
        compiled = (
            _described(node, mapper, compiler, source, driver) if driver.options.explain else ()
        )
    except Refusal as refusal:
        input, compiled = None, (as_python("job", refusal),)
        if not node.takes_pairs:
            source = records_of(_parsed(node, source), node.record, node.record_shape)
    impure = {role for role in ("combiner", "reducer") if input and not compiler.is_pure(role)}
    are_pure = bool(input) and not (impure or job.order_by)
    steps = Steps(shipped, sources, input, are_pure, driver.options.combine)

    def step(role: str, run: Any, does: str = "", **more: Any) -> Step[Any, Any]:
        compiles = input and role not in impure
        return Step(run, does, Placement.COMPILED if compiles else Placement.PYTHON, **more)

    calls = f"calls {name_of(job.mapper)} on each {node.record_shape}"
    if not job.reducer:
        return source.then(step("mapper", steps.map_only, calls, compiled=compiled))
    combiner = trial = None
    may_run_again = not any(earlier.calls_python for earlier in source.steps)
    if job.combiner:
        does = f"calls {name_of(job.combiner)} on each key of a map task"
        combiner = step("combiner", steps.combine, does)
        trial = Step(steps.trial, placement=Placement.COMPILED if are_pure else Placement.PYTHON)
    elif input and may_run_again:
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


def _job(node: MapReduce) -> Job:
    return Job(node.mapper, node.combiner, node.reducer, node.order_by)


def _compiler(node: MapReduce, sources: Sources, driver: Driver) -> Compiler:
    return Compiler(_job(node), sources, driver.options.combine)


def _pure_mapper(node: MapReduce, compiler: Compiler, driver: Driver) -> Function:
    if not driver.options.compile:
        raise Refusal("--no-compile was given")
    if node.record_shape == "pair":
        raise Refusal("its records are pairs")
    return compiler.pure("mapper")


def _parsed(node: MapReduce, source: Frames) -> Frames:
    return source.then(Step(fetch_late)) if node.fetches else source


def _described(
    node: MapReduce, mapper: Function, compiler: Compiler, source: Frames, driver: Driver
) -> tuple[str, ...]:
    """Types decide, so this takes those of the first records."""
    frames = []
    with suppress(KeyfoldError):
        frames = [block.frame() for block in driver.sampling().stream(_parsed(node, source))]
    if not frames:
        return ("the mapper is pure, and compiles if the types of its records allow",)
    input, first = (
        Input(list(node.record), node.record_shape),
        Part(pl.concat(frames), lambda row: None),
    )
    program = input.compiled(mapper, first, bool(node.reducer))
    fields = ", ".join(view.column for view in node.record) or "rows"
    fact = "the mapper runs as columns" + f", and reads only {fields}" * node.pruned
    return (fact, *(compiler.described(program) if node.reducer else ()))
