"""A job's pairs as columns, and on their way to other jobs."""

from collections import namedtuple
from datetime import date

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import keyfold as kf
from keyfold.udf import output, tables

Point = namedtuple("Point", "y x")
HOW = [{}, {"split_size": 1}]


def words(line):
    for word in line.split():
        yield (word, len(word)), {"n": 1, "parts": word.split("-")}


def job_of(pairs, **names):
    """Each pair can be in a split of its own."""
    return kf.from_data(range(len(pairs))).map_reduce(lambda n: [pairs[n]], **names)


def test_compiled_pairs_are_stored_in_columns(results_of):
    unpickled = results_of(output, "python_values")
    job = kf.from_data(["a b-c", "d"]).map_reduce(words)
    both = job.join(job.map_reduce(lambda pair: [pair]), on="key")
    expected = sorted((key, value, value) for key, value in words("a b-c d"))
    assert sorted(both.collect(engine="inline").rows()) == expected
    assert not unpickled
    assert sorted(both.collect(engine="inline", compile=False).rows()) == expected
    assert unpickled


@pytest.mark.parametrize("compile", [True, False])
def test_named_columns_are_rows_with_types(results_of, compile):
    from_objects = results_of(tables, "column_of")
    job = kf.from_data(["a b-c", "d"]).map_reduce(
        words, key_columns=["word", "size"], value_columns=["parts", "n"]
    )
    job.filter("size < 4 and word <> 'd'").write("out.parquet", engine="inline", compile=compile)
    assert duckdb.sql("from 'out.parquet'").fetchall() == [
        ("a", 1, ["a"], 1),
        ("b-c", 3, ["b", "c"], 1),
    ]
    assert bool(from_objects) != compile
    assert next(iter(job)) == {"word": "a", "size": 1, "parts": ["a"], "n": 1}
    assert dict(job.map_reduce(lambda row: [(row["word"], row["n"])]))["a"] == 1


@pytest.mark.parametrize("how", HOW)
@pytest.mark.parametrize(
    ("values", "names", "rows"),
    [
        ([(1, 2), [3, 4], {"y": 6, "x": 5, "z": 0}], ["x", "y"], [(1, 2), (3, 4), (5, 6)]),
        ([Point(y=2, x=1)], ["x", "y"], [(1, 2)]),
        ([Point(y=2, x=1)], ["a", "b"], [(2, 1)]),
        ([(1,), {"x": 2, "y": 0}, None], "x", [(1,), (2,), (None,)]),
        ([(1, 2), {"y": 0}, 3], "x", [((1, 2),), ({"y": 0},), (3,)]),
        ([[1], [], [2, 3]], "x", [([1],), ([],), ([2, 3],)]),
        ([0, 1.5, None], "x", [(0.0,), (1.5,), (None,)]),
        ([0, 1.5, "a"], "x", [(0,), (1.5,), ("a",)]),
        ([2**53 + 1, 1.5], "x", [(2**53 + 1,), (1.5,)]),
        ([(date(2025, 1, 2), None)], ["^x$", "*"], [(date(2025, 1, 2), None)]),
        ([], ["x", "y"], []),
    ],
)
def test_what_names_stand_for(values, names, rows, how):
    job = job_of([(0, value) for value in values], key_columns=[], value_columns=names)
    found = job.collect(engine="inline", **how)
    assert found.columns == list(names)
    assert repr(found.rows()) == repr(rows)


@pytest.mark.parametrize("how", HOW)
@pytest.mark.parametrize(
    ("value", "names", "complaint"),
    [
        ((1, 2, 3), ["x", "y"], r"value \(1, 2, 3\) of the key 'b' doesn't fit the columns x, y"),
        ("ab", ["x", "y"], "value 'ab' of the key 'b'"),
        (None, ["x", "y"], "value None of the key 'b'"),
        ({"x": 1}, ["x", "y"], "It has no field 'y'"),
        ({"y": 1}, "x", "a part of the value {'x': 1, 'y': 2}, but the whole value {'y': 1}"),
    ],
)
def test_a_value_of_the_wrong_shape_is_shown(value, names, complaint, how):
    job = job_of([("a", {"x": 1, "y": 2}), ("b", value)], value_columns=names)
    with pytest.raises(kf.KeyfoldError, match=complaint):
        job.collect(engine="inline", **how)


def test_a_compiled_key_of_the_wrong_shape_is_shown():
    job = kf.from_data(["ab"]).map_reduce(words, key_columns=["a", "b", "c"])
    with pytest.raises(kf.KeyfoldError, match=r"key \('ab', 2\) doesn't fit the columns a, b, c"):
        job.collect()


def test_wrong_names_show_at_the_call():
    with pytest.raises(kf.KeyfoldError, match="two columns named 'value'"):
        job_of([], key_columns="value")
    with pytest.raises(kf.KeyfoldError, match="at least one column"):
        job_of([], key_columns=[], value_columns=[])
    with pytest.raises(kf.KeyfoldError, match="`key_columns` takes column names"):
        job_of([], key_columns=2)


def test_flags_override_the_names_in_a_job_file(keyfold, save):
    job = "key_columns = 'a'\nvalue_columns = 'b', 'c'\ndef mapper(line):\n    yield line, (1, 2)\n"
    done = keyfold("run", save("job.py", job), "-", "--key-columns", "word", stdin=b"x\n")
    assert done.out == "word,b,c\nx,1,2\n"


def cyclic(*more):
    value = [*more]
    value.append(value)
    return value


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet", "out.txt", "out/"])
@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (cyclic, "contains itself"),
        (lambda: cyclic(date.min), "contains itself"),
        (lambda: 10**5000, "more than 4,300 digits"),
        (lambda: {"n": {10**5000}}, "more than 4,300 digits"),
        (object, "can't be written as JSON"),
    ],
)
def test_a_value_that_no_file_can_hold_is_shown_with_its_key(make, problem, name):
    job = kf.from_data(["fine", "culprit"]).map_reduce(lambda k: [(k, k == "fine" or make())])
    with pytest.raises(kf.KeyfoldError, match=f"(?s){problem}.*culprit"):
        job.write(name, engine="inline", split_size=1)
    assert name != "out/" or "result" in job.explain(engine="inline")


def test_objects_are_not_handed_to_arrow_as_addresses():
    found = job_of([(("a", 1), 2)]).collect()
    assert found.rows() == [(("a", 1), 2)]
    for convert in lambda frame: frame.to_arrow(), pa.table, lambda f: f.head().to_arrow():
        with pytest.raises(kf.KeyfoldError, match=r"(?s)'key', such as \('a', 1\).*key_columns"):
            convert(found)
    assert found.select("value").to_arrow().to_pylist() == [{"value": 2}]
    assert found.to_pandas()["key"][0] == ("a", 1)
    assert type(job_of([("a", 2)]).collect()) is pl.DataFrame
