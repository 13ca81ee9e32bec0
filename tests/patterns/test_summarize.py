import statistics
from datetime import date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf

readings = st.lists(
    st.tuples(
        maybe(st.sampled_from(["a", "b", "B", "é", 'x,"y"\nz'])),
        maybe(st.integers(-2, 2)),
        maybe(st.integers(-(2**40), 2**40) | st.integers(0, 3)),
        maybe(st.integers(-4000, 4000).map(lambda n: n / 8)),
    ),
    max_size=25,
)
STATISTICS = {
    "count(*)": kf.count(),
    "count(x)": kf.count("x"),
    "sum(n)": kf.sum("n"),
    "sum(x)": kf.sum("x"),
    "min(n)": kf.min("n"),
    "max(x)": kf.max("x"),
    "max(site)": kf.max("site"),
    "avg(n)": kf.mean("n"),
    "median(x)": kf.median("x"),
    "quantile_cont(n, 0.9)": kf.quantile("n", 0.9),
    "var_samp(x)": kf.variance("x"),
    "stddev_samp(n)": kf.stddev("n"),
    "count(distinct n)": kf.distinct("n"),
    "count(distinct site)": kf.distinct("site"),
}


def roughly(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value


@given(rows=readings, by=st.sampled_from([[], ["site"], ["zone"], ["zone", "site"]]), run=runs)
def test_every_statistic_equals_duckdbs(save_rows, rows, by, run):
    schema = {"site": pl.String, "zone": pl.Int64, "n": pl.Int64, "x": pl.Float64}
    table = duckdb.from_arrow(pl.DataFrame(rows, schema, orient="row").to_arrow())
    ordered = " group by all order by all nulls last" * bool(by)
    expected = table.query("t", f"select {', '.join([*by, *STATISTICS])} from t{ordered}")
    data = kf.read(save_rows("in.csv", schema, rows))
    found = data.summarize(by=by, **STATISTICS).collect(**run).rows()
    assert found == [tuple(map(roughly, row)) for row in expected.fetchall()]


@given(moments=st.lists(st.datetimes(datetime(2019, 12, 20), datetime(2021, 1, 10)), min_size=1))
def test_periods_equal_pythons_calendar(save_rows, moments):
    data = kf.read(save_rows("in.csv", ["t"], [[moment.isoformat()] for moment in moments]))
    for period, label in {
        kf.hour: lambda t: t.replace(minute=0, second=0, microsecond=0),
        kf.day: datetime.date,
        kf.week: lambda t: "{}-W{:02}".format(*t.isocalendar()),
        kf.month: lambda t: f"{t:%Y-%m}",
        kf.year: lambda t: t.year,
    }.items():
        labels = list(map(label, moments))
        found = data.summarize(by=period("t"), n=kf.count()).collect(split_size=200).rows()
        assert found == [(key, labels.count(key)) for key in sorted(set(labels))]


def test_periods_follow_the_clock_as_written(save):
    data = kf.read(save("in.csv", "t\n2024-03-01T23:30:00-08:00\n2024-03-01T00:30:00+09:00\n"))
    assert data.summarize(by=kf.day("t"), n=kf.count()).collect().rows() == [(date(2024, 3, 1), 2)]


def test_an_integer_sum_stays_exact_past_64_bits(save):
    data = kf.read(save("in.csv", "n\n" + f"{2**63 - 1}\n" * 3)).summarize(total=kf.sum("n"))
    assert data.collect(split_size=20).item() == Decimal(3 * (2**63 - 1))


def test_a_sum_past_38_digits_is_an_error(save):
    data = kf.read(save("in.csv", "n\n" + f"{9 * 10**37}\n" * 3)).summarize(total=kf.sum("n"))
    with pytest.raises(kf.KeyfoldError, match="overflow"):
        data.collect()


def test_variance_keeps_its_digits_far_from_zero(save_rows):
    values = [10**15 + n % 7 for n in range(60)]
    data = kf.read(save_rows("in.csv", ["n"], zip(values))).summarize(v=kf.variance("n"))
    assert data.collect(split_size=50).item() == pytest.approx(statistics.variance(values))


def test_the_overview_covers_numeric_columns(save):
    found = kf.read(save("in.csv", "k,x,note\na,1,hi\na,4,7\n")).summarize(by="k").collect()
    assert found.to_dicts() == [{"k": "a", "count": 2, "min_x": 1, "mean_x": 2.5, "max_x": 4}]


def test_a_count_needs_no_column(save):
    assert kf.read(save("in.csv", "a,b\n1,2\n3,4\n")).summarize(n=kf.count()).collect().item() == 2


def test_the_combiner_shuffles_one_state_for_each_key(save_rows):
    data = kf.read(save_rows("in.csv", ["k", "x"], [(n % 3, n % 5) for n in range(300)]))
    summary, stats = data.summarize(by="k", m=kf.median("x"), d=kf.distinct("x")), {}
    summary.collect(stats=stats)
    assert (stats["records_read"], stats["records_shuffled"]) == (300, 3)
    summary.collect(stats=stats, combine=False)
    assert stats["records_shuffled"] == 300


class Spread(kf.Aggregate):
    def partial(self, values):
        return {"low": values.min(), "high": values.max()}

    def merge(self, states):
        return {"low": states["low"].min(), "high": states["high"].max()}

    def finish(self, state):
        return state["high"] - state["low"]


@given(values=st.lists(st.integers(-99, 99), min_size=1, max_size=20), run=runs)
def test_a_users_aggregate_runs_like_a_built_in(save_rows, values, run):
    data = kf.read(save_rows("in.csv", ["x"], zip(values)))
    assert data.summarize(s=Spread("x")).collect(**run).item() == max(values) - min(values)


def test_an_aggregate_whose_states_differ_is_refused():
    class Faulty(Spread):
        def merge(self, states):
            return {"low": states["low"].min()}

    with pytest.raises(kf.KeyfoldError, match=r"(?s)'s' is faulty.*merge\(\) gives"):
        kf.from_data({"x": [1]}).summarize(s=Faulty("x")).collect()


def test_an_aggregate_that_looks_at_other_keys_is_refused():
    class Share(Spread):
        def finish(self, state):
            return state["high"] / state["high"].sum()

    with pytest.raises(kf.KeyfoldError, match="other keys"):
        kf.from_data({"x": [1, 2]}).summarize(by="x", s=Share("x")).collect()


@pytest.mark.parametrize("combine", [True, False])
def test_one_key_that_is_far_larger_than_the_budget_is_exact(save_rows, combine):
    values = [n * 7919 % 1009 for n in range(3000)]
    data = kf.read(save_rows("in.csv", ["n"], [[value] for value in values]))
    summary = data.summarize(m=kf.median("n"), d=kf.distinct("n"), s=kf.sum("n"))
    found = summary.collect(memory="20KB", split_size=2000, combine=combine)
    assert found.row(0) == (statistics.median(values), len(set(values)), sum(values))


@pytest.mark.parametrize(("twin", "partitions"), [(" é", 3), ("é ", 1), ("e\u0301", 1)])
def test_keys_that_only_look_alike_get_a_warning(twin, partitions):
    summary = kf.from_data({"k": ["é", "a", twin]}).summarize(by="k", n=kf.count())
    with pytest.warns(kf.KeyfoldWarning, match="other keys"):
        assert summary.collect(partitions=partitions).height == 3


def test_a_small_input_gives_the_same_last_digits_every_time():
    rows = [{"k": n % 4, "x": 1000 * (n % 5) + n * 1.37 + 0.01} for n in range(30)]
    summary = kf.from_data(rows).summarize(by="k", total=kf.sum("x"))
    assert len({tuple(summary.collect()["total"]) for _ in range(30)}) == 1


@pytest.mark.parametrize("partitions", [1, 3])
def test_rows_whose_keys_rarely_repeat_pass_the_combiner_by(partitions):
    n = pl.int_range(300_000)
    rows = pl.select(k=pl.when(n < 150_000).then(n).otherwise(n % 7), x=n % 11)
    for number, half in enumerate(rows.iter_slices(150_000)):
        half.write_csv(f"{number}.csv")
    figures = {"n": kf.count(), "sum": kf.sum("x"), "median": kf.median("x"), "max": kf.max("x")}
    summary = kf.read("?.csv").summarize(by="k", **figures)
    found = summary.collect(split_size="1.5MB", partitions=partitions, stats=(stats := {}))
    x = pl.col("x")
    expected = rows.group_by("k").agg(pl.len(), s=x.sum(), m=x.median(), top=x.max())
    assert found.rows() == expected.sort("k").rows()
    assert stats["records_shuffled"] == 150_007


def test_a_column_that_is_summed_and_ranked_as_two_types_keeps_both_past_the_combiner():
    rows = pl.select(k=pl.int_range(150_000)).with_columns(took=pl.duration(seconds="k"))
    summary = kf.from_data(rows).summarize(by="k", total=kf.sum("took"), most=kf.max("took"))
    found = summary.collect(split_size="1GB")
    assert found["total"].to_list() == rows["k"].to_list()
    assert found["most"].to_list() == rows["took"].to_list()


@pytest.mark.parametrize("name", ["sum", "count", "variance", "quantile", "min", "distinct"])
def test_an_aggregate_of_ones_own_shares_no_state_with_a_built_in(name):
    class Squares(kf.Aggregate):
        def partial(self, values):
            return {"sum": (values * values).sum()}

        def merge(self, states):
            return {"sum": states["sum"].sum()}

        def finish(self, state):
            return state["sum"]

    built_in = {f"_{f.__name__}": f("x") for f in (kf.mean, kf.variance, kf.median, kf.count)}
    summary = kf.from_data({"x": [1, 2, 3]}).summarize(**built_in, **{name: Squares("x")})
    assert summary.collect().rows() == [(2, 1, 2, 3, 14)]
