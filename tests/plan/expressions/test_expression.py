from datetime import date, datetime

import duckdb
import polars as pl
import pytest

import keyfold as kf

CSV = """\
n,x,s,d,PM2.5,two words
1,0.5,ab,2024-01-31,9,a
-7,2.5,Cd,2024-03-01,150,b
,-1.25,,2023-12-31,151.5,
10,,a_b,,,d
"""
CONDITIONS = [
    "n > 0",
    "n >= x or s is null",
    "not (n between 0 and 5) and x <> 0",
    "s in ('ab', 'Cd')",
    "n not in (1, 2)",
    "s like 'a%'",
    "s ilike 'c_'",
    "d >= '2024-01-31'",
    "d < date '2024-02-01'",
    "\"two words\" = 'b'",
    '"PM2.5" > 100',
    "N % 2 = 0",
]
VALUES = [
    "n + x * 2",
    "n / 2",
    "n % 3",
    "-n",
    "power(n, -1) + power(2, n)",
    "abs(n) + floor(x) + ceil(x)",
    "round(x)",
    "round(x, 1)",
    "sqrt(abs(x)) + ln(abs(n)) + exp(x) + power(x, 2)",
    "coalesce(n, 0)",
    "nullif(n, 1)",
    "greatest(n, x)",
    "case when x > 1 then 'high' when x > 0 then 'low' end",
    "upper(s) || '-' || lower(s)",
    "length(trim(s))",
    "substr(s, 2, 1)",
    "replace(s, 'a', 'z')",
    "starts_with(s, 'a')",
    "cast(n as double)",
    "cast(n as varchar)",
    "extract(year from d) * 100 + extract(month from d)",
]


@pytest.mark.parametrize("sql", CONDITIONS + VALUES)
def test_sql_equals_duckdbs(save, sql):
    data = kf.read(save("in.csv", CSV)).with_columns(result=sql)
    expected = [value for (value,) in duckdb.sql(f"select {sql} from 'in.csv'").fetchall()]
    assert data.collect(split_size=25)["result"].to_list() == pytest.approx(expected)


def test_a_polars_expression_resolves_names_and_types_as_sql_does(save):
    data = kf.read(save("in.csv", CSV))
    for condition in (
        "pm2.5 > 100 and d > '2024-01-01'",
        (kf.col("pm2.5") > 100) & (kf.col("N") < 0),
    ):
        assert data.filter(condition).collect()["n"].to_list() == [-7]


@pytest.mark.parametrize(
    ("condition", "complaint"),
    [
        ("n > avg(n)", "row by row"),
        (kf.col("n") > kf.col("n").shift(), "row by row"),
        ("0 < n < 5", "don't chain"),
        ("(n > 1", r"a closing '\)' is missing"),
        ("n x", "an operator is missing"),
        (pl.all() > 1, "one by one"),
        (kf.col("x") < float("inf"), "infinity"),
        ("make_date(2023, 2, 28 + n) > d", r"Can't work out[\s\S]*in in.csv, line 2"),
        ("n >", "Can't read the SQL"),
        ("size > 1", "no column 'size'. The columns are: n, x"),
        ("n + 1", "true or false"),
        ("s > 1", "'ab' in 's' is not a number"),
        ("n * 9223372036854775807 > 0", r"too large\s+in in.csv, line 3"),
    ],
)
def test_a_faulty_condition_is_explained(save, condition, complaint):
    with pytest.raises(kf.KeyfoldError, match=complaint):
        kf.read(save("in.csv", CSV)).filter(condition).collect()


def test_nan_is_missing_in_a_comparison():
    assert kf.from_data({"a": [0, 300], "b": [0, 1]}).filter("a / b > 100").collect().height == 1


def test_a_column_can_be_replaced_by_one_made_from_it(save):
    data = kf.read(save("in.csv", CSV)).with_columns(n="n * 2")
    assert data.summarize(total=kf.sum("n")).collect().item() == 8


@pytest.mark.parametrize(
    ("written", "date_format"),
    [
        ("2024-03-17 08:30:00", None),
        ("17/03/2024 08:30", None),
        ("Mar 17 2024 8:30 AM", None),
        ("2024-03-17T08:30:00-11:00", None),
        ("17|03|24 0830", "%d|%m|%y %H%M"),
    ],
)
def test_date_functions_read_a_column_by_keyfolds_rules(save, written, date_format):
    data = kf.read(save("in.csv", f"t,y\n{written},2024\n"), date_format=date_format).with_columns(
        day="cast(t as date)",
        month="date_trunc('month', t)",
        hour="extract(hour from t)",
        made="make_date(y, extract(month from t), 1)",
    )
    assert data.select("day", "month", "hour", "made").collect().row(0) == (
        date(2024, 3, 17),
        datetime(2024, 3, 1),
        8,
        date(2024, 3, 1),
    )


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (kf.col("n").alias("m").map_elements(abs, return_dtype=pl.Int64) > 1, [False, True]),
        (kf.col("s").str.split("").list.eval(pl.element() + "!").list.last(), ["b!", "d!"]),
        (kf.col("n").is_in(range(50)), [True, False]),
        (kf.col("n").cast(pl.dtype_of("x")), [1.0, -7.0]),
        (kf.col("s") + '{"Column": null}}', ['ab{"Column": null}}', 'Cd{"Column": null}}']),
    ],
)
def test_other_polars_expressions_pass_through(save, expr, expected):
    data = kf.read(save("in.csv", CSV)).with_columns(result=expr)
    assert data.collect()["result"].to_list()[:2] == expected


def test_a_cast_of_computed_text_follows_the_date_format(save):
    data = kf.read(save("in.csv", "s\n#2025-01-02\n#2025-31-03\n"), date_format="%Y-%d-%m")
    found = data.with_columns(d="cast(substr(s, 2) as date)", t="substr(s, 2)::timestamp").collect()
    assert found["d"].cast(str).to_list() == ["2025-02-01", "2025-03-31"]
    assert found["t"].dt.date().equals(found["d"])
    with pytest.raises(kf.KeyfoldError, match="line 2"):
        data.with_columns(d="cast(substr(s, 3) || 'x' as date)").collect()
