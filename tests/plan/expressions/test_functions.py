"""The promised subset of SQL against DuckDB, with generated arguments, as columns and literals."""

import math
import re
from datetime import date, datetime

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keyfold as kf


def among(*values):
    return st.sampled_from(values)


LETTERS = "abAB z%_.\\'\t\né日😀\xa0\u2003\u0301$1"
INTEGERS = st.integers(-9, 9) | st.integers(-(2**63), 2**63 - 1) | among(2**63 - 1, -(2**63), 1250)
FLOATS = (
    st.floats(allow_nan=False)
    | st.integers(-9999, 9999).map(lambda n: n / 1000)
    | among(0.0, -0.0, 0.5, -2.5, 2.675, 1.005, 0.49999999999999994, 1e15, 1e16, 1e-5, 1e-7)
)
DATES = st.dates(date(1000, 1, 8)) | among(date(2021, 1, 3), date(2024, 12, 30), date(2000, 2, 29))
TIMES = st.datetimes(datetime(1000, 1, 8)) | among(
    datetime(1969, 12, 31, 23, 59, 59, 500),
    datetime(2024, 3, 1),
    datetime(2024, 3, 1, 0, 0, 0, 120000),
)
ARGUMENTS = {
    **dict.fromkeys(["n", "m"], (pl.Int64, INTEGERS)),
    **dict.fromkeys(["i", "j"], (pl.Int32, st.integers(-8, 8))),
    **dict.fromkeys(["x", "y"], (pl.Float64, FLOATS)),
    "s": (pl.String, st.text(LETTERS, max_size=6)),
    **dict.fromkeys(["u", "v"], (pl.String, st.text(LETTERS, max_size=2))),
    **dict.fromkeys(["p", "q"], (pl.Boolean, st.booleans())),
    **dict.fromkeys(["d", "e"], (pl.Date, DATES)),
    "t": (pl.Datetime, TIMES),
    "digits": (pl.Int32, st.integers(-25, 25) | among(400, -400)),
    "yy": (pl.Int64, st.integers(1, 9999)),
    "mm": (pl.Int64, st.integers(0, 13)),
    "dd": (pl.Int64, st.integers(0, 32) | among(29, 30, 31)),
}
PERIODS = [
    *("millennium", "century", "decade", "year", "quarter", "month", "week", "day"),
    *("hour", "minute", "second", "millisecond", "microsecond"),
]
PARTS = [*PERIODS, "dow", "isodow", "doy", "isoyear", "epoch"]
MANY = range(-10, 15)
SUBSET = [
    *(
        f"{a} {operator} {b}"
        for operator in ("=", "<>", "<", "<=", ">", ">=")
        for a, b in ("nm", "xy", "ix", "su", "de", "dt")
    ),
    *(f"{a} {operator} {b}" for operator in "+-*/%" for a, b in ("nm", "ni", "xy", "ix")),
    *("i between j and n", "x not between i and y", "d between e and t", "-n", "-x"),
    *("i in (1, 2)", "i not in (1, null)", "i in (j, 3)", "x in (0, 0.5)", "u in ('a', '')"),
    *(f"i in {tuple(MANY)}", f"x not in {tuple(MANY)}", f"x in {tuple(n / 2 for n in MANY)}"),
    *(f"i in {tuple(n / 2 for n in MANY)}", f"u not in {tuple('abcdefghijklmnopqrstuvwxyz')}"),
    *("s is null", "x is not null", "s like u", "s not like u || '%'", "s ilike '%' || u"),
    *("s like '%a_'", "s ilike 'É%'", "s like '%\\%'", "s like '%.%'"),
    *("p and q", "p or q", "not p", "case when p then n when q then x end"),
    *("case i when j then s when 1 then u else v end", "case when i = 0 then n * m else 0 end"),
    *("coalesce(n, x)", "coalesce(s, u, v)", "coalesce(d, t)", "nullif(i, j)", "nullif(u, v)"),
    *(f"{f}({a})" for f in ("abs", "round", "sqrt", "ln", "exp") for a in "nx"),
    *(f"{f}({a})" for f in ("floor", "ceil") for a in "ix"),
    *("round(x, 2)", "round(x, i)", "round(x, digits)", "round(n, i)", "round(n, digits)"),
    *("power(x, y)", "power(i, j)", "power(x, i)", "power(n, 2)", "power(abs(x), 0.5)"),
    *(f"{f}({a})" for f in ("greatest", "least") for a in ("n, m", "i, x, y", "s, u", "d, e")),
    *("s || u", "s || n", "upper(s)", "lower(s)", "trim(s)", "length(s)", "starts_with(s, u)"),
    *("substr(s, i)", "substr(s, i, j)", "substring(s from i for j)", "replace(s, u, v)"),
    *("replace(s, 'a', v)", "replace(s, '', v)", "make_date(yy, mm, dd)"),
    *(f"extract({part} from {a})" for part in PARTS for a in "dt"),
    *(f"date_trunc('{period}', {a})" for period in PERIODS for a in "dt"),
    *("cast(n as double)", "cast(p as double)", "cast(t as date)", "cast(d as date)"),
    *(f"cast({a} as varchar)" for a in "npd"),
    *(
        "cast(cast(x as varchar) || '' as double)",
        "cast('2024-03-17 08:30:00' as date) = d",
        "x / 10",
        "n / 3",
        "n % 7",
        "x % 3",
        "cast(cast(t as varchar) || '' as date)",
    ),
    "cast(cast(d as varchar) || '' as date)",
]
FAILS = "fails"
NO_LITERALS = (math.inf, -math.inf, -(2**63), "1", "11")  # with <, a quoted number is a number


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


