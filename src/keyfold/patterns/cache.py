"""A cache: records that one run keeps, and later runs start from.

The later runs may need any view of a column. So the cache has the forms from which all can be
made: those that travel to a demand, and for text that is parsed, the type of the whole column.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import polars as pl

from keyfold.options import BadRecordPolicy
from keyfold.patterns import lowering
from keyfold.patterns.list_items import Items, ListReader
from keyfold.patterns.overview import without_rows
from keyfold.plan.cache import Cache, CachedRecords
from keyfold.plan.node import Node
from keyfold.runtime.blocks import Block
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.parsing import parsing
from keyfold.runtime.stage import Flow, Step, Stored
from keyfold.types.columns import Columns
from keyfold.types.dotted import ANY_KEY, cuts
from keyfold.types.ladders import INFERRED
from keyfold.types.objects import OBJECTS, python_values
from keyfold.types.views import CARRIED, Form, View, frame_of

_POLICY = "@policy"
"""Where inputs differ in what they do with bad records, which of them the rows came from."""


def fill(cache: Cache, plan: Node, driver: Driver) -> None:
    """Run its input, which has been resolved as `plan`."""
    policies = list(dict.fromkeys(driver.rejects.policies))
    if plan.holds_pairs:
        from keyfold.udf import output

        flow = lowering.lower(plan, driver).then(Step(output.packed))
    else:
        views = _kept_views(plan.columns)
        flow = lowering.lower(plan, driver, views).then(
            Step(partial(_without_copies, views, policies))
        )
    blocks = driver.keep(flow)
    stored = driver.reopen(blocks)
    scans = driver.accounting.origins.scans if any(map(_has_origins, stored.blocks)) else []
    reparsed = frozenset[str]() if plan.holds_pairs else _reparsed(plan.columns, stored, driver)
    records = CachedRecords(blocks, stored.size, scans, policies, reparsed)
    cache.fill(records, plan)


def lower(cache: Cache, driver: Driver) -> Flow[Any]:
    assert cache.records
    flow = driver.reopen(cache.records.blocks).frames()
    if cache.holds_pairs:
        from keyfold.udf import output

        return output.unpacked(flow)
    kept, records = _kept_views(cache.columns), cache.records
    sources = {view: _parsed_from(view, kept, records) for view in sorted(cache.views)}
    # A column's origins tell how its file spells numbers.
    parsed = (view.column for view in cache.views if view.column in records.reparsed)
    wanted = sorted({*sources.values(), *(View(name, Form.ORIGIN) for name in parsed)})
    adopted = driver.accounting.origins.adopt(records.scans)
    takes_fields = not set(wanted).issubset(kept)
    flow = flow.then(
        Step(_CacheReader(kept, wanted, adopted, records.policies).run, guesses=takes_fields)
    )
    made = {view: source for view, source in sources.items() if view != source}
    return flow.then(parsing(made, cache.views, cache.columns, records.reparsed))


def _kept_views(columns: Columns) -> list[View]:
    views = []
    for name in *columns.names, *(n for n in columns.nested if not n.endswith(f".{ANY_KEY}")):
        own = columns.parsing_of(name)
        forms = [Form.STORED] * (own.is_untyped and not own.type) + list(CARRIED)
        views += [View(name, form) for form in forms + [Form.RECORD] * bool(own.in_record)]
    return views


def _parsed_from(view: View, kept: Sequence[View], records: CachedRecords) -> View:
    if view in kept or view.form in (Form.ORIGIN, Form.RECORD):
        return view
    is_typed = view.form in INFERRED and View(view.column, Form.STORED) in kept
    needs_text = view.column in records.reparsed and view.form != Form.VALUE
    return View(view.column, Form.STORED if is_typed and not needs_text else Form.WRITTEN)


def _implied_by(view: View, kept: Sequence[View]) -> View | None:
    """The view that this one usually equals, and is then not stored beside."""
    if view.form in (Form.ORIGIN, Form.RECORD):
        first = next(each for each in kept if each.form == view.form)
        return None if view == first else first
    if view.form == Form.YEAR_FIRST:
        return view._replace(form=Form.WRITTEN)
    stored = view._replace(form=Form.STORED)
    return stored if view.form == Form.WRITTEN and stored in kept else None


def _restored(column: pl.Series, like: View) -> pl.Series:
    """Integers stand for their text."""
    return (
        column.cast(pl.String) if like.form == Form.STORED and column.dtype == pl.Int64 else column
    )


def _without_copies(
    kept: Sequence[View],
    policies: list[BadRecordPolicy],
    frames: Iterator[pl.DataFrame],
    context: Context,
) -> Iterator[pl.DataFrame]:
    likes = {view: _implied_by(view, kept) for view in kept}
    for frame in frames:
        columns = {}
        for view, like in likes.items():
            own = frame[view.name]
            if like and own.equals(_restored(frame[like.name], like), check_dtypes=True):
                continue
            if like or view.form != Form.ORIGIN or own.count():
                columns[view.name] = own
        if len(policies) > 1 and (policy := context.outcome.skipped.policy) in policies:
            columns[_POLICY] = pl.repeat(policies.index(policy), frame.height, eager=True)
        yield frame_of(columns, frame.height)


@dataclass(frozen=True)
class _CacheReader:
    kept: Sequence[View]
    wanted: Sequence[View]
    adopted: Callable[[pl.Series], pl.Series] = pl.Series.clone
    """From the origins of the run that filled the cache to this one's."""
    policies: Sequence[BadRecordPolicy] = ()

    def run(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        fields = lru_cache(None)(lambda holder: ListReader(holder, None, context))
        for frame in frames:
            if self.policies and _POLICY in frame.schema and frame.height:
                context.outcome.skipped.policy = self.policies[frame[_POLICY][0]]
            columns = {view.name: self._view(frame, view, fields) for view in self.wanted}
            yield frame_of(columns, frame.height)

    def _view(
        self, frame: pl.DataFrame, view: View, fields: Callable[[str], ListReader]
    ) -> pl.Series:
        """A field that only some values have, as a map's key, is taken from those values."""
        holders = (view._replace(column=name) for name, _ in cuts(view.column))
        holder = view if view in self.kept else next((h for h in holders if h in self.kept), view)
        column = self._column(frame, holder)
        if view.form == Form.ORIGIN:
            return self.adopted(column)
        if holder == view or view.form == Form.RECORD:
            return column
        values = python_values(column) if column.dtype == OBJECTS else column
        return fields(holder.column).column(Items(values, pl.Series()), view.column)

    def _column(self, frame: pl.DataFrame, view: View) -> pl.Series:
        if view.name in frame.schema:
            return frame[view.name]
        if view in self.kept and (like := _implied_by(view, self.kept)):
            return _restored(self._column(frame, like), like)
        dtype = pl.Int64 if view.form == Form.ORIGIN else pl.String
        return pl.repeat(None, frame.height, dtype=dtype, eager=True)


def _has_origins(block: Block) -> bool:
    return any(name.startswith(f"{Form.ORIGIN}:") for name in block.schema or ())


def _reparsed(columns: Columns, stored: Stored, driver: Driver) -> frozenset[str]:
    """Among floats and text, keys have types of their own, which only the text can tell."""
    kept, schema = _kept_views(columns), stored.schema
    wide = [
        view
        for view in kept
        if view.form == Form.STORED and schema[view.name] in (pl.Float64, pl.String)
    ]
    if not wide:
        return frozenset()
    names = {view.column for view in wide}
    texts = [View(name, form) for name in sorted(names) for form in (Form.WRITTEN, Form.ORIGIN)]
    flow = stored.frames().then(Step(_CacheReader(kept, texts).run))
    flow = flow.then(parsing(wide, set(wide), columns, names)).then(Step(without_rows))
    found = driver.uncounted().store(flow).schema
    return frozenset(view.column for view in wide if found[view.name] == schema[view.name])
