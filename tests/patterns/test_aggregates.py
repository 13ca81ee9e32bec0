import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf


@pytest.mark.parametrize("by", [None, "k"])
@pytest.mark.parametrize("run", [{}, {"split_size": 7}, {"split_size": 20, "memory": 200}])
def test_a_statistic_of_zero_has_no_sign(save, by, run):
    name = save("in.csv", "k,x\n" + "a,-0.0\na,0.0\na,-0.0\n" * 9 + "b,-0.0\nc,\n")
    named = {f.__name__: f("x") for f in (kf.min, kf.max, kf.sum, kf.mean, kf.median)}
    answers = kf.read(name).summarize(by=by, **named, q=kf.quantile("x", 0.1)).collect(**run)
    expected = ["0.0"] * 12 + ["None"] * 6 if by else ["0.0"] * 6
    assert [str(v) for row in answers.drop("k", strict=False).rows() for v in row] == expected


IN_ORDER = {"all": kf.values("x"), "first": kf.first("x"), "last": kf.last("x")}


@given(
    rows=st.lists(st.tuples(st.sampled_from("aab"), maybe(st.integers(0, 99))), min_size=1),
    by=st.sampled_from([None, "k"]),
    run=runs,
)
def test_lists_and_their_ends_follow_the_input(save_rows, rows, by, run):
    lists = {}
    for key, value in rows:
        lists.setdefault(by and key, []).extend([value] * (value is not None))
    expected = [(own, *(own[:1] + own[-1:] or [None] * 2)) for _, own in sorted(lists.items())]
    job = kf.read(save_rows("in.csv", ["k", "x"], rows)).summarize(by=by, **IN_ORDER)
    assert job.select(*IN_ORDER).collect(engine="inline", **run).rows() == expected


@pytest.mark.parametrize("run", [{}, {"memory": "4MB"}, {"combine": False, "memory": "4MB"}])
def test_order_survives_large_batches_in_which_keys_repeat_rarely_or_often(run):
    x = pl.int_range(450_000)
    keys = pl.when(x % 2 == 0).then(0).when(x < 220_000).then(x % 1000).otherwise(x % 200_000)
    (rows := pl.select(k=keys, x=x)).write_csv("in.csv")
    found = kf.read("in.csv").summarize(by="k", **IN_ORDER).collect(split_size="2MB", **run)
    lists = found["all"].list
    assert found.select("k", x="all").explode("x").equals(rows.sort("k", "x"))
    assert found["first"].equals(lists.min())
    assert found["last"].equals(lists.max())


def test_a_list_can_hold_python_objects():
    pairs = kf.from_data([1, 2, 3]).map_reduce(lambda n: [(n % 2, {"n": (n,)})])
    job = pairs.summarize(by="key", all=kf.values("value"), last=kf.last("value"))
    one, two, three = ({"n": (n,)} for n in (1, 2, 3))
    assert job.collect().rows() == [(0, [two], two), (1, [one, three], three)]
