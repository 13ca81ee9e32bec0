"""Runs a program on a batch."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import count
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compiler import cutting, ir, layout
from keyfold.compiler.emitted import (
    RECORD,
    Emitted,
    Place,
    Repeated,
    Site,
    Tallied,
    TalliedSite,
    merged,
)
from keyfold.compiler.lists import Lists, TooLarge, numbers
from keyfold.compiler.rows import Held, Lazy, Rows, call_python, end_to_end
from keyfold.compiler.symbols import INT, Column, Stripped
from keyfold.formats.text import LINE

_FREE_TURNS, _SHARED_TURNS, _ROWS_WORTH_A_TURN = 32, 256, 2000
"""A turn of a machine has a fixed cost. After the free turns, an eighth of its rows must still take
it, and after the shared turns, `_ROWS_WORTH_A_TURN` must. Otherwise they are left to Python."""
_LONGEST_CARRIED = 100


class Unfit(Exception):
    """The program can't be run after all, so Python takes the whole batch."""


@dataclass(frozen=True)
class Result:
    left: pl.Series
    """The numbers of the records that are left to Python. The rest says nothing of them."""
    reasons: Counter[str]
    emitted: list[Emitted | Repeated]
    added: dict[ir.Channel, list[Emitted | Repeated]]
    """What is added to attributes of `self`."""
    counters: Counter[str]
    python_calls: int

    @property
    def reason(self) -> str:
        """The commonest one."""
        return self.reasons.most_common(1)[0][0].removesuffix(".")


def execute(
    program: ir.Block,
    inputs: Mapping[str, Held | Lazy],
    height: int,
    lines: bytes | None = None,
    tallies: bool = False,
) -> Result:
    """`lines` may hold the input named LINE as it was read.

    It `tallies` tokens only if it is told to, since that pays only where pairs are grouped next.
    """
    run = _Run(Rows(height), lines, tallies)
    try:
        sites = defaultdict[Any, list[Any]](list)
        for site in run.sites(program, inputs):
            sites[site.emit.channel].append(site)
        left, reasons = run.left_records()
        found = {
            channel: [site.without(left, len(own) > 1 or len(left) > 0) for site in own]
            for channel, own in sites.items()
        }
        emitted = found.pop(None, [])
        return Result(left, reasons, emitted, found, run.counted(left), sum(run.python_calls))
    except TooLarge:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise Unfit(f"running it as columns raised {type(error).__name__}") from error
    finally:
        for some in run.visited:
            some.release()


_Arrival = tuple[pl.Series, list[Held]]
"""The numbers of some of a machine's rows, and a column for each parameter of a state."""


