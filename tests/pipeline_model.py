"""What a pipeline means, in plain Python over lists of dicts. Nothing here imports keyfold.

- Each step sees only the records that the step before it gave.
- A column's plain type is decided by the whole column, where it is read or made. Only a record
  that is skipped as bad, before any step could have dropped it, has no say.
- What a step demands of a column, it demands only of the rows that reach it.
- A computed column that nothing uses is never computed.
- A Dataset that is used twice runs once.

The model always skips bad records and notes them. A job that doesn't skip must fail on one of them.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import NamedTuple

BAD = object()
"""Stands for a value that isn't what was demanded, or for the result of a function that raised."""


class Origin(NamedTuple):
    file: str
    line: int
    record: str


class Cell(NamedTuple):
    text: str | None = None
    """As CSV output has it."""
    value: object = None
    """In the column's plain type."""
    origin: Origin | None = None

    @classmethod
    def of(cls, value, origin=None):
        text = value.isoformat() if isinstance(value, datetime) else str(value)
        return cls(None if value is None else text, value, origin)


class Row(NamedTuple):
    cells: dict[str, Cell]
    origin: Origin | None = None
    """None for a row that a join, a summary or a reducer made."""


@dataclass(frozen=True)
class Column:
    role: str | None
    """What steps may do with it: "key", "number", "date" or "text". With None, none names it."""
    type: type | None
    """Its plain type. None if it was made without any value."""
    declared: bool = False
    """Whether `types=` gave the type, so that other values are bad records."""
    is_read: bool = False
    """Whether it comes from the input, and not from a step."""
    left_out: object = None
    """What would compute it, if this run has taken it for unused."""


@dataclass
class Run:
    known: set
    """What earlier tries found: computed columns that are used, and records to skip when read."""
    bad: list[Origin | None] = field(default_factory=list)
    unrankable: list[Origin | None] = field(default_factory=list)
    """Words among ranked numbers or dates. They fail the job even if it skips bad records."""
    counters: dict[str, int] = field(default_factory=dict)


class StartAgain(Exception):
    """A step has found something that an earlier one needs to know. See `Run.known`."""


@dataclass(frozen=True)
class Table:
    run: Run
    columns: dict[str, Column]
    rows: list[Row]
    pairs: bool = False
    """Whether functions get (key, value) instead of a dict."""
    ordered: bool = True
    joined: bool = False
    """Whether the rows' text settles what input order otherwise would."""
    whole: bool = False
    """Whether it has every record of an input, and no other step gets those."""

    def read(self, *demands):
        """Each row that meets these (form, column) demands, with its values in those forms."""
        for _, name in demands:
            if self.columns[name].left_out:
                raise StartAgain(self.columns[name].left_out)

        def parsed(rows):
            columns = (form(self.columns[n], [r.cells[n] for r in rows]) for form, n in demands)
            return [(row, values) for row, *values in zip(rows, *columns, strict=True)]

        def holding(row, values, test):
            pairs = zip(demands, values, strict=True)
            return list(dict.fromkeys(row.cells[n].origin for (_, n), v in pairs if test(v)))

        as_read = [(form, n) for form, n in demands if self.whole and self.columns[n].is_read]
        for form, name in as_read:
            cells = [row.cells[name] for row in self.rows]
            if BAD in (values := form(self.columns[name], cells)):
                raise StartAgain(cells[values.index(BAD)].origin)
        good = []
        for row, values in parsed(self.rows):
            if bad := holding(row, values, lambda value: value is BAD):
                # A joined row may hold two bad records. Either may be the one that is named.
                self.run.bad.append(bad[0] if len(bad) == 1 else None)
            else:
                good.append(row)
        for row, values in (found := parsed(good)):
            self.run.unrankable += holding(row, values, lambda v: isinstance(v, StrayWord))
        return found

    def all_as(self, form):
        return [(form, name) for name in self.columns]

    def call(self, function, *demands):
        """As `read`, with what a Python function gives for the record before the other values."""
        found, width = [], len(self.columns)
        for row, values in self.read(*self.all_as(plain), *demands):
            record = dict(zip(self.columns, values[:width], strict=True))
            try:
                result = function(tuple(record.values()) if self.pairs else record)
            except ValueError:
                self.run.bad.append(row.origin)
            else:
                found.append((row, [result, *values[width:]]))
        return found

    def keeping(self, rows, **changes):
        return replace(self, rows=list(rows), **{"whole": False} | changes)

    def made(self, roles, records, **changes):
        """A new table of typed values. `records` has a tuple of cells for each row."""
        rows = [Row(dict(zip(roles, cells, strict=True))) for cells in records]
        columns = {
            name: Column(role, type_of(row.cells[name].value for row in rows))
            for name, role in roles.items()
        }
        return replace(Table(self.run, columns, rows), **changes)

    def in_fixed_order(self, descending=False):
        """Input order, or after a join the order of the rows' text."""
        if not self.joined:
            return self
        found = in_order(self.read(*self.all_as(text)), lambda item: item[1], descending)
        texts = [values for _, values in found]
        return self.keeping(
            (anonymous(row) if texts.count(values) > 1 else row for row, values in found),
            ordered=True,
            joined=False,
        )


