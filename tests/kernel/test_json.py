"""The kernel's scan and survey of JSON Lines must give what the plain path gives."""

import json
import random
import struct

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import keyfold as kf
from keyfold.formats import json_kernel, jsonl
from keyfold.formats.json_decoding import record_of
from keyfold.formats.json_rows import JsonRows
from keyfold.formats.jsonl import JsonReader
from keyfold.types.json_types import MOST_FIELDS, Scalar, type_of, values_at

# Quarters add up without rounding, so the order of a sum doesn't show.
INTEGERS = ["0", "-0", "7", "-12", "12345678", "1700000000000"]
FRACTIONS = ["2.5", "-0.25", "1e3", "7.0", "75E-2", "-0.0", "1234567.250"]
LONG = ["9007199254740992", "9223372036854775807", "-9223372036854775808", "1" * 25, "9" * 45]
TEXTS = ['"a"', '"A"', '""', '"é"', r'"\u00e9"', '"日本🙂"', r'"\ud83d\ude42"', r'"a\"\\\/b"']
TEXTS += [r'"\b\f\n\r\t\u0000\u001f"', '"{[,:]}"', '"7"', '"NA"', f'"{"l" * 70}"']
LENIENT = ["NaN", "Infinity", "-Infinity", "1e999", r'"\ud83d"', r'"\ude42\ud83d\ud83d\ude42\n"']
PLAIN = [*INTEGERS, *FRACTIONS, *LONG, *TEXTS, "true", "false", "null"]
KEYS = ["a", "b", "a.b", "é", r"q\"\n", "", "^a$", "k" * 20, "c", "d", "e"]

ODD_VALUES = ["01", "1.", ".5", "+1", "1e", "-", "- 1", "-NaN", "nan", "tru", "nulll", "1 2", "'a'"]
ODD_VALUES += [r'"\x"', r'"\u12g4"', r'"\u+123"', '"\t"', '"a', '"\udcff"', "[1,]", "[,]", "[1}"]
ODD_VALUES += ["{1:2}", '{"a"}', '{"a":1,}', '{"a":1,"a":"x"}', r'{"a":1,"\u0061":[]}', "1" * 5000]
ODD_VALUES += [r'{"\ud800":1,"\ufffd":2,"\ud800":3}', "1e99999999999", "\r1", "\f1", *LENIENT]
ODD_VALUES += ["[" * depth + "]" * depth for depth in (99, 127, 128)]
ODD_LINES = ["", " \t", "\f", "[", "[1]", "7", "{}", "{", "{}{}", "{},", "\ufeff{}", "{}\r{}"]
ODD_LINES += ['{"x":1,"x":2}', '{"u":{"k":"a"},"u":{}}', '{"u":{"k":"a"},"u.k":null}', '{"x":\n1}']
ODD_LINES += ['{"u":{"k":"a"},"u.k":"b"}', r'{"\u0078":5}', '{"u":7,"x":"8"}', '{"x":1.5,"new":}']

