import gc
import json
import math
import sys
import tracemalloc
from collections import UserString, namedtuple
from datetime import date
from enum import IntEnum
from itertools import chain
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf
from keyfold.compat.mrjob.serialization import AS_JSON
from keyfold.udf import folding
from keyfold.udf.collector import collect, in_batches
from keyfold.udf.columnar import Pairs
from keyfold.udf.groups import ColumnGroups, ObjectGroups
from keyfold.udf.pairs import PairStream
from keyfold.udf.serialization import AS_OBJECTS

pytestmark = pytest.mark.usefixtures("with_kernel")

Point = namedtuple("Point", "x y")
Level = IntEnum("Level", "LOW HIGH")


class Text(str):
    def __repr__(self):
        return f"Text({str(self)!r})"


def some(*values):
    return st.sampled_from(values)


TEXTS = some("", "a", "b", "a\0", "é", "\U0010ffff", "x" * 14, "x" * 15, "x" * 16, "x" * 1000)
INTEGERS = some(0, 1, -1, 254, 255, 2**53 + 1, 2**63 - 1, -(2**63))
FLOATS = some(0.0, 1.0, -1.5, 0.25, 2.0**60)
ODD_FLOATS = some(-0.0, math.nan, math.inf, -math.inf)
ODD_JSON = ODD_FLOATS | some(2**63, -(2**70), "\ud800", "x" * 1001, Text("a"), Level.LOW, (), [])
ODD_JSON |= some(Point(1, "a"), (1, "a"), True, 1, 1.0, None, "a", (1,) * 70)
ODD = ODD_JSON | some(b"a", date(2025, 1, 2), frozenset([1]))


def layouts(scalars, containers):
    """Each is a strategy of things that are laid out alike."""
    leaves = some(st.none(), *scalars, *(each | st.none() for each in scalars))

    def holding(parts):
        def container(kind, items):
            return st.tuples(*items).map(kind)

        return st.builds(container, some(*containers), st.lists(parts, min_size=1, max_size=3))

    return st.recursive(leaves, holding, max_leaves=4)


KEYS = layouts([TEXTS, INTEGERS, FLOATS, st.booleans()], [tuple])
VALUES = layouts([TEXTS, INTEGERS, FLOATS | ODD_FLOATS, st.booleans()], [tuple, list])


@st.composite
def plain_pairs(draw):
    return draw(st.lists(st.tuples(draw(KEYS), draw(VALUES)), min_size=1, max_size=12))


@st.composite
def any_pairs(draw, odd):
    pairs = draw(plain_pairs())
    keys = odd.filter(lambda key: key != []) | some(*(key for key, _ in pairs))
    values = odd | some({"a": 1}, {"a": [1]}, {1: 2}, *(value for _, value in pairs))
    for pair in draw(st.lists(st.tuples(keys, values), max_size=3)):
        pairs.insert(draw(st.integers(0, len(pairs))), draw(some(pair, list(pair))))
    return pairs


def collected(pairs, serialization=AS_OBJECTS, memory_budget=2**30):
    task = SimpleNamespace(memory_budget=memory_budget)
    context = SimpleNamespace(settings=task, require_process=lambda: None)
    return list(collect([PairStream(pairs)], serialization, context))


def spelled(batches):
    """`repr` tells 1 from 1.0 and True, a tuple from a list, and a subclass from its base."""
    return repr([(key, list(values)) for batch in batches for key, values in batch.groups()])