def by_duckdb(database, sql, frame):
    database.register("arguments", frame.to_arrow())
    try:
        return [v for (v,) in database.sql(f"select {sql} from arguments").fetchall()]
    except (duckdb.DataError, duckdb.InvalidInputException) as error:
        if "by zero" in str(error):  # which is missing here, on purpose
            return [None] if len(frame) == 1 else FAILS
        return FAILS


def by_keyfold(sql, frame):
    try:
        return (
            kf.from_data(frame)
            .with_columns(result=sql)
            .select("result")
            .collect()["result"]
            .to_list()
        )
    except kf.KeyfoldError as error:
        assert "Can't work out" in str(error)  # noqa: PT017
        return FAILS


def same(ours, theirs, tolerance):
    if isinstance(theirs, float) and math.isnan(theirs):
        return ours is None or math.isnan(ours)
    if isinstance(ours, float) and theirs is not None:
        return math.isclose(ours, theirs, rel_tol=tolerance)
    return ours == theirs


def check(database, sql, frame, their_sql=None):
    theirs = by_duckdb(database, their_sql or sql, frame)
    if theirs == FAILS and len(frame) > 1:
        for half in (frame[: len(frame) // 2], frame[len(frame) // 2 :]):
            check(database, sql, half, their_sql)
        return
    ours = by_keyfold(sql, frame)
    assert (ours == FAILS) == (theirs == FAILS), (sql, frame.rows(), ours, theirs)
    if ours != FAILS:
        tolerance = 1e-15 if re.match("ln|exp|power", sql) else 0
        for row, our, their in zip(frame.rows(), ours, theirs, strict=True):
            assert same(our, their, tolerance), (sql, row, our, their)


def spelled(value, dtype):
    """As a literal of ours, and as one that has the column's type in DuckDB."""
    if isinstance(value, str):
        return ("'" + value.replace("'", "''") + "'",) * 2
    if isinstance(value, date):
        return (f"{'date' if dtype == pl.Date else 'timestamp'} '{value}'",) * 2
    if dtype == pl.Float64:
        return f"({value:.17e})", f"'{value!r}'::double"
    return f"({value})", f"({value})" + "::bigint" * (abs(value) > 400)


@pytest.mark.parametrize("sql", SUBSET)
@settings(max_examples=settings.default.max_examples // 10)
@given(data=st.data())
def test_the_subset_equals_duckdbs(database, sql, data):
    words = re.findall(r"'[^']*'|\w+", sql)
    names = [name for name in ARGUMENTS if name in words]
    row = st.tuples(*(st.one_of(ARGUMENTS[name][1], st.none()) for name in names))
    rows = data.draw(st.lists(row, min_size=20, max_size=20))
    # By keyfold's rules, a column of only digits and empty cells would rank as numbers.
    rows.insert(0, tuple("z" if ARGUMENTS[name][0] == pl.String else None for name in names))
    frame = pl.DataFrame(rows, {name: ARGUMENTS[name][0] for name in names}, orient="row")
    check(database, sql, frame)

    name = data.draw(among(*names))
    dtype, values = ARGUMENTS[name]
    value = data.draw(values.filter(lambda value: value not in NO_LITERALS))
    ours, theirs = (
        re.sub(r"'[^']*'|\w+", lambda word, to=literal: to if word[0] == name else word[0], sql)
        for literal in spelled(value, dtype)
    )
    check(database, ours, frame[:5], theirs)


@given(st.decimals(-99, 99, places=3), st.integers(-2, 4))
def test_a_decimal_literal_is_rounded_as_it_is_written(database, number, digits):
    for sql in (f"round({number}, {digits})", "round(2.675, 2)", "round(-1.005, 2)"):
        check(database, sql, pl.DataFrame({"n": [1]}), f"{sql}::double")


@pytest.mark.parametrize("digits", [1, 2, 3, 13])
def test_floats_next_to_a_half_are_rounded_by_their_value(database, digits):
    halves = [(n + 0.5) / 10**digits for n in range(-2000, 2000)]
    check(database, f"round(x, {digits})", pl.DataFrame({"x": halves}))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("n % 0", None),
        ("floor(n)", 2**62 + 1),
        ("0.1 + x = 0.3", False),
        ("0 / 0 > n", None),
        ("upper('ß') || lower('ΔΣ')", "SSδς"),
        ("cast(x / 20000 as varchar)", "0.00001"),
        ("cast(t as varchar)", "2024-03-17T08:30:00"),
    ],
)
def test_the_documented_differences_from_duckdb(sql, expected):
    frame = pl.DataFrame({"n": [2**62 + 1], "x": [0.2], "t": [datetime(2024, 3, 17, 8, 30)]})
    assert by_keyfold(sql, frame) == [expected]


@pytest.mark.parametrize("call", ["substr(null, 1)", "substr(null, -1, 2)", "trim(null)"])
def test_a_function_of_null_is_missing(call):
    assert kf.from_data({"n": [1]}).with_columns(x=call).collect()["x"].to_list() == [None]
