"""The steps of random pipelines that order, append, cut and pair rows. See `pipeline_steps`."""

from dataclasses import replace

from pipeline_model import Column, Row, Table, in_order, plain, ranked, text, type_of, unused_name
from pipeline_steps import Unsuitable, draws, keywords, preview


def follows_a_function(step):
    return any(name in each.call for each in step.lineage() for name in (".map", ".flat_map"))


def another(draw, step):
    """A pipeline of its own, or else the step itself, an ancestor, a descendant or a cousin."""
    return draw.pipeline(
        draw.choice([0, 0, 1]), None if draw.chance(0.6) else draw.choice(step.lineage())
    )


@draws("sort", weight=3)
def sort(draw, table):
    by = draw.columns(table, most=3)
    descending = [draw.chance(0.5) for _ in by]

    def model(table):
        table = table.in_fixed_order()
        found = table.read(*[(ranked, name) for name in by])
        for n in reversed(range(len(by))):
            found = in_order(found, lambda item, n=n: [item[1][n]], descending[n])
        return replace(table, rows=[Row(row.cells) for row, _ in found])

    return f"{{0}}.sort({by}{keywords(descending=descending)})", model


@draws("limit", weight=3)
def limit(draw, table):
    count, is_of_objects = draw.choice([1, 2, 3, 6, 100]), follows_a_function(draw.last)

    def model(table):
        # The model runs each step to its end. test_limit.py has the bad records around a limit.
        if table.run.bad or table.run.unrankable or table.run.counters:
            raise Unsuitable
        rows = table.in_fixed_order().rows[:count]
        types = [type_of(row.cells[name].value for row in rows) for name in table.columns]
        if is_of_objects and (table.joined or None in types):
            raise Unsuitable  # Python's records go by their repr, and make a table afterwards
        return table.keeping(rows, ordered=True, joined=False)

    return f"{{0}}.limit({count})", model


@draws("union", weight=3)
def union(draw, table):
    other = another(draw, draw.last)
    theirs = preview(other).columns

    def fits(name, ours):
        own = theirs.get(name)
        return own and ours.role and (ours.role, ours.declared) == (own.role, own.declared)

    names = [name for name, column in table.columns.items() if fits(name, column)]
    is_whole = names == list(table.columns) and len(names) == len(theirs)
    names = names if is_whole else draw.some(names, most=5)

    def model(*tables):
        for table in tables:
            table.read(*[(text, name) for name in names if table.columns[name].left_out])
        rows = [Row({n: row.cells[n] for n in names}, row.origin) for t in tables for row in t.rows]
        columns = {name: widened([table.columns[name] for table in tables]) for name in names}
        both = Table(tables[0].run, columns, rows, is_whole and all(t.pairs for t in tables))
        if any(cell.in_record is not None for row in rows for cell in row.cells.values()):
            if any(column.stored is str and column.type is not str for column in columns.values()):
                raise Unsuitable  # test_union.py tells when records of JSON Lines are kept
            if any(type(c.in_record) not in (type(c.value), type(None)) for c in cells_of(rows)):
                raise Unsuitable
        for name, column in columns.items():
            cells = [row.cells[name] for row in rows]
            types = {table.columns[name].type for table in tables}
            if len(types) > 1 and (both.pairs or any(cell.in_record is not None for cell in cells)):
                raise Unsuitable
            values = text(column, cells) if column.type is str else plain(column, cells)
            floats = [float(v) if column.type is float and type(v) is int else v for v in values]
            both = both.with_values(name, floats)
        ordered, joined = all(t.ordered for t in tables), any(t.joined for t in tables)
        return replace(both, columns=columns, ordered=ordered, joined=joined)

    def cells_of(rows):
        return (cell for row in rows for cell in row.cells.values())

    def selected(names):
        return "" if is_whole else f".select({repr(names)[1:-1]})"

    return f"{{0}}{selected(names)}.union({{1}}{selected(names[::-1])})", model, other


def widened(columns):
    types = {column.type for column in columns}
    is_dirty = any(column.declared or column.retyped for column in columns)
    if None in types or (is_dirty and len(types) > 1):
        raise Unsuitable
    kind = float if types == {int, float} else types.pop() if len(types) == 1 else str
    stored = {column.stored for column in columns}
    return Column(
        columns[0].role,
        kind,
        columns[0].declared,
        any(column.retyped for column in columns),
        stored.pop() if len(stored) == 1 else str,
    )


@draws("join")
def cross_join(draw, table):
    def model(left, right):
        columns, new_names = dict(left.columns), {}
        for name, column in right.columns.items():
            new_names[name] = unused_name(name, columns)
            columns[new_names[name]] = column
        rows = [
            Row(a.cells | {new: b.cells[old] for old, new in new_names.items()})
            for a in left.rows
            for b in right.rows
        ]
        ordered, joined = left.ordered and right.ordered, left.joined or right.joined
        return Table(left.run, columns, rows, ordered=ordered, joined=joined)

    return "{0}.join({1}, how='cross')", model, another(draw, draw.last)
