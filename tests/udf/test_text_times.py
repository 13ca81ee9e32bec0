from datetime import UTC, datetime

import pytest

import keyfold as kf

pytestmark = pytest.mark.filterwarnings("error")


def mapper(row):
    yield row["n"], row["at"]


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    "times",
    [
        ["31/Jan/2025:23:50:00 +0100", "01/Feb/2025:00:10:00 +0100"],
        ["NA", "2025-03-30T02:30:00+00:30"],
        ["2025-03-30T00:30:00Z", "2025-03-30T02:30:00+01:00"],
        ["2025-01-01 10:00:00.5+00:00", "2025-01-01 10:00:00.5-03:30"],
    ],
)
def test_a_job_is_told_once_that_its_times_are_text(save_rows, times, compile):
    data = kf.read(save_rows("in.csv", ("n", "at"), enumerate(times)))
    with pytest.warns(kf.KeyfoldWarning, match="--type at=datetime") as caught:
        found = data.map_reduce(mapper).collect(compile=compile, split_size=20, engine="inline")
    assert (found["value"].to_list(), len(caught)) == (times, 1)


def test_so_is_a_ranking(save):
    data = kf.read(save("in.csv", "n,at\n1,2025-01-01T10:00:00+02:00\n"))
    with pytest.warns(kf.KeyfoldWarning, match="--type at=datetime"):
        data.top(1, by=lambda row: row["at"]).collect()


@pytest.mark.parametrize(
    ("cell", "types", "value"),
    [
        ("2025-01-01T10:00:00+02:00", {"at": "datetime"}, datetime(2025, 1, 1, 8, tzinfo=UTC)),
        ("2025-01-01T10:00:00+02:00", {"at": "text"}, "2025-01-01T10:00:00+02:00"),
        ("555-0100", {}, "555-0100"),
    ],
)
def test_a_declared_type_or_other_text_is_no_cause_for_a_warning(save, cell, types, value):
    data = kf.read(save("in.csv", f"n,at\n1,{cell}\n"), types=types)
    assert data.map_reduce(mapper).collect().rows() == [(1, value)]
