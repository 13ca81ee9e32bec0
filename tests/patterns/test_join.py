import gzip
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import maybe

import keyfold as kf
from keyfold.options import JOINS, STRATEGIES
from keyfold.patterns.join.lookup import lookup_of

keys = st.tuples(maybe(st.sampled_from([1, 1, 1, 1, 2, 3, 4])), maybe(st.sampled_from("xxxy")))
side = st.lists(keys, max_size=9) | st.lists(st.just((1, "x")), min_size=8, max_size=12)


def by_duckdb(sides, on, how):
    database = duckdb.connect()
    for name, rows in zip("abc", sides, strict=False):
        schema = {"k": pl.Int64, "j": pl.String, name: pl.Int64}
        frame = pl.DataFrame([(*key, n) for n, key in enumerate(rows)], schema, orient="row")
        database.register(name, frame.select(*on, name).to_arrow())
    query = "from a"
    for name in "bc"[: len(sides) - 1]:
        query = f"from ({query}) {how} join {name} using ({', '.join(on)})"
    return Counter(database.sql(query).fetchall())


@pytest.mark.parametrize("how", [how for how in JOINS if how != "cross"])
@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=settings().max_examples // 2)
@given(
    sides=st.lists(side, min_size=2, max_size=3),
    on=st.sampled_from([["k"], ["k", "j"]]),
    split_size=st.sampled_from([12, 30, None]),
    partitions=st.sampled_from([1, 5, None]),
    memory=st.sampled_from(["2KB", "1GB"]),
)
def test_every_join_equals_duckdbs(
    save_rows, how, strategy, sides, on, split_size, partitions, memory
):
    left, *others = (
        kf.read(
            save_rows(f"{name}.csv", ["k", "j", name], [(*k, n) for n, k in enumerate(rows)])
        ).select(*on, name)
        for name, rows in zip("abc", sides, strict=False)
    )
    found = left.join(*others, on=on, how=how, strategy=strategy).collect(
        split_size=split_size,
        partitions=partitions,
        memory="1GB" if strategy == "replicated" else memory,
    )
    assert Counter(found.rows()) == by_duckdb(sides, on, how)


def matched(left, right, strategy):
    """The pairs of positions whose keys match. A list of text is a CSV file."""
    sides = []
    for name, values in ("a", left), ("b", right):
        frame = pl.DataFrame({"k": values}).with_row_index(name)
        if type(values) is list and type(values[0]) is str:
            frame.write_csv(f"{name}.csv")
            sides.append(kf.read(f"{name}.csv"))
        else:
            sides.append(kf.from_data(frame))
    joined = sides[0].join(sides[1], on="k", strategy=strategy).select("a", "b")
    return sorted(joined.collect(split_size=8, partitions=3).rows())


@pytest.mark.parametrize("strategy", STRATEGIES[1:])
@pytest.mark.parametrize(
    ("left", "right", "pairs"),
    [
        (["1", "2", "0"], ["2.0", "2.5", "-0.0"], [(1, 0), (2, 2)]),
        (["1", "7", "NA"], ["1.0", "007", "1", "NA", "x"], [(0, 2)]),
        (["9007199254740993", "9007199254740992"], [9007199254740992.0], [(1, 0)]),
        (["123456789012345678901", "5"], [5], [(1, 0)]),
        (["1.1", "2"], [Decimal("1.10"), Decimal("2.01")], [(0, 0)]),
        (["0.1"], pl.Series([0.1], dtype=pl.Float32), [(0, 0)]),
        (["1", "01"], pl.Series(["01"]), [(1, 0)]),
        ([float("nan")], [float("nan")], []),
        (["2024/01/02", "2024/01/03"], [date(2024, 1, 3)], [(1, 0)]),
        ([date(2024, 1, 3)], [datetime(2024, 1, 3, 1), datetime(2024, 1, 3)], [(0, 1)]),
        (["2024-01-03T01:00:00+01:00"], [datetime(2024, 1, 3, tzinfo=UTC)], [(0, 0)]),
    ],
)
def test_keys_of_different_types(left, right, pairs, strategy):
    assert matched(left, right, strategy) == pairs
    assert matched(right, left, strategy) == sorted((b, a) for a, b in pairs)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_third_input_of_text_does_not_part_the_numbers_before_it(save, strategy):
    a, b, c = (kf.read(save(f"{n}.csv", f"k\n{v}\n")) for n, v in enumerate(["1", "1.0", "1\nx"]))
    assert list(a.join(b, c, on="k", strategy=strategy)) == [{"k": 1}]


def test_the_key_appears_once_and_clashing_names_are_numbered():
    left, other = kf.from_data({"v": [1], "user": [7]}), kf.from_data({"ID": [7], "v": [2]})
    found = left.join(other, other, on={"user": "id"}).collect()
    assert found.columns == ["v", "user", "v_right", "v_right2"]


