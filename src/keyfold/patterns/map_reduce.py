"""A Python job as a stage."""

from collections.abc import Set
from contextlib import suppress
from functools import cached_property
from typing import Any

import polars as pl

from keyfold.compiler import programs
from keyfold.compiler.ir import Refusal
from keyfold.compiler.source import Sources
from keyfold.errors import KeyfoldError
from keyfold.patterns.read import Source
from keyfold.plan.table import Derived, Table
from keyfold.runtime.driver import Driver
from keyfold.runtime.parsing import convert
from keyfold.runtime.stage import Description, Flow, Frames, Placement, Stage, Step
from keyfold.types.columns import Columns, Typing
from keyfold.types.views import View
from keyfold.udf.columnar import KEY
from keyfold.udf.job import Job, name_of
from keyfold.udf.mapping import Input, Part
from keyfold.udf.output import PAIR_COLUMNS, as_columns
from keyfold.udf.records import record_views, records_of
from keyfold.udf.shipping import Shipped
from keyfold.udf.steps import Steps
from keyfold.udf.translation import Compiler, as_python


class JobTable(Derived):
    """The pairs that a job gives."""

    def __init__(self, source: Table, job: Job, driver: Driver) -> None:
        super().__init__(source)
        self._job, self._driver = job, driver
        self._compiler = Compiler(job, sources := Sources(), driver.options.combine)
        self._sources, self.columns, self.shape = sources, Columns(PAIR_COLUMNS), "pair"

    @cached_property
    def pairs(self) -> Flow[Any]:
        job, shipped = self._job, Shipped(self._job, "job")
        try:
            records, input = self._for_compiler()
            compiled = self._described(input) if self._driver.options.explain else ()
        except Refusal as refusal:
            records, input = python_records(self.source), None
            compiled = (as_python("job", refusal),)
        impure = {r for r in ("combiner", "reducer") if input and not self._compiler.is_pure(r)}
        are_pure = bool(input) and not (impure or job.order_by)
        steps = Steps(shipped, self._sources, input, are_pure, self._driver.options.combine)

        def step(role: str, run: Any, does: str = "", **more: Any) -> Step[Any, Any]:
            compiles = input and role not in impure
            return Step(run, does, Placement.COMPILED if compiles else Placement.PYTHON, **more)

        calls = f"calls {name_of(job.mapper)} on each {self.source.shape}"
        if not job.reducer:
            return records.then(step("mapper", steps.map_only, calls, compiled=compiled))
        combiner = trial = None
        if job.combiner:
            does = f"calls {name_of(job.combiner)} on each key of a map task"
            combiner, trial = (
                step("combiner", steps.combine, does),
                Step(steps.trial, placement=Placement.COMPILED if are_pure else Placement.PYTHON),
            )
        elif input and not any(
            earlier.calls_python for earlier in records.steps
        ):  # tasks may run again
            combiner = step("mapper", steps.derive, "none of its own")
        stage = Stage(
            "map_reduce",
            mappers=(records.then(step("mapper", steps.map, trial=trial, compiled=compiled)),),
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

    def _for_compiler(self) -> tuple[Flow[Any], Input]:
        """Frames with as little parsed as the mapper allows."""
        source, views = self.source, record_views(self.source)
        if not self._driver.options.compile:
            raise Refusal("--no-compile was given")
        if source.shape == "pair":
            raise Refusal("its records are pairs")
        mapper = self._compiler.pure("mapper")
        if isinstance(source, Source) and source.files:
            if lines := source.unparsed_lines():
                return lines, Input(views, "line", unparsed=True)
            if source.shape == "row" and (read := programs.columns_read(mapper)) is not None:
                needed = read | source.demanding_columns()
                views = [view for view in views if view.column in needed]
        return source.flow(set(views)), Input(views, source.shape)

    def _described(self, input: Input) -> tuple[str, ...]:
        """Types decide, so this takes those of the first records."""
        frames = []
        with suppress(KeyfoldError):
            frames = [
                b.frame()
                for b in self._driver.sampling().stream(self.source.flow(set(input.views)))
            ]
        if not frames:
            return ("the mapper is pure, and compiles if the types of its records allow",)
        first = Part(pl.concat(frames), lambda row: None)
        mapper = input.compiled(self._compiler.pure("mapper"), first, bool(self._job.reducer))
        facts = ["the mapper runs as columns"]
        if len(input.views) < len(self.source.columns.names):
            facts[0] += f", and reads only {', '.join(v.column for v in input.views) or 'rows'}"
        if self._job.reducer:
            facts += self._compiler.described(mapper)
        return tuple(facts)

    @cached_property
    def _frames(self) -> Frames:
        return as_columns(self.pairs)

    def flow(self, views: Set[View]) -> Frames:
        return self._frames.then(convert(views, PAIR_COLUMNS, Typing()))


def python_records(table: Table) -> Flow[Any]:
    """A flow of `Records`. Those of a job are the very objects that it yielded."""
    return table.pairs if isinstance(table, JobTable) else records_of(table)
