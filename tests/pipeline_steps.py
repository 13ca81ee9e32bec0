"""The steps of random pipelines. Each gives a call of keyfold as source, beside its model.

To cover a new method, write a function like `select` below, under `@draws("its_name")`. It gets the
table so far, so that it can pick columns, and raises `Unsuitable` if there are none for it.
"""

import json
import math
import random
import statistics
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import polars as pl
from pipeline_model import (
    Cell,
    Column,
    Origin,
    Row,
    Step,
    Table,
    anonymous,
    day,
    grouped,
    in_order,
    inferred,
    number,
    parse,
    plain,
    ranked,
    text,
    type_of,
    unused_name,
)

STEPS = []
"""Pairs of a method's name and a function that draws a call of it."""
NUMERIC, MOST_ROWS = ("key", "number"), 60

PREAMBLE = """\
from datetime import date
import polars as pl
import keyfold as kf

class Squares(kf.Aggregate):
    def partial(self, values):
        return {"sum": (values * values).sum()}
    def merge(self, states):
        return {"sum": states["sum"].sum()}
    def finish(self, state):
        return state["sum"].cast(pl.Float64)

"""


def draws(method, weight=1):
    def register(function):
        STEPS.extend([(method, function)] * weight)
        return function

    return register


class Unsuitable(Exception):
    pass


class Draw(random.Random):
    """Draws one pipeline, and writes its input files into the current folder."""

    def __init__(self, seed):
        super().__init__(seed)
        self.dirt, self.skips = self.choice([0, 0.15, 0.3, 0.3]), self.chance(0.45)
        self.numbers, self.last = count(), None

    def chance(self, probability):
        return self.random() < probability

    def some(self, items, least=1, most=2):
        if len(items) < least:
            raise Unsuitable
        return self.sample(list(items), self.randint(least, min(most, len(items))))

    def columns(self, table, *roles, least=1, most=2):
        named = [n for n, c in table.columns.items() if c.role and c.role in (roles or [c.role])]
        dirty = [name for name in named if was_dirty(table.columns[name])]
        return self.some(dirty if dirty and self.chance(0.4) else named, least, most)

    def column(self, table, *roles):
        return self.columns(table, *roles, most=1)[0]

    def pipeline(self, length, start=None):
        step = start or read(self)
        for _ in range(length):
            step = self._after(step)
        return step

    def _after(self, step):
        """Most steps that fail the job or leave no rows are drawn again, as they test little.

        Now and then it looks for one that drops the dirty rows and passes their columns on.
        """
        table = preview(step)
        tries_to_clean = 30 if has_dirty_rows(table) and self.chance(0.3) else 0
        while True:
            self.last, tries_to_clean = step, tries_to_clean - 1
            try:
                call, model, *others = self.choice(STEPS)[1](self, table)
                after = preview(new := Step(call, model, (step, *others)))
            except Unsuitable:
                continue
            is_dull = not after.rows or self._failures(after) > self._failures(table)
            cleans = any(map(was_dirty, after.columns.values())) and not has_dirty_rows(after)
            if len(after.rows) > MOST_ROWS or (tries_to_clean > 0 and (is_dull or not cleans)):
                continue
            if not is_dull or self.chance(0.4 if after.rows else 0.2):
                return new

    def _failures(self, table):
        return len(table.run.unrankable) + (0 if self.skips else len(table.run.bad))


def was_dirty(column):
    return column.declared or (column.type is str and column.role != "text")


def has_dirty_rows(table):
    return any(cell.text in ("pending", "Total") for r in table.rows for cell in r.cells.values())


def preview(step):
    """Its table, if every column is used."""
    return step.evaluate(lambda table: table.read(*table.all_as(text)))[1]


def script(last):
    """A program that leaves the Dataset in `result`."""
    names = {step: f"d{n}" for n, step in enumerate(last.lineage())} | {last: "result"}
    lines = []
    for step, name in names.items():
        call = step.call
        for n, one in enumerate(step.inputs):
            call = call.replace(f"{{{n}}}", names[one])
        lines.append(f"{name} = {call}\n")
    return PREAMBLE + "".join(lines)


