from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf
from keyfold import col

readings = st.lists(
    st.tuples(
        maybe(st.sampled_from("aaabc")),
        st.integers(0, 12).map(lambda n: date(2025, 1, 25) + timedelta(n)),
        maybe(st.integers(-20, 20)),
    ),
    min_size=1,
    max_size=16,
)
IN_ORDER = "over (partition by k order by d, id rows between {} preceding and current row)"
SO_FAR = IN_ORDER.format("unbounded")
BESIDE_SQL = {
    "lag": (col("n").shift(), f"lag(n) {SO_FAR}"),
    "lead": (col("n").shift(-1, fill_value=0), f"lead(n, 1, 0) {SO_FAR}"),
    "step": (col("n").diff(), f"n - lag(n) {SO_FAR}"),
    "total": (col("n").fill_null(0).cum_sum(), f"sum(coalesce(n, 0)) {SO_FAR}"),
    "top": (col("n").max(), "max(n) over (partition by k)"),
    "number": (pl.int_range(pl.len()) + 1, f"row_number() {SO_FAR}"),
    "filled": (col("n").forward_fill(), f"last_value(n ignore nulls) {SO_FAR}"),
    "three": (col("n").rolling_mean(3, min_samples=1), f"avg(n) {IN_ORDER.format(2)}"),
    "week": (
        col("n").rolling_mean_by("d", "7d"),
        "avg(n) over (partition by k order by d range interval 6 days preceding)",
    ),
    "age": ((col("d") - col("d").min()).dt.total_days(), "d - min(d) over (partition by k)"),
    "due": (col("d").shift() + timedelta(1), f"lag(d) {SO_FAR} + 1"),
    "high": (
        col("n").filter(col("n") > 9).count(),
        "count(n) filter (n > 9) over (partition by k)",
    ),
    "daily": (col("n").count().over("d"), "count(n) over (partition by k, d)"),
}


@given(rows=readings, run=runs, names=st.sets(st.sampled_from(sorted(BESIDE_SQL)), max_size=4))
def test_a_window_equals_duckdbs(save_rows, rows, run, names):
    save_rows("in.csv", ["k", "d", "n", "id"], [(*row, n) for n, row in enumerate(rows)])
    named = {name: BESIDE_SQL[name][0] for name in sorted(names)}
    found = kf.read("in.csv").window(per="k", order_by="d", **named).select("id", *named)
    table = "read_csv('in.csv', header=true, types={k: text, d: date, n: int})"
    columns = ", ".join(["id", *(BESIDE_SQL[name][1] for name in named)])
    expected = duckdb.sql(f"select {columns} from {table} order by k nulls last, d, id").fetchall()
    assert found.collect(engine="inline", **run).rows() == [pytest.approx(row) for row in expected]


def test_a_column_can_use_those_before_it_even_if_one_replaces_the_key(save):
    log = (
        "who,time\nb,2025-01-01 10:00\na,2025-01-01 11:00\na,2025-01-01 09:00\na,2025-01-01 09:20\n"
    )
    visits = kf.read(save("in.csv", log)).window(
        per="who",
        order_by="time",
        who=pl.lit("anyone"),
        gap=col("time").diff(),
        visit=(col("gap") > timedelta(minutes=30)).fill_null(True).cum_sum(),
        since=col("time").first(),
    )
    nine, ten = datetime(2025, 1, 1, 9), datetime(2025, 1, 1, 10)
    found = visits.select("visit", "since").collect(split_size=1).rows()
    assert found == [(1, nine), (1, nine), (2, nine), (1, ten)]


def test_text_is_parsed_as_the_expression_needs_and_written_as_it_was_read(save, capfd):
    data = kf.read(save("in.csv", "n,zip\n9.50,007\n10,010\n"))
    most = col("n").max().cast(pl.String)
    data.window(most=most, last=col("zip").shift(), sum=col("zip").cum_sum()).write("-")
    assert capfd.readouterr().out == "n,zip,most,last,sum\n9.50,007,10.0,,7\n10,010,10.0,007,17\n"


def test_a_value_that_is_no_number_is_named_with_its_line(save):
    data = kf.read(save("in.csv", "n\n1\nlost\n")).window(sum=col("n").cum_sum())
    with pytest.raises(
        kf.KeyfoldError, match=r"'lost' in 'n' is not a number.\s+in in.csv, line 3"
    ):
        data.collect()


@pytest.mark.parametrize(
    "value",
    [
        col("n").cum_sum(),
        col("n").sum(),
        col("n").rolling_sum(2),
        col("n").cum_prod(),
        col("m").diff(),
    ],
    ids=str,
)
def test_whole_numbers_never_wrap_around(value):
    data = kf.from_data({"n": [2**62, 2**62], "m": [-(2**62), 2**62]})
    with pytest.raises(kf.KeyfoldError, match="too large"):
        data.window(result=value).collect()


def test_decimals_stay_exact_and_weights_give_floats():
    data = kf.from_data(pl.DataFrame({"price": [Decimal("0.10"), Decimal("0.20")], "n": [1, 2]}))
    named = {"sum": col("price").rolling_sum(2), "w": col("n").rolling_sum(2, weights=[0.5, 0.25])}
    assert data.window(**named).select(*named).collect().row(1) == (Decimal("0.30"), 1.0)


def test_a_python_function_gets_each_keys_values():
    data = kf.from_data({"k": [0.0, 1.0, -0.0], "n": [1, 2, 3]})
    backwards = col("n").map_batches(pl.Series.reverse, pl.Int64)
    assert data.window(per="k", m=backwards).collect()["m"].to_list() == [3, 1, 2]


def test_a_long_expression_still_sees_all_of_a_keys_rows():
    value, total = col("n"), col("n").sum()
    for _ in range(30):
        value, total = (value + 1).reverse(), total + 1
    data = kf.from_data({"k": [1, 1, 2], "n": [1, 5, 9]})
    chosen = pl.when(col("n") > 1).then(value.shift())
    found = data.window(per="k", a=chosen, b=total.sum()).select("a", "b").collect().rows()
    assert found == [(None, 36), (31, 36), (None, 39)]


def test_an_expression_that_drops_rows_is_refused():
    with pytest.raises(kf.KeyfoldError, match="doesn't give a value for each"):
        kf.from_data({"n": [1, 2]}).window(m=col("n").unique()).collect()


def test_no_rows_give_no_rows(save):
    data = kf.read(save("in.csv", "d,n\n2025-01-01,1\n")).filter("n > 1")
    late = col("d").diff() > timedelta(1)
    found = data.window(order_by="d", late=late, week=col("n").rolling_mean_by("d", "7d")).collect()
    assert (found.columns, found.height) == (["d", "n", "late", "week"], 0)


def test_only_a_key_that_does_not_fit_is_an_error_and_it_is_named():
    rows = pl.select(n=pl.int_range(100_000))
    keyed = rows.with_columns(few=col("n") % 1000, site=pl.when(col("n") > 9).then(pl.lit("hub")))
    data, run = kf.from_data(keyed), {"memory": "1MB", "workers": 1}
    found = data.window(per="few", last=col("n").shift()).collect(**run)
    assert found["last"].to_list() == [n - 1000 if n > 999 else None for n in found["n"]]
    with pytest.raises(kf.KeyfoldError, match="99,990 rows of the key site = 'hub' don't fit"):
        data.window(per="site", last=col("n").shift()).collect(**run)
    with pytest.raises(kf.KeyfoldError, match="without `per`"):
        data.window(last=col("n").shift()).collect(**run)
