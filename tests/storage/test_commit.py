import json
import os
from functools import partial
from pathlib import Path

import pytest

import keyfold as kf
from keyfold.runtime.launcher import Launcher

VERSION_1 = Path(__file__).parent / "version-1"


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


@pytest.mark.parametrize("end", [".csv", "/"])
@pytest.mark.parametrize(
    ("start", "reason"),
    [
        ("in.jsonl/o", "Not a directory"),
        ("new/" + "o" * 300, "too long"),
        ("s3://none/o", "bucket"),
    ],
    ids=["below a file", "long", "no bucket"],
)
def test_an_unwritable_output_is_found_before_any_task(s3, save, results_of, start, end, reason):
    data, launched = kf.read(save("in.jsonl", '{"a": "b"}\n')), results_of(Launcher, "launch")
    for write in data.write, data.map(lambda row: row).write, partial(data.index, text="a"):
        with pytest.raises(kf.KeyfoldError, match=f"Can't write .*{start}.*{reason}"):
            write(start + end)
    assert (launched, os.listdir()) == ([], ["in.jsonl"])


def test_a_folder_with_other_files_is_never_replaced(save):
    kf.from_data({"n": [1]}).write("o/")
    save("o/thesis.txt", "mine")
    with pytest.raises(kf.KeyfoldError, match=r"didn't write, such as thesis\.txt"):
        kf.from_data({"n": [2]}).write("o/", overwrite=True)
    assert len(os.listdir("o")) == 3


@pytest.mark.parametrize("marker", ["_SUCCESS", "_PENDING"])
def test_a_marker_of_version_1_vouches_for_its_files_only(save, marker):
    save(f"o/{marker}", (VERSION_1 / marker).read_bytes())
    save("o/part-00000.csv", "n\n1\n")
    unlisted = save("o/part-00007.csv", "n\n2\n")
    with pytest.raises(kf.KeyfoldError, match=r"didn't write, such as part-00007\.csv"):
        kf.from_data({"n": [3]}).write("o/", overwrite=True)
    os.remove(unlisted)
    kf.from_data({"n": [3]}).write("o/", overwrite=True)
    assert sorted(os.listdir("o")) == ["_SUCCESS", "part-00000.csv"]
    assert Path("o/_SUCCESS").read_bytes() == (VERSION_1 / "_SUCCESS").read_bytes()


def test_stats_of_version_1_are_replaced_and_lose_no_field(save):
    old = json.loads(text := (VERSION_1 / "stats.json").read_text())
    kf.from_data({"n": [1, 2, 2]}).summarize(by="n", c=kf.count()).collect(stats=save("s", text))
    new = json.loads(Path("s").read_text())
    assert (new["format"], new["records_read"]) == (1, 3)
    assert new.keys() >= old.keys()
    assert new["stages"][0].keys() >= old["stages"][0].keys()


def test_a_file_is_not_taken_for_a_folder_of_its_name(save):
    with pytest.raises(kf.KeyfoldError, match="is a file, and a folder can't replace it"):
        kf.from_data({"n": [1]}).write(save("o", "mine") + "/", overwrite=True)
    assert Path("o").read_text() == "mine"


def test_an_empty_name_is_the_working_folder_and_spares_its_files(save):
    save("thesis.txt", "mine")
    with pytest.raises(kf.KeyfoldError, match="didn't write"):
        kf.from_data({"n": [1]}).write("", overwrite=True)
    assert os.listdir() == ["thesis.txt"]


def test_a_replaced_file_keeps_its_permissions(save):
    os.chmod(save("o.csv", "n\n1\n"), 0o640)
    kf.from_data({"n": [2]}).write("o.csv", overwrite=True)
    assert (Path("o.csv").read_text(), os.stat("o.csv").st_mode & 0o777) == ("n\n2\n", 0o640)
