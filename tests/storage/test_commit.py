import os
from pathlib import Path

import pytest

import keyfold as kf


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o/", "deep/er/o.csv"])
def test_a_failed_job_leaves_things_as_they_were(save, name):
    failing = kf.read(save("in.csv", "n\n" + "1\n" * 50 + "x\n")).filter("n > 0")
    for _ in "without an earlier output", "with one":
        before = everything()
        with pytest.raises(kf.KeyfoldError, match="not a number"):
            failing.write(name, overwrite=True, split_size=10)
        assert everything() == before
        kf.from_data({"n": [7]}).write(name, overwrite=True)


@pytest.mark.parametrize("name", ["o.csv", "o/"])
def test_only_overwrite_replaces_an_output_even_if_it_is_the_input(name):
    kf.from_data({"n": [1, 2]}).write(name)
    with pytest.raises(kf.KeyfoldError, match="--overwrite"):
        kf.from_data({"n": [3]}).write(name)
    kf.read(name).filter("n > 1").write(name, overwrite=True)
    assert list(kf.read(name)) == [{"n": 2}]


def test_a_folder_with_other_files_is_never_replaced(save):
    kf.from_data({"n": [1]}).write("o/")
    save("o/thesis.txt", "mine")
    with pytest.raises(kf.KeyfoldError, match=r"didn't write, such as thesis\.txt"):
        kf.from_data({"n": [2]}).write("o/", overwrite=True)
    assert len(os.listdir("o")) == 3
