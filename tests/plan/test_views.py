"""Each step sees only the records that the step before it gave, however steps are fused."""

import csv
from datetime import date
from pathlib import Path

import pytest

import keyfold as kf
from keyfold.options import STRATEGIES
from keyfold.runtime.scan import FileSplit

KEYS = kf.from_data({"k": ["a", "b"]})
BETWEEN = {
    "nothing": lambda data: data,
    "a Python filter": lambda data: data.filter(lambda row: True),
    "distinct": lambda data: data.distinct(),
    "sample": lambda data: data.sample(1),
    "top": lambda data: data.top(99, by="k"),
    "trace": lambda data: data.trace(id="k", having="k is not null"),
    "a second use": lambda data: data.join(data.select("k").distinct(), on="k"),
    "a join from the right": lambda data: KEYS.join(data, on="k", how="right"),
    **{s: lambda data, s=s: data.join(KEYS, on="k", strategy=s) for s in STRATEGIES[1:]},
}
between = pytest.mark.parametrize("between", BETWEEN.values(), ids=BETWEEN)


@between
def test_a_dropped_row_needs_no_number_no_date_and_no_declared_type(save, between):
    rows = "k,n,d,i\na,9,2025-01-05,1\nb,pending,Total,?\na,10,2025-01-06,1\n"
    kept = between(kf.read(save("in.csv", rows), types={"i": int}).select("k", "n", "d"))
    summary = kept.filter("k = 'a'").summarize(by=kf.month("d"), s=kf.sum("n"), m=kf.max("n"))
    assert summary.collect(split_size=20).rows() == [("2025-01", 19, 10)]
    declared = kf.read("in.csv", types={"i": int}).filter("k = 'a'").summarize(by="i", n=kf.count())
    assert declared.collect().rows() == [(1, 2)]


@between
def test_a_dropped_fraction_leaves_whole_numbers_exact(save, between):
    data = between(kf.read(save("in.csv", f"k,n\na,{2**53}\nb,0.5\na,1\n")))
    assert data.filter("k = 'a'").summarize(s=kf.sum("n")).collect().item() == 2**53 + 1


@between
def test_a_dropped_row_still_tells_the_day_from_the_month(save, between):
    data = between(kf.read(save("in.csv", "k,d\na,01/02/2025\na,3/2/2025\nb,25/02/2025\n")))
    summary = data.filter("k = 'a'").summarize(by=kf.month("d"), last=kf.max("d"))
    assert summary.collect(split_size=15).rows() == [("2025-02", date(2025, 2, 3))]


@between
def test_day_and_month_are_still_never_guessed(save, between):
    data = between(kf.read(save("in.csv", "k,d\na,01/02/2025\nb,03/02/2025\n")))
    with pytest.raises(kf.KeyfoldError, match="'01/02/2025', fit both day first and month first"):
        data.filter("k = 'a'").summarize(by=kf.month("d"), n=kf.count()).collect()


@between
def test_each_file_keeps_its_notation_of_numbers(save, between):
    save("in/1.csv", "k;n\na;1.234,5\nb;0,25\n")
    save("in/2.csv", "k,n\na,1.125\n")
    assert between(kf.read("in")).summarize(s=kf.sum("n")).collect().item() == 1235.875


DIRTY = "k,n\n" + "".join(f"a,{n}\n" for n in range(30)) + "a,1,2\nb,lots\na,30\nb,few\n"


@between
def test_a_bad_value_is_named_with_its_file_and_line(save, between):
    data = between(kf.read(save("in.csv", DIRTY.replace("a,1,2\n", "").replace("few", "1"))))
    with pytest.raises(kf.KeyfoldError, match=r"not a number.\n  in in.csv, line 32: b,lots\n"):
        data.summarize(s=kf.sum("n")).collect(split_size=50)