@dataclass
class _Run:
    whole: Rows
    lines: bytes | None = None
    tallies: bool = False
    visited: list[Rows] = field(default_factory=list)
    python_calls: list[int] = field(default_factory=list)
    _left: list[tuple[pl.Series, str]] = field(default_factory=list)
    _increments: list[pl.DataFrame] = field(default_factory=list)
    _tallied: list[tuple[Tallied, "_Run"]] = field(default_factory=list)
    _arrivals: dict[str, defaultdict[int, list[_Arrival]]] = field(default_factory=dict)
    _last_joined: tuple[Any, bytes | None] = None, None
    _turns: Iterator[int] = field(default_factory=count)

    def sites(self, program: ir.Block, inputs: Mapping[str, Held | Lazy]) -> list[Any]:
        for name, column in {**inputs, RECORD: partial(numbers, self.whole.height)}.items():
            self.whole.define(name, column)
        return list(self.block(program, self.whole, (RECORD,)))

    def block(self, block: ir.Block, rows: Rows, place: Place) -> Iterator[Any]:
        """Yields a `Site` or a `TalliedSite` for each `yield` that some rows reach."""
        for instruction in block:
            self.visited.append(rows)
            if not rows.height:
                return
            match instruction:
                case ir.Let(result):
                    rows.define(result.name, partial(rows.evaluate, instruction))
                case ir.CallPython(result):
                    column, calls = call_python(instruction, rows)
                    self.python_calls.append(calls)
                    rows.define(result.name, column)
                case ir.Compute(result):
                    rows.define(result.name, partial(rows.compute, instruction))
                case ir.Cut(result, parts=parts):
                    found = cache(partial(self._cut, instruction, rows))
                    for part in parts:
                        rows.define(part.name_in(result), partial(_part, found, part))
                case ir.Load(result):
                    if not kernel.is_on():  # Python then parses each text, and holds the GIL
                        self.python_calls.append(rows.height)
                    rows.define(result.name, partial(self._load, instruction, rows))
                case ir.Guard(holds, reason):
                    rows = self._passing(rows, rows[holds.name], reason)
                case ir.Leave(reason):
                    self._left.append((rows[RECORD], str(reason)))
                case ir.Branch(condition, then, otherwise):
                    mask = rows[condition.name]
                    yield from self.block(then, rows.where(mask), place)
                    yield from self.block(otherwise, rows.where(~mask), place)
                case ir.Loop():
                    before = len(self._left)
                    yield from self._loop(instruction, rows, place)
                    rows = self._still_compiled(rows, self._left[before:])
                case ir.Tally():
                    yield from self._tally(instruction, rows, place)
                case ir.Machine():
                    yield from self._machine(instruction, rows, place)
                case ir.Goto(machine, state, operands):
                    given = [_as_a_column(rows, operand) for operand in operands]
                    self._arrivals[machine][state].append((rows[f"{machine} row"], given))
                case ir.Collect():
                    before = len(self._left)
                    yield from self._collect(instruction, rows, place)
                    rows = self._still_compiled(rows, self._left[before:])
                case ir.Emit():
                    yield Site(rows, instruction, (*place, next(self._turns)))
                case ir.Increment(counter, amount):
                    columns = {RECORD: RECORD, "counter": counter.name, "amount": amount.name}
                    self._increments.append(pl.DataFrame({k: rows[v] for k, v in columns.items()}))

    def _passing(self, rows: Rows, passed: pl.Series, reason: str) -> Rows:
        if passed.sum() == rows.height:
            return rows
        passed = passed.fill_null(False)
        self._left.append((rows[RECORD].filter(~passed), reason))
        return rows.where(passed)

    def _loop(self, loop: ir.Loop, rows: Rows, place: Place) -> Iterator[Any]:
        inner, name = rows.elements(own := rows.lists(loop.lists.name)), loop.element.name
        inner.define(name, partial(getattr, own, "elements"))
        inner.define(at := f"{name} position", partial(numbers, inner.height))
        yield from self.block(loop.body, inner, (*place, next(self._turns), at))

    def _still_compiled(self, rows: Rows, left: list[tuple[pl.Series, str]]) -> Rows:
        """A record that was left to Python inside a loop has only some of its elements."""
        if not left:
            return rows
        return rows.where(~rows[RECORD].is_in(pl.concat(own for own, _ in left).implode()))

    def _lines_of(self, text: Column) -> bytes | None:
        """The bytes that were read, if the text is the record itself, stripped or not."""
        whole = text.whole if isinstance(text, Stripped) else text
        return self.lines if whole.name == LINE else None

    def _cut(self, split: ir.Cut, rows: Rows) -> cutting.Parts:
        text, separator, parts = split.text, split.separator, split.parts
        if (lines := self._lines_of(text)) and self.whole.height < 4 * rows.height:
            whole = cutting.cut_lines(lines, separator, isinstance(text, Stripped), parts)
            if whole:
                return whole if rows is self.whole else lambda p: whole(p).gather(rows[RECORD])
        lines = self._joined(text, separator, rows)
        fields = cutting.cut_lines(lines, separator, False, parts) if lines else None
        return fields or cutting.cut(
            rows[text.name], separator, parts, lambda: rows[split.lists.name]
        )

    def _tokens(self, text: Column, separator: str | None, rows: Rows) -> cutting.Tokens | None:
        if rows is self.whole and (lines := self._lines_of(text)):
            is_stripped = isinstance(text, Stripped)
            tokens = cutting.tokens_of_lines(lines, separator, is_stripped)
            if tokens or not is_stripped:
                return tokens
        lines = self._joined(text, separator, rows)
        return cutting.tokens_of_lines(lines, separator, False) if lines else None

    def _joined(self, text: Column, separator: str | None, rows: Rows) -> bytes | None:
        """The last is kept, since a function often splits one text at several separators."""
        if not cutting.kernel_splits_at(separator):
            return None
        if (purpose := (rows, text.name, separator is None)) != self._last_joined[0]:
            self._last_joined = purpose, cutting.as_lines(rows[text.name], separator is None)
        return self._last_joined[1]

    def _tally(self, tally: ir.Tally, rows: Rows, place: Place) -> Iterator[Any]:
        if not (self.tallies and (tokens := self._tokens(tally.text, tally.separator, rows))):
            yield from self.block(tally.otherwise, rows, place)
            return
        run = _Run(Rows(len(tokens.distinct)), visited=self.visited, python_calls=self.python_calls)
        self._tallied.append((tallied := Tallied(tokens, rows, (*place, next(self._turns))), run))
        for site in run.sites(tally.body, {tally.token.name: tokens.distinct}):
            yield TalliedSite(tallied, site)
        for theirs, reason in run._left:
            self._left.append((rows[RECORD].gather(tokens.texts_with(theirs)), reason))

    def _load(self, load: ir.Load, rows: Rows) -> pl.Series:
        from keyfold.compiler import loading

        if (lines := self._lines_of(load.text)) and self.whole.height < 2 * rows.height:
            fields = loading.load_lines(lines, self.whole.height, load.fields)
            if fields is not None:
                return fields if rows is self.whole else fields.gather(rows[RECORD])
        return loading.load(rows[load.text.name], load.fields)

    def _machine(self, machine: ir.Machine, rows: Rows, place: Place) -> Iterator[Any]:
        name, states = machine.result.name, machine.states
        arrivals = self._arrivals[name] = defaultdict(list)
        rows.define(f"{name} row", numbers(rows.height))
        yield from self.block(machine.entry, rows, place)
        for turn in count():
            waiting = {n: arrivals.pop(n) for n in sorted(arrivals) if states[n].body is not None}
            if not waiting:
                break
            active = sum(len(picks) for own in waiting.values() for picks, _ in own)
            needed = rows.height // 8 if turn < _SHARED_TURNS else _ROWS_WORTH_A_TURN
            pays = turn < _FREE_TURNS or active >= min(needed, _ROWS_WORTH_A_TURN)
            for number, own in waiting.items():
                inner = self._arrived(states[number], own, rows)
                if pays:
                    yield from self.block(states[number].body or (), inner, place)
                else:
                    self._left.append((inner[RECORD], "a loop that carries variables is too long"))
        ways = pl.Series(dtype=INT).clear(rows.height)
        for number, own in arrivals.items():
            ways.scatter(picks := pl.concat(some for some, _ in own), number)
            order = pl.zeros(rows.height, pl.UInt32, eager=True).scatter(picks, numbers(len(picks)))
            for at, parameter in enumerate(states[number].parameters):
                rows.define(parameter.name, partial(_parameter, own, at, order))
        rows.define(name, ways)

    def _arrived(self, state: ir.State, arrivals: list[_Arrival], rows: Rows) -> Rows:
        """In the order of the machine's own rows."""
        picks = pl.concat(some for some, _ in arrivals)
        order = picks.arg_sort() if len(arrivals) > 1 else None
        inner = Rows(len(picks), (rows, lambda: picks if order is None else picks.gather(order)))
        self.visited.append(inner)
        columns = [_parameter(arrivals, at, order) for at in range(len(state.parameters))]
        for parameter, column in zip(state.parameters, columns, strict=True):
            inner.define(parameter.name, column)
        for lists in (each for each in state.parameters if each.dtype == pl.List):
            is_short = inner.lists(lists.name).lengths <= _LONGEST_CARRIED
            inner = self._passing(inner, is_short, "a loop carries a long list or dict")
        return inner

    def _collect(self, collect: ir.Collect, rows: Rows, place: Place) -> Iterator[Any]:
        owner, own = f"{collect.result.name} owner", list[Site]()
        rows.define(owner, partial(numbers, rows.height))
        for site in self.block(collect.body, rows, place):
            if site.emit.channel == collect.channel:
                own.append(replace(site, place=(owner, *site.place[len(place) :])))
            else:
                yield site
        rows.define(collect.result.name, partial(_collected, own, collect.result, rows))

    def left_records(self) -> tuple[pl.Series, Counter[str]]:
        """Each counts for the first reason that it met."""
        if not self._left:
            return numbers(0), Counter()
        each = (pl.select(record=records, why=n) for n, (records, _) in enumerate(self._left))
        firsts = pl.concat(each).unique("record", keep="first")
        reasons = Counter[str]()
        for number, records in firsts["why"].value_counts().iter_rows():
            reasons[self._left[number][1]] += records
        return firsts["record"].sort(), reasons

    def counted(self, left: pl.Series) -> Counter[str]:
        counters = self._totals(lambda records: ~records.is_in(left.implode()))
        for tallied, run in self._tallied:
            counters.update(run._totals(partial(tallied.weights, left=left)))
        return counters

    def _totals(self, weights: Callable[[pl.Series], pl.Series]) -> Counter[str]:
        if not self._increments:
            return Counter()
        each = pl.concat(self._increments)
        each = each.with_columns(times=weights(each[RECORD]).cast(pl.Int128))
        amount = pl.col("amount").cast(pl.Int128) * pl.col("times")
        totals = each.filter(pl.col("times") > 0).group_by("counter").agg(amount.sum())
        return Counter(dict(totals.iter_rows()))


