"""The kernel's fold of a frame must give the states that Polars gives."""

from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf
from keyfold.patterns import kernel_states
from keyfold.runtime.key_samples import pooled, sample_keys
from keyfold.runtime.partitioner import RangePartitioner, sorted_by

KEYS = [
    ["", "a", "twelve bytes", "thirteen byte", "fifteen bytes..", "é" * 9, "a\0", None],
    [0, 255, -1, 2**63 - 1, None],
    [3, -2, 0, 90],
    [-(2**63), 2**63 - 1],
    [True, False, None],
    [date(1970, 1, 1), date(2024, 3, 1), None],
]
VALUES = [[0, 1, -7, 2**40, None], [0.25, -1.5, 1e9, float("nan"), None]]
STATISTICS = {
    name: getattr(kf, name)("x") for name in ("count", "sum", "mean", "min", "max", "median")
}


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


@given(data=st.data(), kind=st.sampled_from(["text", "bytes", "signed", "unsigned"]))
def test_the_partitioner_keeps_ranges_and_order(with_kernel, monkeypatch, results_of, data, kind):
    texts = st.builds(
        str.__add__, st.sampled_from(["", "a" * 11, "a" * 14]), st.text("\0aé", max_size=3)
    )
    values, dtype = {
        "text": (texts | st.none(), pl.String),
        "bytes": (
            st.builds(bytes.__mul__, st.sampled_from([b"\0", b"\xff"]), st.integers(0, 18))
            | st.none(),
            pl.Binary,
        ),
        "signed": (st.integers(-(2**63), 2**63 - 1) | st.none(), pl.Int64),
        "unsigned": (st.integers(0, 2**64 - 1), pl.UInt64),
    }[kind]
    keys = pl.Series("k", data.draw(st.lists(values, min_size=9, max_size=50)), dtype)
    frame, ranges = keys.to_frame().with_row_index(), results_of(RangePartitioner, "_by_kernel")
    partitioner = RangePartitioner.choose(
        pooled([sample_keys(frame, ["k"], 1)]), data.draw(st.integers(2, 30))
    )
    found, counts = partitioner.arranged(frame, ["k"])
    assert ranges[-1]
    assert sorted_by(frame, ["k"]).equals(frame.sort("k", nulls_last=True, maintain_order=True))
    with monkeypatch.context() as patch:
        patch.setenv("KEYFOLD_KERNEL", "0")
        plain, plain_counts = partitioner.arranged(frame, ["k"])
        assert (found.rows(), counts) == (plain.rows(), plain_counts)
