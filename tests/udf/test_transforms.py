"""`map`, `flat_map` and `map_batches`, and mappers that follow other Python code."""

import inspect
import json
from collections import Counter
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import keyfold as kf

LINES = [f"user{n % 7} " + ",".join(["tea", "jam", "ale"][: n % 3 + 1]) for n in range(300)]
HOW = [{}, {"split_size": 1}]


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setenv("KEYFOLD_ENGINE", "inline")


def giving(records):
    """Each record can be in a split of its own."""
    return kf.from_data(range(len(records))).map(records.__getitem__)


def items(fields):
    for item in fields[1].split(","):
        yield {"who": fields[0], "item": item}


def counted(row):
    kf.increment("calls")
    return {"a": row["a"], "twice": row["a"] * 2}


@pytest.mark.parametrize(
    "function",
    [
        items,
        lambda f: [{"who": f[0], "item": i} for i in f[1].split(",")],
        lambda f: ({"who": f[0], "item": i} for i in f[1].split(",")),
    ],
)
@pytest.mark.parametrize("compile", [True, False])
def test_a_chain_gives_the_rows_of_a_plain_loop(save, function, compile):
    rows, stats = kf.read(save("a.txt", "\n".join(LINES))).map(str.split).flat_map(function), {}
    expected = [row for line in LINES for row in items(line.split())]
    assert rows.collect(compile=compile, stats=stats, split_size=2000).to_dicts() == expected
    least = 1 if inspect.isgenerator(function(["a", "b"])) and function is not items else 2
    assert least * len(LINES) * compile <= stats["records_compiled"] <= 2 * len(LINES) * compile
    assert stats["records_read"] == len(LINES)
    counts = rows.summarize(by="item", n=kf.count()).collect(compile=compile)
    assert dict(counts.rows()) == Counter(row["item"] for row in expected)


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
def test_a_function_of_rows_compiles_and_reads_only_its_fields(name):
    kf.from_data({"a": [1, 2], "b": ["x", "y"]}).write(name)
    doubled, stats = kf.read(name).map(lambda row: {"c": row["a"] * 2}), {}
    assert doubled.filter("c > 2").collect(stats=stats).to_dicts() == [{"c": 4}]
    assert stats["records_compiled"] == 2
    assert "the map function runs as columns" in (explained := doubled.explain())
    assert name != "in.csv" or "reads only a" in explained


@pytest.mark.parametrize("how", HOW)
@pytest.mark.parametrize(
    "records",
    [
        [{"a": 1}, {"b": "x", "a": 2.5}, {}, {"c": (1, 2)}],
        [{"a": 1}, {"a": 2.5}, {"a": "x"}],
        [{"a": []}, {"a": [1]}, {"a": None}],
        ["a", None, "b"],
        [1, 2.5],
        [("a", 1), ("b", (2, 3))],
        [("a", 1), ("b",), None, ("c", 2)],
        [{}, {}],
        [],
    ],
)
def test_records_make_the_table_that_from_data_makes(records, how):
    found, expected = giving(records).collect(**how), kf.from_data(records).collect()
    assert found.schema == expected.schema
    assert repr(found.rows()) == repr(expected.rows())
    assert list(giving(records)) == records


@pytest.mark.parametrize("how", HOW)
def test_rows_among_other_records_are_no_table_until_those_are_filtered(how):
    parsed = giving([{"a": 1}, None, {"a": 2}])
    with pytest.raises(kf.KeyfoldError, match=r"\{'a': 1\} is a row, and None is not"):
        parsed.collect(**how)
    assert parsed.filter(lambda row: row).collect(**how).rows() == [(1,), (2,)]
    with pytest.raises(kf.KeyfoldError, match=r"unlike 3 in \{3: 1\}"):
        giving([{3: 1}]).collect(**how)


@pytest.mark.parametrize("how", HOW)
def test_a_field_of_objects_can_be_missing(how):
    rows = giving([{"n": 1}, {"n": 2, "a": (1, 2)}, {"n": 3, "a": None}])
    assert rows.filter("a is null").collect(**how).rows() == [(1, None), (3, None)]
    assert rows.drop_missing("a").collect(**how).rows() == [(2, (1, 2))]


