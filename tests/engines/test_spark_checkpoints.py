"""Checkpoints on Spark, and files that differ between its machines.

`/proc/self/cwd` stands in for a path that each machine has on a disk of its own: it leads to
another folder in the driver than in each executor.
"""

import json
import os
import random
import socket
import sys
import time
from pathlib import Path

import pytest
from servers import ON_SPARK, QUICK_JVM, server, wait_for

import keyfold as kf
from keyfold.runtime.checkpoint_folder import CheckpointFolder

OWN_DISK = "/proc/self/cwd"
needs_proc = pytest.mark.skipif(not os.path.isdir(OWN_DISK), reason="needs Linux's /proc")

JOB = """
import os, signal, time
import keyfold as kf
import weights

def mapper(line):
    with open("calls", "a") as file:
        print(line, file=file)
    while line == "z" and os.path.exists("stall"):
        time.sleep(0.1)
    if line == "z" and not os.path.exists("died"):
        open("died", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    kf.increment("lines")
    yield line, weights.weight(line) * int(kf.side_file("factor").read_text())

def reducer(word, counts):
    yield word, sum(counts)
"""
WEIGHTS = """
import pathlib
HERE, SEEN = pathlib.Path(__file__).parent, {}

def weight(word):
    return SEEN.setdefault(word, 2)
"""


@pytest.fixture(autouse=True)
def _with_a_key(monkeypatch):
    monkeypatch.setenv("KEYFOLD_CHECKPOINT_KEY", "a dummy key for the tests")


def test_a_killed_run_goes_on_in_a_new_application(java, bucket, keyfold, save, tmp_path):
    """Its last task then kills its worker once, which Spark's local master must get over too."""
    files = {"job.py": JOB, "weights.py": WEIGHTS, "factor": "3", "stall": ""}
    for name, content in (files | {f"in/{word}.txt": word for word in "xyz"}).items():
        save(name, content)
    command = ["run", "job.py", "in", "--file=factor", f"--checkpoint={bucket.url}/kept"]
    command += ["--engine=spark", "--master=local[1]", "--spark-conf=spark.ui.enabled=false"]
    command += [f"--spark-conf=spark.driver.extraJavaOptions={QUICK_JVM}", "--tmp-dir=."]
    calls = Path(save("calls", ""))
    with server([sys.executable, "-m", "keyfold", *command], tmp_path, TMPDIR=tmp_path) as run:
        wait_for(lambda: "z" in calls.read_text() or run.poll() is not None, "the last task")
    assert calls.read_text().split() == ["x", "y", "z"], Path("log").read_text()
    calls.unlink()
    os.rename("stall", "go on")
    done = keyfold(*command, "--stats=run.json")
    assert (done.out, calls.read_text().split()) == ("key,value\nx,6\ny,6\nz,6\n", ["z", "z"])
    stats = json.loads(Path("run.json").read_text())
    assert (stats["counters"], stats["tasks_reused"]) == ({"lines": 3}, 2)


def figures(data, checkpoint="kept", **options):
    stats = {}
    rows = data.collect(engine="spark", checkpoint=checkpoint, stats=stats, **options).rows()
    return rows, stats["tasks_run"], stats["tasks_reused"]


@ON_SPARK
@pytest.mark.usefixtures("spark")
@pytest.mark.filterwarnings("ignore:Skipped 2 bad records")
def test_executors_repeat_and_mend_entries_that_the_driver_never_opens(save, monkeypatch):
    """The map output takes 20 MB, and the session's `spark.driver.maxResultSize` is 8."""

    def mapper(row):
        kf.increment("mapped")
        yield row["n"] % 4, random.Random(row["n"]).randbytes(5000)

    def run():
        stats, data = {}, kf.read("in", rejects="bad.csv", bad_records="skip")
        job = data.map_reduce(mapper, lambda key, values: [(key, len(list(values)))])
        rows = job.collect(engine="spark", checkpoint="kept", partitions=2, stats=stats).rows()
        assert (rows, stats["counters"]) == ([(key, 1000) for key in range(4)], {"mapped": 4000})
        assert kf.read("bad.csv").collect()["line"].to_list() == [2002, 2002]
        return stats["tasks_run"], stats["tasks_reused"]

    for name in "ab":
        save(f"in/{name}.csv", "n\n" + "".join(f"{n}\n" for n in range(2000)) + "too,long\n")
    opened, reading = [], CheckpointFolder.reading
    monkeypatch.setattr(CheckpointFolder, "reading", lambda *a: opened.append(a) or reading(*a))
    assert [run(), run()] == [(6, 0), (0, 6)]
    with max(Path("kept").glob("*/*/*"), key=os.path.getsize).open("r+b") as entry:
        entry.seek(5_000_000)
        entry.write(b"damage")
    assert [run(), run()] == [(1, 5), (0, 6)], "the same blocks again, so the rest is reused"
    assert not opened