@between
@pytest.mark.parametrize("engine", ["local", "inline"])
def test_a_skipped_value_is_counted_once_and_kept_with_its_line(save, between, engine):
    data = kf.read(save("in.csv", DIRTY), bad_records="skip", rejects="bad.csv")
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 3 bad records"):
        total = between(data).summarize(s=kf.sum("n")).collect(split_size=50, engine=engine)
    assert total.item() == sum(range(31))
    kept = csv.DictReader(Path("bad.csv").read_text().splitlines())
    assert sorted((row["file"], row["line"], row["record"]) for row in kept) == [
        ("in.csv", "32", "a,1,2"),
        ("in.csv", "33", "b,lots"),
        ("in.csv", "35", "b,few"),
    ]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_after_a_join_each_column_keeps_its_inputs_options(save, strategy):
    lenient = kf.read(save("a.csv", "k,n\na,1\nb,x\n"), bad_records="skip")
    strict = kf.read(save("b.csv", "k,m,d\na,1,01.02.25\nb,y,02.02.25\n"), date_format="%d.%m.%y")
    joined = lenient.join(strict, on="k", strategy=strategy)
    with pytest.warns(kf.KeyfoldWarning, match="a.csv, line 3: b,x"):
        assert joined.summarize(s=kf.sum("n")).collect().item() == 1
    with pytest.raises(kf.KeyfoldError, match=r"b\.csv, line 3: b,y"):
        joined.summarize(s=kf.sum("m")).collect()
    assert joined.summarize(first=kf.min("d")).collect().item() == date(2025, 2, 1)


@between
def test_a_bad_record_before_an_overview_counts_once(save, between):
    data, stats = kf.read(save("in.csv", "k,n\na,1\nb,2,3\na,4\n"), bad_records="skip"), {}
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1 bad record"):
        overview = between(data).with_columns(m="n").select("n").summarize().collect(stats=stats)
    assert overview.rows() == [(2, 1, 2.5, 4)]
    assert stats["bad_records"] == 1


MADE = {
    "a computed column": lambda data: data.with_columns(d="substr(stamp, 2)"),
    "one after a join": lambda data: KEYS.join(data, on="k").with_columns(d="substr(stamp, 2)"),
    "a summary's key": lambda data: data.with_columns(d="substr(stamp, 2)").summarize(by="d"),
    "a job's key": lambda data: data.map_reduce(lambda row: [(row["stamp"][1:], 1)]).with_columns(
        d="key"
    ),
}


@pytest.mark.parametrize("made", MADE.values(), ids=MADE)
def test_the_date_format_holds_for_columns_that_are_made_later(save, made):
    data = kf.read(
        save("in.csv", "k,stamp\na,x01/02/2025\na,x03/02/2025\n"), date_format="%d/%m/%Y"
    )
    by_month = made(data).summarize(by=kf.month("d"), n=kf.count())
    assert by_month.collect().rows() == [("2025-02", 2)]


def day_first_and_other(save, last="05/06/2024", **other):
    europe = save("eu.csv", "id,land,at,d\n1,fr,1,25/01/2024\n2,de,1,\n")
    america = save("us.csv", f"id,shipped\n1,03/04/2024\n2,{last}\n")
    return kf.read(europe, date_format="%d/%m/%Y"), kf.read(america, **other)


def months(data):
    return data.summarize(by=kf.month("e"), n=kf.count()).collect()["month"].to_list()


@pytest.mark.parametrize(
    "value", ["trim(shipped)", "substr(shipped, at)", "case when land <> '' then trim(shipped) end"]
)
@pytest.mark.parametrize("other", [{"date_format": "%m/%d/%Y"}, {"last": "05/26/2024"}])
def test_a_computed_column_has_the_date_format_of_its_own_input(save, value, other):
    europe, america = day_first_and_other(save, **other)
    for joined in europe.join(america, on="id"), america.join(europe, on="id"):
        assert months(joined.with_columns(e=value)) == ["2024-03", "2024-05"]
        by_text = joined.with_columns(f=value).summarize(by="f", n=kf.count())
        assert months(by_text.with_columns(e="trim(f)")) == ["2024-03", "2024-05"]


