import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf

pytestmark = pytest.mark.filterwarnings("ignore::keyfold.KeyfoldWarning")

LINES = {"kept": "{},5", "dropped": "{},0", "no number": "{},x", "too long": "{},5,5"}


@given(
    kinds=st.lists(st.sampled_from([*LINES, "kept", "kept", "dropped"]), max_size=14),
    count=st.integers(0, 5),
    skips=st.booleans(),
    in_python=st.booleans(),
    split_size=st.sampled_from([7, 20, None]),
)
def test_a_limit_does_what_a_loop_that_breaks_does(
    save, kinds, count, skips, in_python, split_size
):
    kept, bad = [], []
    for line, kind in enumerate(kinds, 2):
        if len(kept) == count:
            break
        kept += [line] * (kind == "kept")
        bad += [line] * (kind not in ("kept", "dropped"))
    lines = (LINES[kind].format(line) for line, kind in enumerate(kinds, 2))
    options = {"bad_records": "skip", "rejects": "bad.jsonl"} if skips else {}
    data = kf.read(save("in.csv", "\n".join(["line,n", *lines, ""])), **options)
    data = data.filter((lambda row: int(row["n"]) > 1) if in_python else "n > 1").limit(count)
    if bad and not skips:
        with pytest.raises(kf.KeyfoldError, match=rf"in\.csv, line {bad[0]}:"):
            data.collect(split_size=split_size, engine="inline")
        return
    assert data.collect(split_size=split_size, engine="inline")["line"].to_list() == kept
    if skips:
        rejects = map(json.loads, Path("bad.jsonl").read_text().splitlines())
        assert [reject["line"] for reject in rejects] == bad


@pytest.fixture
def tasks(results_of):
    """All that run, even those that the figures leave out."""
    from keyfold.runtime.task import Task

    return results_of(Task, "run")


@pytest.mark.parametrize(
    "job",
    [
        lambda: kf.read("in.csv").limit(3).write("out.csv", split_size="1KB"),
        lambda: kf.read("in.csv").filter("n > 5").limit(3).write("out.csv", split_size="1KB"),
        lambda: kf.read("in.csv", types={"n": "int"}).limit(3).collect(split_size="1KB"),
        lambda: kf.read("in.parquet").limit(3).collect(split_size="1KB"),
        lambda: kf.read("in.csv").union(kf.read("in.csv")).limit(3).write("-", split_size="1KB"),
    ],
)
def test_reading_stops(tasks, job):
    table = pl.DataFrame({"n": range(50_000)})
    table.write_csv("in.csv")
    table.write_parquet("in.parquet", row_group_size=200)
    job()
    assert sum(outcome.metrics["records_read"] for outcome in tasks) < 5000


@pytest.mark.parametrize("split_size", [10, None])
@pytest.mark.parametrize(("late", "first"), [("2.5", 1.0), ("007", "1"), ("3,3", 1)])
def test_the_whole_column_decides_its_type(save, split_size, late, first):
    data = kf.read(save("in.csv", "n\n" + "1\n" * 50 + f"{late}\n"))
    assert repr(data.limit(1).collect(split_size=split_size).rows()) == repr([(first,)])


def test_a_bad_line_of_json_beyond_the_limit_is_no_error_if_the_fields_are_named(save):
    data = kf.read(save("in.jsonl", '{"a":1}\n{"b":2}\n{"a":\n')).select("a")
    assert data.limit(2).collect().rows() == [(1,), (None,)]
    with pytest.raises(kf.KeyfoldError, match="line 3"):
        data.limit(3).collect()


def test_a_function_is_called_only_on_the_records_that_are_needed():
    def noted(n):
        with open("calls", "a") as file:
            print(n, file=file)
        return {n}

    assert list(kf.from_data(range(1000)).map(noted).limit(3)) == [{0}, {1}, {2}]
    assert Path("calls").read_text() == "0\n1\n2\n"


def test_a_function_may_fail_beyond_the_limit():
    words = kf.from_data(["a b c", "d", None]).flat_map(lambda line: line.split())
    assert list(words.limit(4)) == ["a", "b", "c", "d"]
    assert list(words.limit(0)) == []
    with pytest.raises(kf.KeyfoldError, match="AttributeError"):
        list(words.limit(5))


def test_a_later_step_can_still_name_a_records_line(save):
    data = kf.read(save("in.csv", "n\n1\nx\ny\n"))
    assert data.limit(1).summarize(total=kf.sum("n")).collect().item() == 1
    with pytest.raises(kf.KeyfoldError, match=r"in\.csv, line 3"):
        data.limit(2).summarize(total=kf.sum("n")).collect()


@pytest.mark.parametrize("strategy", ["replicated", "repartition"])
def test_after_a_join_the_first_records_are_those_with_the_least_text(strategy):
    keys = kf.from_data({"k": [3, 1, 4, 2]})
    joined = keys.join(keys, on="k", strategy=strategy)
    assert list(joined.limit(2)) == [{"k": 1}, {"k": 2}]
    assert list(joined.map(lambda row: (row["k"],)).limit(2)) == [(1,), (2,)]