# Input

ROLES = {"k": "key", "tag": "text", "n": "number", "x": "number", "d": "date"}
VALUES = {
    "k": [1, 2, 3, 10],
    "tag": ["red", "green", "blue"],
    "n": [-3, 0, 1, 2, 9, 10, 25],
    "x": [-1.5, 0.25, 1, 2, 2.5, 10.75],
    "d": [date(2024, 12, 30), date(2025, 1, 5), date(2025, 1, 6), date(2025, 2, 28)],
}


def records(draw, missing):
    """A dirty record is mostly tagged "void", so that an earlier step can drop it."""

    def record(gaps, dirt):
        found = {name: draw.choice(values) for name, values in VALUES.items()}
        found |= {name: draw.choice(missing) for name in "knxd" if draw.chance(gaps)}
        if draw.chance(dirt):
            found |= {draw.choice("nnxd"): "pending", "k": draw.choice([1, 7, 7, None, "Total"])}
            found |= {"tag": "void"} if draw.chance(0.8) else {}
        elif found["x"] and draw.chance(gaps):
            found["tag"] = None
        return found

    found = [record(0, 0), *(record(0.12, draw.dirt) for _ in range(draw.randint(0, 12)))]
    found += draw.choices(found, k=draw.randint(0, 2))
    draw.shuffle(found)
    return found


