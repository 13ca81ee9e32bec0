import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

GOOD = {b"a,1": 1, b'"b\nb",20': 20, b"": 0}
BAD = [b"a", b"a,1,2", b"a,lots", b"\xff,1", b'"a"x,1']


def rejected():
    return [json.loads(line) for line in Path("bad.jsonl").read_text().splitlines()]


@given(
    lines=st.lists(st.sampled_from([*GOOD, *BAD]), max_size=12),
    split_size=st.sampled_from([4, 15, None]),
)
def test_each_bad_record_is_skipped_once_and_kept_with_its_line(save, lines, split_size):
    lines = [b"k,n", *[b"a,1"] * 3, *lines]
    name, stats = save("in.csv", b"\n".join(lines)), {}
    data = kf.read(name, bad_records="skip", rejects="bad.jsonl", skip_rows=0)
    total = data.summarize(s=kf.sum("n")).collect(split_size=split_size, stats=stats).item()
    expected = [
        (b"\n".join(lines[:index]).count(b"\n") + 2, line.decode(errors="backslashreplace"))
        for index, line in enumerate(lines)
        if line in BAD
    ]
    assert total == sum(GOOD.get(line, 0) for line in lines)
    assert [(bad["line"], bad["record"]) for bad in rejected()] == expected
    assert stats["bad_records"] == len(expected)


def test_a_rerun_for_a_wider_type_skips_nothing_twice(save):
    name, stats = save("in.csv", "k,n\na,1\nragged\n" + "a,1\n" * 20 + "a,0.5\n"), {}
    data = kf.read(name, bad_records="skip").summarize(s=kf.sum("n"))
    with pytest.warns(kf.KeyfoldWarning, match=r"(?s)Skipped 1 bad record\..*line 3: ragged"):
        assert data.collect(split_size=20, stats=stats).item() == 21.5
    assert stats["bad_records"] == 1


@pytest.mark.parametrize(
    ("name", "bad", "options"),
    [
        ("in.jsonl", b'{"n": ', {}),
        ("in.jsonl", b'{"n": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", {}),
        ("in.log", b"no match", {"pattern": r"(?P<n>\d)"}),
        ("in.txt", b"caf\xe9", {}),
    ],
    ids=["broken JSON", "deep JSON", "unmatched", "undecodable"],
)
def test_every_format_stops_at_a_bad_line_or_skips_it(save, name, bad, options):
    save(name, b'{"n": 1}\n' + bad + b'\n{"n": 2}\n')
    with pytest.raises(kf.KeyfoldError, match=r"(?s)line 2: .*--bad-records skip"):
        kf.read(name, **options).collect()
    assert kf.read(name, bad_records="skip", rejects="bad.jsonl", **options).collect().height == 2
    assert [bad["line"] for bad in rejected()] == [2]


@pytest.mark.parametrize("engine", ["local", "inline"])
def test_a_record_on_which_the_mapper_fails_gives_none_of_its_pairs(save, engine):
    def mapper(line):
        yield "lines", 1
        yield "sum", int(line)

    data = kf.read(save("in.txt", "1\nx\n2\n"), bad_records="skip", rejects="bad.jsonl")
    job = data.map_reduce(mapper, lambda key, values: [(key, sum(values))])
    assert job.collect(engine=engine).rows() == [("lines", 2), ("sum", 3)]
    assert [(bad["line"], "ValueError" in bad["reason"]) for bad in rejected()] == [(2, True)]


def test_the_cap_counts_over_all_splits_and_leaves_no_file(save):
    name = save("in.csv", "a,b\n" + "1,2\n3,4\nragged\n" * 3)
    assert kf.read(name, bad_records="skip", max_bad=3).collect(split_size=15).height == 6
    with pytest.raises(kf.KeyfoldError, match="--max-bad 2"):
        kf.read(name, bad_records="skip", max_bad=2, rejects="bad.jsonl").collect(split_size=15)
    assert not Path("bad.jsonl").exists()


def test_the_rejects_never_replace_other_data(save):
    name = save("in.csv", "a,b\n1,2\n")
    with pytest.raises(kf.KeyfoldError, match="holds other data"):
        kf.read(name, bad_records="skip", rejects=name).collect()
    assert Path(name).read_text() == "a,b\n1,2\n"


def test_a_truncated_archive_is_never_skipped(save):
    name = save("in.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 100_000)[:-20])
    with pytest.raises(kf.KeyfoldError, match=r"Can't read in\.csv\.gz"):
        kf.read(name, bad_records="skip").collect()


@pytest.mark.parametrize("filler", [b"x" * 1024, b"x" * 1023 + b"\n"], ids=["no end", "open quote"])
def test_an_endless_record_is_refused(save, filler):
    name = save("in.csv", b'a,b\n1,2\n3,"' + filler * 80 * 1024)
    with pytest.raises(kf.KeyfoldError, match=r"(?s)longer than 64 MB.*line 3"):
        kf.read(name, bad_records="skip").collect()


def test_the_rejects_and_the_output_need_different_names(save):
    with pytest.raises(kf.KeyfoldError, match="different names"):
        kf.read(save("in.csv", "a\n1\n"), bad_records="skip", rejects="o.csv").write("./o.csv")


def test_a_json_array_is_never_skipped_line_by_line(save):
    with pytest.raises(kf.KeyfoldError, match="one JSON array"):
        kf.read(save("in.json", '[\n{"a":1},\n{"a":2}\n]'), bad_records="skip").collect()
