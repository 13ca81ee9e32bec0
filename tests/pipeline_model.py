"""What a pipeline means, in plain Python over lists of dicts. Nothing here imports keyfold.

- Each step sees only the records that the step before it gave.
- A column's plain type is decided by the whole column, where it is read or made.
- What a step demands of a column, it demands only of the rows that reach it.
- A record that is skipped as bad has no say in any type. `Table.checked` has the details.
- Python functions and JSON Lines output get the fields of JSON Lines as they were written.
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
    in_record: object = None
    """As JSON Lines has it, if it was read from that."""

    @classmethod
    def of(cls, value, origin=None):
        text = value.isoformat() if isinstance(value, datetime) else str(value)
        return cls(None if value is None else text, value, origin)


class Row(NamedTuple):
    cells: dict[str, Cell]
    origin: Origin | None = None
    """None after a shuffle or a join. From there on, only values that were read know theirs."""


@dataclass(frozen=True)
class Column:
    role: str | None
    """What steps may do with it: "key", "number", "date" or "text". With None, none names it."""
    type: type | None
    """Its plain type. None if it was made without any value."""
    declared: bool = False
    """Whether `types=` gave the type, so that other values are bad records."""
    retyped: bool = False
    """Whether its file gives it no type and bad records are skipped."""
    stored: type | None = None
    """The type that its input holds it in, if it was read: `str` for all of a CSV file."""
    left_out: object = None
    """What would compute it, if this run has taken it for unused."""


@dataclass
class Run:
    known: set
    """What earlier tries found: the computed columns that are used, and each check's demands."""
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
    check: object = None
    """The place at which its rows were last `checked`, if no step could drop any since."""
    unchanged: frozenset = frozenset()
    """The columns that are as they were at that place."""

    def read(self, *demands):
        """Each row that meets these (form, column) demands, with its values in those forms."""
        for _, name in demands:
            if self.columns[name].left_out:
                raise StartAgain(self.columns[name].left_out)
        early = {(self.check, f, n) for f, n in demands if n in self.unchanged and f is not text}
        if unknown := early - self.run.known:
            raise StartAgain(*unknown)

        def parsed(rows):
            columns = (form(self.columns[n], [r.cells[n] for r in rows]) for form, n in demands)
            return [(row, values) for row, *values in zip(rows, *columns, strict=True)]

        def holding(row, values, test):
            pairs = zip(demands, values, strict=True)
            return list(dict.fromkeys(row.cells[n].origin for (_, n), v in pairs if test(v)))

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

    def checked(self, place):
        """Rows meet the next demands as soon as no step can drop them any more.

        If some are skipped, the rest type each column that doesn't owe its type to dropped rows.
        """
        demands = [fact[1:] for fact in self.run.known if type(fact) is tuple and fact[0] == place]
        rows = [row for row, _ in self.read(*sorted(demands, key=repr))]
        table = replace(self, rows=rows, check=place, unchanged=frozenset(self.columns))
        for name, column in self.columns.items() if len(rows) < len(self.rows) else ():
            with_bad_rows = type_of(inferred([row.cells[name] for row in self.rows]))
            if column.retyped and column.type is with_bad_rows:
                table = table.with_values(name, inferred([row.cells[name] for row in rows]))
        return table

    def with_values(self, name, values):
        rows = [
            row._replace(cells=row.cells | {name: row.cells[name]._replace(value=value)})
            for row, value in zip(self.rows, values, strict=True)
        ]
        column = replace(self.columns[name], type=type_of(values))
        return replace(self, rows=rows, columns=self.columns | {name: column})

    def all_as(self, form):
        return [(form, name) for name in self.columns]

    def call(self, function, *demands):
        """As `read`, with what a Python function gives for the record before the other values."""
        found, width = [], len(self.columns)
        for row, values in self.read(*self.all_as(for_python), *demands):
            record = dict(zip(self.columns, values[:width], strict=True))
            try:
                result = function(tuple(record.values()) if self.pairs else record)
            except ValueError:
                self.run.bad.append(row.origin)
            else:
                found.append((row, [result, *values[width:]]))
        return found

    def keeping(self, rows, **changes):
        """What a step gives that may drop rows."""
        return replace(self, rows=list(rows), check=None, unchanged=frozenset(), **changes)

    def shuffled(self, rows, **changes):
        return self.keeping((Row(row.cells) for row in rows), **changes)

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
        rows = [anonymous(row) if texts.count(own) > 1 else Row(row.cells) for row, own in found]
        return replace(self, rows=rows, ordered=True, joined=False)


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

        def given(step, place):
            table, is_shared = tables[step], readers[step] > 1
            if table.check and not is_shared:
                return table
            return table.keeping(table.rows).checked(place)

        while True:
            run, tables = Run(known), {}
            try:
                for step in steps:
                    inputs = [given(one, (step, n)) for n, one in enumerate(step.inputs)]
                    tables[step] = step.model(*inputs or [run])
                return run, (last := given(self, "the end")), ending(last)
            except StartAgain as found:
                known.update(found.args)


# The forms in which a step can demand a column. Each takes the cells that reach the step.


def text(column, cells):
    return [cell.text for cell in cells]


def for_json(column, cells):
    if column.declared:
        return plain(column, cells)
    return [cell.value if cell.in_record is None else cell.in_record for cell in cells]


def for_python(column, cells):
    became_numbers = column.stored is str and column.type in (int, float)
    return (plain if became_numbers else for_json)(column, cells)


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
    """A stable sort by several values, with numbers before text, and missing ones last."""

    def parts(item):
        return [((v is None) != descending, isinstance(v, str), v) for v in key(item)]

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
