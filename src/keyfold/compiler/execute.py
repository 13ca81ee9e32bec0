"""Runs a program on a batch."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count
from typing import Any

import polars as pl

from keyfold.compiler import cutting, ir
from keyfold.compiler.ir import Column
from keyfold.formats.text import LINE

Lazy = Callable[[], pl.Series]

_MOST_ELEMENTS = 4_000_000
_RECORD = "record"


class TooLarge(Exception):
    """Loops would multiply the batch past what a task should hold."""


class Unfit(Exception):
    """The program can't be run after all, so Python takes the whole batch."""


def numbers(height: int) -> pl.Series:
    return pl.int_range(height, dtype=pl.UInt32, eager=True)


class _Rows:
    """The rows that reach an instruction. An outer column is fetched when it is first used."""

    def __init__(self, height: int, outer: "tuple[_Rows, Lazy] | None" = None) -> None:
        self.height, self._outer = height, outer and (outer[0], cache(outer[1]))
        self._columns: dict[str, pl.Series | Lazy] = {}

    def define(self, name: str, column: pl.Series | Lazy) -> None:
        self._columns[name] = column

    def __getitem__(self, name: str) -> pl.Series:
        column = self._columns.get(name, partial(self._from_outside, name))
        if callable(column):
            column = self._columns[name] = column()
        return column

    def _from_outside(self, name: str) -> pl.Series:
        assert self._outer
        column, picks = self._outer[0][name], self._outer[1]()
        if isinstance(column.dtype, pl.List):
            _few(column.list.len().gather(picks))
        return column.gather(picks)

    def evaluate(self, let: ir.Let) -> pl.Series:
        frame = pl.DataFrame({name: self[name] for name in let.inputs} or None)
        column = frame.select(let.expression).to_series()
        return column if len(column) == self.height else column.new_from_index(0, self.height)

    def where(self, mask: pl.Series) -> "_Rows":
        height = int(mask.sum())
        return self if height == self.height else _Rows(height, (self, mask.arg_true))

    def elements(self, lists: pl.Series) -> "_Rows":
        return _Rows(_few(lengths := lists.list.len()), (self, partial(_owners, lengths)))

    def release(self) -> None:
        """Lazy columns refer to their rows, and the collector runs too rarely to free them."""
        self._columns.clear()


def _owners(lengths: pl.Series) -> pl.Series:
    return numbers(len(lengths)).repeat_by(lengths).explode(empty_as_null=False)


def _few(lengths: pl.Series, allowance: int = 0) -> int:
    if (total := int(lengths.cast(pl.Int64).sum())) > _MOST_ELEMENTS + allowance:
        raise TooLarge
    return total


@dataclass(frozen=True)
class Emitted:
    """What one `yield` gave, in order."""

    values: pl.Series
    place: pl.DataFrame | None
    """Sorts the values among those of other yields. Its first column has their records."""


@dataclass(frozen=True)
class Repeated:
    """What one `yield` gave for distinct tokens, in no order."""

    values: pl.Series
    weights: pl.Series
    """How often each would have been given."""
    written_out: Callable[[], Emitted]


def order_of(places: Sequence[pl.DataFrame | None]) -> pl.Series:
    """The order of the values of several yields, once they are laid end to end."""
    keys = pl.concat((place for place in places if place is not None), how="diagonal")
    return keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series()


def merged(emitted: Sequence[Emitted]) -> pl.Series:
    values = pl.concat(some.values for some in emitted)
    return values if len(emitted) == 1 else values.gather(order_of([e.place for e in emitted]))


@dataclass(frozen=True)
class Result:
    left: pl.Series
    """The numbers of the records that are left to Python. The rest says nothing of them."""
    emitted: list[Emitted | Repeated]
    counters: Counter[str]


def execute(
    program: ir.Block,
    inputs: Mapping[str, pl.Series | Lazy],
    height: int,
    lines: bytes | None = None,
    tallies: bool = False,
) -> Result:
    """`lines` may hold the input named LINE as it was read.

    It `tallies` tokens only if it is told to, since that pays only where pairs are grouped next.
    """
    run = _Run(_Rows(height), lines, tallies)
    try:
        sites = run.sites(program, inputs)
        left = pl.concat([numbers(0), *run.left]).unique().sort() if run.left else numbers(0)
        emitted = [site.without(left, len(sites) > 1 or len(left) > 0) for site in sites]
        return Result(left, emitted, run.counted(left))
    except (RecursionError, UnicodeError, pl.exceptions.PolarsError) as error:
        raise Unfit from error
    finally:
        for some in run.visited:
            some.release()


_Place = tuple[str | int, ...]
"""The record's column; the turn of each enclosing loop and its element's column; a yield's turn."""


def _keys(rows: _Rows, place: _Place) -> list[pl.Series | int]:
    return [rows[key] if isinstance(key, str) else key for key in place]


