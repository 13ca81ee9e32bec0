import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import keyfold as kf

ROWS = [{"k": "a", "x": 1.5}, {"k": "b", "x": None}]


@pytest.mark.parametrize("make", [list, pl.DataFrame, pd.DataFrame, pa.Table.from_pylist])
def test_any_table_gives_the_same_rows(make):
    assert list(kf.from_data(make(ROWS))) == ROWS


@pytest.mark.parametrize("records", [[], ["a", "b"], [1, "x", None], [(1, 2), ("a", [3])]])
def test_a_list_gives_its_records_back(records):
    assert list(kf.from_data(records)) == records


def test_nothing_is_read_until_work_starts(save):
    later = kf.read("later.csv").summarize(n=kf.count())
    save("later.csv", "a\n1\n")
    assert later.collect().item() == 1


def test_wrong_options_are_named():
    with pytest.raises(kf.KeyfoldError, match="Unknown option 'sep'"):
        kf.read("in.csv", sep=";")
    with pytest.raises(kf.KeyfoldError, match="--memory can't be 'lots'"):
        kf.from_data([1]).collect(memory="lots")


def test_every_exported_name_exists():
    assert all(getattr(kf, name) for name in kf.__all__)
