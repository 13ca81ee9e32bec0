"""Each test really causes its fault, in processes that it starts."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import keyfold as kf

WAITING_JOB = """
import os, pathlib, time

def mapper(line):
    pathlib.Path(f"started-{os.getpid()}").touch()
    time.sleep(100)
"""


def start(*arguments, limits=None, stdin=None):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background ignores it
        for kind, most in (limits or {}).items():
            resource.setrlimit(kind, (most, most))

    command = [sys.executable, "-m", "keyfold", *arguments, "--tmp-dir", "scratch"]
    return subprocess.Popen(
        command, stdin=stdin, stderr=subprocess.PIPE, text=True, preexec_fn=prepare
    )


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def leftovers():
    return [*Path("scratch").iterdir(), *Path().glob(".keyfold-*")]


@pytest.fixture
def busy(save):
    """A run whose two workers are in mid-task, on its way to replacing out.csv."""
    save("out.csv", "earlier")
    inputs = save("job.py", WAITING_JOB), save("in.txt", "a\nb\nc\nd\n")
    with start("run", *inputs, "--split-size=2", "--workers=2", "-oout.csv", "--overwrite") as run:
        try:
            eventually(lambda: len(list(Path().glob("started-*"))) == 2)
            yield run, psutil.Process(run.pid).children(recursive=True)
        finally:
            run.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_one_line_and_leaves_nothing(busy, number):
    run, workers = busy
    run.send_signal(number)
    assert run.communicate(timeout=30)[1] == "keyfold: Interrupted.\n"
    assert run.returncode == 128 + number
    assert list(map(has_ended, workers)) == [True, True]
    assert (Path("out.csv").read_text(), leftovers()) == ("earlier", [])


def test_ctrl_c_ends_the_wait_for_standard_input():
    with start("summarize", "-", stdin=subprocess.PIPE) as run:
        eventually(lambda: list(Path().glob("scratch/*/input-*")))
        run.send_signal(signal.SIGINT)
        assert (run.wait(timeout=30), leftovers()) == (130, [])


def test_workers_end_with_a_killed_main_process(busy):
    run, workers = busy
    run.kill()
    eventually(lambda: all(map(has_ended, workers)))
    assert Path("out.csv").read_text() == "earlier"


def test_the_scratch_folder_is_private(busy):
    assert [folder.stat().st_mode & 0o777 for folder in Path("scratch").iterdir()] == [0o700]


def test_a_killed_workers_task_runs_again_and_counts_once(save):
    def mapper(line):
        kf.increment("lines")
        yield "sum", int(line)
        if line == "7" and len(attempts := os.listdir("attempts")) <= 2:
            Path("attempts", str(len(attempts))).touch()
            os.kill(os.getpid(), signal.SIGKILL)

    save("attempts/0", "")
    data, stats = kf.read(save("in.txt", "".join(f"{n}\n" for n in range(10)))), {}
    job = data.map_reduce(mapper, lambda key, values: [(key, sum(values))])
    assert job.collect(split_size=10, stats=stats).rows() == [("sum", 45)]
    assert (stats["records_read"], stats["counters"]) == (10, {"lines": 10})
    assert sorted(os.listdir("attempts")) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("flags", "what"),
    [
        (["-oout.csv"], "out.csv"),
        (["-oout.parquet"], "out.parquet"),
        (["-oout/"], "out/"),
        (["-oout.csv", "--distinct", "--memory=100KB"], "scratch files"),
    ],
)
def test_a_write_that_finds_no_room_leaves_the_earlier_output(save, flags, what):
    save("out.csv", "earlier")
    name = save("in.csv", "n\n" + "".join(f"{n * 7919 % 100_003}\n" for n in range(100_000)))
    run = start("filter", name, *flags, "--overwrite", limits={resource.RLIMIT_FSIZE: 20_000})
    (line,) = run.communicate(timeout=60)[1].splitlines()
    assert line.startswith(f"keyfold: Can't write {what}")
    assert (run.returncode, Path("out.csv").read_text(), leftovers()) == (1, "earlier", [])
    assert sorted(os.listdir()) == ["in.csv", "out.csv", "scratch"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_device_is_named(keyfold, save):
    done = keyfold("filter", save("in.csv", "n\n1\n"), "-o/dev/full", "--to=csv", status=1)
    assert done.err == "keyfold: Can't write /dev/full: No space left on device.\n"


def test_thousands_of_files_need_few_to_be_open(save):
    for n in range(2000):
        save(f"d/{n}.csv", f"k,n\n{n},1\n")
    flags = "--by=k", "--count", "--split-size=100", "--memory=50KB", "--stats=run.json"
    run = start("summarize", "d", *flags, "-oout.csv", limits={resource.RLIMIT_NOFILE: 64})
    assert run.communicate(timeout=120)[1] == ""
    assert json.loads(Path("run.json").read_text())["records_written"] == 2000


def test_a_function_that_cannot_be_sent_names_its_variable():
    settings = {"guard": threading.Lock()}

    def mapper(record):
        Path("called").touch()
        yield record, settings["guard"].locked()

    with pytest.raises(kf.KeyfoldError, match=r"it uses `settings\['guard'\]`"):
        kf.from_data([1]).map_reduce(mapper).collect()
    assert not Path("called").exists()


STUCK_JOB = """
import ctypes, os, pathlib, subprocess

