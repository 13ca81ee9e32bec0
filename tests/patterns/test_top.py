from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf

scores = maybe(st.integers(-2, 11))
tables = st.lists(st.tuples(maybe(st.sampled_from("ab")), scores, scores), max_size=25)


@given(
    rows=tables,
    k=st.integers(1, 4),
    by=st.sampled_from([["x"], ["x", "y"]]),
    per=st.sampled_from([None, "g"]),
    smallest=st.booleans(),
    run=runs,
)
def test_top_equals_a_stable_sort(save_rows, rows, k, by, per, smallest, run):
    rows = [(*row, f"row {number}") for number, row in enumerate(rows)]
    sign, expected = 1 if smallest else -1, []
    ranked = sorted(
        (row for row in rows if row[1] is not None),
        key=lambda row: [(v is None, sign * (v or 0)) for v in row[1 : 1 + len(by)]],
    )
    for group in ["a", "b", None] if per else [...]:
        members = [row for row in ranked if group in (..., row[0])]
        expected += [(rank, *row) for rank, row in enumerate(members[:k], 1)]
    data = kf.read(save_rows("in.csv", ["g", "x", "y", "name"], rows))
    data.top(k, by=by, per=per, smallest=smallest).write("o.csv", overwrite=True, **run)
    assert Path("o.csv").read_text().splitlines()[1:] == [
        ",".join("" if value is None else str(value) for value in row) for row in expected
    ]


def test_a_function_ranks_and_may_skip():
    def longest_then_last(word):
        return None if word == "skipped" else (len(word), word)

    words = kf.from_data(["bb", "skipped", "a", "cc", "ab"])
    assert words.top(2, by=longest_then_last).collect(engine="inline").rows() == [
        (1, "cc"),
        (2, "bb"),
    ]


def test_a_failing_function_names_the_record(save):
    with pytest.raises(kf.KeyfoldError, match=r"ranking raised ValueError.\s+in in.txt, line 2: x"):
        kf.read(save("in.txt", "1\nx\n")).top(by=lambda line: int(line)).collect()


def test_each_task_shuffles_k_rows():
    stats = {}
    kf.from_data({"x": range(1000)}).top(3, by="x").collect(split_size=2000, stats=stats)
    assert stats["records_shuffled"] == 3 * stats["stages"][0]["map_tasks"] == 12


def test_an_earlier_rank_is_kept():
    found = kf.from_data({"x": [5, 7, 6]}).top(2, by="x").top(1, by="rank")
    assert list(found) == [{"rank": 1, "rank_right": 2, "x": 6}]


@pytest.mark.parametrize("k", [0, -1, 1.5])
def test_k_must_be_a_positive_whole_number(k):
    with pytest.raises(kf.KeyfoldError, match="1 or more"):
        kf.read("unread.csv").top(k, by="x")