def typed(rows, as_text=()):
    """Each column in one type, as a typed table has it."""
    columns = {}
    for name in ROLES:
        types = {str} if name in as_text else {type(row[name]) for row in rows}
        convert = next((kind for kind in (str, float) if kind in types), lambda value: value)
        columns[name] = [None if row[name] is None else convert(row[name]) for row in rows]
    return [dict(zip(ROLES, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def as_rows(records, origins):
    return [
        Row({name: Cell.of(record[name], origin) for name in ROLES}, origin)
        for record, origin in zip(records, origins, strict=True)
    ]


def csv_files(draw, stem, declared):
    """Each format gives what to read, its rows, and the columns whose type must be inferred."""
    rows, files, origins = records(draw, [None, "NA"]), [], []
    cuts = sorted(draw.choices(range(len(rows) + 1), k=draw.choice([0, 0, 1, 2])))
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        files.append(file := f"{stem}-{len(files)}.csv")
        header = draw.sample(list(ROLES), len(ROLES)) if len(files) > 1 else ROLES
        lines = [",".join(Cell.of(row[n]).text or "" for n in header) for row in rows[start:stop]]
        Path(file).write_text("\n".join([",".join(header), *lines]) + "\n")
        origins += [Origin(file, n, line) for n, line in enumerate(lines, 2)]
    return files, as_rows(rows, origins), list(ROLES)


def json_lines(draw, stem, declared):
    lines = [json.dumps(row, default=str) for row in records(draw, [None])]
    Path(file := f"{stem}.jsonl").write_text("\n".join(lines) + "\n")
    rows = list(map(json.loads, lines))
    mixed = [name for name in "knx" if any(isinstance(row[name], str) for row in rows)]
    origins = [Origin(file, n, line) for n, line in enumerate(lines, 1)]
    found = as_rows(typed(rows, as_text=declared), origins)
    for row, record in zip(found, rows, strict=True):
        row.cells.update({n: cell._replace(in_record=record[n]) for n, cell in row.cells.items()})
    return file, found, mixed


def parquet(draw, stem, declared):
    rows = typed(records(draw, [None]))
    pl.DataFrame(rows).write_parquet(file := f"{stem}.parquet", row_group_size=4)
    return file, as_rows(rows, [Origin(file, n, repr(row)) for n, row in enumerate(rows, 1)]), []


def read(draw):
    if not draw.skips and draw.chance(0.15):  # from_data has no way to skip bad records
        rows = typed(records(draw, [None]))
        origins = [Origin("the given data", n, repr(row)) for n, row in enumerate(rows, 1)]
        call = f"kf.from_data({rows!r})".replace("datetime.date", "date")
        return Step(call, partial(source, as_rows(rows, origins), [], {}, False))
    declared = draw.choice([{}, {}, {}, {}, {"n": int}, {"n": float, "x": float}])
    write = draw.choice([csv_files, csv_files, csv_files, json_lines, parquet])
    files, rows, untyped = write(draw, f"in{next(draw.numbers)}", declared)
    options = (
        {"types": {name: kind.__name__ for name, kind in declared.items()}} if declared else {}
    )
    options |= {"bad_records": "skip", "rejects": "rejects.jsonl"} if draw.skips else {}
    call = f"kf.read({files!r}{keywords(**options)})"
    return Step(call, partial(source, rows, untyped, declared, draw.skips))


def source(rows, untyped, declared, skips, run):
    columns = {}
    for name, role in ROLES.items():
        stored = str if name in untyped else type_of(row.cells[name].value for row in rows)
        columns[name] = Column(role, None, name in declared, skips and name in untyped, stored)
    table = Table(run, columns, rows)
    for name in ROLES:
        cells = [row.cells[name] for row in rows]
        values = inferred(cells) if name in untyped else [cell.value for cell in cells]
        table = table.with_values(
            name, parse(declared[name], cells) if name in declared else values
        )
    return table


def keywords(**options):
    return "".join(f", {name}={value!r}" for name, value in options.items())


# Expressions and functions


def field(table, name):
    """How a function's source gets at a column of its record `r`."""
    return f"r[{list(table.columns).index(name) if table.pairs else name!r}]"


def strict(function):
    """As in SQL, a missing operand gives a missing result."""
    return lambda *values: None if None in values else function(*values)


def expression(draw, table, choices):
    """One of (roles, form, SQL, Polars, function), for a column {a} of the roles."""
    roles, form, sql, polars, function = draw.choice(choices)
    names = {"a": draw.column(table, *roles)}
    names |= {"b": draw.column(table, *roles)} if "{b}" in sql else {}
    if draw.chance(0.6):
        code = repr(sql.format_map({key: f'"{name}"' for key, name in names.items()}))
    else:
        code = polars.format_map({key: f"kf.col({name!r})" for key, name in names.items()})
    return code, [(form, name) for name in names.values()], function


VALUES_BY_ROLE = {
    "number": [
        (NUMERIC, number, "{a} + {b}", "{a} + {b}", strict(lambda a, b: a + b)),
        (NUMERIC, number, "{a} * 2", "{a} * 2", strict(lambda a: a * 2)),
        (NUMERIC, number, "{a} / 2", "{a} / 2", strict(lambda a: a / 2)),
        (NUMERIC, plain, "{a}", "{a}", lambda a: a),
    ],
    "key": [
        (["date"], day, "extract(month from {a})", "{a}.dt.month()", strict(lambda a: a.month))
    ],
    "date": [(["date"], plain, "{a}", "{a}", lambda a: a)],
    "text": [((), text, "'#' || {a}", "'#' + {a}", strict(lambda a: "#" + a))],
}
CONDITIONS = [
    (NUMERIC, number, "{a} > 1", "{a} > 1", strict(lambda a: a > 1)),
    (NUMERIC, number, "{a} <= 2.5", "{a} <= 2.5", strict(lambda a: a <= 2.5)),
    (NUMERIC, number, "{a} + {b} < 11", "{a} + {b} < 11", strict(lambda a, b: a + b < 11)),
    (NUMERIC, text, "{a} <> 'pending'", "{a} != 'pending'", strict(lambda a: a != "pending")),
    (["text"], text, "{a} <> 'void'", "{a} != 'void'", strict(lambda a: a != "void")),
    (["text"], text, "{a} like '%e%'", "{a}.str.contains('e')", strict(lambda a: "e" in a)),
    ((), plain, "{a} is not null", "{a}.is_not_null()", lambda a: a is not None),
    (
        ["date"],
        day,
        "{a} < date '2025-01-06'",
        "{a} < date(2025, 1, 6)",
        strict(lambda a: a < date(2025, 1, 6)),
    ),
]


def condition(draw, table):
    """Its source, and a function like `Table.read` that puts its truth before the other values."""
    if draw.chance(0.3):
        roles, body = draw.choice(
            [(["text"], "{} != 'void'"), ((), "{} is not None"), (NUMERIC, "float({} or 0) < 3")]
        )
        code = "lambda r: " + body.format(field(table, draw.column(table, *roles)))
        return code, lambda table, *more: table.call(eval(code), *more)
    code, demands, holds = expression(draw, table, CONDITIONS)

    def tested(table, *more):
        found, n = table.read(*demands, *more), len(demands)
        return [(row, [holds(*values[:n]), *values[n:]]) for row, values in found]

    return code, tested


# Steps


@draws("select", weight=2)
def select(draw, table):
    names = draw.columns(table, most=4)

    def model(table):
        rows = (row._replace(cells={n: row.cells[n] for n in names}) for row in table.rows)
        pairs = table.pairs and names == list(table.columns)
        columns = {name: table.columns[name] for name in names}
        return replace(table, rows=list(rows), columns=columns, pairs=pairs)

    return f"{{0}}.select({repr(names)[1:-1]})", model


@draws("with_columns", weight=3)
def with_columns(draw, table):
    role = draw.choice(["number", "number", *VALUES_BY_ROLE])
    code, demands, function = expression(draw, table, VALUES_BY_ROLE[role])
    name = draw.choice(["y", "z", draw.column(table)])

    def model(table):
        rows, column = [(row, Cell()) for row in table.rows], Column(role, None, left_out=model)
        if model in table.run.known:
            found = table.read(*demands)
            rows = [(row, Cell.of(function(*values), row.origin)) for row, values in found]
            column = Column(role, type_of(cell.value for _, cell in rows))
        return replace(
            table,
            rows=[row._replace(cells=row.cells | {name: cell}) for row, cell in rows],
            columns=table.columns | {name: column},
            pairs=table.pairs and name in table.columns,
            unchanged=table.unchanged - {name},
        )

    return f"{{0}}.with_columns({name}={code})", model


@draws("cache", weight=2)
def cache(draw, table):
    def model(table):
        table.read(*table.all_as(text))  # it keeps every column, so each is computed
        return table.keeping(table.rows)

    return "{0}.cache()", model


@draws("filter", weight=4)
def filter_rows(draw, table):
    code, tested = condition(draw, table)
    return f"{{0}}.filter({code})", lambda t: t.keeping(row for row, [holds] in tested(t) if holds)


@draws("drop_missing")
def drop_missing(draw, table):
    names = draw.columns(table, least=0)

    def model(table):
        found = table.read(*[(plain, name) for name in names or table.columns])
        return table.keeping(row for row, values in found if None not in values)

    return f"{{0}}.drop_missing({repr(names)[1:-1]})", model


@draws("distinct", weight=2)
def distinct(draw, table):
    def model(table):
        firsts = {}
        for row, values in table.read(*table.all_as(plain)):
            first = firsts.setdefault(tuple(values), row)
            if first is not row and not table.ordered:
                firsts[tuple(values)] = anonymous(first)
        return table.shuffled(firsts.values())

    return "{0}.distinct()", model


@draws("sample")
def sample(draw, table):
    fraction, seed = draw.choice([0.5, 0.8]), draw.randrange(100)

    def scrambled(n):
        """A seed must keep its sample from one version to the next."""
        for factor, shift in (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27):
            n = (n + 1) * factor % 2**64
            n ^= n >> shift
        n = (n + 1) * 0x94D049BB133111EB % 2**64
        return n ^ n >> 31

    def model(table):
        table = table.in_fixed_order()
        rows = enumerate(table.rows, scrambled(seed))
        return table.keeping(row for n, row in rows if scrambled(n) / 2**64 < fraction)

    return f"{{0}}.sample({fraction}, seed={seed})", model


@draws("grep")
def grep(draw, table):
    arguments, matches, invert = draw.choice(
        [
            (
                "'void|pending|Total'",
                lambda t: any(w in t for w in ("void", "pending", "Total")),
                1,
            ),
            ("'RE', ignore_case=True", lambda t: "re" in t.lower(), 0),
            ("'-01-', fixed=True", lambda t: "-01-" in t, 0),
            ("'^(2|10)$'", lambda t: t in ("2", "10"), draw.randrange(2)),
        ]
    )

    def model(table):
        found = table.read(*table.all_as(text))
        return table.keeping(
            r for r, texts in found if any(map(matches, filter(None, texts))) != invert
        )

    return f"{{0}}.grep({arguments}, invert={bool(invert)})", model


@draws("top", weight=3)
def top(draw, table):
    k, smallest = draw.choice([1, 2, 5]), draw.chance(0.5)
    by, per = draw.columns(table), draw.columns(table, least=0, most=1)
    function = draw.choice([None, None, None, None, "lambda r: {}", "lambda r: len(str({}))"])
    function = function and function.format(field(table, by[0]))

    def model(table):
        table, keys = table.in_fixed_order(not smallest), [(plain, name) for name in per]
        if function:
            found, n = table.call(eval(function), *keys), 1
        else:
            found, n = table.read(*[(ranked, name) for name in by], *keys), len(by)
        found = [item for item in found if item[1][0] is not None]
        names = [unused_name(n, table.columns) if n == "rank" else n for n in table.columns]
        rows = []
        for _, group in grouped(found, lambda item: item[1][n:]):
            best = in_order(group, lambda item: item[1][:n], descending=not smallest)[:k]
            for rank, (row, _) in enumerate(best, 1):
                cells = dict(zip(names, row.cells.values(), strict=True))
                rows.append(Row({"rank": Cell.of(rank)} | cells))
        columns = dict(zip(names, table.columns.values(), strict=True))
        return Table(table.run, {"rank": Column("key", int)} | columns, rows)

    return f"{{0}}.top({k}, by={function or by}{keywords(per=per, smallest=smallest)})", model


@draws("trace", weight=2)
def trace(draw, table):
    ids, order = draw.columns(table, most=1), draw.columns(table, least=0)
    code, tested = condition(draw, table)

    def model(table):
        table = table.in_fixed_order()
        found = tested(table, (plain, ids[0]), *[(ranked, name) for name in order])
        met = {values[1] for _, values in found if values[0]} - {None}
        threads = in_order((item for item in found if item[1][1] in met), lambda i: i[1][1:])
        return table.shuffled(row for row, _ in threads)

    return f"{{0}}.trace(having={code}{keywords(id=ids, order_by=order)})", model


@draws("join", weight=5)
def join(draw, table):
    def other(step):
        if draw.chance(0.5):
            return draw.pipeline(draw.choice([0, 0, 1]))
        # Itself, an ancestor, a descendant or a cousin.
        return draw.pipeline(draw.choice([0, 1]), draw.choice([step, *step.lineage()]))

    step = draw.last
    others = [other(step) for _ in range(draw.choice([1, 1, 1, 2]))]
    how = draw.choice(["inner", "inner", "left", "right", "full", "semi", "anti"])
    strategy = draw.choice(["auto", "replicated", "repartition", "semi"])
    on, sides = {}, [table, *map(preview, others)]
    for left in draw.columns(table, "key", draw.choice(list(ROLES.values())), most=2):
        role = table.columns[left].role
        fitting = [
            name
            for name in sides[1].columns
            if name not in on.values()
            and all(name in side.columns and side.columns[name].role == role for side in sides[1:])
        ]
        on[left] = left if left in fitting and draw.chance(0.8) else draw.some(fitting)[0]
    keys = [
        *(table.columns[n] for n in on),
        *(s.columns[n] for s in sides[1:] for n in on.values()),
    ]
    if how == "full" and not all(key.type for key in keys):
        raise Unsuitable  # the result's type would depend on that of a column without values

    def model(left, *rights):
        for right in rights:
            left = joined(left, right, on, how)
        return left

    inputs = ", ".join(f"{{{n + 1}}}" for n in range(len(others)))
    return f"{{0}}.join({inputs}{keywords(on=on, how=how, strategy=strategy)})", model, *others


def joined(left, right, on, how):
    def common_type(ours, theirs, of=lambda column: column.type):
        types = {of(left.columns[ours]), of(right.columns[theirs])} - {None}
        return float if types == {int, float} else types.pop() if len(types) == 1 else str

    def as_type(cell, kind):
        if cell.value is None or kind not in (str, float):
            return cell.value
        return cell.text if kind is str else float(cell.value)

    def keyed(table, names):
        rows = (row for row, _ in table.read(*[(plain, name) for name in names]))
        return [(r, [*map(as_type, [r.cells[n] for n in names], types)]) for r in rows]

    types = [common_type(*pair) for pair in on.items()]
    lefts, rights = keyed(left, on), keyed(right, on.values())
    if how in ("semi", "anti"):
        keys = [key for _, key in rights if None not in key]
        rows = (row for row, key in lefts if (key in keys) == (how == "semi"))
        return left.shuffled(rows, ordered=False, joined=True)

    pairs = [(a, b) for a, key in lefts for b, other in rights if key == other and None not in key]
    if how in ("left", "full"):
        pairs += [(a, None) for a, _ in lefts if all(a is not pair[0] for pair in pairs)]
    if how in ("right", "full"):
        pairs += [(None, b) for b, _ in rights if all(b is not pair[1] for pair in pairs)]

    columns, new_names = dict(left.columns), {}
    for name in (name for name in right.columns if name not in on.values()):
        new_names[name] = unused_name(name, columns)
        columns[new_names[name]] = right.columns[name]
    for (ours, theirs), kind in zip(on.items(), types, strict=True):
        if how == "right":
            columns[ours] = right.columns[theirs]
        elif how == "full":
            declared = columns[ours].declared and right.columns[theirs].declared
            stored = common_type(ours, theirs, lambda column: column.stored or column.type)
            columns[ours] = Column(
                columns[ours].role, kind, declared, columns[ours].retyped, stored
            )

    def merged(a, b):
        cells = dict.fromkeys(columns, Cell()) | (a.cells if a else {})
        cells |= {new: b.cells[old] for old, new in new_names.items() if b}
        for (ours, theirs), kind in zip(on.items(), types, strict=True):
            cell = b.cells[theirs] if how == "right" or not a else a.cells[ours]
            if columns[ours].stored is float and cell.text:  # typed integers among floats
                cell = cell._replace(text=str(float(cell.text)))
            common = cell._replace(value=as_type(cell, kind), in_record=None)
            cells[ours] = common if how == "full" else cell
        return Row(cells)

    return Table(left.run, columns, [merged(*pair) for pair in pairs], ordered=False, joined=True)


def of_values(function, least=1):
    return lambda values: function(values) if len(values) >= least else None


def quantile(q):
    def interpolated(values):
        values, (below, part) = sorted(values), divmod(q * (len(values) - 1), 1)
        low, high = values[int(below)], values[int(below) + (part > 0)]
        return low + (high - low) * part

    return of_values(interpolated)


STATISTICS = {
    # The call: the roles that it takes, the form, its model, and the role of its result. A result
    # that rounding may touch has no role, so that no later step depends on its last digits.
    "kf.count({})": ((), plain, len, "key"),
    "kf.distinct({})": ((), plain, lambda values: len(set(values)), "key"),
    "kf.sum({})": (NUMERIC, number, of_values(sum), "number"),
    "kf.min({})": ((), ranked, of_values(min), "the same"),
    "kf.max({})": ((), ranked, of_values(max), "the same"),
    "kf.mean({})": (NUMERIC, number, of_values(statistics.fmean), None),
    "kf.median({})": (NUMERIC, number, quantile(0.5), "number"),
    "kf.quantile({}, 0.75)": (NUMERIC, number, quantile(0.75), "number"),
    "kf.variance({})": (
        NUMERIC,
        number,
        of_values(lambda v: 1.0 * statistics.variance(v), 2),
        None,
    ),
    "kf.stddev({})": (NUMERIC, number, of_values(statistics.stdev, 2), None),
    "Squares({})": (NUMERIC, number, lambda values: math.fsum(v * v for v in values), None),
}
PERIODS = {
    "hour": (lambda d: datetime(d.year, d.month, d.day), None),
    "day": (lambda d: d, "date"),
    "week": (lambda d: d.strftime("%G-W%V"), "text"),
    "month": (lambda d: d.strftime("%Y-%m"), None),
    "year": (lambda d: d.year, "key"),
}


def grouping(draw, table):
    """The source of `by`, and for each key's name its demand, its label and its role."""
    codes, keys = [], {}
    for name in draw.columns(table, least=0):
        unit = draw.choice(list(PERIODS))
        if table.columns[name].role == "date" and unit not in (*table.columns, *keys) and not keys:
            codes.append(f"kf.{unit}({name!r})")
            keys[unit] = (day, name), strict(PERIODS[unit][0]), PERIODS[unit][1]
        else:
            codes.append(repr(name))
            keys[name] = (plain, name), lambda value: value, table.columns[name].role
    return f"by=[{', '.join(codes)}]", keys


def summary(table, keys, named):
    """`named` has the call and the column of each statistic. With no column, rows are counted."""
    if any(call.startswith(("kf.first", "kf.last")) for call, _ in named.values()):
        table = table.in_fixed_order()
    demands = [demand for demand, _, _ in keys.values()]
    roles = {name: role for name, (_, _, role) in keys.items()}
    for name, (call, column) in named.items():
        _, form, _, role = STATISTICS[call]
        demands += [(form, column)] if column else []
        roles[name] = table.columns[column].role if role == "the same" else role
    found = [dict(zip(demands, values, strict=True)) for _, values in table.read(*demands)]

    def statistic(group, call, column):
        _, form, function, _ = STATISTICS[call]
        values = [row[form, column] if column else 1 for row in group]
        return function([value for value in values if value is not None])

    groups = grouped(found, lambda row: [label(row[demand]) for demand, label, _ in keys.values()])
    answers = [
        [*key, *(statistic(group, *one) for one in named.values())]
        for key, group in (groups if keys else [((), found)])
    ]
    return table.made(roles, [map(Cell.of, values) for values in answers])


@draws("summarize", weight=4)
def summarize(draw, table):
    by, keys = grouping(draw, table)
    named = {}
    # An aggregate of the user's may have any name, such as that of a built-in one.
    for name in draw.some([n for n in ("sum", "count", "mean", "n", "s") if n not in keys], 1, 3):
        call = draw.choice([*STATISTICS, "kf.sum({})", "kf.count({})", "Squares({})"])
        counts_rows = call == "kf.count({})" and draw.chance(0.6)
        named[name] = call, None if counts_rows else draw.column(table, *STATISTICS[call][0])
    calls = (f"{n}={call.format(repr(c) if c else '')}" for n, (call, c) in named.items())
    return f"{{0}}.summarize({by}, {', '.join(calls)})", lambda table: summary(table, keys, named)


@draws("summarize")
def overview(draw, table):
    by, keys = grouping(draw, table)
    others = [n for n in table.columns if all(n != demand[1] for demand, _, _ in keys.values())]

    def numeric_in(table):
        return [name for name in others if table.columns[name].type in (int, float)]

    numeric = numeric_in(table)
    named = {"count": ("kf.count({})", None)}
    named |= {f"{s}_{n}": (f"kf.{s}({{}})", n) for n in numeric for s in ("min", "mean", "max")}
    if named.keys() & keys or not all(table.columns[name].type for name in others):
        raise Unsuitable

    def model(table):
        table.read(*[(text, name) for name in others])  # it looks at each, so each is computed
        if numeric_in(table) != numeric:
            raise Unsuitable  # a skipped record has changed the columns that later steps name
        return summary(table, keys, named)

    return f"{{0}}.summarize({by})", model


def require_one_type(table, *names):
    """The model has no columns of mixed types, which a Python function would give."""
    cells = (row.cells[name] for row in table.rows for name in names)
    if any(type(cell.in_record) not in (type(cell.value), type(None)) for cell in cells):
        raise Unsuitable


@draws("map_reduce", weight=4)
def map_reduce(draw, table):
    key, value, counter = draw.column(table), draw.column(table), f"c{next(draw.numbers)}"
    require_one_type(table, key, value)
    k, v, role = field(table, key), field(table, value), table.columns[value].role
    mappers = [
        (f"[({k}, {v})]", role),
        (f"[({k}, 1), (None, 2)]", "number"),
        (f"kf.increment({counter!r}) or [({k}, 1)]", "number"),
    ]
    mappers += [(f"[] if {v} is None else [({k}, float({v}))]", "number")] * (role in NUMERIC)
    body, role = draw.choice(mappers)
    code = {"mapper": f"lambda r: {body}"}
    kind = draw.choice(["map only", "list", "sum", "sum"])
    if kind == "sum" and body != mappers[0][0]:
        code["reducer"] = "lambda k, vs: [(k, sum(vs))]"
        code |= {"combiner": code["reducer"]} if draw.chance(0.5) else {}
    elif kind != "map only":
        code["reducer"], role = "lambda k, vs: [(k, str(list(vs)))]", "text"
        if not table.ordered or draw.chance(0.4):
            code["order_by"] = "lambda v: str(v)[::-1]"
    roles = {"key": table.columns[key].role, "value": role}

    def model(table):
        def increment(name):
            table.run.counters[name] = table.run.counters.get(name, 0) + 1

        scope = {"kf": SimpleNamespace(increment=increment)}
        job = {name: eval(function, scope) for name, function in code.items()}
        pairs = [(row, pair) for row, [given] in table.call(job["mapper"]) for pair in given]
        if "reducer" in job:
            order = job.get("order_by", lambda value: 0)
            groups = grouped((pair for _, pair in pairs), lambda pair: pair[:1])
            values = ((k, sorted((v for _, v in group), key=order)) for [k], group in groups)
            pairs = [(None, pair) for group in values for pair in job["reducer"](*group)]
        ordered = table.ordered or "reducer" in job
        cells = [map(Cell.of, pair) for _, pair in pairs]
        return table.made(roles, cells, pairs=True, ordered=ordered, joined=table.joined)

    return f"{{0}}.map_reduce({', '.join(f'{n}={f}' for n, f in code.items())})", model


def two_fields(draw, table):
    """A dict of two of a record's fields, as source, and the role of each."""
    names = {"one": draw.column(table), "other": draw.column(table)}
    require_one_type(table, *names.values())
    source = ", ".join(f"{new!r}: {field(table, old)}" for new, old in names.items())
    return f"{{{source}}}", {new: table.columns[old].role for new, old in names.items()}


def mapping(method, wrapped, copies):
    def step(draw, table):
        row, roles = two_fields(draw, table)

        def model(table):
            rows = [own for _, [own] in table.call(eval(f"lambda r: {row}")) for _ in range(copies)]
            if not rows:
                raise Unsuitable  # the table would have no columns
            cells = [map(Cell.of, own.values()) for own in rows]
            return table.made(roles, cells, ordered=table.ordered, joined=table.joined)

        return f"{{0}}.{method}(lambda r: {wrapped.replace('ROW', row)})", model

    return step


draws("map")(mapping("map", "ROW", copies=1))
draws("flat_map")(mapping("flat_map", "[ROW, ROW]", copies=2))


@draws("map_batches")
def map_batches(draw, table):
    name = draw.column(table)

    def model(table):
        cells = [
            map(Cell.of, row[-1:]) for _, row in table.read(*table.all_as(plain), (plain, name))
        ]
        if not cells:
            raise Unsuitable
        roles = {"taken": table.columns[name].role}
        return table.made(roles, cells, ordered=table.ordered, joined=table.joined)

    return f"{{0}}.map_batches(lambda frame: frame.select(taken={name!r}))", model