def test_no_records_have_every_column():
    nothing = kf.from_data([1]).flat_map(lambda n: None)
    assert nothing.filter("a > 1").summarize(by="b", n=kf.count()).collect().rows() == []
    assert nothing.map_batches(lambda frame: 1 / 0).collect().rows() == []


def test_lines_are_written_as_lines():
    kf.from_data(["a b"]).flat_map(str.split).map(str.upper).write("out.txt")
    assert Path("out.txt").read_text() == "A\nB\n"


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("function", [lambda line: line, lambda line: {"a": line}, len])
def test_flat_map_does_not_loop_over_one_record(function, compile):
    with pytest.raises(kf.KeyfoldError, match=r"flat_map function returned .* no list of records"):
        kf.from_data(["ab"]).flat_map(function).collect(compile=compile)


def test_wrong_functions_show_at_the_call():
    data = kf.from_data([1])
    with pytest.raises(kf.KeyfoldError, match="use flat_map"):
        data.map(items)
    for method in data.map, data.flat_map, data.map_batches:
        with pytest.raises(kf.KeyfoldError, match="must be a function of"):
            method("a + 1")


@pytest.mark.parametrize("compile", [True, False])
def test_a_record_on_which_a_function_fails_is_named_or_skipped(save, compile):
    name = save("in.txt", "1\nx\n0\n4\n")
    with pytest.raises(kf.KeyfoldError, match=r"map function raised ValueError.\n.*line 2: x"):
        kf.read(name).map(int).collect(compile=compile)
    numbers = kf.read(name, bad_records="skip", rejects="bad.jsonl").map(int)
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 2"):
        found = numbers.map(lambda n: {"n": 4 // n}).collect(compile=compile)
    assert found.rows() == [(4,), (1,)]
    assert len(Path("bad.jsonl").read_text().splitlines()) == 2


def test_a_function_runs_once_however_its_input_is_shared(save):
    rows = kf.read(save("in.csv", "a\n1\n2\n3\n")).filter("a > 1")
    mapped = rows.map(counted)
    for data in rows.join(mapped, on="a"), mapped.join(mapped.map(dict), on=["a", "twice"]):
        assert sorted(data.collect(stats=(stats := {})).rows()) == [(2, 4), (3, 6)]
        assert stats["counters"] == {"calls": 2}


def test_what_is_shared_with_a_function_is_counted_once(save):
    rows = kf.read(save("in.csv", "a\n1\n2,2\n3\n"), bad_records="skip")
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1 "):
        found = rows.join(rows.map(counted), on="a").collect(stats=(stats := {}))
    assert (sorted(found.rows()), stats["counters"]) == ([(1, 2), (3, 6)], {"calls": 2})


def noting(record):
    with open("calls", "a") as file:
        print(file=file)
    return {"n": int(record) % 2}


def test_a_checkpoint_saves_the_calls(save):
    data = kf.read(save("in.txt", "1\n2\n3\n")).map(noting).summarize(by="n", count=kf.count())
    for _ in range(2):
        assert data.collect(checkpoint="kept").rows() == [(0, 1), (1, 2)]
    assert Path("calls").read_text() == "\n" * 3


def test_an_output_that_exists_is_found_before_any_call(save):
    with pytest.raises(kf.KeyfoldError, match="exists"):
        kf.from_data([1]).map(noting).write(save("out.csv", ""))
    assert not Path("calls").exists()


def test_explain_and_check_call_a_function_only_on_the_first_records():
    data = kf.from_data(range(30_000)).map(lambda n: {"n": n, "m": 1 // (20_000 - n)})
    later = data.map_batches(lambda frame: frame).summarize(by="m", n=kf.count())
    explained = later.explain()
    assert "calls <lambda>() on each batch of rows" in explained
    assert "result" in explained
    assert "no combiner" in later.check()
    with pytest.raises(kf.KeyfoldError, match="no column 'x'"):
        data.select("x").explain()


@pytest.mark.parametrize("give", [lambda f: f, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pa.table])
def test_a_function_of_batches_agrees_with_duckdb(save, give):
    text = "id,x,note\n" + "".join(f"{n},{n % 9 or ''},n{n}\n" for n in range(200))
    data = kf.read(save("in.csv", text)).map_batches(
        lambda frame: give(frame.filter(pl.col("id") > 50).select("note", y=pl.col("x") / 2))
    )
    expected = duckdb.sql("select note, x / 2 from 'in.csv' where id > 50").fetchall()
    assert data.collect(split_size=300).rows() == expected


def test_types_widen_across_batches():
    def batches(*columns):
        tables = [pd.DataFrame(own) for own in columns]
        numbers = kf.from_data({"n": range(len(tables))})
        return numbers.map_batches(lambda frame: tables[frame.item()]).collect(split_size=1)

    found = batches({"a": [None]}, {"a": [1], "b": ["x"]}, {"a": [2.5]})
    assert found.to_dict(as_series=False) == {"a": [None, 1.0, 2.5], "b": [None, "x", None]}
    for other in "x", 0.5:
        with pytest.raises(kf.KeyfoldError, match="column 'a' as Int64 and"):
            batches({"a": [2**60 + 1]}, {"a": [other]})


def test_a_function_of_batches_that_fails():
    data = kf.from_data({"a": [1, 2]})
    with pytest.raises(kf.KeyfoldError, match=r"(?s)ColumnNotFoundError.*on a batch of "):
        data.map_batches(lambda frame: frame.select("b")).collect()
    with pytest.raises(kf.KeyfoldError, match="returned no table: None"):
        data.map_batches(lambda frame: None).collect()


def words(line):
    for word in line.replace(",", " ").split():
        yield word, 1


def total(key, counts):
    yield key, sum(counts)


def by_length(pair):
    word, count = pair
    yield len(word), count


@pytest.mark.parametrize("combiner", [None, total])
def test_the_mapper_of_a_later_job_takes_columns(combiner):
    job = kf.from_data(LINES).map_reduce(words, total)
    chain, stats = job.map_reduce(by_length, total, combiner=combiner), {}
    every = [word for line in LINES for word, _ in words(line)]
    assert chain.collect(stats=stats).rows() == sorted(Counter(map(len, every)).items())
    assert stats["records_compiled"] == len(LINES) + len(set(every))
    assert chain.explain().count("mapper runs as columns") == 2


def test_a_later_mapper_takes_objects_from_a_function_that_runs_as_python():
    chain = kf.from_data(["[1]", "[2, 3]"]).map(lambda line: Counter(json.loads(line)).total)
    assert list(chain.map(lambda method: method())) == [1, 2]
    chain = kf.from_data([1]).map(lambda n: print(end="") or n).map(lambda n: n + 1)
    assert "the step before it gives Python objects" in chain.explain()


FIRSTS = [
    lambda n: n,
    lambda n: None if n % 5 == 0 else n,
    lambda n: n / 4 if n % 2 else str(n),
    lambda n: n * 2**56,
    lambda n: (n, n / 2),
    lambda n: [str(n), "x"],
    lambda n: f"{n} a b".split()[n % 4 :],
    lambda n: {"a": n, "b": (None, str(n))},
    lambda n: float("inf") if n == 7 else n / 1,
]
SECONDS = [
    lambda r: r,
    lambda r: r + r,
    lambda r: r is None,
    lambda r: (len(r), r),
    lambda r: r[0],
    lambda r: r["b"][1] + "!",
    lambda r: r - r == 0,
    lambda r: f"{r}",
]


@pytest.mark.parametrize("first", FIRSTS)
def test_compiling_a_chain_changes_no_result_and_no_error(first):
    def outcome(data, compile):
        try:
            return repr(data.collect(compile=compile).to_dict(as_series=False))
        except kf.KeyfoldError as error:
            return str(error)

    for second in SECONDS:
        data = kf.from_data(range(150)).map(first).map(second)
        assert outcome(data, True) == outcome(data, False)
