import json
from datetime import date
from pathlib import Path

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf

ORDERS = [
    {"id": 1, "items": [{"sku": "tea", "n": 2}, {"sku": "jam"}], "paid": True},
    {"id": 2, "items": []},
    {"id": 3},
    {"items": [None, {"n": 1, "sku": "tea", "box": {"size": 3}}], "id": 4},
]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read_lines(name):
    return list(map(json.loads, Path(name).read_text().splitlines()))


@given(
    lists=st.lists(maybe(st.lists(maybe(st.integers(0, 9)), max_size=3)), max_size=8),
    format=st.sampled_from(["jsonl", "parquet", "csv", "map", "job"]),
    run=runs,
)
def test_explode_equals_a_plain_loop_wherever_the_lists_come_from(lists, format, run):
    rows = [{"key": n, "value": own} for n, own in enumerate([*lists, [7]])]
    data = kf.from_data(rows)
    if format == "map":
        data = data.map(lambda row: row | {"value": row["value"] and tuple(row["value"])})
    elif format == "job":
        data = data.map_reduce(lambda row: [(row["key"], row["value"])])
    else:
        data.write(f"in.{format}", overwrite=True)
        data = kf.read(f"in.{format}")
    found = data.explode("value").collect(engine="inline", **run)
    assert found.rows() == [(row["key"], item) for row in rows for item in row["value"] or ()]
    assert found["value"].dtype == pl.Int64


@pytest.mark.parametrize(
    ("lists", "dtype"),
    [
        (["[]", "[1]", "[2.5]"], pl.Float64),
        (["[1]", "[null]", '["a"]'], pl.Object),
        (["[true]", "[1]"], pl.Object),
        (['["a"]', "NA", '["1"]'], pl.String),
    ],
)
def test_all_lists_decide_the_type_of_the_items(save_rows, lists, dtype):
    data = kf.read(save_rows("in.csv", ["x", "n"], [(own, 1) for own in lists])).explode("x")
    found = data.collect(split_size=1)["x"]
    assert found.dtype == dtype
    assert found.to_list() == [item for own in lists if own != "NA" for item in json.loads(own)]


def test_json_objects_keep_their_own_keys(save):
    data = kf.read(save("in.jsonl", as_lines(ORDERS))).explode("items")
    expected = [order | {"items": item} for order in ORDERS for item in order.get("items", ())]
    data.write("out.jsonl")
    assert read_lines("out.jsonl") == list(data) == list(data.cache()) == expected
    assert list(data)[1]["items"]["n"] is None
    assert data.collect()["items"].struct["n"].to_list() == [2, None, None, 1]


@pytest.mark.parametrize("format", ["jsonl", "parquet", "python"])
def test_dotted_names_lead_into_the_items(save, format):
    kf.read(save("in.jsonl", as_lines(ORDERS))).write("in.parquet")
    data = kf.from_data(ORDERS) if format == "python" else kf.read(f"in.{format}")
    items = data.explode("items")
    found = items.summarize(by="items.sku", n=kf.sum("items.n"), box=kf.max("items.box.size"))
    assert found.collect().rows() == [("jam", None, None), ("tea", 3, 3), (None, None, None)]
    if format != "python":
        with pytest.raises(kf.KeyfoldError, match=r"(?s)cost.*sku"):
            items.select("items.cost").collect()


def test_lists_in_lists_and_mixed_ones_are_exploded_a_level_at_a_time(save):
    records = [{"a": [{"b": [1, "x"]}, {"b": [[2]]}], "c": [[1, 2], [], [3]]}]
    data = kf.read(save("in.jsonl", as_lines(records)))
    data.explode("a").explode("a.b").select("a.b").write("out.jsonl")
    assert read_lines("out.jsonl") == [{"a.b": 1}, {"a.b": "x"}, {"a.b": [2]}]
    assert data.explode("c").explode("c").collect()["c"].to_list() == [1, 2, 3]


def test_a_long_record_does_not_travel_with_each_of_its_items(save):
    record, stats = {"id": 1.5, "items": list(range(2000)), "note": "é"}, {}
    rows = kf.read(save("in.jsonl", as_lines([record]))).explode("items").window(per="id")
    rows.write("out.jsonl", stats=stats)
    assert read_lines("out.jsonl") == [record | {"items": n} for n in range(2000)]
    assert stats["stages"][0]["bytes_shuffled"] < 2000 * 200


def test_sets_come_sorted_and_dates_stay_dates():
    data = kf.from_data([0]).map(lambda n: {"days": {date(2025, 1, d) for d in (9, 3, 5)}})
    assert [day.day for day in data.explode("days").collect()["days"]] == [3, 5, 9]


def test_what_is_no_list_is_a_bad_record(save):
    save("in.csv", "id,tags\n1,[5]\n2,a;b\n")
    with pytest.raises(
        kf.KeyfoldError, match=r"'a;b' in 'tags' is not a list.\s+in in.csv, line 3"
    ):
        kf.read("in.csv").explode("tags").collect()
    data = kf.read("in.csv", bad_records="skip").explode("tags")
    with pytest.warns(kf.KeyfoldWarning):
        assert data.collect().rows() == [(1, 5)]


@pytest.mark.filterwarnings("ignore::keyfold.KeyfoldWarning")
def test_a_record_is_rejected_once_however_many_of_its_items_are_bad(save):
    save("in.jsonl", as_lines([{"x": ["1"]}, {"x": ["no", "2", "nor"]}]))
    data = kf.read("in.jsonl", bad_records="skip", rejects="rejects.jsonl").explode("x")
    assert data.summarize(sum=kf.sum("x")).collect().item() == 3
    assert [reject["line"] for reject in read_lines("rejects.jsonl")] == [2]


def test_lists_are_written_as_other_tools_read_them(save):
    data = kf.read(save("in.csv", "k,d\na,2025-01-02\nb,\na,2025-01-01\n"))
    lists = data.summarize(by="k", days=kf.values("d"))
    for name in "out.parquet", "out.jsonl", "out.csv":
        lists.write(name)
        found = duckdb.sql(f"select k, days::json::date[] from '{name}'").fetchall()
        assert found == [("a", [date(2025, 1, 2), date(2025, 1, 1)]), ("b", [])]
