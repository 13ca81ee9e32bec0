"""A cache changes no answer, which test_random_pipelines holds it to. This is about the rest."""

import gc
import json
import os
import subprocess
import sys
import weakref
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

import keyfold as kf
from keyfold.runtime import cached


def noted(record):
    with open("calls", "a") as file:
        print(record, file=file)
    return record


def calls():
    return len(Path("calls").read_text().splitlines())


@pytest.mark.parametrize("engine", ["local", "inline"])
def test_python_objects_are_kept_as_they_are_and_made_once(engine):
    def mapper(n):
        yield noted(n) % 2, {frozenset([n]): (Decimal(n), None)}

    pairs = kf.from_data(range(4)).map_reduce(mapper).cache()
    assert not Path("calls").exists()
    assert pairs.summarize(by="key", n=kf.count()).collect(engine=engine).rows() == [(0, 2), (1, 2)]
    assert list(pairs) == [(n % 2, {frozenset([n]): (Decimal(n), None)}) for n in range(4)]
    assert list(pairs.map(lambda pair: len(pair[1]))) == [1] * 4
    assert calls() == 4


def test_later_runs_need_no_input_and_may_ask_for_other_types(save):
    rows = "zip,day,price\n007,13/01/2025,1.50\n12,02/01/2025,2\n"
    data = kf.read(save("in.csv", rows)).cache()
    assert data.summarize(n=kf.count()).collect().rows() == [(2,)]
    os.remove("in.csv")
    assert data.summarize(by=kf.month("day"), zips=kf.sum("zip")).collect().rows() == [
        ("2025-01", 19)
    ]
    data.write("out.csv")
    assert Path("out.csv").read_text() == rows
    assert "Read" not in repr(data)


def test_a_row_that_was_dropped_still_decides_a_type(save):
    data = kf.read(save("in.csv", "k,n\n10,1\n9,1\nall,2\n")).filter("n = 1")
    for each in data, data.cache():
        assert each.summarize(by="k", n=kf.count()).collect().rows() == [("10", 1), ("9", 1)]


def test_a_later_run_names_the_line_of_a_bad_record_and_loses_no_reject(save):
    name = save("in.csv", "k,n\na,1\nshort\nb,oops\n")
    data = kf.read(name, bad_records="skip", rejects="bad.jsonl").cache()
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1 bad record"):
        data.collect()
    with pytest.warns(kf.KeyfoldWarning, match="Skipped 1 bad record"):
        assert data.summarize(n=kf.sum("n")).collect().rows() == [(1,)]
    rejects = map(json.loads, Path("bad.jsonl").read_text().splitlines())
    assert [(each["line"], each["record"]) for each in rejects] == [(3, "short"), (4, "b,oops")]


def test_a_run_that_fails_keeps_nothing(save):
    data = kf.read(save("in.txt", "1\nx\n")).map(int).cache()
    with pytest.raises(kf.KeyfoldError, match="line 2"):
        list(data)
    save("in.txt", "1\n2\n")
    assert list(data) == [1, 2]


def test_a_look_at_a_sample_fills_no_cache():
    data = kf.from_data(range(30_000)).cache()
    data.explain()
    assert len(list(data)) == 30_000
    assert "a cache of" in data.explain()


@pytest.mark.parametrize("runs_each", [True, False])
def test_earlier_rounds_are_freed(runs_each):
    data, rounds = kf.from_data({"n": [0]}), []
    for _ in range(40):
        data = data.with_columns(n="n + 1").cache()
        rounds.append(weakref.ref(data._plan))
        if runs_each:
            data.collect()
    assert data.collect().rows() == [(40,)]
    gc.collect()
    assert [each() is not None for each in rounds] == [False] * 39 + [True]


def test_what_passes_the_budget_goes_to_disk_until_the_dataset_is_freed():
    gc.collect()
    data = kf.from_data({"n": range(300_000)}).cache()
    options = {"memory": "3MB", "tmp_dir": "scratch", "split_size": "200KB"}
    for _ in range(2):
        assert data.summarize(n=kf.sum("n")).collect(**options).item() == sum(range(300_000))
    assert 0 < cached.size_in_memory() <= 2**20
    assert list(Path("scratch").glob("*/*"))
    del data
    gc.collect()
    assert (cached.size_in_memory(), os.listdir("scratch")) == (0, [])


@pytest.mark.parametrize("kind", ["arrow", "objects", "jsonl"])
def test_the_fields_of_exploded_items_are_kept(save, kind):
    rows = [{"items": [{"a": 1}, {"a": 2}]}, {"items": [{"a": 3}]}]
    data = {
        "arrow": kf.from_data(pl.DataFrame(rows)),
        "objects": kf.from_data(rows).map(dict),
        "jsonl": kf.read(save("in.jsonl", "\n".join(map(json.dumps, rows)))),
    }[kind]
    assert data.explode("items").cache().summarize(a=kf.sum("items.a")).collect().item() == 6


def test_the_keys_of_a_map_are_kept(save):
    lines = (json.dumps({"seen": {f"user{n}": n}}) for n in range(3000))
    data = kf.read(save("in.jsonl", "\n".join(lines))).cache()
    assert data.summarize(n=kf.sum("seen.user7")).collect().item() == 7


@pytest.mark.filterwarnings("ignore::keyfold.KeyfoldWarning")
def test_each_input_of_a_union_keeps_its_way_with_bad_records_even_once_it_is_gone(save):
    clean, dirty = save("clean.csv", "n\n1\n"), save("dirty.csv", "n\n2\noops\n")
    total = kf.read(clean).union(kf.read(dirty, bad_records="skip")).cache()
    assert total.summarize(n=kf.sum("n")).collect().item() == 3
    strict = kf.read(clean, bad_records="skip").union(kf.read(dirty))
    with pytest.raises(kf.KeyfoldError, match="line 3: oops"):
        strict.cache().summarize(n=kf.sum("n")).collect()
    os.remove(dirty)
    assert total.summarize(n=kf.sum("n")).collect().item() == 3


def test_workers_serve_later_runs_as_good_as_new_and_nothing_is_left_at_exit(save):
    save("folder/helper.py", "TAG = 'old'\n")
    program = """
import decimal, os, pathlib, random, keyfold as kf
def run(function):
    data = kf.from_data(range(4000)).map(lambda n: {"pid": os.getpid(), "got": str(function())})
    kept.append(data.cache())
    found = kept[-1].collect(workers=1, split_size=4000, memory="10KB", tmp_dir="scratch")
    return found["pid"][-1], found["got"][-1]
def tag():
    from folder import helper
    return helper.TAG
kept, fixed = [], random.Random(1)
(pid, _), (again, drawn) = run(lambda: random.seed(1)), run(lambda: random.random())
assert pid == again != os.getpid() and os.listdir("scratch")
assert drawn not in [str(fixed.random()) for _ in range(4000)]
run(lambda: setattr(decimal.getcontext(), "prec", 3))
assert run(lambda: decimal.getcontext().prec)[1] == "28"
assert run(tag)[1] == "old"
pathlib.Path("folder/helper.py").write_text("TAG = 'newer'")
assert run(tag)[1] == "newer"
print(run(os.getcwd)[0])
"""
    done = subprocess.run([sys.executable, save("p.py", program)], capture_output=True, text=True)
    assert (done.returncode, os.listdir("scratch")) == (0, []), done.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int(done.stdout), 0)
