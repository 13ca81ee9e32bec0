"""Distinct rows: one stage finds the first of each, and a second puts them back in input order."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.patterns.positions import with_positions
from keyfold.plan.nodes import Distinct
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.rowwise import without_scalars
from keyfold.types.views import keep

_HASH, _POSITION = "@hash", "@position"


def mapper(
    node: Distinct, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    for frame, positions in with_positions(frames, context):
        hashes = pl.DataFrame([frame[name] for name in _identity(node)]).hash_rows()
        yield frame.hstack([hashes.alias(_HASH), positions.alias(_POSITION)])


def combiner(
    node: Distinct, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    return map(partial(_firsts, node), frames)


def reducer(node: Distinct, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
    for keys in ranges:
        frames = keys.frames()
        firsts = _firsts(node, next(frames))
        for frame in frames:  # they all have one hash, so a new row is rare
            if (both := _firsts(node, firsts.vstack(frame))).height > firsts.height:
                firsts = both
            del frame, both  # or they would be held while the next is read
        yield keep(firsts, node.views).hstack([firsts[_POSITION]])


def in_input_order(ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
    for positions in ranges:
        yield from (frame.sort(_POSITION).drop(_POSITION) for frame in positions.frames())


def _firsts(node: Distinct, frame: pl.DataFrame) -> pl.DataFrame:
    return without_scalars(frame.unique(_identity(node), keep="first", maintain_order=True))


def _identity(node: Distinct) -> tuple[str, ...]:
    return tuple(view.name for view in node.identity)


def lower(node: Distinct, driver: Driver, source: Frames) -> Frames:
    firsts = Stage(
        "distinct",
        mappers=(source.then(Step(partial(mapper, node))),),
        combiner=Step(partial(combiner, node), "keeps the first of each key"),
        key=(_HASH,),
        reducer=Step(partial(reducer, node)),
        description=Description(
            mapper="notes each row's position",
            emits=f"key: {', '.join(node.columns.names)}; value: the position",
            reducer="keeps the first of each key",
            output="each different row once, with its position",
        ),
        stands_for=_identity(node),
    )
    description = Description(
        mapper="",
        emits="key: the position; value: the row",
        reducer="drops the position",
        output="the rows in the order in which they were first seen",
    )
    by_position = (_POSITION,)
    return Flow(
        Stage("input order", (Flow(firsts),), None, by_position, Step(in_input_order), description)
    )