fewer = settings(max_examples=settings().max_examples // 3)


def spaced(draw, opening, items, closing):
    gap = draw.choice(["", "", " ", " \t"])
    return opening + gap + f"{gap},{gap}".join(items) + gap + closing


def an_object(draw, fields):
    colon = draw.choice([":", ": ", " : "])
    return spaced(draw, "{", (f'"{key}"{colon}{value}' for key, value in fields), "}")


def any_value(draw, depth, plain=PLAIN):
    if not depth or draw.random() < 0.5:
        return draw.choice(plain)
    values = [any_value(draw, depth - 1, plain) for _ in range(draw.randrange(4))]
    if draw.random() < 0.5:
        return spaced(draw, "[", values, "]")
    return an_object(draw, zip(draw.sample(KEYS, len(values)), values, strict=True))


def events(draw, count, numbers):
    """The first has every field. The others have some, in any order."""
    for number in range(count):
        points = [an_object(draw, [(draw.choice("pq"), draw.choice(numbers))]) for _ in "12"]
        fields = {
            "x": draw.choice(numbers),
            "u": an_object(
                draw, [("k", draw.choice(TEXTS)), ("ok", draw.choice(["true", "null"]))]
            ),
            "l": spaced(draw, "[", [*points, "null"][: draw.randrange(4)], "]"),
            "other": any_value(draw, 3),
        }
        some = draw.sample(list(fields), draw.randint(0, 4)) if number else fields
        nulled = ((k, "null" if number and draw.random() < 0.1 else fields[k]) for k in some)
        yield an_object(draw, nulled)


def jobs(data):
    totals = {"n": kf.count(), "s": kf.sum("x"), "m": kf.mean("x"), "most": kf.max("x")}
    return [
        data.summarize(by="u.k", **totals),
        data.summarize(by="other", n=kf.count()),
        data.summarize(n=kf.count()),
        data.top(3, by="x"),
        data.filter("x > 5"),
        data.with_columns(y="x / 4", t="u.k", big="x > 5"),
        data.with_columns(x="x * 2"),
        data.select("other", "u.k", "x"),
    ]


@pytest.fixture
def scans(results_of):
    return results_of(JsonReader, "parse")


@pytest.fixture
def surveys(results_of):
    return results_of(jsonl, "_type_by_kernel")


@fewer
@given(
    draw=st.randoms(use_true_random=True),
    count=st.sampled_from([1, 5, 60]),
    numbers=st.sampled_from([INTEGERS, INTEGERS + FRACTIONS]),
    end=st.sampled_from(["\n", "\r\n", " \n\n"]),
)
def test_regular_files_are_all_scanned(
    save, same_without_kernel, scans, surveys, draw, count, numbers, end
):
    text = end.join(events(draw, count, numbers)) + draw.choice(["", end])
    for job in draw.sample(jobs(kf.read(save("in.jsonl", text))), 2):
        same_without_kernel(job, split_size=len(text) // draw.randint(1, 3) + 1)
        assert scans[-1] is not None
        assert surveys[-1] is not None


@fewer
@given(draw=st.randoms(use_true_random=True), numbers=st.sampled_from([INTEGERS, LONG, PLAIN]))
def test_tables_are_the_same(with_kernel, save, monkeypatch, scans, draw, numbers):
    options = draw.choice([{}, {}, {"null": "[]"}, {"types": {"x": str}}])
    data = kf.read(save("in.jsonl", "\n".join(events(draw, 12, numbers))), **options)

    def tables():
        for name in "out.csv", "out.parquet":
            data.write(name, overwrite=True)
        return pl.read_csv("out.csv", infer_schema=False), pl.read_parquet("out.parquet")

    with monkeypatch.context() as patch:
        patch.setenv("KEYFOLD_KERNEL", "0")
        plain = tables()
    scans.clear()
    for found, expected in zip(tables(), plain, strict=True):
        assert_frame_equal(found, expected, check_exact=True)
    assert scans
    assert all(scans)


@pytest.mark.parametrize("odd", [*ODD_LINES, *(f'{{"other":{value}}}' for value in ODD_VALUES)])
def test_an_odd_line_means_the_same(save, same_without_kernel, odd):
    draw = random.Random(odd.encode(errors="replace"))
    lines = list(events(draw, 12, INTEGERS))
    lines.insert(draw.randint(1, len(lines)), odd)
    text = "\n".join(lines).encode(errors="surrogateescape")
    data = kf.read(save("in.jsonl", text), bad_records=draw.choice(["fail", "skip"]))
    for job in draw.choice(jobs(data)[:2]), draw.choice(jobs(data)[3:]):
        same_without_kernel(job, split_size=draw.choice([500, 9000]))


def test_bad_and_blank_lines_dont_keep_the_kernel_from_the_others(save, same_without_kernel, scans):
    name = save("in.jsonl", '{"x":1}\n\n{"x":\n{"x":NaN}\n{"x":"no"}\n{"x":2}')
    data = kf.read(name, bad_records="skip", rejects="bad.jsonl")
    assert same_without_kernel(data.summarize(s=kf.sum("x")))[0] == b'{"s":3}\n'
    assert pl.read_ndjson("bad.jsonl")["line"].to_list() == [3, 5]
    assert scans[-1] is not None


def test_a_wide_table_comes_in_several_batches(save, same_without_kernel, monkeypatch, scans):
    monkeypatch.setattr(jsonl, "CELLS_IN_A_BATCH", 7)
    data = kf.read(save("in.jsonl", '{"x":1}\n\n' * 30 + '{"x":"no"}\n'))
    assert "line 61" in same_without_kernel(data.summarize(s=kf.sum("x")))
    assert [batch.frame.height for batch in scans if batch] == [8, 8, 8, 7]


@pytest.mark.parametrize("last", ['{"x":4}', '{"x":4.5}', '{"x":"no"}', '{"x":4', ""])
def test_small_files_are_scanned_together(save, same_without_kernel, scans, last):
    for number, text in enumerate(['{"x":1}\r\n{"x":2}', '{"x":3}\n', '{"x":0}\n' + last]):
        save(f"in/{number}.jsonl", text)
    data = kf.read("in", file_column="file")
    same_without_kernel(data.summarize(by="file", s=kf.sum("x")), split_size="1MB")
    assert max(batch.frame.height for batch in scans if batch) >= 4 or last == '{"x":4'


def test_changed_records_are_written_as_python_writes_them(save, same_without_kernel, results_of):
    draw, by_python = random.Random(1), results_of(JsonRows, "_encoded")
    odd = ['{"x":1,"x":2}', '{"other":NaN}', r'{"other":"\ud800"}', "{}"]
    lines = [*events(draw, 40, FRACTIONS), *odd, r'{"q\"\u00e9":"\ud83d\ude42","u.k":1,"x":1e16}']
    data = kf.read(name := save("in.jsonl", "\n".join(lines)))
    for job in (
        *jobs(data)[5:],
        kf.read(name, rename={"u": 'v"'}).with_columns(y="1"),
        data.join(data.filter("x > 5"), on="x"),
    ):
        by_python.clear()
        written, *_ = same_without_kernel(job)
        assert sum(map(len, by_python)) < 1.25 * written.count(b"\n")  # all of the plain run


def mutated(draw, line):
    at = draw.randrange(len(line))
    return line[:at] + draw.choice(["", *'{}[]",:\\ -.0eEu\t\0']) + line[at + draw.randrange(2) :]


def test_it_takes_just_the_lines_that_python_takes(with_kernel):
    draw, declined, names = random.Random(1), 0, ["a", "a.b", "a.b.c", "é"]
    wanted = [(jsonl.paths_of(name), json_kernel.OF_RUNG[Scalar.UNTYPED]) for name in names]
    for _ in range(3000):
        values = [any_value(draw, 2, PLAIN + LENIENT) for _ in "123"]
        line = mutated(draw, an_object(draw, zip(draw.choices(KEYS[:4], k=3), values, strict=True)))
        try:
            records = [record_of(line.encode())]
        except ValueError:
            records = []
        found = json_kernel.scan(line.encode(), wanted, 1)
        if records and (not found or found[0].odd):
            declined += 1
            continue
        expected = [Scalar.UNTYPED.column(values_at(records, name)).to_list() for name in names]
        assert [column.to_list() for column in found[1]] == expected, line
    assert declined < 60


def test_floats_are_read_and_spelled_as_python_does(with_kernel):
    draw = random.Random(1)
    floats = [struct.unpack("d", draw.randbytes(8))[0] for _ in range(3000)]
    floats += [2.0**n for n in range(-70, 70)] + [2**50 + n / 4 for n in range(9)]
    floats += [m * 10.0**n for n in range(-9, 25) for m in (1, -1.5, draw.random())]
    floats = [each for each in floats if each == each]
    data = "\n".join(f'{{"x":{each:.25e}}}' for each in floats).encode()
    shapes = [json_kernel.OF_RUNG[rung] for rung in (Scalar.FLOAT, Scalar.UNTYPED)]
    _, columns = json_kernel.scan(data, [([("x",)], shape) for shape in shapes], len(floats))
    assert [column.to_list() for column in columns] == [floats, list(map(json.dumps, floats))]


def counts(type):
    parts = [*type.fields.values(), type.map_values, type.elements]
    return type.objects, type.entries, list(type.fields), [counts(own) for own in parts if own]


@fewer
@given(draw=st.randoms(use_true_random=True), keys=st.sampled_from([0, -1, MOST_FIELDS]))
def test_a_survey_finds_the_type_of_the_records(with_kernel, draw, keys):
    lines = [f'{{"v":{any_value(draw, 3, PLAIN + LENIENT[:4])}}}' for _ in range(8)]
    lines += [f'{{"m":{{"k{n}":{{"n{n % 2}":[{n}]}}}},"t{n}":1}}' for n in range(keys + 1)]
    expected = type_of([record_of(line.encode()) for line in lines], nested=False)
    lines.insert(draw.randrange(8), draw.choice(["", '{"v":{"new":1.5},']))
    _, found = json_kernel.survey("\n".join(lines).encode())
    assert (found, counts(found)) == (expected, counts(expected))
