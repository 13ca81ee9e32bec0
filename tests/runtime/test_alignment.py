"""Splits that guessed their starts wrongly run again together."""

import random
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

import pytest

import keyfold as kf
from keyfold.formats.delimited import DelimitedReader
from keyfold.formats.reader import Extent, Span
from keyfold.options import BadRecordPolicy
from keyfold.runtime import alignment
from keyfold.runtime.context import Outcome
from keyfold.runtime.launcher import Launcher
from keyfold.runtime.scan import SpanSplit
from keyfold.runtime.skipped import Skipped
from keyfold.runtime.verify import Verifier


@dataclass
class Imagined(SpanSplit):
    read = None


def verified(count, records, guess, end_after_a_wrong_start):
    """Splits of 10 bytes, of a file whose records start there. Gives each round's task count."""
    rounds = []

    def after(byte):
        return records[bisect_left(records, byte)]

    def execute(work):
        rounds.append(0)
        for _, split, _ in work:
            rounds[-1] += 1
            start, stop, is_guessed = split.span[:3]
            start = guess(start, after(start)) if is_guessed else start
            end = after(max(start, stop))
            end = end if after(start) == start else end_after_a_wrong_start(start, stop, end)
            yield Outcome(Skipped(BadRecordPolicy()), extent=Extent("f", start, end))

    splits = [Imagined(Span(10 * n, 10 * n + 10, n > 0), 10) for n in range(count)]
    extents = [outcome.extent for outcome in Verifier(splits).outcomes(execute)]
    cuts = [after(10 * n) for n in range(count + 1)]
    assert [(extent.start, extent.end) for extent in extents] == list(pairwise(cuts))
    return rounds


def test_any_wrong_guesses_are_corrected_with_few_tasks(monkeypatch):
    draw = random.Random(0)
    monkeypatch.setattr(alignment, "_LEAST_WAITING", 25)
    for _ in range(200):
        records = [0, *sorted(draw.sample(range(1, 600), draw.choice([3, 30, 200]))), 700]
        rounds = verified(
            60,
            records,
            lambda start, right: draw.choice([start, right]),
            lambda start, stop, right: draw.choice(
                [start, min(stop + draw.randrange(5), 700), right]
            ),
        )
        assert sum(rounds) <= 60 * 4


@pytest.mark.parametrize("length", [7, 333])
def test_wrong_starts_take_one_more_round(length):
    records = range(0, 3000, length)
    assert len(verified(200, records, lambda start, _: start, lambda *ends: ends[-1])) == 2


def test_the_work_is_linear_even_if_no_task_ever_finds_a_record(results_of):
    looks, records = results_of(alignment, "starts_at"), range(0, 30_000, 7)
    rounds = verified(2000, records, lambda at, _: at, lambda start, stop, _: stop + start % 5)
    assert sum(rounds) < 2000 * 4
    assert len(looks) < 2000 * 10


def test_a_task_that_fails_before_it_starts_is_tried_only_twice():
    def execute(work):
        for number, _, _ in work:
            assert tries.pop()
            extent, failure = (Extent(), gone) if number else (Extent("f", 0, 12), None)
            yield Outcome(Skipped(BadRecordPolicy()), extent=extent, failure=failure)

    tries, gone = [False, True, True, True], kf.KeyfoldError("gone")
    with pytest.raises(kf.KeyfoldError, match="gone"):
        list(
            Verifier([Imagined(Span(0, 10), 10), Imagined(Span(10, 20, True), 10)]).outcomes(
                execute
            )
        )


@pytest.mark.parametrize("policy", ["fail", "skip"])
def test_quoted_lines_that_look_like_rows(save_rows, results_of, policy):
    rows = [(n, "\n".join(["1,like a row"] * 30) + ",x,y") for n in range(100)]
    data = kf.read(save_rows("in.csv", ["n", "text"], rows), bad_records=policy)
    rounds = results_of(Launcher, "launch")
    total = data.summarize(n=kf.sum("n"), count=kf.count()).collect(split_size=1000)
    assert total.row(0) == (4950, 100)
    assert len(rounds) <= 4  # with the reducers'


@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_start_in_one_file_leaves_the_next_files_whole(save_rows, seed):
    draw, misleading = random.Random(seed), "\n".join(["1,like a row"] * 30)
    for name, count in ("a", 300), ("b", 200), ("c", 500):
        rows = [(n, misleading if draw.random() < 0.03 else "plain") for n in range(count)]
        save_rows(f"{name}.csv", ["n", "text"], rows)
    found = kf.read("?.csv").select("n").collect(split_size=500)
    assert found["n"].to_list() == [*range(300), *range(200), *range(500)]


def test_chunks_stay_large_after_one_has_ended_within_a_record(save_rows, results_of):
    rows = [(n, f"{n} High Street\nTown\nCountry") for n in range(40_000)]
    chunks = results_of(DelimitedReader, "parse")
    total = kf.read(save_rows("in.csv", ["n", "address"], rows)).summarize(n=kf.sum("n"))
    assert total.collect(memory="16MB").item() == sum(range(40_000))
    assert 2 < len(chunks) < 30
