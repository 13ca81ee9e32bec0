"""More steps of random pipelines, as in `pipeline_steps`: lists, windows and sketches."""

import math
from dataclasses import replace
from itertools import accumulate

from pipeline_model import (
    Cell,
    Column,
    Row,
    day,
    grouped,
    in_order,
    number,
    plain,
    ranked,
    text,
    type_of,
)
from pipeline_steps import (
    NUMERIC,
    STATISTICS,
    Unsuitable,
    draws,
    grouping,
    keywords,
    of_values,
    quantile,
    strict,
)


def about_the_median(values):
    def to_seven_binary_digits(value):
        fraction, exponent = math.frexp(abs(value))
        return math.copysign(math.ldexp(math.floor(fraction * 128 + 0.5) / 128, exponent), value)

    found = quantile(0.5)(list(map(to_seven_binary_digits, values)))
    return float(max(min(values), min(found, max(values))))


STATISTICS |= {
    "kf.first({})": ((), plain, of_values(lambda values: values[0]), "the same"),
    "kf.last({})": ((), plain, of_values(lambda values: values[-1]), "the same"),
    "kf.approx_distinct({})": ((), plain, lambda values: len(set(values)), "key"),
    "kf.approx_quantile({}, 0.5)": (NUMERIC, number, of_values(about_the_median), None),
}


@draws("explode")
def into_lists_and_back(draw, table):
    """The model has no columns of lists, so each is exploded at once."""
    by, keys = grouping(draw, table)
    name = draw.column(table)
    if "item" in keys:
        raise Unsuitable

    def model(table):
        roles = {key: role for key, (_, _, role) in keys.items()}
        roles["item"] = table.columns[name].role
        found = table.in_fixed_order().read(*(key[0] for key in keys.values()), (plain, name))
        rows = [
            [*(key[1](value) for key, value in zip(keys.values(), own, strict=True)), item]
            for _, [*own, item] in found
            if item is not None
        ]
        return table.made(roles, [map(Cell.of, row) for row in in_order(rows, lambda r: r[:-1])])

    return f"{{0}}.summarize({by}, item=kf.values({name!r})).explode('item')", model


@draws("explode")
def explode_pieces(draw, table):
    """Text is cut at each e, and "void" gives no piece, so that its row is dropped."""
    name = draw.column(table, "text")
    pieces = f"kf.col({name!r}).str.replace('void', '').str.extract_all('[^e]+')"

    def model(table):
        rows = [
            Row(row.cells | {"piece": Cell.of(piece)})
            for row, [own] in table.read((text, name))
            for piece in (own or "").replace("void", "", 1).split("e")
            if piece
        ]
        columns = table.columns | {"piece": Column("text", str)}
        return table.shuffled(rows, columns=columns, pairs=False)

    return f"{{0}}.with_columns(piece={pieces}).explode('piece')", model


def lagged(values):
    return [None, *values[:-1]]


def running(function):
    def so_far(values):
        found = accumulate((value for value in values if value is not None), function)
        return [None if value is None else next(found) for value in values]

    return so_far


def with_the_last(function):
    return lambda values: list(map(strict(function), values, lagged(values)))


OVER_ROWS = [
    # The roles that it takes, the form, the expression, its model, and the role of its result.
    (NUMERIC, number, "{}.cum_sum()", running(lambda a, b: a + b), "number"),
    (NUMERIC, number, "{}.rolling_mean(2)", with_the_last(lambda a, b: (a + b) / 2), None),
    (NUMERIC, number, "{0} * 2 - {0}.shift() * 1", with_the_last(lambda a, b: a * 2 - b), "number"),
    ((), plain, "{}.shift()", lagged, "the same"),
    ((), plain, "{}.last()", lambda values: values[-1:] * len(values), "the same"),
    (["date"], day, "{}.dt.day().diff()", with_the_last(lambda a, b: a.day - b.day), "number"),
]


@draws("window", weight=3)
def window(draw, table):
    per, order_by = draw.columns(table, least=0), draw.columns(table, least=0)
    roles, form, code, function, role = draw.choice(OVER_ROWS)
    source, name = draw.column(table, *roles), draw.choice(["w", "w", draw.column(table)])
    role = table.columns[source].role if role == "the same" else role

    def model(table):
        is_used = model in table.run.known
        demands = [*((plain, n) for n in per), *((ranked, n) for n in order_by)]
        found = table.in_fixed_order().read(*demands, *[(form, source)] * is_used)
        rows = []
        for _, group in grouped(found, lambda item: item[1][: len(per)]):
            group = in_order(group, lambda item: item[1][len(per) : len(demands)])
            new = function([own[-1] for _, own in group]) if is_used else [None] * len(group)
            pairs = zip(group, new, strict=True)
            rows += [Row(row.cells | {name: Cell.of(value)}) for (row, _), value in pairs]
        kind = type_of(row.cells[name].value for row in rows)
        return replace(
            table,
            rows=rows,
            columns=table.columns | {name: Column(role, kind, left_out=None if is_used else model)},
            pairs=table.pairs and name in table.columns,
            unchanged=table.unchanged - {name},
            ordered=True,
            joined=False,
        )

    named = f"{name}={code.format(f'kf.col({source!r})')}"
    return f"{{0}}.window({named}{keywords(per=per, order_by=order_by)})", model
