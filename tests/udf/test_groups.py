"""Pairs in columns go through the shuffle just as the same pairs do as objects."""

import json
from datetime import date
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keyfold.compat.mrjob.serialization import AS_JSON, as_json
from keyfold.compiler import layout
from keyfold.udf.columnar import Pairs
from keyfold.udf.groups import ColumnGroups, ObjectGroups, regroup
from keyfold.udf.serialization import AS_OBJECTS

SCALARS = st.sampled_from([None, True, 0, 1, 300, 1.0, 0.0, -0.0, 1e-7, "", "1", 'é"\n'])
TUPLES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, min_size=1, max_size=2).map(tuple), max_leaves=3
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, min_size=1, max_size=2).map(tuple)
        | st.dictionaries(st.sampled_from(["x", "é", 1]), inner, max_size=2)
    ),
    max_leaves=5,
)


def batches_of(keys):
    def pairs(some):
        return st.lists(st.tuples(st.sampled_from(some), VALUES), min_size=1, max_size=6)

    some = st.lists(keys, min_size=1, max_size=4)
    return some.flatmap(lambda own: st.lists(pairs(own), min_size=1, max_size=3))


def in_columns(pairs):
    keys, values = map(layout.inferred, zip(*pairs, strict=True))
    return None if keys is None or values is None else Pairs.of(keys, values)


def as_objects(pairs, how):
    groups = ObjectGroups(how)
    groups.add(pairs)
    return groups


def collected(pairs, how):
    columns = (given := in_columns(pairs)) and how.for_grouping(given)
    return ColumnGroups(how, columns) if columns else as_objects(pairs, how)


def shown(groups):
    return repr([(key, list(values)) for key, values in groups])


def shuffled(batches, how, fits):
    frame = pl.concat((batch.to_frame() for batch in batches), how="diagonal")
    keys = SimpleNamespace(
        fits=fits,
        frames=lambda: [frame],
        sorted_frames=lambda by: [frame.sort(by, maintain_order=True)],
    )
    return shown(regroup(keys, how))


@pytest.mark.parametrize(("how", "keys"), [(AS_OBJECTS, TUPLES), (AS_JSON, VALUES)])
@given(data=st.data(), fits=st.booleans())
def test_a_combiner_and_a_reducer_get_the_same_groups(how, keys, data, fits):
    batches = data.draw(batches_of(keys))
    ours, plain = ([each(pairs, how) for pairs in batches] for each in (collected, as_objects))
    assert shuffled(ours, how, fits) == shuffled(plain, how, fits)
    assert shown(ours[0].for_a_combiner()) == shown(plain[0].for_a_combiner())


@given(st.lists(VALUES | st.floats(allow_nan=False) | st.text(), min_size=1, max_size=6))
def test_columns_are_written_as_json_writes_their_values(values):
    if (pairs := in_columns([(0, v) for v in values])) and (pairs := AS_JSON.columns(pairs)):
        assert as_json(pairs.values).to_list() == list(map(json.dumps, values))
        assert repr([value for _, value in pairs]) == repr(json.loads(json.dumps(values)))


def test_the_usual_pairs_stay_in_columns():
    pairs = [("a", ("links", ["b"])), (("a", 1), ("rank", 0.3)), ("a", {"n": 1}), ("b", {2: 3})]
    assert isinstance(collected(pairs[:3], AS_JSON), ColumnGroups)
    assert isinstance(collected(pairs[3:], AS_JSON), ColumnGroups)
    assert isinstance(collected(pairs, AS_OBJECTS), ColumnGroups)


def test_what_is_an_error_is_left_to_python():
    assert AS_JSON.columns(in_columns([("a", [date.min])])) is None
    assert AS_OBJECTS.for_grouping(in_columns([(["a"], 1)])) is None
