"""A compiled `json.loads` must give what Python's gives, with the kernel and without."""

import json

import pytest

import keyfold as kf
from keyfold.compiler import loading

USUAL = [
    '{"a":{"b":{"c":{"d":{"é":1}}}},"v":"x"}',
    ' { "v" : 7 , "a.b" : 2 } ',
    r'{"v":2.5,"a":{"b":{"c":{"d":{"\u00e9":-0}}}}}',
    '{"v":["p","q"],"a":{}}',
    '{"v":null}',
    '{"v":true}',
    '{"v":{"w":1}}',
    "{}",
]
ODD_VALUES = ["NaN", "-Infinity", "1e999", "-0.0", "1.0", str(2**63), str(-(2**63)), "{}", "[]"]
ODD_VALUES += ['["p",null]', '["p",1]', r'"\ud83d"', r'"\ud83d\ude42\u0000"', "01", '"\t"', "[1"]
ODD_VALUES += ['1,"v":"last"', '1,"a":{"b":{}},"a":{}', '1,"other":NaN', "1" * 5000, "\f1"]
ODD = [*(f'{{"v":{value}}}' for value in ODD_VALUES), "", " ", "[1]", "{}x", "\ufeff{}"]


def fields(line):
    try:
        record = json.loads(line)
        yield "has", "v" in record
        yield "deep", record["a"]["b"]["c"]["d"]["é"]
    except KeyError:
        yield "lacks", 1
    except (ValueError, TypeError):
        yield "bad", line


def values(line):
    try:
        value = json.loads(line).get("v", "absent")
    except (ValueError, AttributeError):
        return
    if isinstance(value, dict):
        yield "filled", bool(value)
    else:
        yield "value", value


def inside(line):
    """Its texts have line ends, which JSON allows only between values."""
    try:
        yield "has", "v" in json.loads(line.replace(" ", "\n").replace("\t", "\r"))
    except ValueError:
        yield "bad", line


@pytest.mark.parametrize("switch", ["0", "1"])
@pytest.mark.parametrize("mapper", [fields, values, inside])
def test_it_equals_the_json_module(with_kernel, save, monkeypatch, results_of, mapper, switch):
    monkeypatch.setenv("KEYFOLD_KERNEL", switch)
    lines, stats, scans = USUAL * 20 + ODD, {}, results_of(loading, "load_lines")
    job = kf.read(save("in.txt", "\n".join(lines))).map_reduce(mapper)
    found = job.collect(stats=stats, engine="inline", split_size="1MB")
    assert stats["records_compiled"] >= len(USUAL) * 20
    assert any(scan is not None for scan in scans) == (switch == "1")
    assert repr(found.rows()) == repr([pair for line in lines for pair in mapper(line)])