def _placed(values: pl.Series, keys: Sequence[pl.Series | int]) -> Emitted:
    named = (pl.lit(key, pl.UInt32).alias(str(n)) for n, key in enumerate(keys))
    return Emitted(values, pl.select(named))


@dataclass(frozen=True)
class _Site:
    """A `yield`, with the rows that reach it."""

    rows: _Rows
    value: str
    place: _Place

    def placed(self) -> Emitted:
        return _placed(self.rows[self.value], _keys(self.rows, self.place))

    def without(self, left: pl.Series, needs_places: bool) -> Emitted:
        if left.is_empty():
            return self.placed() if needs_places else Emitted(self.rows[self.value], None)
        emitted, kept = self.placed(), ~self.rows[_RECORD].is_in(left.implode())
        assert emitted.place is not None
        return Emitted(emitted.values.filter(kept), emitted.place.filter(kept))


@dataclass
class _Tallied:
    """The tokens of the texts of some rows. To the `run` of its body, each is a record."""

    tokens: cutting.Tokens
    rows: _Rows
    place: _Place
    run: "_Run"

    def weights(self, distinct: pl.Series, left: pl.Series) -> pl.Series:
        """How often these tokens come, in the records that aren't left to Python."""
        if left.is_empty():
            return self.tokens.counts.gather(distinct)
        theirs = self.rows[_RECORD].is_in(left.implode()).arg_true()
        return self.tokens.counts_without(theirs).gather(distinct)


@dataclass(frozen=True)
class _TalliedSite:
    tallied: _Tallied
    site: _Site

    def without(self, left: pl.Series, needs_places: bool) -> Repeated:
        tokens, rows, value = self.tallied.tokens, self.site.rows, self.site.value
        values, distinct = rows[value], rows[_RECORD]
        _few(weights := self.tallied.weights(distinct, left), allowance=len(tokens.numbers))
        outer = _keys(self.tallied.rows, self.tallied.place) if needs_places else []
        inner = _keys(rows, self.site.place[1:]) if needs_places else []

        def written_out() -> Emitted:
            every = pl.DataFrame({"token": tokens.numbers}).with_row_index("position")
            given = pl.DataFrame({"token": distinct}).with_row_index("pick")
            picks = every.join(given, "token", maintain_order="left_right")
            if not needs_places:
                return Emitted(values.gather(picks["pick"]), None)
            picks = picks.with_columns(text=_owners(tokens.lengths).gather(picks["position"]))
            picks = picks.filter(~_at(outer, picks["text"])[0].is_in(left.implode()))
            keys = [*_at(outer, picks["text"]), picks["position"], *_at(inner, picks["pick"])]
            return _placed(values.gather(picks["pick"]), keys)

        if left.is_empty():
            return Repeated(values, weights, written_out)
        return Repeated(values.filter(weights > 0), weights.filter(weights > 0), written_out)


def _part(cut: Callable[[], cutting.Parts], part: ir.Part) -> pl.Series:
    return cut()(part)


def _at(keys: Sequence[pl.Series | int], rows: pl.Series) -> list[Any]:
    return [key if isinstance(key, int) else key.gather(rows) for key in keys]


