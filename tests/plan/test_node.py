"""A plan is data: it can be built, printed and compared without reading anything."""

import json
from dataclasses import FrozenInstanceError
from pathlib import Path

import pytest

import keyfold as kf
from keyfold.runtime.fingerprint import fingerprint


def pipeline(limit=150):
    air = kf.read("nowhere.csv", delimiter=";").filter(f"pm25 > {limit}")
    return air.join(air.summarize(by=["site", kf.month("date")], n=kf.count()), on="site")


def test_a_plan_is_printed_without_its_files():
    assert repr(pipeline()).splitlines() == [
        "1. Read(names=[nowhere.csv], options=(delimiter=;))",
        "2. Filter(condition=pm25 > 150) of 1",
        "3. Summarize(by=[site, month:date], named={n: Count()}) of 2",
        "4. Join(on={site: site}) of 2, 3",
    ]


def test_plans_are_compared_by_their_content_and_their_shape():
    same, other = fingerprint(pipeline()._plan), fingerprint(pipeline(limit=151)._plan)
    assert fingerprint(pipeline()._plan) == same != other
    one, twin = kf.read("a.csv"), kf.read("a.csv")
    assert fingerprint(one.join(one, on="k")._plan) != fingerprint(one.join(twin, on="k")._plan)


def test_nodes_are_frozen():
    with pytest.raises(FrozenInstanceError):
        pipeline()._plan.how = "left"


def test_a_run_leaves_the_plan_as_it_was(save):
    data = kf.read(save("in.csv", "n\n1\n")).filter("n > 0").summarize()
    assert data.collect().columns == ["count", "min_n", "mean_n", "max_n"]
    save("in.csv", "n,m\n1,2\n")
    assert data.collect().columns[4:] == ["min_m", "mean_m", "max_m"]


ROUNDS = {
    "summaries": lambda data: data.summarize(by="k", n=kf.sum("n")),
    "filters": lambda data: data.filter("n > 0").filter("n < 9").filter("k > 0"),
    "joins": lambda data: data.join(kf.from_data({"k": [1, 2]}), on="k"),
    "joins with itself": lambda data: data.join(data, on="k", how="semi"),
}


@pytest.mark.parametrize("name", ROUNDS)
def test_a_loop_may_chain_more_steps_than_pythons_stack_holds(name):
    data = kf.from_data({"k": [1, 2], "n": [3, 4]})
    for _ in range(400):
        data = ROUNDS[name](data)
    assert sorted(data.collect().rows()) == [(1, 3), (2, 4)]
    assert repr(data).count("\n") >= 400
    assert fingerprint(data._plan)


def test_a_long_chain_of_jobs_keeps_their_objects():
    data = kf.from_data([(("a", 1), {2})])
    for _ in range(400):
        data = data.map_reduce(lambda pair: [pair])
    assert list(data) == [(("a", 1), {2})]


def test_an_overview_may_have_thousands_of_columns(save_rows):
    names = [f"c{n}" for n in range(400)]
    overview = kf.read(save_rows("in.csv", names, [range(400)] * 2)).summarize()
    overview.write("out.jsonl")
    expected = {f"{kind}_c{n}": n for n in range(400) for kind in ("min", "mean", "max")}
    assert overview.collect().to_dicts() == [{"count": 2} | expected]
    assert json.loads(Path("out.jsonl").read_text()) == {"count": 2} | expected
