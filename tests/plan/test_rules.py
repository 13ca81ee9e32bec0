"""What each rule does to a plan. The random pipelines show that none changes an answer."""

from pathlib import Path

import polars as pl
import pytest

import keyfold as kf
from keyfold.options import RunOptions
from keyfold.patterns.resolving import resolve
from keyfold.plan import nodes, rules
from keyfold.plan.node import walk
from keyfold.plan.python_nodes import MapReduce
from keyfold.plan.views import with_views
from keyfold.running import running
from keyfold.types.views import Form


def rewritten(data, rule, kind=nodes.Scan):
    """The nodes of a kind, before the rule and after it."""
    with running(RunOptions()) as driver:
        plan = resolve(data._plan, driver)
    plan = with_views(plan, set(plan.columns.views(Form.WRITTEN)))
    return [[n for n in walk(each) if isinstance(n, kind)] for each in (plan, rule(plan))]


@pytest.fixture
def wide(save):
    return kf.read(save("in.csv", "k,n,note\n" + f"a,1.5,{'x' * 200}\n" * 3))


def test_a_scan_takes_only_the_columns_that_are_needed(wide):
    (before,), (after,) = rewritten(wide.filter("k = 'a'").select("n"), rules.prune_columns)
    assert (before.read, after.read) == (None, {"k", "n"})


def test_a_compiled_mapper_gets_only_the_fields_that_it_looks_at(wide):
    def mapper(row):
        yield row["k"], 1

    _, (job,) = rewritten(wide.map_reduce(mapper), rules.prune_columns, MapReduce)
    assert [view.column for view in job.record] == ["k"]


def test_comparisons_go_down_to_parquet_but_not_to_text(wide):
    pl.DataFrame({"n": [1, 2]}).write_parquet("in.parquet")
    typed, text = (data.filter("n > 1") for data in (kf.read("in.parquet"), wide))
    (before,), (after,) = rewritten(typed, rules.push_down_conditions)
    assert not before.bounds
    assert pl.DataFrame({"n": [1, 2]}).filter(after.bounds).rows() == [(2,)]
    assert not rewritten(text, rules.push_down_conditions)[1][0].bounds


def test_columns_that_are_only_passed_on_are_parsed_late(wide):
    (before,), (after,) = rewritten(wide.filter("k = 'a'"), rules.parse_late)
    assert (before.late, after.late) == (set(), {"n", "note"})


def test_numbers_are_parsed_before_a_shuffle_unless_their_text_is_needed_too(wide):
    _, (early,) = rewritten(
        wide.distinct().summarize(s=kf.sum("n")), rules.parse_early, nodes.ParseEarly
    )
    assert early.names == ("n",)
    for data in wide.distinct().filter("n > 0"), wide.filter("k = 'a'").summarize(s=kf.sum("n")):
        assert rewritten(data, rules.parse_early, nodes.ParseEarly) == [[], []]


@pytest.mark.parametrize(
    ("kept", "dropped"),
    [
        ("1 2 NA", "3"),
        ("1 2 NA", "0.5"),
        ("1.0 2", "3"),
        ("1e2 2", "0.5"),
        ("1.5 inf", "3"),
        ("NA NA", "0.5"),
        (f"{2**53 + 1} 2", "0.5"),
        (f"{2**70} 2", "3"),
        ("007 010", "0.5"),
        ("007 010", "3"),
        ("1 2.5", "pending"),
    ],
)
@pytest.mark.parametrize("strategy", ["replicated", "repartition"])
def test_numbers_that_are_parsed_early_have_the_type_of_those_that_remain(
    save, kept, dropped, strategy
):
    def summary(data):
        result = data.summarize(s=kf.sum("n"), top=kf.max("n")).collect(split_size=6)
        return result.schema, result.rows()

    rows = "k,n\n" + "".join(f"a,{n}\n" for n in kept.split())
    data = kf.read(save("all.csv", f"{rows}b,{dropped}\n"))
    joined = data.join(kf.from_data({"k": ["a"]}), on="k", strategy=strategy)
    assert summary(joined) == summary(kf.read(save("kept.csv", rows)))


def test_numbers_take_no_more_room_in_a_shuffle_for_long_text(save):
    def shuffled(padding):
        data = kf.read(save("in.csv", "k,n\n" + "".join(f"{n},0.5{padding}\n" for n in range(99))))
        joined = data.join(kf.from_data({"k": range(99)}), on="k", strategy="repartition")
        total = joined.summarize(s=kf.sum("n")).collect(stats=(stats := {}))
        assert total.item() == 49.5
        return stats["bytes_shuffled"]

    assert shuffled("") == shuffled("0" * 30)


def test_a_scan_that_two_nodes_read_parses_nothing_late(wide):
    both = wide.filter("k = 'a'").join(wide, on="k")
    assert not rewritten(both, rules.parse_late)[1][0].late


def test_a_column_that_is_only_summed_is_parsed_as_floats(wide):
    (before,), (after,) = rewritten(wide.summarize(by="k", n=kf.sum("n")), rules.parse_numbers)
    assert (before.numbers, after.numbers) == (set(), {"n"})


def noting(n):
    with open("calls", "a") as calls:
        print(n, file=calls)
    yield n % 2, n


USES = {
    "itself": lambda job: job.join(job, on="key"),
    "its summary": lambda job: job.join(job.summarize(by="key", n=kf.count()), on="key"),
    "its overview": lambda job: job.join(job.summarize(by="key"), on="key"),
    "another job": lambda job: job.join(job.map_reduce(lambda pair: [pair]), on="key"),
}


@pytest.mark.parametrize("name", USES)
def test_a_job_that_is_joined_with_what_comes_of_it_runs_once(name):
    assert USES[name](kf.from_data(range(4)).map_reduce(noting)).collect().height >= 4
    assert sorted(Path("calls").read_text().split()) == ["0", "1", "2", "3"]


def test_without_the_rule_it_runs_for_each_use(monkeypatch):
    monkeypatch.setattr(rules, "RULES", ())
    USES["another job"](kf.from_data(range(4)).map_reduce(noting)).collect()
    assert len(Path("calls").read_text().split()) == 8
