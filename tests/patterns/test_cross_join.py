from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import runs

import keyfold as kf
from keyfold.cli.main import main
from keyfold.runtime.task import Task


@given(sizes=st.lists(st.integers(0, 6), min_size=2, max_size=3), run=runs)
def test_a_cross_join_equals_nested_loops(save_rows, sizes, run):
    first, *others = (
        kf.read(save_rows(f"{side}.csv", ["n"], [[n] for n in range(size)]))
        for side, size in enumerate(sizes)
    )
    joined, expected = first.join(*others, how="cross"), list(product(*map(range, sizes)))
    result = joined.collect(**run)
    assert (result.columns, result.rows()) == (["n", "n_right", "n_right2"][: len(sizes)], expected)
    assert joined.summarize(rows=kf.count()).collect(**run).item() == len(expected)


def test_a_huge_product_is_made_only_as_far_as_it_is_read(results_of):
    outcomes, numbers = results_of(Task, "run"), kf.from_data({"n": range(200_000)})
    joined = numbers.join(numbers, how="cross")
    assert joined.limit(2).collect().rows() == [(0, 0), (0, 1)]
    joined.write("out.csv", limit=2, memory="32MB")
    assert Path("out.csv").read_text() == "n,n_right\n0,0\n0,1\n"
    assert sum(outcome.metrics["records_kept"] for outcome in outcomes) < 5_000_000


@pytest.mark.parametrize("flags", [[], ["--how", "cross", "--on", "n"]])
def test_the_command_takes_a_key_unless_it_is_a_cross_join(save, capsys, flags):
    assert main(["join", save("a.csv", "n\n1\n"), "a.csv", *flags]) == 2
    assert "--on" in capsys.readouterr().err