@dataclass
class _Run:
    whole: _Rows
    lines: bytes | None = None
    tallies: bool = False
    visited: list[_Rows] = field(default_factory=list)
    left: list[pl.Series] = field(default_factory=list)
    _increments: list[pl.DataFrame] = field(default_factory=list)
    _tallied: list[_Tallied] = field(default_factory=list)
    _turns: Iterator[int] = field(default_factory=count)

    def sites(self, program: ir.Block, inputs: Mapping[str, pl.Series | Lazy]) -> list[Any]:
        for name, column in {**inputs, _RECORD: partial(numbers, self.whole.height)}.items():
            self.whole.define(name, column)
        return list(self.block(program, self.whole, (_RECORD,)))

    def block(self, block: ir.Block, rows: _Rows, place: _Place) -> Iterator[Any]:
        """Yields a `_Site` or a `_TalliedSite` for each `yield` that some rows reach."""
        for instruction in block:
            self.visited.append(rows)
            if not rows.height:
                return
            match instruction:
                case ir.Let(result):
                    rows.define(result.name, partial(rows.evaluate, instruction))
                case ir.Cut(result, parts=parts):
                    found = cache(partial(self._cut, instruction, rows))
                    for part in parts:
                        rows.define(part.name_in(result), partial(_part, found, part))
                case ir.Load(result):
                    rows.define(result.name, partial(self._load, instruction, rows))
                case ir.Guard(holds):
                    if (passed := rows[holds.name]).sum() < rows.height:
                        passed = passed.fill_null(False)
                        self.left.append(rows[_RECORD].filter(~passed))
                        rows = rows.where(passed)
                case ir.Leave():
                    self.left.append(rows[_RECORD])
                case ir.Branch(condition, then, otherwise):
                    mask = rows[condition.name]
                    yield from self.block(then, rows.where(mask), place)
                    yield from self.block(otherwise, rows.where(~mask), place)
                case ir.Loop(lists, element, body):
                    inner, position = rows.elements(rows[lists.name]), f"{element.name} position"
                    inner.define(element.name, rows[lists.name].explode(empty_as_null=False))
                    inner.define(position, partial(numbers, inner.height))
                    yield from self.block(body, inner, (*place, next(self._turns), position))
                case ir.Tally():
                    yield from self._tally(instruction, rows, place)
                case ir.Collect(result, body):
                    rows.define(result.name, self._collected(body, rows, result))
                case ir.Emit(value):
                    yield _Site(rows, value.name, (*place, next(self._turns)))
                case ir.Increment(counter, amount):
                    columns = {_RECORD: _RECORD, "counter": counter.name, "amount": amount.name}
                    self._increments.append(pl.DataFrame({k: rows[v] for k, v in columns.items()}))

    def _lines_of(self, text: Column) -> bytes | None:
        """The bytes that were read, if the text is the record itself, stripped or not."""
        whole = text.whole if isinstance(text, ir.Stripped) else text
        return self.lines if whole.name == LINE else None

    def _cut(self, split: ir.Cut, rows: _Rows) -> cutting.Parts:
        text, separator, parts = split.text, split.separator, split.parts
        if (lines := self._lines_of(text)) and self.whole.height < 4 * rows.height:
            fields = cutting.cut_lines(lines, separator, isinstance(text, ir.Stripped), parts)
            if fields:
                return fields if rows is self.whole else lambda p: fields(p).gather(rows[_RECORD])
        return cutting.cut(rows[text.name], separator, parts, lambda: rows[split.lists.name])

    def _tokens(self, text: Column, separator: str | None, rows: _Rows) -> cutting.Tokens | None:
        if rows is self.whole and (lines := self._lines_of(text)):
            is_stripped = isinstance(text, ir.Stripped)
            if (
                tokens := cutting.tokens_of_lines(lines, separator, is_stripped)
            ) or not is_stripped:
                return tokens
        return cutting.tokens_of(rows[text.name], separator)

    def _tally(self, tally: ir.Tally, rows: _Rows, place: _Place) -> Iterator[Any]:
        if not (self.tallies and (tokens := self._tokens(tally.text, tally.separator, rows))):
            yield from self.block(tally.otherwise, rows, place)
            return
        run = _Run(_Rows(len(tokens.distinct)), visited=self.visited)
        self._tallied.append(tallied := _Tallied(tokens, rows, (*place, next(self._turns)), run))
        for site in run.sites(tally.body, {tally.token.name: tokens.distinct}):
            yield _TalliedSite(tallied, site)
        if run.left:
            self.left.append(rows[_RECORD].gather(tokens.texts_with(pl.concat(run.left))))

    def _load(self, load: ir.Load, rows: _Rows) -> pl.Series:
        from keyfold.compiler import loading

        if (lines := self._lines_of(load.text)) and self.whole.height < 2 * rows.height:
            fields = loading.load_lines(lines, self.whole.height, load.fields)
            if fields is not None:
                return fields if rows is self.whole else fields.gather(rows[_RECORD])
        return loading.load(rows[load.text.name], load.fields)

    def _collected(self, body: ir.Block, rows: _Rows, result: Column) -> pl.Series:
        owner = f"{result.name} owner"
        rows.define(owner, numbers(rows.height))
        sites = list(self.block(body, rows, (owner,)))
        lists = pl.Series([[]], dtype=result.dtype).new_from_index(0, rows.height)
        if not sites:
            return lists
        owners = pl.concat(site.rows[owner] for site in sites).sort()
        values = merged([site.placed() for site in sites])
        found = pl.DataFrame({"owner": owners, "values": values})
        found = found.group_by("owner", maintain_order=True).all()
        positions = pl.zeros(rows.height, pl.UInt32, eager=True)
        positions.scatter(found["owner"], numbers(found.height) + 1)
        return pl.concat([lists.head(1), found["values"]]).gather(positions)

    def counted(self, left: pl.Series) -> Counter[str]:
        counters = self._totals(lambda records: ~records.is_in(left.implode()))
        for tallied in self._tallied:
            counters.update(tallied.run._totals(partial(tallied.weights, left=left)))
        return counters

    def _totals(self, weights: Callable[[pl.Series], pl.Series]) -> Counter[str]:
        if not self._increments:
            return Counter()
        each = pl.concat(self._increments)
        each = each.with_columns(times=weights(each[_RECORD]).cast(pl.Int128))
        amount = pl.col("amount").cast(pl.Int128) * pl.col("times")
        totals = each.filter(pl.col("times") > 0).group_by("counter").agg(amount.sum())
        return Counter(dict(totals.iter_rows()))