def test_a_hot_key_is_spread_over_reducers():
    orders = kf.from_data({"k": [0] * 9000 + list(range(1000))})
    joined, stats = orders.join(kf.from_data({"k": [0, 0]}), on="k", strategy="repartition"), {}
    joined.write("o/", partitions=8, split_size="4KB", memory="1MB", stats=stats)
    sizes = [pl.read_csv(part).height for part in Path("o").glob("part-*")]
    assert sum(sizes) == 18_002
    assert max(sizes) < 18_002 / 3


def test_semi_shuffles_little_even_through_a_bloom_filter(monkeypatch):
    monkeypatch.setattr("keyfold.patterns.join.keyset._MOST_LISTED", 10)
    monkeypatch.setattr("keyfold.patterns.join.choice.StrategyChooser._broadcast_limit", 0)
    users, orders = kf.from_data({"k": range(500)}), kf.from_data({"k": range(400, 10_400)})
    figures = {"semi": {}, "repartition": {}}
    for strategy, stats in figures.items():
        joined = orders.join(users, on="k", how="left", strategy=strategy)
        assert joined.collect(stats=stats).height == 10_000
    assert 0 < figures["semi"]["records_shuffled"] < figures["repartition"]["records_shuffled"] / 10


def test_auto_sees_through_compression_and_a_forced_strategy_names_the_way_out(save):
    name = save("big.csv.gz", gzip.compress(b"k,v\n" + b"1,some text that repeats\n" * 50_000))
    assert Path(name).stat().st_size < 10_000

    def joined(**how):
        return kf.read(name).join(kf.read(name).with_columns(k="k + 1"), on="k", **how)

    assert "join, replicated" in joined().explain()
    assert "join, repartition\n  why" in joined().explain(memory="1MB")
    with pytest.raises(kf.KeyfoldError, match="--strategy repartition"):
        joined(strategy="replicated").collect(memory="1MB")


def test_auto_corrects_its_estimate_once_a_side_is_read():
    big, stats = kf.from_data({"k": range(50_000)}), {}
    found = big.join(big.filter("k < 3"), on="k").collect(memory="100KB", stats=stats)
    assert (found.height, stats["joins"], stats["records_shuffled"]) == (3, ["replicated"], 0)


def test_a_replicated_side_reaches_worker_processes():
    joined = kf.from_data({"k": range(40)}).join(kf.from_data({"k": [3], "v": ["x"]}), on="k")
    assert joined.map_reduce(lambda row: [tuple(row.values())]).collect(split_size=64).rows() == [
        (3, "x")
    ]


def test_a_key_that_one_side_lacks_is_named():
    with pytest.raises(kf.KeyfoldError, match=r"Input 2 .* no column 'k'. The columns are: id"):
        kf.from_data({"k": [1]}).join(kf.from_data({"id": [1]}), on="k").explain()


def test_a_key_of_many_columns_keeps_their_types_apart():
    row = {f"c{n}": n for n in range(10)} | {"text": "x"}
    assert list(kf.from_data([row]).join(kf.from_data([row]), on=list(row))) == [row]


def test_ties_after_a_join_do_not_depend_on_the_strategy():
    left, right = kf.from_data({"k": range(9), "x": [0] * 9}), kf.from_data({"k": range(9, -1, -1)})
    for strategy in STRATEGIES:
        joined = left.join(right, on="k", strategy=strategy)
        assert joined.top(1, by="x", smallest=True).collect(partitions=3).rows() == [(1, 0, 0)]
        traced = joined.trace(id="x", having="k = 1").collect(partitions=3)
        assert traced["k"].to_list() == list(range(9))


def test_a_full_join_never_rounds_a_key():
    joined = kf.from_data({"k": [2.5]}).join(kf.from_data({"k": [2**53 + 1]}), on="k", how="full")
    with pytest.raises(kf.KeyfoldError, match="9007199254740993 would lose digits"):
        joined.collect()


def test_a_file_without_records_is_an_empty_table_of_any_columns(save):
    nothing, users = kf.read(save("none.jsonl", "")), kf.from_data({"k": [1]})
    assert list(users.join(nothing.filter("x > 1"), on="k", how="anti")) == [{"k": 1}]
    assert list(nothing.join(users, on="k", how="right")) == [{"k": 1}]
    assert list(nothing.top(by="x")) == list(nothing.summarize(by="k", s=kf.sum("x"))) == []


@given(
    st.lists(maybe(st.integers(-3, 3)), unique=True, min_size=1),
    st.lists(maybe(st.integers(-4, 4) | st.sampled_from([-(2**63), 2**63 - 1]))),
)
def test_a_lookup_of_close_ids_equals_a_plain_loop(ids, asked):
    table, keys = (pl.DataFrame({"k": values}, {"k": pl.Int64}) for values in (ids, asked))
    ((rows, found),) = lookup_of(table, first_only=False).matches(keys)
    expected = [
        (n, ids.index(key)) for n, key in enumerate(asked) if key is not None and key in ids
    ]
    assert list(zip(rows, found, strict=True)) == expected
