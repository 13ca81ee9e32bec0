import math
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keyfold as kf
from keyfold.udf.keys import encode_all, encode_column

numbers = st.one_of(
    st.booleans(),
    st.integers(),
    st.integers(2**53 - 2, 2**53 + 2),
    st.floats(allow_nan=False),
    st.fractions(),
)
comparable = st.sampled_from(
    [numbers, st.text(), st.binary(), st.dates(), st.datetimes(), st.times(), st.timedeltas()]
).flatmap(lambda kind: st.tuples(kind, kind) | st.tuples(*[st.lists(kind).map(tuple)] * 2))


@settings(max_examples=settings().max_examples * 10)
@given(comparable)
def test_encoded_keys_compare_as_python_compares_them(pair):
    (a, b), (a_bytes, b_bytes) = pair, encode_all(pair)
    assert (a_bytes < b_bytes, a_bytes == b_bytes) == (a < b, a == b)


def counted(keys, **run):
    job = kf.from_data(range(len(keys))).map_reduce(
        lambda index: [(keys[index], 1)], lambda key, ones: [(repr(key), sum(ones))]
    )
    return job.collect(engine="inline", **run).rows()


def test_equal_keys_are_one_and_the_first_stands_for_it():
    keys = [
        1.0,
        True,
        1,
        np.int8(1),
        Decimal(1),
        math.nan,
        float("nan"),
        (0, np.nan),
        (0.0, -np.nan),
    ]
    assert counted(keys, partitions=3) == [("1.0", 5), ("nan", 2), ("(0, nan)", 2)]


def test_mixed_types_sort_in_the_documented_order():
    noon = datetime(2020, 1, 1, 12)
    keys = [-1, math.nan, 1j, "", b"", date.max, noon, noon.replace(tzinfo=UTC), noon.time()]
    keys += [noon - noon, (), frozenset(), None]
    assert counted(keys[::-1], partitions=4) == [(repr(key), 1) for key in keys]


@pytest.mark.parametrize("key", [[1], {1}, (1, [2]), {"a": 1}, object()])
def test_anything_else_is_refused(key):
    with pytest.raises(kf.KeyfoldError, match="A key is None, a number"):
        counted([key])


@given(st.lists(st.integers(-(2**54), 2**54)) | st.lists(st.floats()))
def test_a_column_of_numbers_is_encoded_as_each_one_is(given_keys):
    for some in given_keys, [key for key in given_keys if abs(key) < 2**53]:
        if some:
            assert encode_column(pl.Series(some)).to_list() == encode_all(some)