def test_no_date_format_is_guessed_for_text_from_inputs_that_disagree(save):
    europe, america = day_first_and_other(save, date_format="%m/%d/%Y")
    joined = europe.join(america, on="id")
    assert months(joined.with_columns(e="coalesce(d, shipped)")) == ["2024-01", "2024-05"]
    with pytest.raises(kf.KeyfoldError, match="in 'e' is not a date"):
        months(joined.with_columns(e="coalesce(trim(d), trim(shipped))"))
    job = joined.map_reduce(lambda row: [("01/02/2024", 1)]).with_columns(e="key")
    with pytest.raises(kf.KeyfoldError, match="fit both day first and month first"):
        months(job)


def test_a_column_that_nothing_uses_is_never_computed(save):
    data = kf.read(save("in.csv", "k,n\na,pending\n")).with_columns(twice="n * 2")
    assert data.select("k").collect().rows() == [("a",)]


def test_a_reused_task_still_leads_to_the_right_line(save):
    """Its rows name the task that read them, which is another once a file comes before theirs."""
    save("in/b.csv", "k,n\na,1\nb,lots\n")
    total = kf.read("in").join(KEYS, on="k", strategy="repartition").summarize(s=kf.sum("n"))
    for _ in range(2):
        with pytest.raises(kf.KeyfoldError, match=r"b\.csv, line 3: b,lots"):
            total.collect(checkpoint="kept")
        save("in/a.csv", "k,n\na,2\na,3\n")


def test_a_mapper_names_and_skips_the_lines_of_a_file_that_is_used_twice(save):
    def joined(**options):
        data = kf.read(save("in.csv", "k,n\na,1\nb,0\n"), **options)
        inverses = data.map_reduce(lambda row: [(row["k"], 1 / row["n"])])
        return data.join(inverses, on={"k": "key"}).join(kf.read(save("k.csv", "k\na\n")), on="k")

    with pytest.raises(kf.KeyfoldError, match=r"ZeroDivisionError.\n  in in.csv, line 3: b,0"):
        joined().collect(split_size=4)
    with pytest.warns(kf.KeyfoldWarning, match="in.csv, line 3: b,0"):
        assert joined(bad_records="skip").collect().rows() == [("a", 1, 1.0)]


REPEATING = {
    "a join": lambda data: data.join(kf.from_data({"k": ["a", "b"] * 3}), on="k"),
    "two uses": lambda data: data.filter("n > 0").join(data.filter("n < 99"), on="k", how="semi"),
}


@pytest.mark.parametrize("repeating", REPEATING.values(), ids=REPEATING)
def test_a_bad_record_that_is_met_several_times_counts_once(save, repeating):
    data = kf.read(save("in.csv", DIRTY), bad_records="skip", rejects="bad.csv", max_bad=3)
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 3 bad records"):
        repeating(data).summarize(s=kf.sum("n")).collect(stats=(stats := {}), split_size=50)
    assert stats["bad_records"] == 3 == len(Path("bad.csv").read_text().splitlines()) - 1


@between
def test_a_skipped_value_has_no_say_in_its_columns_type(save, between):
    data = kf.read(save("in.csv", "k,n\na,1\nb,lots\n"), bad_records="skip")
    numbers = between(data).filter("n > 0").select("n")
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1"):
        assert numbers.collect().rows() == [(1,)]
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1"):
        assert numbers.summarize().collect().rows() == [(1, 1, 1, 1)]


@between
@pytest.mark.parametrize("split_size", [5, None])
def test_skipping_changes_a_type_only_if_a_value_is_skipped(save, between, split_size):
    def codes(last):
        data = kf.read(save("in.csv", f"k,zip\nb,007\na,10\na,{last}\n"), bad_records="skip")
        kept = between(data).filter("k = 'a'").filter("zip > 0")
        return sorted(kept.collect(split_size=split_size)["zip"])

    assert codes("9") == ["10", "9"]
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1"):
        assert codes("none given") == [10]