def mapper(line):
    if line == "fail":
        while not list(pathlib.Path().glob("started-*")):
            pass
        raise ValueError
    child = subprocess.Popen(["sleep", "100"])
    pathlib.Path(f"started-{os.getpid()}-{child.pid}").touch()
    ctypes.PyDLL(None).sleep(100)  # which keeps the GIL
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a killed run needs the GIL")
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, None])
def test_a_worker_that_is_stuck_in_c_ends_with_the_job(save, number):
    inputs = save("job.py", STUCK_JOB), save("in.txt", "a\n" if number else "fail\nwait\n")
    with start("run", *inputs, "--split-size=5", "--workers=2") as run:
        eventually(lambda: list(Path().glob("started-*")))
        if number:
            run.send_signal(number)
        run.communicate(timeout=30)  # the worker and its child hold the other end of this pipe
    assert run.returncode


SWALLOWING = {
    "in the mapper": "mapper = swallowing(lambda line: [(line, 1)])",
    "in the reducer": "reducer = swallowing(reducer)",
    "twice over": "mapper = swallowing(mapper, swallowing(mapper))",
    "at the top level": "swallowing(print)()",
    "for ever": """
def mapper(line):
    while True:
        try:
            wait()
        except:
            continue
""",
    "keeping the error": """
def mapper(line, errors=[]):
    try:
        yield wait(), 1
    except BaseException as error:
        errors.append(error)
""",
}
SWALLOWING_JOB = """
import pathlib, time

def wait(*arguments):
    pathlib.Path("started").touch()
    time.sleep(100)

def swallowing(function, before=wait):
    def swallow(*arguments):
        try:
            before(*arguments)
            return function(*arguments)
        except:
            pass
    return swallow

def mapper(line):
    yield line, 1

def reducer(key, values):
    yield key, sum(values)
"""


def interrupted(run, number):
    with run:
        try:
            eventually(Path("started").exists)
            run.send_signal(number)
            return run.communicate(timeout=30)[1]
        finally:
            run.kill()


@pytest.mark.parametrize("how", SWALLOWING)
def test_a_bare_except_does_not_swallow_a_signal(save, how):
    inputs = save("job.py", SWALLOWING_JOB + SWALLOWING[how]), save("in.txt", "a\nb\nc\n" * 9)
    run = start("run", *inputs, "--engine=inline", "-oout.csv", "--checkpoint=kept")
    assert interrupted(run, signal.SIGTERM) == "keyfold: Interrupted.\n"
    assert (run.returncode, Path("out.csv").exists()) == (143, False)
    assert how == "in the reducer" or not list(Path().glob("kept/*/*/*"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, 143)])
def test_nor_does_it_in_a_script(save, number, status):
    script = f"""{SWALLOWING_JOB}
import signal, keyfold as kf
signal.signal(signal.SIGINT, signal.default_int_handler)
kf.from_data(range(9)).map_reduce(swallowing(mapper)).write("out.csv")
"""
    run = subprocess.Popen([sys.executable, save("script.py", script)], stderr=subprocess.PIPE)
    interrupted(run, number)
    assert (run.returncode, Path("out.csv").exists()) == (status, False)


DYING_JOB = """
import ctypes, os

def die(role, key):
    if role == {role!r} and key == 7:
        {death}

def mapper(row):
    die("mapper", row["n"])
    yield row["n"], 1

def reducer(key, values):
    die("reducer", key)
    yield key, sum(values)
"""
AT_LINE_9 = "in the mapper.\n  in in.csv, line 9: 7\n"


@pytest.mark.parametrize(
    ("role", "death", "more", "flags", "said"),
    [
        ("mapper", "os._exit(0)", "", [], f"exited with status 0 {AT_LINE_9}"),
        ("mapper", "ctypes.string_at(0)", "", ["--split-size=5"], AT_LINE_9),
        ("mapper", "os.kill(os.getpid(), 9)", "combiner = reducer", [], AT_LINE_9),
        ("reducer", "os._exit(3)", "", [], "status 3 in the reducer, on the key 7."),
    ],
    ids=["one split", "a later split", "the combiner check", "the reducer"],
)
def test_a_worker_that_dies_names_its_record(keyfold, save, role, death, more, flags, said):
    job = save("job.py", DYING_JOB.format(role=role, death=death) + more)
    name = save("in.csv", "n\n" + "".join(f"{n}\n" for n in range(10)))
    assert said in keyfold("run", job, name, *flags, "-oout.csv", status=1).err
    assert not Path("out.csv").exists()


def test_a_worker_that_dies_at_no_fixed_record_names_the_first_of_its_batch(keyfold, save):
    job = """
import os

def mapper(line):
    if int(line) == len(os.listdir("deaths")):
        os.mkdir(f"deaths/{line}")
        os._exit(1)
"""
    os.mkdir("deaths")
    done = keyfold("run", save("job.py", job), save("in.txt", "0\n1\n2\n"), status=1)
    assert "at or after this record.\n  in in.txt, line 1: 0\n" in done.err
