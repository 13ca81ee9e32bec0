"""What the yields of a program give, and how that is put in the order in which Python gives it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from keyfold.compiler import cutting, ir, layout
from keyfold.compiler.lists import few, owners
from keyfold.compiler.rows import Rows

RECORD = "record"

Place = tuple[str | int, ...]
"""The record's column; the turn of each enclosing loop and its element's column; a yield's turn."""


@dataclass(frozen=True)
class Emitted:
    """What one `yield` gave, in order."""

    values: pl.Series
    place: pl.DataFrame | None
    """Sorts the values among those of other yields. Its first column has their records."""


@dataclass(frozen=True)
class Repeated:
    """What one `yield` gave for distinct tokens, in the order in which each first came."""

    values: pl.Series
    weights: pl.Series
    """How often each would have been given."""
    written_out: Callable[[], Emitted]


def weights_of(some: Emitted | Repeated) -> pl.Series:
    if isinstance(some, Repeated):
        return some.weights.cast(pl.Int64)
    return pl.ones(len(some.values), pl.Int64, eager=True)


def order_of(places: Sequence[pl.DataFrame | None]) -> pl.Series:
    """The order of the values of several yields, once they are laid end to end."""
    keys = pl.concat((place for place in places if place is not None), how="diagonal")
    by = keys.columns[:1] if keys.width == 2 else keys.columns  # they are in the order of turns
    return keys.select(pl.arg_sort_by(by, maintain_order=True)).to_series()


def merged(emitted: Sequence[Emitted]) -> pl.Series:
    values = layout.united([some.values for some in emitted], nullable=False)
    return values if len(emitted) == 1 else values.gather(order_of([e.place for e in emitted]))


def _keys(rows: Rows, place: Place) -> list[pl.Series | int]:
    return [rows[key] if isinstance(key, str) else key for key in place]


def _at(keys: Sequence[pl.Series | int], rows: pl.Series) -> list[Any]:
    return [key if isinstance(key, int) else key.gather(rows) for key in keys]


def _placed(values: pl.Series, keys: Sequence[pl.Series | int]) -> Emitted:
    named = (pl.lit(key, pl.UInt32).alias(str(n)) for n, key in enumerate(keys))
    return Emitted(values, pl.select(named))


@dataclass(frozen=True)
class Site:
    """A `yield`, with the rows that reach it."""

    rows: Rows
    emit: ir.Emit
    place: Place

    @property
    def values(self) -> pl.Series:
        return self.rows[self.emit.value.name]

    def placed(self) -> Emitted:
        return _placed(self.values, _keys(self.rows, self.place))

    def without(self, left: pl.Series, needs_places: bool) -> Emitted:
        if left.is_empty():
            return self.placed() if needs_places else Emitted(self.values, None)
        emitted, kept = self.placed(), ~self.rows[RECORD].is_in(left.implode())
        assert emitted.place is not None
        return Emitted(emitted.values.filter(kept), emitted.place.filter(kept))


@dataclass(frozen=True)
class Tallied:
    """The tokens of the texts of some rows. To the body of the loop, each is a record."""

    tokens: cutting.Tokens
    rows: Rows
    place: Place

    def weights(self, distinct: pl.Series, left: pl.Series) -> pl.Series:
        """How often these tokens come, in the records that aren't left to Python."""
        if left.is_empty():
            return self.tokens.counts.gather(distinct)
        theirs = self.rows[RECORD].is_in(left.implode()).arg_true()
        return self.tokens.counts_without(theirs).gather(distinct)


@dataclass(frozen=True)
class TalliedSite:
    tallied: Tallied
    site: Site

    @property
    def emit(self) -> ir.Emit:
        return self.site.emit

    def without(self, left: pl.Series, needs_places: bool) -> Repeated:
        tokens, rows = self.tallied.tokens, self.site.rows
        values, distinct = self.site.values, rows[RECORD]
        few(weights := self.tallied.weights(distinct, left), allowance=len(tokens.numbers))
        outer = _keys(self.tallied.rows, self.tallied.place) if needs_places else []
        inner = _keys(rows, self.site.place[1:]) if needs_places else []

        def written_out() -> Emitted:
            every = pl.DataFrame({"token": tokens.numbers}).with_row_index("position")
            given = pl.DataFrame({"token": distinct}).with_row_index("pick")
            picks = every.join(given, "token", maintain_order="left_right")
            if not needs_places:
                return Emitted(values.gather(picks["pick"]), None)
            picks = picks.with_columns(text=owners(tokens.lengths).gather(picks["position"]))
            picks = picks.filter(~_at(outer, picks["text"])[0].is_in(left.implode()))
            keys = [*_at(outer, picks["text"]), picks["position"], *_at(inner, picks["pick"])]
            return _placed(values.gather(picks["pick"]), keys)

        if left.is_empty():
            return Repeated(values, weights, written_out)
        return Repeated(values.filter(weights > 0), weights.filter(weights > 0), written_out)
