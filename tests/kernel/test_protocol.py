"""The kernel reads and writes mrjob's JSON protocols as the `json` module does."""

import json
from collections import Counter

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from keyfold.compat.mrjob import bulk_lines
from keyfold.compat.mrjob.protocol import JSONProtocol, JSONValueProtocol
from keyfold.compat.text import LineBatch

pytestmark = pytest.mark.usefixtures("with_kernel")

PROTOCOLS = st.sampled_from([JSONProtocol(), JSONValueProtocol()])


def holding(scalars, keys):
    def containers(inner):
        lists = st.lists(inner, max_size=3)
        return lists | lists.map(tuple) | st.dictionaries(keys, inner, max_size=3)

    return st.recursive(st.none() | st.booleans() | st.text() | scalars, containers, max_leaves=5)


PLAIN = holding(
    st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False), st.text()
)
ODD = st.sampled_from(["\ud800", "\x7f", 2**64, 1e16, 1e-5, Counter("aab")])
ANY = holding(
    st.floats() | ODD, st.none() | st.booleans() | st.integers() | st.floats() | st.text()
)


def dumped(pairs, protocol):
    first = 0 if type(protocol) is JSONProtocol else 1
    return "".join("\t".join(map(json.dumps, pair[first:])) + "\n" for pair in pairs).encode()


@given(st.lists(st.tuples(ANY, ANY), max_size=4), PROTOCOLS)
def test_objects_are_written_alike(pairs, protocol):
    assert b"".join(bulk_lines.of_objects(pairs, protocol.write)) == dumped(pairs, protocol)


def test_what_json_cannot_hold_gets_its_error():
    (cycle := []).append(cycle)
    for value, error in ([b""], TypeError), ({(1,): 2}, TypeError), (cycle, ValueError):
        with pytest.raises(error):
            list(bulk_lines.of_objects([("a", value)], JSONProtocol().write))


@given(st.lists(st.tuples(PLAIN, PLAIN), min_size=1, max_size=4), PROTOCOLS)
def test_plain_lines_go_into_columns_and_back(pairs, protocol):
    data = dumped(pairs, protocol)
    columns = bulk_lines.in_columns(LineBatch(data), protocol.read)
    assert repr(list(columns)) == repr(list(map(protocol.read, data.splitlines())))
    assert b"".join(bulk_lines.of_columns(columns, protocol.write)) == data


PIECES = [*'[]{}:,"\t \\-1é', '"a"', "0", "1.5", "1e999", "NaN", "null", '"\\ud800"', "9" * 20]


@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), PROTOCOLS)
@example('1\t{"a": 1, "b": 2, "a": 3}', JSONProtocol())
@example("[1,\t2]\t3", JSONProtocol())
@example("-0\t" + json.dumps(list(range(300))), JSONProtocol())
@example("1\tNaN", JSONProtocol())
def test_any_line_is_read_alike_or_declined(line, protocol):
    if columns := bulk_lines.in_columns(LineBatch(line.encode() + b"\n"), protocol.read):
        assert repr(list(columns)) == repr([protocol.read(line.encode())])