def _part(cut: Callable[[], cutting.Parts], part: ir.Part) -> pl.Series:
    return cut()(part)


def _as_a_column(rows: Rows, operand: Any) -> Held:
    found: Held = rows.operand(operand)
    return (
        found
        if isinstance(operand, Column)
        else pl.Series([operand]).new_from_index(0, rows.height)
    )


def _parameter(arrivals: list[_Arrival], at: int, order: pl.Series | None) -> Held:
    column = end_to_end([given[at] for _, given in arrivals])
    return column if order is None else column.gather(order)


def _collected(sites: list[Site], result: Column, rows: Rows) -> Lists:
    dtype, height = result.dtype.inner, rows.height  # type: ignore[attr-defined]
    if len(sites) == 1 and (lengths := sites[0].rows.lengths_in(rows)) is not None:
        return Lists(layout.converted(sites[0].values, dtype), lengths)
    if not sites:
        return Lists(pl.Series(dtype=dtype), pl.zeros(height, INT, eager=True))
    owners = pl.concat(site.rows[str(site.place[0])] for site in sites)
    if len(sites) == 1:
        return Lists.owned(layout.converted(sites[0].values, dtype), owners, height)
    values = merged([site.placed() for site in sites])
    return Lists.owned(layout.converted(values, dtype), owners.sort(), height)
