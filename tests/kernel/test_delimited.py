"""The kernel's scan and fold of CSV must give what the plain path gives."""

import csv
import io
import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf
from keyfold.formats.delimited import DelimitedReader

# Quarters add up without rounding, so the order of a sum doesn't show.
NUMBERS = ["0", "7", "-12", "123456789", "", "NA", "null"]
FRACTIONS = ["2.5", "-0.25", "0.75", "1e3", "7.", "1234567.25", "-0.0"]
TEXTS = ["a", "b", "", "A", "é", "日本", "🙂", "a,b", 'say "hi"', "two\nlines", "x\r\ny", "l" * 70]
ODD_NUMBERS = [" 2.5", "2.5 ", "nan", "-inf", "1e999", "+.5", "007", "0x1", "1_0", "text", "-0"]
ODD_NUMBERS += ["9007199254740993", "1" * 25, "2024-03-01"]
ODD_LINES = ["", " ", ",,", "a,1", "a,1,b,c", 'a"b,1,c', '"a"b,1,c', '"open,1,c', "a\r1,2,3"]
ODD_LINES += ["k,x,t", "K,X,T", "t,x,k", '\ufeff"k",x,t', "sep=,,", "\udcff,1,c", '"",,', "\0,1,c"]


def jobs(data):
    totals = {"n": kf.count(), "s": kf.sum("x"), "m": kf.mean("x")}
    return [
        data,
        data.summarize(by="k", **totals, least=kf.min("x"), most=kf.max("x")),
        data.summarize(by=["t", "k"], n=kf.count()),
        data.summarize(**totals),
        data.top(3, by="x"),
        data.filter("x > 5"),
        data.filter("k = 'é'").select("t", "x"),
    ]


def written(rows, quoting=csv.QUOTE_MINIMAL, end="\n"):
    lines = []
    for row in rows:
        csv.writer(text := io.StringIO(), quoting=quoting).writerow(row)
        lines.append(text.getvalue().removesuffix("\r\n") + end)
    return lines


def drawn_rows(draw, numbers, count):
    return [
        [draw.choice(TEXTS), draw.choice(numbers), draw.choice(TEXTS) or "t"] for _ in range(count)
    ]


@pytest.fixture
def scans(results_of):
    return results_of(DelimitedReader, "_by_kernel")


@given(
    draw=st.randoms(use_true_random=True),
    count=st.sampled_from([1, 5, 60, 1500]),  # the kernel works in blocks of 64 bytes, and of 16 KB
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_regular_files_are_all_scanned(save, same_without_kernel, scans, draw, count, quoting, end):
    rows = drawn_rows(draw, NUMBERS, count) + drawn_rows(draw, FRACTIONS, draw.choice([0, 1, 9]))
    rows = rows[:: draw.choice([1, -1])]
    text = "".join(written([["k", "x", "t"], *rows], quoting, end))
    data = kf.read(save("in.csv", text.removesuffix(draw.choice(["", end]))), delimiter=",")
    for job in draw.sample(jobs(data), 3):
        scans.clear()
        same_without_kernel(job, split_size=len(text) * 9)
        assert scans[-1] is not None
        same_without_kernel(job, split_size=len(text) // draw.randint(1, 4))


@pytest.mark.parametrize("odd", [*ODD_LINES, *(f"a,{number},t" for number in ODD_NUMBERS)])
def test_an_odd_line_means_the_same(save, same_without_kernel, odd):
    draw = random.Random(odd if odd.isascii() else 0)
    lines = written(
        drawn_rows(draw, NUMBERS, 40) + drawn_rows(draw, FRACTIONS, draw.choice([0, 5]))
    )
    lines.insert(draw.randint(20, len(lines)), odd + "\n")
    text = "".join(["k,x,t\n", *lines]).encode(errors="surrogateescape")
    data = kf.read(save("in.csv", text), bad_records=draw.choice(["fail", "skip"]))
    for job in jobs(data)[1], draw.choice(jobs(data)), draw.choice(jobs(data)):
        same_without_kernel(job, split_size=draw.choice([700, 9000]))


def test_a_summary_is_folded_whatever_the_type_of_its_key(save, same_without_kernel, scans):
    days = ["2024-03-01", "2024-03-01T10:00:00", "2024-04-02", ""]
    rows = [[n % 5, ["1", "1.0", "+1", "2"][n % 4], days[n % 4], n] for n in range(100)]
    data = kf.read(save("year=2024/in.csv", "".join(written([["a", "b", "t", "x"], *rows]))))
    for by in "a", "b", "month:t", ["year", "a"]:
        scans.clear()
        same_without_kernel(data.summarize(by=by, n=kf.count(), s=kf.sum("x")))
        assert scans[-1].frame.height <= 5


def test_a_bad_key_is_found_in_its_first_line(save, same_without_kernel):
    data = kf.read(save("in.csv", "t,x\n" + "2024-03-01,1\n" * 5 + "soon,1\n" * 5))
    assert "line 7" in same_without_kernel(data.summarize(by="month:t", s=kf.sum("x")))


def test_a_skipped_row_has_no_say_in_a_type(save, same_without_kernel):
    data = kf.read(save("in.csv", "a,b\n1,1\nbad,1.5\n2,2\n"), bad_records="skip")
    answer, *_ = same_without_kernel(data.summarize(s=kf.sum("a"), m=kf.max("b")))
    assert answer == b'{"s":3,"m":2}\n'


@pytest.mark.parametrize("start", [0, 10**15, 0.1])
def test_a_folded_variance_is_that_of_polars(with_kernel, save, scans, start):
    draw = random.Random(1)
    rows = [[n % 3, start + draw.randrange(1000)] for n in range(900)] + [[3, start], [4, None]]
    data = kf.read(save("in.csv", "".join(written([["k", "x"], *rows]))))
    found = data.summarize(by="k", v=kf.variance("x")).collect(split_size=2000)
    expected = pl.read_csv("in.csv").group_by("k").agg((pl.col("x") - start).var()).sort("k")
    assert found["v"].to_list() == [
        *(pytest.approx(v, rel=1e-12) for v in expected["x"][:3]),
        None,
        None,
    ]
    assert all(batch.totals for batch in scans)


def test_a_sum_past_64_bits_is_exact(save, same_without_kernel):
    data = kf.read(save("in.csv", "x\n" + f"{2**53 - 1}\n" * 2000))
    answer, *_ = same_without_kernel(data.summarize(s=kf.sum("x")))
    assert answer == b'{"s":%d}\n' % ((2**53 - 1) * 2000)


@given(draw=st.randoms(use_true_random=True))
def test_a_quote_inside_an_unquoted_field_is_a_character(with_kernel, save, scans, draw):
    fields = ['5"', 'a""b', 'x"y"', '"a""b"', '"c,\n"', "plain", '"' * 4, "l" * 61 + '"']
    text = "".join(",".join(draw.choices(fields, k=2)) + "\n" for _ in range(30))
    scans.clear()
    found = kf.read(save("in.csv", "a,b\n" + text)).collect()
    assert found.rows() == list(map(tuple, csv.reader(io.StringIO(text), strict=True)))
    assert all(scans)
