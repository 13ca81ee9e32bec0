import re
import threading
from collections import defaultdict
from dataclasses import dataclass

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import runs

import keyfold as kf

texts = st.lists(st.text("abc ", max_size=8), max_size=12)


def words(line):
    for word in line.split():
        yield word, (len(line), 1)


def add_up(word, parts):
    yield word, tuple(map(sum, zip(*parts, strict=True)))


def gather(key, values):
    yield key, list(values)


def plain_loop(records, mapper, reducer):
    groups = defaultdict(list)
    for record in records:
        for key, value in mapper(record):
            groups[key].append(value)
    return [pair for key in sorted(groups) for pair in reducer(key, iter(groups[key]))]


@pytest.fixture
def lines(save):
    return lambda texts: kf.read(save("in.txt", "".join(f"{text}\n" for text in texts)))


@given(texts=texts, run=runs)
def test_a_job_equals_a_plain_loop(lines, texts, run):
    found = lines(texts).map_reduce(words, add_up, combiner=add_up).collect(engine="inline", **run)
    assert found.rows() == plain_loop(texts, words, add_up)


@given(texts=texts, run=runs)
def test_values_arrive_in_input_order_through_several_steps(lines, texts, run):
    def by_count(pair):
        yield len(pair[1]), pair

    job = lines(texts).map_reduce(words, gather).map_reduce(by_count, gather)
    expected = plain_loop(plain_loop(texts, words, gather), by_count, gather)
    assert job.collect(engine="inline", **run).rows() == expected


@given(texts=texts, run=runs)
def test_a_map_only_job_keeps_input_order_and_shuffles_nothing(lines, texts, run):
    stats = {}
    found = lines(texts).map_reduce(words).collect(engine="inline", stats=stats, **run)
    assert found.rows() == [pair for text in texts for pair in words(text)]
    assert stats["records_shuffled"] == 0


def test_a_mutable_value_is_taken_as_it_was_when_yielded():
    def mapper(_):
        seen = []
        for n in range(2):
            seen.append(n)
            yield "bare", seen
            yield "inside", (seen,)

    found = dict(kf.from_data([0]).map_reduce(mapper, gather))
    assert found == {"bare": [[0], [0, 1]], "inside": [([0],), ([0, 1],)]}


def test_values_are_unchanged_by_the_trip():
    @dataclass
    class Point:
        x: int

    values = [1, 1.0, True, None, (1, 2), {3}, 2**80, b"\xff", "\ud800", Point(1)]
    job = kf.from_data(range(10)).map_reduce(
        lambda n: [(n, values[n])], lambda n, found: [(n, next(found))]
    )
    column = job.collect(engine="inline")["value"]
    assert column.dtype == pl.Object
    assert list(map(repr, column)) == [repr(value) for _, value in job] == list(map(repr, values))


def test_a_row_mapper_never_sees_a_guessed_type(save):
    def mapper(row):
        kf.increment(type(row["x"]).__name__)

    stats = {}
    data = kf.read(save("in.csv", "x\n" + "1\n" * 20 + "2.5\n"))
    data.map_reduce(mapper).collect(engine="inline", stats=stats)
    assert stats["counters"] == {"float": 21}


def test_a_job_feeds_a_summary_and_a_summary_feeds_a_job():
    sums = kf.from_data(range(10)).map_reduce(lambda n: [(n % 2, n)])
    sums = sums.summarize(by="key", total=kf.sum("value"))
    assert list(sums.map_reduce(lambda row: [(row["total"], row["key"])])) == [(20, 0), (25, 1)]


def test_side_files_are_found_by_base_name(save):
    def mapper(n):
        yield n, kf.side_file("s.txt").read_text()

    data = kf.from_data([1])
    assert list(data.map_reduce(mapper, files=save("far/s.txt", "hi"))) == [(1, "hi")]
    with pytest.raises(kf.KeyfoldError, match="no side file"):
        list(data.map_reduce(mapper))


@pytest.mark.parametrize("reducer", [None, gather])
@pytest.mark.parametrize("result", [("k", 1), ["ab"], [1], [(1, 2, 3)], [{1, 2}], "ab", 5])
def test_what_is_no_pair_is_refused(lines, result, reducer):
    with pytest.raises(kf.KeyfoldError, match=r"(?s)The mapper .*line 1.*yield key, value"):
        lines(["x"]).map_reduce(lambda line: result, reducer).collect()


def test_a_failing_mapper_shows_its_own_frames_and_the_record(lines):
    def mapper(line):
        yield line, 1 / int(line)

    with pytest.raises(kf.KeyfoldError) as caught:
        lines("1234567809").map_reduce(mapper, gather).collect(engine="inline")
    message = str(caught.value)
    assert "in.txt, line 9: 0" in message
    assert "1 / int(line)" in message
    assert message.count('File "') == 1


@pytest.mark.parametrize("role", ["combiner", "reducer"])
def test_a_failing_reducer_or_combiner_names_the_key(role):
    functions = {"reducer": gather} | {role: lambda key, values: [(key, 1 / (key - 2))]}
    with pytest.raises(kf.KeyfoldError, match=rf"{role} raised ZeroDivisionError.\s+on the key 2"):
        kf.from_data(range(4)).map_reduce(lambda n: [(n, n)], **functions).collect(check=False)


def test_unfit_functions_are_refused_before_the_start():
    data, lock = kf.from_data([1]), threading.Lock()
    with pytest.raises(kf.KeyfoldError, match=r"function of \(record\)"):
        data.map_reduce(lambda key, value: [])
    with pytest.raises(kf.KeyfoldError, match="can't be sent to workers"):
        data.map_reduce(lambda n: [(n, lock.locked())]).collect()


@given(numbers=st.lists(st.integers(0, 99), max_size=60), run=runs)
def test_order_by_sorts_each_keys_values_and_ties_keep_their_order(numbers, run):
    def mapper(n):
        yield n > 90, n

    job = kf.from_data(numbers).map_reduce(mapper, gather, order_by=lambda n: -(n % 5))
    expected = plain_loop(sorted(numbers, key=lambda n: -(n % 5)), mapper, gather)
    assert job.collect(engine="inline", **run).rows() == expected


def test_an_object_inside_a_tuple_is_taken_as_it_was_too():
    class Box:
        n = 0

    def mapper(_):
        box = Box()
        for box.n in 1, 2:
            yield 0, (box,)

    job = kf.from_data([0]).map_reduce(mapper, lambda k, boxes: [(k, [b.n for (b,) in boxes])])
    assert list(job) == [(0, [1, 2])]


@pytest.mark.parametrize("make", [lambda: re.match("", ""), lambda: (threading.Lock(), 1)])
def test_a_value_that_cannot_be_pickled_is_explained(make):
    with pytest.raises(kf.KeyfoldError, match="must be picklable"):
        kf.from_data([0]).map_reduce(lambda n: [(n, make())], gather).collect()


def test_later_steps_see_text_among_objects_as_text_and_never_rank_tuples_as_text():
    job = kf.from_data(["a", "b", 1]).map_reduce(lambda x: [(x, (5, x))])
    assert list(job.filter("key = 'a'")) == [("a", (5, "a"))]
    with pytest.raises(kf.KeyfoldError, match="can't be ranked"):
        job.top(by="value").collect()
