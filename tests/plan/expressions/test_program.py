"""Long expressions. Each is far deeper than Python's or Polars' recursion would allow."""

import operator
from functools import reduce

import polars as pl
import pytest

import keyfold as kf
from keyfold.plan.expressions.expression import Expression
from keyfold.types.columns import Columns

N = 1000
TERMS = range(N)
CSV = "n,s\n1,a\n-2,b\n999,c\n"
n = kf.col("n")
LONG = {
    "plus": (" + ".join("n" * N), lambda n, s: n * N),
    "minus": (" - ".join("n" * N), lambda n, s: n * (2 - N)),
    "times": ("n" + " * -1" * N, lambda n, s: n),
    "text": (" || ".join("s" * N), lambda n, s: s * N),
    "or": (" or ".join(f"n = {i}" for i in TERMS), lambda n, s: n > 0),
    "and": (" and ".join(f"s <> '{'b' * i}'" for i in TERMS), lambda n, s: s != "b"),
    "case": (
        f"case {' '.join(f'when n = {i} then {-i}' for i in TERMS)} else 7 end",
        lambda n, s: -n if n > 0 else 7,
    ),
    "in": (f"n in {tuple(TERMS)}", lambda n, s: n > 0),
    "coalesce": (f"coalesce({'null, ' * N} n)", lambda n, s: n),
    "greatest": (f"greatest(n, {', '.join(str(-i) for i in TERMS)})", lambda n, s: max(n, 0)),
    "parentheses": ("(n - " * N + "n" + ")" * N, lambda n, s: n),
    "calls": ("upper(trim(" * (N // 2) + "s" + ")" * N, lambda n, s: s.upper()),
    "nullif": ("nullif(" * 60 + "n" + ", 1)" * 60, lambda n, s: None if n == 1 else n),
    "polars plus": (reduce(operator.add, [n] * N), lambda n, s: n * N),
    "polars when": (
        reduce(lambda rest, i: pl.when(n == i).then(-i).otherwise(rest), TERMS, pl.lit(7)),
        lambda n, s: -n if n > 0 else 7,
    ),
}


@pytest.mark.parametrize("kind", LONG)
def test_a_thousand_terms_work(save, kind):
    source, model = LONG[kind]
    result = kf.read(save("in.csv", CSV)).with_columns(result=source).collect()["result"]
    assert result.to_list() == [model(1, "a"), model(-2, "b"), model(999, "c")]


def test_a_long_condition_reaches_workers_and_checkpoints(save):
    data = kf.read(save("in.csv", CSV)).filter(LONG["or"][0]).map_reduce(lambda r: [(r["s"], 1)])
    for _ in range(2):
        result = data.collect(engine="local", workers=2, split_size=8, checkpoint="kept")
        assert result.rows() == [("a", 1), ("c", 1)]


def test_a_checkpoint_tells_long_expressions_apart(save):
    data = kf.read(save("in.csv", CSV))
    for first in (0, 1):
        added = data.with_columns(m=f"{first}" + " + n" * 100).summarize(total=kf.max("m"))
        assert added.collect(checkpoint="kept").item() == first + 99_900


def test_a_long_condition_skips_no_row_of_parquet():
    pl.DataFrame({"n": range(2 * N)}).write_parquet("in.parquet", row_group_size=100)
    condition = " and ".join(f"n > {i}" for i in TERMS)
    assert kf.read("in.parquet").filter(condition).collect()["n"].to_list() == [*range(N, 2 * N)]


def test_bounds_are_the_comparisons_that_every_row_meets():
    bounds = Expression("n > 1 and (n < 0 or n > 5) and n <= 7", Columns(("n",))).bounds()
    kept = pl.DataFrame({"own": range(10)}).filter(bound("own") for _, bound in bounds)
    assert kept["own"].to_list() == [2, 3, 4, 5, 6, 7]


def test_overflow_in_the_middle_names_the_record(save):
    sql = "n" + " + n" * 50 + f" + {2**63 - 1000}" + " - n" * 50
    with pytest.raises(kf.KeyfoldError, match=r"too large\s+in in.csv, line 4"):
        kf.read(save("in.csv", CSV)).with_columns(result=sql).collect()


@pytest.mark.parametrize("sql", ["when n < 9 then {} else 0", "when n > 9 then 0 {} else {}"])
def test_a_long_branch_fails_only_on_rows_that_take_it(save, sql):
    power = " * ".join("n" * 40)
    others = " ".join(f"when {power} = {i} then 5" for i in range(2, 9))
    sql = sql.format(power) if sql.count("{}") == 1 else sql.format(others, power)
    result = kf.read(save("in.csv", CSV)).with_columns(result=f"case {sql} end").collect()
    assert result["result"].to_list() == [1, 2**40, 0]


def test_an_aggregate_deep_inside_is_refused(save):
    with pytest.raises(kf.KeyfoldError, match="row by row"):
        kf.read(save("in.csv", CSV)).filter("sum(n)" + " + n" * 100 + " > 0").collect()


TOO_LARGE = {
    "deep": lambda: reduce(operator.add, [n] * 30_000),
    "doubling": lambda: reduce(lambda last, _: last + last, range(60), n),
    "case": lambda: "case " + "when n then 1 " * 13_000 + "end",
    "in": lambda: "n in (" + "1, " * 30_000 + "n)",
    "casts": lambda: "n" + "::int" * 5000,
    "subscripts": lambda: "n" + "[1]" * 5000,
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_past_the_limits_there_is_a_message(kind):
    with pytest.raises(kf.KeyfoldError, match="too long, or nested too deeply"):
        Expression(TOO_LARGE[kind](), Columns(("n",)))