def in_a_dict(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return list(groups.items())


def through_json(pairs):
    groups = in_a_dict((json.dumps(key), json.loads(json.dumps(value))) for key, value in pairs)
    return [(json.loads(key), values) for key, values in groups]


LOOPS = [(AS_OBJECTS, in_a_dict, ODD), (AS_JSON, through_json, ODD_JSON)]


@pytest.mark.parametrize(("serialization", "loop", "odd"), LOOPS, ids=["objects", "json"])
@given(data=st.data())
def test_pairs_are_grouped_as_by_a_plain_loop(serialization, loop, odd, monkeypatch, data):
    plain, mixed = data.draw(plain_pairs()), data.draw(any_pairs(odd))
    (unboxed,) = collected(plain, serialization)
    assert isinstance(unboxed, ColumnGroups)
    assert spelled([unboxed]) == repr(loop(plain))
    assert spelled(collected(mixed, serialization)) == repr(loop(mixed))
    listed = repr(serialization.listed(mixed))
    with monkeypatch.context() as patch:
        patch.setenv("KEYFOLD_KERNEL", "0")
        assert spelled(collected(mixed, serialization)) == repr(loop(mixed))
        assert repr(serialization.listed(mixed)) == listed


def gather(key, values):
    yield key, list(values)


def first_only(key, values):
    yield key, next(values)


def ends(key, values):
    values = list(values)
    yield key, (min(values), max(values), len(values))


def total(key, values):
    yield key, sum(values)


def outcome(job, **options):
    try:
        return repr(job.collect(engine="inline", **options).rows())
    except kf.KeyfoldError as error:
        return str(error)


@given(
    pairs=any_pairs(ODD)
    | st.lists(st.tuples(INTEGERS, FLOATS | ODD_FLOATS))
    | some(TEXTS, INTEGERS, st.booleans()).flatmap(lambda v: st.lists(st.tuples(TEXTS, v))),
    functions=some((gather, None), (first_only, first_only), (ends, None), (total, None)),
    split_size=some(16, 1000),
)
def test_a_job_gives_what_it_does_without_the_kernel(monkeypatch, pairs, functions, split_size):
    reducer, combiner = functions
    records = kf.from_data(range(len(pairs)))
    job = records.map_reduce(lambda n: iter([pairs[n]]), reducer, combiner=combiner)
    found = outcome(job, split_size=split_size, check=False)
    with monkeypatch.context() as patch:
        patch.setenv("KEYFOLD_KERNEL", "0")
        assert outcome(job, split_size=split_size, check=False) == found


def add_up(key, parts):
    whole = count = 0
    for part, size in parts:
        whole += part
        count += size
    yield key, (whole, count)


@pytest.mark.parametrize("compiles", [True, False])
def test_folds_run_as_columns_after_a_python_mapper(results_of, compiles):
    def mapper(n):
        yield str(divmod(n, 3)[1:]), (n / 2, 1)

    combined, reduced = results_of(folding, "combined"), results_of(folding, "reduced")
    job = kf.from_data(range(9)).map_reduce(mapper, add_up, combiner=add_up)
    found = job.collect(engine="inline", compile=compiles, check=False).rows()
    assert found == [("(0,)", (4.5, 3)), ("(1,)", (6.0, 3)), ("(2,)", (7.5, 3))]
    ran = [{result is not None for result in results} for results in (combined, reduced)]
    assert ran == [{True} if compiles else set()] * 2


def test_a_reducer_that_is_too_deep_to_compile_runs_as_python(keyfold, save):
    job = "def mapper(line): return iter([(int(line), 1)])\ndef reducer(n, _):\n if n < 0: pass\n"
    job += "".join(f" elif n == {n}: yield n, {-n}\n" for n in range(250))
    done = keyfold("run", save("job.py", job), save("in.txt", "249\n"), "--engine=inline")
    assert done.out == "key,value\n249,-249\n"


@pytest.mark.parametrize("size", [20_000, 20_001])
def test_no_column_is_made_of_a_large_table_for_a_reducer(results_of, size):
    def named(key, values):
        yield names.get(key, "?"), sum(values)

    names, reduced = dict.fromkeys(range(size), "name"), results_of(folding, "reduced")
    job = kf.from_data([7]).map_reduce(lambda n: iter([(n, 1)]), named)
    assert job.collect(engine="inline").rows() == [("name", 1)]
    assert any(result is not None for result in reduced) == (size == 20_000)


def test_a_python_mapper_runs_once_even_if_a_float_joins_its_integers():
    def mapper(n):
        sys.stdin.calls.append(n)
        yield "all", n or 0.5

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", SimpleNamespace(calls=(calls := [])))
        job = kf.from_data(range(8)[::-1]).map_reduce(mapper, total)
        assert job.collect(engine="inline", split_size=16).rows() == [("all", 28.5)]
    assert calls == list(range(8)[::-1])


@pytest.mark.parametrize("reducer", [total, ends, gather])
@pytest.mark.parametrize("last", [127, 128, -129])
def test_small_integers_are_shuffled_as_bytes_and_come_back_whole(results_of, reducer, last):
    numbers, stats = [-128] + [127] * 4000 + [last], {}
    job = kf.from_data(numbers).map_reduce(lambda n: iter([("all", n)]), reducer)
    reduced = results_of(folding, "reduced")
    assert job.collect(engine="inline", stats=stats).rows() == list(reducer("all", numbers))
    assert stats["bytes_shuffled"] < 4 * len(numbers)
    assert {result is not None for result in reduced} == {reducer is not gather}


def test_a_list_is_taken_as_it_was_when_yielded():
    def pairs(*first):
        yield from first
        yield "a", (shared := [0, 0])
        shared[0] = 1
        yield "a", shared
        shared[1] = 2

    assert spelled(collected(pairs())) == "[('a', [[0, 0], [1, 0]])]"
    assert spelled(collected(pairs(("a", b"")))) == "[('a', [b'', [0, 0], [1, 0]])]"


NESTED = st.recursive(
    st.none() | st.booleans() | TEXTS | INTEGERS | FLOATS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, min_size=1, max_size=2).map(tuple)
        | st.dictionaries(some("", "a", "b", "\0"), inner, max_size=2)
        | st.lists(INTEGERS, min_size=1, max_size=1).map(lambda one: one * 300)
    ),
    max_leaves=5,
)