@ON_SPARK
@pytest.mark.usefixtures("spark")
def test_what_only_executors_import_or_read_is_judged_there(save, monkeypatch):
    def mapper(line):
        import only_there

        yield only_there.value(), kf.side_file("side").read_text()

    def result():
        job = kf.read("in.txt").map_reduce(mapper, files="side")
        rows, tasks_run, _ = figures(job)
        return *rows[0], bool(tasks_run)

    module = f"X = int(open({os.path.abspath('limit')!r}).read())\ndef value(): return X + 0"
    for name, content in {"in.txt": "a", "limit": "1", "side": "old"}.items():
        save(name, content)
    save("code/only_there.py", module)
    monkeypatch.syspath_prepend("code")
    assert [result(), result()] == [(1, "old", True), (1, "old", False)]
    save("code/only_there.py", module.replace("+ 0", "+ 1"))
    assert result() == (2, "old", True)
    save("side", "new")
    assert result() == (2, "new", True)
    save("limit", "5")
    with pytest.warns(Warning, match="the value of `X` in the module only_there"):
        assert result() == (6, "new", True)


@ON_SPARK
@pytest.mark.usefixtures("spark")
def test_a_speculative_attempt_leaves_one_entry(save, tmp_path):
    def mapper(line):
        kf.increment("mapped")
        if line == "0" and not (tmp_path / "straggled").exists():
            (tmp_path / "straggled").touch()
            time.sleep(100)
            (tmp_path / "was waited for").touch()
        yield line, 1

    job = kf.read([save(f"{n}.txt", str(n)) for n in range(4)]).map_reduce(mapper)
    rows = [(str(n), 1) for n in range(4)]
    assert [figures(job), figures(job)] == [(rows, 8, 0), (rows, 0, 8)], "4 map, 4 make columns"
    assert len(list(Path("kept").glob("*/*/*"))) == 8
    assert not Path("was waited for").exists()


@ON_SPARK
@needs_proc
@pytest.mark.usefixtures("spark")
def test_a_folder_that_executors_lack_is_named(save):
    with pytest.raises(kf.KeyfoldError, match=f"reach the checkpoint .* on {socket.gethostname()}"):
        figures(kf.read(save("in.txt", "a")), f"{OWN_DISK}/kept")


@ON_SPARK
@needs_proc
def test_an_executors_copy_of_an_input_must_be_the_drivers(spark, save):
    def total(copy):
        for folder in spark.home.glob("worker-*/work/*/*/") if copy else ():
            os.utime(save(folder / "own.csv", copy), ns=(0, os.stat("own.csv").st_mtime_ns))
        data = kf.read(f"{OWN_DISK}/own.csv").summarize(n=kf.sum("n"))
        return data.collect(engine="spark", split_size="1MB").item()

    rows, host = "n\n" + "1\n" * 1_000_000, socket.gethostname()
    save("own.csv", rows)
    with pytest.raises(kf.KeyfoldError, match=rf"own\.csv: it is gone, or not on {host}"):
        total(None)
    assert total(rows) == 1_000_000
    with pytest.raises(kf.KeyfoldError, match=rf"own\.csv on {host} isn't the file"):
        total(f"{rows[:100_000]}7{rows[100_001:]}")