@dataclass(frozen=True, eq=False)
class Step:
    call: str
    """Python source, in which {0}, {1}... stand for the inputs."""
    model: Callable[..., Table]
    """From the inputs' tables to its own. Without inputs, it takes the `Run`."""
    inputs: tuple["Step", ...] = ()

    def lineage(self):
        """The steps that lead to this one, each once and after its inputs."""
        return [*dict.fromkeys(step for one in self.inputs for step in one.lineage()), self]

    def evaluate(self, ending):
        """The run, the last table, and what `ending` makes of that."""
        known, steps = set(), self.lineage()
        readers = Counter(one for step in steps for one in step.inputs)
        while True:
            run, tables = Run(known), {}
            try:
                for step in steps:
                    table = step.model(*[tables[one] for one in step.inputs] or [run])
                    tables[step] = replace(table, whole=table.whole and readers[step] < 2)
                return run, tables[self], ending(tables[self])
            except StartAgain as found:
                known.update(found.args)


# The forms in which a step can demand a column. Each takes the cells that reach the step.


def text(column, cells):
    return [cell.text for cell in cells]


def plain(column, cells):
    return [cell.value for cell in cells]


def number(column, cells):
    if column.declared:
        return plain(column, cells)
    whole = parse(int, cells)
    return parse(float, cells) if BAD in whole else whole


def day(column, cells):
    return parse(date.fromisoformat, cells)


class StrayWord(str):
    pass


def ranked(column, cells):
    numbers, days = number(column, cells), day(column, cells)
    if column.declared or BAD not in numbers:
        return numbers
    if BAD not in days:
        return days
    is_word = [n is d is BAD for n, d in zip(numbers, days, strict=True)]
    if 2 * sum(is_word) > len(cells) - numbers.count(None):
        return text(column, cells)
    return [StrayWord(c.text) if word else c.text for c, word in zip(cells, is_word, strict=True)]


def parse(reader, cells):
    def value(written):
        with suppress(ValueError):
            return None if written in (None, "NA") else reader(written)
        return BAD

    return [value(cell.text) for cell in cells]


def inferred(cells):
    """The plain values of a column that its file gives no type."""
    readings = (parse(reader, cells) for reader in (int, float, date.fromisoformat))
    return next((values for values in readings if BAD not in values), text(None, cells))


def type_of(values):
    return next((type(value) for value in values if value not in (None, BAD)), None)


def in_order(items, key, descending=False):
    """A stable sort by several values, with missing ones last either way."""

    def parts(item):
        return [((value is None) != descending, value) for value in key(item)]

    return sorted(items, key=parts, reverse=descending)


def grouped(items, key):
    """Each key with its items, in key order."""
    groups = {}
    for item in items:
        groups.setdefault(tuple(key(item)), []).append(item)
    return in_order(groups.items(), lambda group: group[0])


def anonymous(row):
    """One of several equal rows that come in no order, so that none can say which it is."""
    return Row({name: cell._replace(origin=None) for name, cell in row.cells.items()})


def unused_name(name, taken):
    names = (name, f"{name}_right", *(f"{name}_right{n}" for n in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