@between
@pytest.mark.parametrize("types", [{}, {"price": int}])
@pytest.mark.parametrize("split_size", [12, None])
@pytest.mark.filterwarnings("ignore:Skipped 1")
def test_a_skipped_record_changes_no_other_columns_type(save, between, types, split_size):
    def rows(bad_line):
        lines = "k,price,qty,size,zip\na,5,9,1,11\na,7,10,2,12\nb,1,2,3,007\n" + bad_line
        data = kf.read(save("in.csv", lines), bad_records="skip", types=types)
        kept = between(data).filter("k = 'a'").filter("price > 0").select("qty", "size", "zip")
        return repr(sorted(kept.collect(split_size=split_size).rows()))

    assert rows("a,oops,oops,1.5,13\n") == rows("") == "[(9, 1, '11'), (10, 2, '12')]"


@pytest.mark.filterwarnings("ignore:Skipped 1")
def test_types_are_the_same_whether_a_file_is_used_twice_or_read_twice(save):
    save("in.csv", "shop,price,qty\nA,5,9\nB,oops,oops\n")
    data, other = (kf.read("in.csv", bad_records="skip") for _ in range(2))
    for shops in data, other:
        joined = data.filter("price > 0").join(shops.select("shop").distinct(), on="shop")
        assert joined.collect().rows() == [("A", 5, 9)]


@between
@pytest.mark.filterwarnings("ignore:Skipped 1")
def test_json_strings_stay_text_beside_a_skipped_record(save, between):
    lines = '{"k": "a", "n": 1, "code": "10"}\n{"k": "b", "n": "lots", "code": "x"}\n'
    data = between(kf.read(save("in.jsonl", lines), bad_records="skip"))
    assert data.filter("n > 0").select("n", "code").collect().rows() == [(1, "10")]


def counted(row):
    kf.increment("calls")
    with open("calls", "a") as log:
        log.write("x")
    return True


def job_of(data):
    return data.map_reduce(lambda row: [(row["k"], 1)])


OVERVIEWS = {
    "of a top": lambda data: data.top(5, by="n").summarize(),
    "of a job and its input": lambda data: job_of(data).join(data, on={"key": "k"}).summarize(),
    "of two uses": lambda data: data.join(data.select("k"), on="k").summarize(by="k"),
    "of an overview": lambda data: data.top(5, by="n").summarize(by="k").summarize(),
    "beside its input": lambda data: job_of(data).summarize(by="key").join(data, on={"key": "k"}),
}


@pytest.mark.parametrize("name", OVERVIEWS)
def test_a_shared_step_before_an_overview_runs_and_counts_once(save, name):
    data = kf.read(save("in.csv", "k,n\na,1\nb,lots\nc,2\n"), bad_records="skip", max_bad=1)
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1 bad"):
        OVERVIEWS[name](data.filter("n > 0").filter(counted)).collect(
            stats=(stats := {}), engine="inline"
        )
    assert stats["counters"] == {"calls": 2}
    if name != "beside its input":  # whose other reader's needs aren't known when it looks
        assert Path("calls").read_text() == "xx"


def test_chained_overviews_read_their_input_no_more_often_than_one(save, monkeypatch):
    reads, read = [], FileSplit.read
    monkeypatch.setattr(FileSplit, "read", lambda *given: reads.append(1) or read(*given))
    data, counts = kf.read(save("in.csv", "k,n\na,1\na,3\n")), set()
    for n in range(4, 9):
        data = data.summarize(by="k").with_columns(n="max_n + 1").select("k", "n")
        reads.clear()
        assert data.collect(engine="inline").rows() == [("a", n)]
        counts.add(len(reads))
    assert len(counts) == 1


def test_a_bad_record_counts_once_beside_a_job_that_an_overview_follows(save):
    data = kf.read(save("in.csv", "k,n\na,1\nb,2,3\n"), bad_records="skip", max_bad=1)
    jobs = [data.map_reduce(lambda row: [(row["k"], row["n"])]) for _ in range(2)]
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1 bad"):
        overview = data.join(*jobs, on={"k": "key"}).summarize().collect()
    assert overview["count"].item() == 1
