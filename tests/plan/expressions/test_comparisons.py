"""Long whole numbers keep their digits, whatever else their column holds."""

import math
import operator
from decimal import Decimal
from itertools import product

import polars as pl
import pytest

import keyfold as kf

BIG = 2**53 + 1
OPERATORS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le}
OPERATORS |= {">": operator.gt, ">=": operator.ge}
COLUMNS = {
    "whole": [BIG - 1, BIG, 7, -BIG, 1234567890123456800],
    "pointed": [BIG - 1, BIG, "7.0", f"{BIG + 1}.0", 1234567890123456800],
    "fractions": ["7.25", BIG, BIG - 1, "7", -BIG, f"{BIG}.5", "1e-3"],
    "floats": ["7.0", "7.25", "9.007199254740992e15", "1e300"],
    "wide": [10**30 + 1, 10**30, "0.5"],
}


def kept(data, condition, split_size=None):
    return data.filter(condition).select("n").collect(split_size=split_size)["n"].to_list()


def where(rows, test):
    return [n for n, row in enumerate(rows) if test(*map(Decimal, row))]


@pytest.fixture
def table(save_rows):
    def read(*kinds):
        rows = list(product(*(COLUMNS[kind] for kind in kinds)))
        numbered = [(n, *row) for n, row in enumerate(rows)]
        return kf.read(save_rows("in.csv", "nab"[: 1 + len(kinds)], numbered)), rows

    return read


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_against_a_constant(table, kind):
    data, rows = table(kind)
    for constant in BIG, f"{BIG}.0", 1234567890123456800, 10**30 + 1, "9007199254740992e0":
        for sign in "=", "<", ">=":
            expected = where(rows, lambda a: OPERATORS[sign](a, Decimal(constant)))  # noqa: B023
            assert kept(data, f"a {sign} {constant}", 30) == expected, (sign, constant)


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("more", [[], ["7.25"], range(100, 130), ["7.25", *range(100, 130)]])
def test_a_column_in_a_list(table, kind, more):
    data, rows = table(kind)
    listed = [BIG, 7, *more]
    condition = f"a in ({', '.join(map(str, listed))})"
    assert kept(data, condition) == where(rows, lambda a: a in map(Decimal, listed))


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_between_constants(table, kind):
    data, rows = table(kind)
    for condition in f"a between 7 and {BIG - 1}", pl.col("a").is_between(7, BIG - 1):
        assert kept(data, condition) == where(rows, lambda a: 7 <= a < BIG)
    assert kept(data, f"coalesce(a, 0) = {BIG}") == where(rows, lambda a: a == BIG)


@pytest.mark.parametrize(
    "kinds",
    [("whole", "pointed"), ("fractions", "whole"), ("floats", "whole"), ("fractions", "floats")],
)
def test_a_column_against_another(table, kinds):
    data, rows = table(*kinds)
    for sign, test in OPERATORS.items():
        assert kept(data, f"a {sign} b") == where(rows, test), sign


def test_a_cast_to_an_integer_keeps_all_digits(save):
    data = kf.read(save("in.csv", f"a\n7.0\n{BIG}\n")).with_columns(n="cast(a as bigint)")
    assert data.collect()["n"].to_list() == [7, BIG]


def test_typed_floats_against_long_integers():
    floats, ids = [2.0**53, None, 1.0, None], [BIG, BIG, 1, None]
    pl.DataFrame({"n": range(4), "a": floats, "b": ids}).write_parquet("in.parquet")
    data = kf.read("in.parquet")
    assert kept(data, "a = b") == [2]
    assert kept(data, "a is not distinct from b") == [2, 3]
    assert kept(data, f"a < {BIG}") == [0, 2]
    assert kept(data, "b > 9007199254740992e0") == [0, 1]


@pytest.mark.parametrize("kind", ["pointed", "fractions", "wide"])
@pytest.mark.parametrize("split_size", [10, None])
def test_rankings_and_keys(table, kind, split_size):
    data, rows = table(kind)
    values = [Decimal(a) for (a,) in rows]
    ranked = data.top(len(rows), by="a").collect(split_size=split_size)["n"]
    assert [values[n] for n in ranked] == sorted(values, reverse=True)
    extremes = data.summarize(low=kf.min("a"), high=kf.max("a")).collect(split_size=split_size)
    assert extremes.row(0) == (min(values), max(values))
    assert data.summarize(by="a", n=kf.count()).collect(split_size=split_size).height == len(rows)


def test_numbers_that_only_floats_span_get_a_warning(save):
    data = kf.read(save("in.csv", f"n,a\n0,{BIG}\n1,1e-99\n"))
    with pytest.warns(kf.KeyfoldWarning, match="compared as floats"):
        assert kept(data, f"a < {2 * BIG}") == [0, 1]


@pytest.mark.parametrize("kind", ["pointed", "fractions"])
@pytest.mark.parametrize(
    ("sql", "exact"),
    [
        ("abs(a)", abs),
        ("-a", operator.neg),
        ("a % 2", lambda a: a % 2),
        ("a % 0", lambda a: None),
        ("(a + 2) * 3 - a", lambda a: (a + 2) * 3 - a),
        ("a - 1", lambda a: a - 1),
        ("floor(a)", math.floor),
        ("round(a)", lambda a: a.quantize(1, "ROUND_HALF_UP")),
        ("round(a, -1)", lambda a: a.quantize(Decimal("1e1"), "ROUND_HALF_UP")),
        ("coalesce(a, a)", lambda a: a),
        ("3 / abs(a)", lambda a: 3 / abs(float(a))),
    ],
)
def test_arithmetic_keeps_all_digits(table, kind, sql, exact):
    data, rows = table(kind)
    found = data.with_columns(x=sql).collect(split_size=30)["x"]
    assert found.to_list() == [exact(Decimal(a)) for (a,) in rows]


def test_a_product_of_decimals_keeps_all_places(save):
    data = kf.read(save("in.csv", f"a\n0.25\n{BIG}\n")).with_columns(x=pl.col("a") * pl.col("a"))
    assert data.collect()["x"].to_list() == [Decimal("0.0625"), BIG**2]
