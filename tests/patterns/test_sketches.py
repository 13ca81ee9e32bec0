import math
import random
import statistics
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf
from keyfold.types.hashing import hashes


def distinct_counts(frame, **run):
    job = kf.from_data(frame).summarize(by="k", n=kf.approx_distinct("x"))
    return job.collect(**run)["n"].to_list()


@pytest.mark.parametrize(("count", "keys"), [(5_000, 40), (40_000, 20)])
@pytest.mark.parametrize(
    "value", [pl.col("n") - 1000, pl.format("user {}", "n")], ids=["n", "text"]
)
def test_distinct_counts_have_a_standard_error_below_a_hundredth(count, keys, value):
    frame = pl.select(n=pl.int_range(count * keys)).select(k=pl.col("n") // count, x=value)
    errors = [found / count - 1 for found in distinct_counts(frame)]
    assert math.sqrt(statistics.fmean(error**2 for error in errors)) < 0.01
    assert abs(statistics.fmean(errors)) < 0.004


def test_a_large_count_is_close_and_its_state_small():
    stats, data = {}, kf.from_data(pl.select(x=pl.int_range(1_500_000) / -7))
    found = data.summarize(n=kf.approx_distinct("x")).collect(stats=stats).item()
    assert found == pytest.approx(1_500_000, rel=0.025)
    (stage,) = stats["stages"]
    assert stage["bytes_shuffled"] < 66_000 * stage["records_shuffled"] < 1_500_000


def test_small_counts_are_exact():
    rows = [(k, x) for k in (1, 2, 30, 1000) for x in [*range(-1, k - 1), None] * 2]
    frame = pl.DataFrame([(0, None), *rows], ["k", "x"], orient="row")
    assert distinct_counts(frame) == [0, 1, 2, 30, 1000]


def test_each_of_very_many_keys_has_its_own_count():
    frame = pl.select(x=pl.int_range(300_000)).with_columns(k=pl.col("x") // 3)
    assert distinct_counts(frame) == [3] * 100_000


def test_no_way_to_run_changes_an_answer(save):
    """The keys lie on both sides of the count at which a state changes its form."""
    draw, sizes = random.Random(1), {"a": 4090, "b": 4100, "c": 9000}
    rows = [f"{k},{n * 1.5 - 3000:g}\n" for k, size in sizes.items() for n in range(size)] * 2
    draw.shuffle(rows)
    named = {"n": kf.approx_distinct("x"), "q": kf.approx_quantile("x", 0.3)}
    job = kf.read(save("in.csv", "k,x\n" + "".join(rows))).summarize(by="k", **named)
    ways = [{"split_size": "9KB"}, {"split_size": "140KB", "memory": "200KB"}, {"combine": False}]
    assert [job.collect(**run).rows() for run in ways] == [job.collect().rows()] * 3


def test_a_hash_is_what_plain_python_makes_it_and_so_outlives_polars_own():
    def scrambled(n):
        for factor, shift in (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27):
            n = (n + 1) * factor % 2**64
            n ^= n >> shift
        n = (n + 1) * 0x94D049BB133111EB % 2**64
        return n ^ n >> 31

    def of_text(text):
        data = text.encode() + b"\1"
        words = {at: int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 8)}
        return scrambled(sum(scrambled(word ^ scrambled(at)) for at, word in words.items()))

    texts = ["", "\0", "a", "é" * 4, "12345678abcdefgh", "abcdefgh12345678", "long" * 99]
    assert hashes(pl.Series(texts)).to_list() == list(map(of_text, texts))
    for dtype in pl.Int8, pl.Int128, pl.Float32, pl.Float64, pl.Decimal(9, 2):
        assert hashes(pl.Series([1, 0, -5]).cast(dtype)).to_list() == [*map(scrambled, (1, 0, -5))]


@pytest.mark.parametrize(
    "values",
    [
        [2**70, 2**70 + 2**64, 2**63, 1],
        [0.5, 1e300, math.inf, -math.inf, 2.0**63],
        [Decimal("1.5"), Decimal("1.25"), Decimal(1), Decimal(2)],
        [date(2025, 1, 1), date(2025, 1, 2)],
        [True, False],
        [b"a", b"a\0"],
        [[1, 2], [2, 1], []],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_values_of_any_type_are_told_apart(values):
    assert distinct_counts({"k": [1] * 2 * len(values), "x": values * 2}) == [len(values)]


magnitudes = st.floats(0, 1e308) | st.integers(0, 1000).map(float) | st.floats(0, 1e-300)


@given(
    values=st.lists(maybe(magnitudes), max_size=12),
    sign=st.sampled_from([1, -1]),
    q=st.floats(0, 1),
    run=runs,
)
def test_a_quantile_is_within_a_hundredth_of_the_exact_one(save_rows, values, sign, q, run):
    values = [value and value * sign for value in values]
    data = kf.read(save_rows("in.csv", ["x", "n"], [(value, 1) for value in values]))
    exact = pl.Series(values, dtype=pl.Float64).quantile(q, "linear")
    found = data.summarize(q=kf.approx_quantile("x", q)).collect(engine="inline", **run).item()
    assert found == (exact and pytest.approx(exact, rel=0.008, abs=1e-320))


def test_many_values_of_both_signs_give_close_quantiles_from_a_small_state():
    draw, stats = random.Random(2), {}
    values = [draw.choice([-1, 0, 1, 1]) * draw.lognormvariate(0, 3) for _ in range(100_001)]
    fractions = [0, 0.001, 0.1, 0.24, 0.4, 0.51, 0.9, 0.999, 1]
    named = {str(q): kf.approx_quantile("x", q) for q in fractions}
    found = kf.from_data({"x": values}).summarize(**named).collect(stats=stats).row(0)
    values.sort()
    assert found == pytest.approx([values[round(q * 100_000)] for q in fractions], 0.008, 0)
    assert stats["stages"][0]["bytes_shuffled"] < 100_000


def test_a_quantile_lies_among_the_values():
    data = kf.from_data({"k": [1, 1, 2], "x": [19.99, 19.99, math.inf]})
    found = data.summarize(by="k", q=kf.approx_quantile("x", 0.5)).collect()["q"]
    assert found.to_list() == [19.99, math.inf]
