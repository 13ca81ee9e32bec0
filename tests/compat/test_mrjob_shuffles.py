"""Pairs that skip their protocol's lines arrive as they would through them."""

import random
import sys
from datetime import date, datetime
from decimal import Decimal
from io import BytesIO

import polars as pl
import pytest

from keyfold.compat.mrjob import bulk_lines, imports, packed_pairs, sorted_values
from keyfold.mrjob import MRJob, StepFailedException, protocol
from keyfold.udf.columnar import Pairs
from keyfold.udf.listed_groups import ListedGroups

SHARED = "one object"
KEYS = ["a", "a b", "é", "", 1, 1.0, True, 10, None, (1, "a"), [1, "a"], ("x", "x")]
PLAIN = [-1, 10, 2, 2.5, 1e22, None, True, "é\t", SHARED, (1, SHARED), [SHARED] * 2, {"k": [1]}]
ODD = [2**70, b"\0", {3, 4}, "\ud800", {(1, 2): -0.0}, [[[[[[[[[[1]]]]]]]]]], bytes(3)]
OBJECTS = [Decimal("1.50"), Decimal("-NaN"), date(2020, 1, 2), datetime(2020, 1, 2), bytearray(1)]


@pytest.fixture
def output(monkeypatch):
    """Of a job, with its own internal protocol, or with a subclass of that, which gets lines."""

    def run(kind, lines, through_lines=False, **options):
        if through_lines:
            own = type("Own", (kind.INTERNAL_PROTOCOL,), {})
            monkeypatch.setattr(kind, "INTERNAL_PROTOCOL", own)
        usual = {"engine": "inline", "split_size": 2000, "compile": False}
        script = imports.ScriptRun(MRJob, usual | options)
        monkeypatch.setattr(imports, "installed", lambda: script)
        with kind(["-"]).sandbox(BytesIO("\n".join(lines).encode())).make_runner() as runner:
            runner.run()
            return b"".join(runner.cat_output())

    return run


def numbers(count):
    return [str(n) for n in random.Random(0).sample(range(10**6), count)]


def job_with(values, internal, keys=KEYS, combines=False, **members):
    def mapper(self, _, line):
        yield keys[int(line) % len(keys)], values[int(line) // 100 % len(values)]

    def reducer(self, key, values):
        yield key, list(values)

    members |= {"mapper": mapper, "reducer": reducer, "INTERNAL_PROTOCOL": internal}
    members |= {"combiner": reducer} if combines else {}
    return type("Job", (MRJob,), {"OUTPUT_PROTOCOL": protocol.ReprProtocol} | members)


@pytest.mark.parametrize("combines", [False, True])
@pytest.mark.parametrize(
    ("internal", "values"),
    [
        (protocol.PickleProtocol, PLAIN + ODD + OBJECTS),
        (protocol.PickleProtocol, OBJECTS[:2]),
        (protocol.ReprProtocol, PLAIN + ODD),
    ],
)
def test_packed_pairs(output, results_of, internal, values, combines):
    job, packed = job_with(values, internal, combines=combines), results_of(packed_pairs, "collect")
    # True and 1.0 are one key only if they meet in a reduce task. On 3.15, a cut falls between.
    options = {"partitions": 1} if sys.version_info >= (3, 15) else {}
    quickly, count = output(job, numbers(900), **options), len(packed)
    assert quickly == output(job, numbers(900), through_lines=True, **options)
    assert len(packed) == count > 1


@pytest.mark.parametrize("values", [PLAIN + OBJECTS, [SHARED], OBJECTS[:1]])
def test_a_pickle_of_the_values_shows_no_more_shared_objects(output, values):
    job = job_with(values, protocol.PickleProtocol, OUTPUT_PROTOCOL=protocol.PickleProtocol)
    assert output(job, numbers(200)) == output(job, numbers(200), through_lines=True)


@pytest.mark.parametrize(
    ("internal", "value", "words"),
    [
        (protocol.PickleProtocol, vars(int), "mapper of step 1 raised TypeE"),
        (protocol.ReprProtocol, [float("inf")], "reducer of step 1 raised ValueError"),
        (protocol.ReprProtocol, Decimal(1), "reducer of step 1 raised ValueError"),
    ],
    ids=["no pickle", "infinity", "no literal"],
)
def test_what_a_protocol_cannot_carry_still_fails(output, internal, value, words):
    job = job_with([value], internal)
    for through_lines in False, True:
        with pytest.raises(StepFailedException, match=words):
            output(job, ["1"], through_lines)


@pytest.mark.parametrize(
    ("keys", "values", "combines", "options"),
    [
        (KEYS, [*PLAIN, 2**70], False, {}),
        (KEYS, PLAIN, True, {"partitions": 1}),
        (["b", "a"], PLAIN, False, {"partitions": 2}),
        (["b", "a"], [(n, str(n)) for n in range(-20, 20)], False, {"memory": "100KB"}),
        ([None], [*PLAIN, 2**70], False, {"memory": "50KB"}),
    ],
)
def test_sorted_values(output, results_of, keys, values, combines, options):
    job = job_with(values, protocol.JSONProtocol, keys, combines, SORT_VALUES=True)
    tried, on_disk = (results_of(sorted_values, n) for n in ("in_columns", "_sorted_on_disk"))
    quickly = output(job, numbers(900), workers=1, **options)
    assert tried
    assert bool(on_disk) == ("memory" in options)
    assert quickly == output(job, numbers(900), through_lines=True)


class Ends(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        yield int(line) % 7, (int(line) % 300 - 20, line)

    def reducer(self, key, values):
        values = list(values)
        yield key, (values[0], values[-1], values[len(values) // 2])


def test_sorted_values_stay_in_columns_for_a_compiled_reducer(output, results_of):
    compiled = results_of(ListedGroups, "through")
    quickly = output(Ends, numbers(900), compile=True)
    assert compiled
    assert all(compiled)
    assert quickly == output(Ends, numbers(900), through_lines=True)


@pytest.mark.parametrize("kind", [protocol.TextProtocol, protocol.TextValueProtocol])
@pytest.mark.parametrize("keys", [["k", "", "é\t"], [None] * 3, ["k", None, ""], [1, 2, 3]])
@pytest.mark.parametrize("values", [['"a",\r', "", "é\n"], ["a", None, ""], [1, 2, 3]])
def test_text_is_written_from_columns_as_its_protocol_writes_it(kind, keys, values):
    write = kind().write
    lines = bulk_lines.of_columns(Pairs.of(pl.Series(keys), pl.Series(values)), write)
    has_plain_keys = kind is protocol.TextValueProtocol or keys[1:] in (["", "é\t"], [None] * 2)
    assert bool(lines) == (has_plain_keys and values[1] == "")
    if lines:
        expected = b"".join(write(*pair) + b"\n" for pair in zip(keys, values, strict=True))
        assert b"".join(lines) == expected
        assert b"".join(bulk_lines.of_objects(zip(keys, values, strict=True), write)) == expected
