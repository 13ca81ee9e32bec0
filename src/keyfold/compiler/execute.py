"""Runs a program on a batch."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count

import polars as pl

from keyfold.compiler import ir
from keyfold.compiler.cutting import cut, cut_lines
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
        names = {operand.name for operand in let.operands if isinstance(operand, Column)}
        frame = pl.DataFrame({name: self[name] for name in names} or None)
        result = let.kernel(*(pl.col(o.name) if isinstance(o, Column) else o for o in let.operands))
        column = frame.select(result).to_series()
        return column if len(column) == self.height else column.new_from_index(0, self.height)

    def where(self, mask: pl.Series) -> "_Rows":
        height = int(mask.sum())
        return self if height == self.height else _Rows(height, (self, mask.arg_true))

    def elements(self, lists: pl.Series) -> "_Rows":
        def owners() -> pl.Series:
            return numbers(self.height).repeat_by(lengths).explode(empty_as_null=False)

        return _Rows(_few(lengths := lists.list.len()), (self, owners))

    def release(self) -> None:
        """Lazy columns refer to their rows, and the collector runs too rarely to free them."""
        self._columns.clear()


def _few(lengths: pl.Series) -> int:
    if (total := int(lengths.cast(pl.Int64).sum())) > _MOST_ELEMENTS:
        raise TooLarge
    return total


@dataclass(frozen=True)
class Emitted:
    """What one `yield` gave, in order."""

    values: pl.Series
    place: pl.DataFrame | None
    """Sorts the values among those of other yields. Its first column has their records."""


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
    emitted: list[Emitted]
    counters: Counter[str]


def execute(
    program: ir.Block,
    inputs: Mapping[str, pl.Series | Lazy],
    height: int,
    lines: bytes | None = None,
) -> Result:
    """`lines` may hold the input named LINE as it was read, ready for Polars' parsers."""
    run = _Run(rows := _Rows(height), lines)
    for name, column in {**inputs, _RECORD: partial(numbers, height)}.items():
        rows.define(name, column)
    try:
        sites = list(run.block(program, rows, (_RECORD,)))
        left = pl.concat([numbers(0), *run.left]).unique().sort()
        return Result(left, [_without(left, s, len(sites)) for s in sites], run.counted(left))
    except (RecursionError, UnicodeError, pl.exceptions.PolarsError) as error:
        raise Unfit from error
    finally:
        for some in run.visited:
            some.release()


_Place = tuple[str | int, ...]
"""The record's column; the turn of each enclosing loop and its element's column; a yield's turn."""


@dataclass(frozen=True)
class _Site:
    rows: _Rows
    value: str
    place: _Place

    def placed(self) -> Emitted:
        keys = (
            pl.lit(self.rows[k] if isinstance(k, str) else k, pl.UInt32).alias(str(n))
            for n, k in enumerate(self.place)
        )
        return Emitted(self.rows[self.value], pl.select(keys))


def _without(left: pl.Series, site: _Site, sites: int) -> Emitted:
    if left.is_empty():
        return site.placed() if sites > 1 else Emitted(site.rows[site.value], None)
    emitted, kept = site.placed(), ~site.rows[_RECORD].is_in(left.implode())
    assert emitted.place is not None
    return Emitted(emitted.values.filter(kept), emitted.place.filter(kept))


@dataclass
class _Run:
    whole: _Rows
    lines: bytes | None
    left: list[pl.Series] = field(default_factory=list)
    visited: list[_Rows] = field(default_factory=list)
    _increments: list[pl.DataFrame] = field(default_factory=list)
    _turns: Iterator[int] = field(default_factory=count)

    def block(self, block: ir.Block, rows: _Rows, place: _Place) -> Iterator[_Site]:
        for instruction in block:
            self.visited.append(rows)
            if not rows.height:
                return
            match instruction:
                case ir.Let(result):
                    rows.define(result.name, partial(rows.evaluate, instruction))
                case ir.Cut(result):
                    rows.define(result.name, partial(self._cut, instruction, rows))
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
                case ir.Collect(result, body):
                    rows.define(result.name, self._collected(body, rows, result))
                case ir.Emit(value):
                    yield _Site(rows, value.name, (*place, next(self._turns)))
                case ir.Increment(counter, amount):
                    columns = {_RECORD: _RECORD, "counter": counter.name, "amount": amount.name}
                    self._increments.append(pl.DataFrame({k: rows[v] for k, v in columns.items()}))

    def _cut(self, split: ir.Cut, rows: _Rows) -> pl.Series:
        """The record itself is cut straight from the bytes that were read, unless few are left."""
        if self.lines and split.text.name == LINE and self.whole.height < 2 * rows.height:
            fields = cut_lines(self.lines, lambda: self.whole[LINE], split.separator, split.indexes)
            return fields if rows is self.whole else fields.gather(rows[_RECORD])
        return cut(rows[split.text.name], split.separator, split.indexes)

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
        if not self._increments:
            return Counter()
        kept = pl.concat(self._increments).filter(~pl.col(_RECORD).is_in(left.implode()))
        totals = kept.group_by("counter").agg(pl.col("amount").cast(pl.Int128).sum())
        return Counter(dict(totals.iter_rows()))
