"""The kernel's fold of a frame must give the states that Polars gives."""

from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf
from keyfold.patterns import kernel_states

KEYS = [
    ["", "a", "twelve bytes", "thirteen byte", "fifteen bytes..", "é" * 9, "a\0", None],
    [0, 255, -1, 2**63 - 1, None],
    [True, False, None],
    [date(1970, 1, 1), date(2024, 3, 1), None],
]
VALUES = [[0, 1, -7, 2**40, None], [0.25, -1.5, 1e9, float("nan"), None]]
STATISTICS = {name: getattr(kf, name)("x") for name in ("count", "sum", "mean", "min", "max")}


@given(
    draw=st.randoms(use_true_random=True),
    keys=st.lists(st.sampled_from(KEYS), min_size=1, max_size=3),
    values=st.sampled_from(VALUES),
)
def test_a_summary_of_any_keys_is_the_same(same_without_kernel, results_of, draw, keys, values):
    folds, columns = results_of(kernel_states, "folded"), dict(zip("abc", keys, strict=False))
    chunks = [
        pl.DataFrame(
            {
                n: [*own, *draw.choices(own, k=40)][:40]
                for n, own in (columns | {"x": values}).items()
            }
        )
        for _ in range(3)
    ]
    data = kf.from_data(pl.concat(chunks, rechunk=False)[draw.randrange(9) :])
    job = data.summarize(by=list(columns), n=kf.count(), **STATISTICS)
    same_without_kernel(job, combine=draw.random() < 0.7)
    assert folds[-1] is not None


@pytest.mark.parametrize("odd", [[2**63 - 1, 1], [float("inf"), 1.0], [1e308, 1e308]])
def test_what_the_kernel_declines_merges_with_what_it_folds(same_without_kernel, odd):
    data = kf.from_data(pl.DataFrame({"k": "a", "x": [*odd, *[odd[0] > 0] * 50]}, strict=False))
    same_without_kernel(data.summarize(by="k", **STATISTICS), split_size=100)