@given(st.lists(st.tuples(TEXTS | st.tuples(TEXTS, INTEGERS), NESTED), min_size=1, max_size=6))
def test_lists_dicts_and_mixed_types_become_columns(pairs):
    for serialization, loop, _ in LOOPS:
        (unboxed,) = collected(pairs, serialization)
        assert isinstance(unboxed, ColumnGroups)
        assert spelled([unboxed]) == repr(loop(pairs))


@given(st.lists(st.tuples(NESTED, NESTED | ODD_JSON), min_size=1, max_size=6))
def test_the_next_step_gets_what_json_gives_back(pairs):
    task = SimpleNamespace(memory_budget=2**30)
    context = SimpleNamespace(settings=task, require_process=lambda: None)
    batches = list(in_batches([PairStream(pairs)], AS_JSON, context))
    assert repr(list(map(list, chain(*batches)))) == repr(json.loads(json.dumps(pairs)))
    (plain,) = in_batches([PairStream([(key, key) for key, _ in pairs])], AS_JSON, context)
    assert isinstance(plain, Pairs)


def test_a_late_pair_of_another_type_keeps_its_place():
    pairs = [(1, n) for n in range(10_000)] + [(1.0, "odd"), (True, 5)]
    assert list(map(type, collected(pairs))) == [ColumnGroups, ObjectGroups]
    job = kf.from_data([0]).map_reduce(lambda _: iter(pairs), gather)
    assert repr(list(job)) == repr(in_a_dict(pairs))


@pytest.mark.parametrize("switch", ["0", "1"])
def test_a_key_that_equals_an_earlier_one_joins_it(monkeypatch, switch):
    monkeypatch.setenv("KEYFOLD_KERNEL", switch)
    assert spelled(collected([("a", 1), (UserString("a"), 2)])) == "[('a', [1, 2])]"


def test_the_bytes_of_text_count_toward_the_budget():
    pairs = [(n % 2, f"{n:900}") for n in range(4000)]
    batches = collected(pairs, memory_budget=500_000)
    assert max(map(len, batches)) * 900 < 3 * 500_000
    assert in_a_dict(chain.from_iterable(batches)) == in_a_dict(pairs)


@pytest.mark.parametrize("bad", ["1 / 0", "(line, 1, 2)", "([line], 1)"])
@pytest.mark.parametrize("policy", ["fail", "skip"])
def test_a_failure_is_worded_as_without_the_kernel(same_without_kernel, save, bad, policy):
    def mapper(line):
        yield eval(bad) if line == "c" else (line, 1)

    lines = kf.read(save("in.txt", "a\nb\nc\nd\n"), bad_records=policy)
    seen = same_without_kernel(lines.map_reduce(mapper, total), engine="inline")
    assert "line 3" in str(seen)
    assert "udf" not in str(seen)


@pytest.mark.parametrize("serialization", [AS_OBJECTS, AS_JSON], ids=["objects", "json"])
def test_no_reference_is_leaked(serialization):
    from keyfold._kernel import rows_as_dicts

    text, number, fraction = "é" * int("20"), int("1000"), float("0.5")
    held = [text, number, fraction, (text, number), [fraction, number], {text: number}, 2**number]
    held += [text + "\ud800", Point(text, number)]

    def failing(pairs):
        yield from pairs
        raise ValueError(held)

    def run():
        for value in held:
            pairs = [(held[3], value), [held[3], value], (fraction, value), (held[-1], value)]
            for count in 2, 4:
                collected(pairs[:count], serialization)
                serialization.listed(pairs[:count])
                with pytest.raises(ValueError, match="1000"):
                    collected(failing(pairs[:count]), serialization)
        rows_as_dicts([(text, held)], len(held))

    def counts():
        gc.collect()
        return list(map(sys.getrefcount, held))

    run()
    before = counts()
    tracemalloc.start()
    try:
        for _ in range(3):
            many = [(f"{n}", [n, n / 2]) for n in range(2000)]
            collected([*many, (b"" if serialization is AS_OBJECTS else 0, 0)], serialization)
            serialization.listed(many)
        del many
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 20_000
    finally:
        tracemalloc.stop()
    run()
    assert counts() == before


def test_large_objects_fill_a_batch_sooner():
    def batches(size):
        pairs = ((n % 10, {n + k for k in range(size)}) for n in range(30_000))
        return len(collected(pairs, memory_budget=8 * 2**20))

    assert batches(1) == 1 < batches(20)
