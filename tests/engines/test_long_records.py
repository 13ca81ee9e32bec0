"""Tasks with very long records take turns, and give the answers that short records would."""

import csv
import io
import os
import random
import time
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import keyfold as kf
from keyfold.errors import WrongCombiner
from keyfold.search import postings
from keyfold.storage.long_records import has_long_lines
from keyfold.types.rowwise import without_scalars

SIZE = 3 * 2**20
RUN = {"memory": "64MB", "workers": 2, "split_size": "512KB"}


def test_no_two_of_them_run_at_once(save):
    def mapper(line):
        os.mkdir("busy")
        time.sleep(0.3)
        os.rmdir("busy")
        yield line[0], len(line)

    name = save("in.txt", "".join(letter * SIZE + "\n" for letter in "abc"))
    rows = kf.read(name).map_reduce(mapper).collect(**RUN).rows()
    assert rows == [(letter, SIZE) for letter in "abc"]


@pytest.fixture
def table(save):
    """The last row has the tasks run again, for another type."""
    return kf.read(save("in.csv", "k,v\n" + "".join(f"{k},{'x' * SIZE}\n" for k in (1, 2, 1, "a"))))


def test_the_driver_keeps_no_task_waiting_that_it_needs(table):
    assert table.distinct().collect(**RUN)["k"].to_list() == ["1", "2", "a"]
    table.write("out.csv", limit=1, **RUN)
    assert os.path.getsize("out.csv") == len("k,v\n1,\n") + SIZE


def test_nor_does_it_wait_for_itself_to_find_a_bad_record(table):
    with pytest.raises(kf.KeyfoldError, match=r"in\.csv, line 5"):
        table.distinct().summarize(total=kf.sum("k")).collect(**RUN)


def test_only_a_file_of_long_lines_changes_the_allocator(save):
    short, long = save("short.txt", "a\n" * 3_000_000), save("long.txt", "a" * 6_000_000)
    assert not has_long_lines(["filter", short, "."])
    assert has_long_lines(["filter", short, long])


def test_a_frame_of_one_long_row_keeps_its_values_and_loses_its_scalars():
    row = {"text": "é" * SIZE, "none": None, "list": ["a", None], "struct": {"n": 1}}
    frame = pl.DataFrame([row])
    assert "scalar" in frame._to_metadata()["repr"], "Polars no longer needs the workaround"
    without_scalars(frame)
    assert "scalar" not in frame._to_metadata()["repr"]
    assert frame.to_dicts() == [row]


LONG = "x" * (2**21 + 1)
ROWS = [
    ("b", LONG + "2"),
    ("a", "short"),
    ("a", LONG + "1"),
    ("c", 'é, "quoted"\n' + LONG),
    ("b", LONG + "2"),
    ("a", LONG[:1000]),
]
TIGHT = {"memory": "16MB", "workers": 2, "split_size": "2MB"}


@pytest.fixture
def mixed(save):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([("k", "v"), *ROWS])
    return kf.read(save("mixed.csv", text.getvalue()))


def brief(rows):
    """pytest would take minutes to show a difference between long texts."""
    return [tuple((len(str(v)), hash(v), str(v)[-9:]) for v in row) for row in rows]


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (lambda d: d.distinct(), list(dict.fromkeys(ROWS))),
        (
            lambda d: d.summarize(by="v", n=kf.count()),
            sorted(Counter(v for _, v in ROWS).items()),
        ),
        (lambda d: d.top(2, by="k"), [(1, *ROWS[3]), (2, *ROWS[0])]),
    ],
    ids=["distinct", "keys that start alike", "top"],
)
def test_answers_on_long_rows_among_short_ones(mixed, job, expected):
    assert brief(job(mixed).collect(**TIGHT).rows()) == brief(expected)


def test_a_join_on_a_long_key_that_is_hot(save):
    left = kf.read(save("left.csv", "v,n\n" + "".join(f"{LONG},{n}\n" for n in range(3))))
    right = kf.read(save("right.csv", f"v,w\n{LONG},a\n{LONG}y,b\n"))
    rows = left.join(right, on="v", strategy="repartition").collect(**TIGHT).rows()
    assert brief(sorted(rows)) == brief((LONG, n, "a") for n in range(3))


def test_streaming_sorts_long_lines(save, keyfold):
    lines = [f"b\t{LONG}", "c\tshort", f"a\t{LONG}é"]
    name = save("in.tsv", "".join(f"{line}\n" for line in lines))
    programs = "-mapper", "cat", "-reducer", "cat"
    keyfold("streaming", "-input", name, "-output", "out", *programs, "--memory", "64MB")
    written = Path("out/part-00000").read_text().splitlines()
    assert brief(zip(written)) == brief(zip(sorted(lines)))


def test_a_long_document_is_indexed_in_pieces_as_it_would_be_whole(monkeypatch):
    draw = random.Random(0)
    words = ["one", "Two", "three", "naïve", "e\u0301", "東京", "a-b", "3.5"]
    gaps = [" ", ", ", "\n", "\u3002", "/"]
    texts = [
        "".join(draw.choice(words) + draw.choice(gaps) for _ in range(count))
        for count in (150, 5, 0, 100, 100, 4)
    ]
    documents = kf.from_data([{"text": text} for text in [*texts, " " * 300, "one two " * 40]])
    documents.index("whole", text="text")
    monkeypatch.setattr(postings, "_LONG_DOCUMENT", 200)
    monkeypatch.setattr(postings, "_PIECE", 70)
    documents.index("pieces", text="text")
    for query in [*words, *(f'"{a} {b}"' for a in words[:3] for b in words[:4])]:
        whole, pieces = (kf.search(name, query, k=None).rows() for name in ("whole", "pieces"))
        assert whole
        assert pieces == whole


@pytest.mark.parametrize("start", ["", " " * 2**20], ids=["at its start", "further on"])
def test_a_combiner_is_tried_on_the_words_of_a_long_line(start):
    def count(word, ones):
        yield word, len(list(ones))

    lines = kf.from_data([start + "word " * 220_000])
    job = lines.map_reduce(lambda line: ((w, 1) for w in line.split()), count, combiner=count)
    with pytest.raises(WrongCombiner):
        job.collect()
