import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import keyfold as kf
from keyfold.runtime.checkpoint_folder import FORMAT_VERSION, CheckpointFolder
from keyfold.runtime.checkpointed_task import CheckpointedTask
from keyfold.storage.local import LocalPath

JOB = """
import os, signal
import keyfold as kf
import weights

STOP = {"the", "a", "an", "of", "to"}

def note(role):
    with open("calls", "a") as file:
        print(role, file=file)
    if open("crash").read() == role:
        os.kill(os.getpid(), signal.SIGKILL)

def mapper(line):
    note(f"map {line}")
    kf.increment("lines")
    if line not in STOP:
        yield line, weights.WEIGHT * int(kf.side_file("factor").read_text())

def total(word, counts):
    note(f"total {word}")
    yield word, sum(counts)

def overall(key, counts):
    note("overall")
    yield key, sum(counts) + 0

def pipeline(data):
    return data.map_reduce(mapper, total).map_reduce(lambda pair: [("all", pair[1])], overall)
"""


@pytest.fixture
def run(keyfold, save):
    """Runs the job, and gives its total and the calls that it made."""
    for name, content in {"job.py": JOB, "weights.py": "WEIGHT = 1", "factor": "1"}.items():
        save(name, content)
    for word in "xyz":
        save(f"in/{word}.txt", word)

    def once(*flags, crash=None):
        save("calls", "")
        save("crash", crash or "")
        done = keyfold(
            *("run", "job.py", "in", "--file=factor", "--checkpoint=kept", "--engine=inline"),
            *("--tmp-dir=.", "--stats=run.json", *flags),
            status=-9 if crash else 0,
            env={"PYTHONDONTWRITEBYTECODE": "1"},
        )
        return done.out.rpartition(",")[2].strip(), Path("calls").read_text().splitlines()

    return once


def test_after_a_crash_only_what_is_left_is_done(run):
    assert run(crash="map z")[1] == ["map x", "map y", "map z"]
    assert run(crash="overall")[1] == ["map z", "total x", "total y", "total z", "overall"]
    assert run() == ("3", ["overall"])
    assert run() == ("3", [])
    assert json.loads(Path("run.json").read_text())["counters"] == {"lines": 3}


def test_only_a_new_file_is_mapped(run, save):
    run()
    save("in/first.txt", "x")
    total, calls = run()
    assert (total, [call for call in calls if call.startswith("map")]) == ("4", ["map x"])


@pytest.mark.parametrize(
    ("name", "content", "total"),
    [
        ("in/x.txt", "a", "2"),
        ("job.py", JOB.replace("+ 0", "+ 1"), "4"),
        ("weights.py", "WEIGHT = 2", "6"),
        ("factor", "3", "9"),
    ],
    ids=["input", "job", "module", "side file"],
)
def test_a_change_of_the_same_size_is_not_answered_from_old_work(run, save, name, content, total):
    run()
    before = os.stat(name)
    os.utime(save(name, content), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run()[0] == total


def test_changed_options_and_closures_are_new_work(save):
    name = save("in.csv", "n\n1\n2\n")

    def total(factor, **options):
        job = kf.read(name, **options).map_reduce(lambda row: [(0, (row["n"] or 0) * factor)])
        return job.collect(checkpoint="kept")["value"].sum()

    assert [total(1), total(2), total(2, null="2"), total(1)] == [3, 6, 2, 3]


def test_types_follow_the_files_that_are_there_now(save):
    save("d/1.csv", "k\n1\n")
    data = kf.read("d").summarize(by="k", n=kf.count())
    assert data.collect(checkpoint="kept").rows() == [(1, 1)]
    save("d/0.csv", "k\nx\n")
    assert data.collect(checkpoint="kept").rows() == [("1", 1), ("x", 1)]
    os.remove("d/0.csv")
    assert data.collect(checkpoint="kept").rows() == [(1, 1)]


def test_a_second_attempt_starts_from_the_first_ones_entry_and_counts_once(save, monkeypatch):
    def mapper(line):
        kf.increment("lines")
        os.mkdir(f"mapped {line}")  # which fails the second time
        yield line, 1

    stats, run = {}, CheckpointedTask.run
    monkeypatch.setattr(CheckpointedTask, "run", lambda *own: run(*own) and run(*own))
    job = kf.read(save("in.txt", "a\n")).map_reduce(mapper)
    assert job.collect(engine="inline", checkpoint="kept", stats=stats).rows() == [("a", 1)]
    assert (stats["counters"], stats["tasks_reused"]) == ({"lines": 1}, 0)
    assert len(list(Path("kept").glob("*/*/*"))) == stats["tasks_run"]


def test_a_damaged_entry_is_done_again_with_one_warning(save, recwarn):
    data, stats = kf.read(save("in.csv", "n\n1\n2\n")).summarize(s=kf.sum("n")), {}
    data.collect(checkpoint="kept")
    data.collect(checkpoint="kept", stats=stats)
    assert stats["tasks_run"] == 0
    for entry in Path("kept").glob("*/*/*"):
        entry.write_bytes(entry.read_bytes().replace(b"\3\0\0\0", b"\4\0\0\0", 1))
    assert (data.collect(checkpoint="kept", stats=stats).item(), stats["tasks_reused"]) == (3, 0)
    assert (data.collect(checkpoint="kept", stats=stats).item(), stats["tasks_run"]) == (3, 0)
    (warning,) = (each for each in recwarn if each.category is kf.KeyfoldWarning)
    assert "their files can't be read" in str(warning.message)


@pytest.mark.parametrize("version", [1, 2])
def test_a_folder_of_an_older_format_is_left_alone_and_its_tasks_run_again(keyfold, save, version):
    """keyfold wrote the samples for the command below and the rows East,3 West,2 East,4: the first
    in 0.1.0, and the second at commit ea472d3.

    Each entry's pickle was then loaded, rid of that machine's paths (the stamps of the imported
    modules, and the folder of its blocks), and saved with a new length and checksum.
    """
    shutil.copytree(Path(__file__).parent / f"checkpoint-{version}", "kept")

    def old_files():
        paths = Path(f"kept/_tasks-{version}").rglob("*")
        return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in paths}

    def tasks_run_and_reused():
        command = "summarize sales.csv --by shop --sum amount --checkpoint kept --stats run.json"
        done = keyfold(*command.split())
        assert (done.out, done.err) == ("shop,sum_amount\nEast,8\nWest,2\n", "")
        stats = json.loads(Path("run.json").read_text())
        return stats["tasks_run"], stats["tasks_reused"]

    before = old_files()
    assert sum(bool(content) for _, content in before.values()) == 2
    save("sales.csv", "shop,amount\nEast,3\nWest,2\nEast,5\n")  # an old answer would show
    assert [tasks_run_and_reused(), tasks_run_and_reused()] == [(2, 0), (0, 2)]
    assert old_files() == before


def test_the_sample_of_this_format_can_be_read():
    """It was written as the older ones were, but by tasks that recorded no stamps of modules."""
    (top,) = (Path(__file__).parent / f"checkpoint-{FORMAT_VERSION}").iterdir()
    counts = []
    for file in top.glob("*/*"):
        folder = CheckpointFolder(LocalPath(str(top)), b"", file.parent.name)
        with folder.reading(file.name) as records:
            records.copy(io.BytesIO())
            records.copy(block := io.BytesIO())
        counts.append(pl.read_ipc_stream(block.getvalue()).height)
    assert counts == [2, 2]


def test_a_folder_that_others_can_write_to_is_refused():
    os.makedirs("kept/_tasks-3")
    os.chmod("kept/_tasks-3", 0o777)
    with pytest.raises(kf.KeyfoldError, match="Others can write"):
        kf.from_data([1]).collect(checkpoint="kept")


@pytest.mark.parametrize(
    "command",
    [
        "top w.csv --by a",
        "join w.csv w.csv --on a,b,c --strategy repartition",
        "summarize w.csv --by a --by b --max c --sum d",
        "filter w.csv --distinct --where a>b+c",
        "trace w.csv --id a --having b>c",
    ],
)
def test_every_pattern_is_reused_by_another_process(keyfold, save, command):
    save("w.csv", "a,b,c,d,e\n9,2,1,4,5\n")
    for seed in "12":
        keyfold(*command.split(), "--checkpoint=k", "--stats=s.json", env={"PYTHONHASHSEED": seed})
    assert json.loads(Path("s.json").read_text())["tasks_run"] == 0


def test_an_import_that_leads_elsewhere_is_new_work(keyfold, save):
    job = save("job.py", "def mapper(line):\n    import lib\n    yield line, lib.X")
    for x in "12":
        save(f"v{x}/lib.py", f"X = {x}")
    save("in.txt", "a")
    for x in "12":
        done = keyfold("run", job, "in.txt", "--checkpoint=k", env={"PYTHONPATH": f"v{x}"})
        assert done.out.endswith(f"a,{x}\n")


CLUTTER = """
import dataclasses, enum, functools, logging, os, re, sqlite3, threading
from os import environ
from random import choice

LOG, LOCK, DATABASE = logging.getLogger(__name__), threading.Lock(), sqlite3.connect(":memory:")
WORDS, PATTERN, SEEN = {"a", "b", ("c", 1), "d"}, re.compile("a+"), {}

class Colour(enum.Enum):
    RED, BLUE = 1, 2

@dataclasses.dataclass(eq=False)
class Node:
    near: object = None

COLOURS, NODES = set(Colour), [Node() for _ in range(30)]
for node in NODES:
    node.near = [*NODES]

def read():
    return int(open("limit").read())
"""
HERE = ["--engine=inline"]
READS = {
    "expanded in a longer text": (
        "import settings",
        "settings.f()",
        "def f(): return int(os.path.expandvars('0${MY_LIMIT}'))",
        HERE,
    ),
    "at import": ("import settings", "settings.X", "X = int(os.environ['MY_LIMIT'])", HERE),
    "from a file": ("from settings import X", "X", "X = read()", [*HERE, "--no-compile"]),
    "deeper": ("from settings import f", "f()", "import deep\ndef f(): return deep.X", []),
    "a class": ("from settings import C", "C().x", "class C: lock = LOCK; x = read()", HERE),
    "a default": (
        "import settings",
        "settings.f()",
        "f = functools.cache(lambda x=read(): x)",
        HERE,
    ),
    "a late import": ("", "__import__('deep').X", "", ["--split-size=2"]),
    "in the call": ("import os", "int(os.getenv('MY_LIMIT'))", "", HERE),
    "in a helper's call": (
        "from settings import f",
        "f('limit')",
        "def f(name): return SEEN.setdefault(name, int(environ[f'MY_{name.upper()}']))",
        HERE,
    ),
}


def answer_and_tasks_run(keyfold, save, limit, *command):
    save("limit", str(limit))
    env = {"MY_LIMIT": str(limit), "UNRELATED": os.urandom(4).hex()}
    done = keyfold(command[0], "--checkpoint=k", "--stats=s.json", *command[1:], env=env)
    return done.out.strip()[-1], bool(json.loads(Path("s.json").read_text())["tasks_run"])


@pytest.mark.parametrize("how", READS)
def test_a_changed_setting_is_new_work_and_the_same_one_is_not(keyfold, save, how):
    imports, value, settings, flags = READS[how]
    save("settings.py", CLUTTER + settings)
    save("deep.py", "X = int(open('limit').read())")
    save("job.py", f"{imports}\ndef mapper(line):\n    yield line, {value}\n")
    command = "run", "job.py", save("in.txt", "a\nb\n"), *flags
    runs = [answer_and_tasks_run(keyfold, save, limit, *command) for limit in (2, 7, 2)]
    assert runs == [("2", True), ("7", True), ("2", False)]


def test_checking_an_entry_runs_no_module_twice(keyfold, save):
    save("registry.py", "RULES = []")
    save("rules.py", "import registry\nregistry.RULES.append(str.upper)")
    mapper = "def mapper(line):\n    import rules\n    yield line, len(registry.RULES)\n"
    command = "run", save("job.py", "import registry\n" + mapper), "in", "--workers=1"
    for name in "ab":
        save(f"in/{name}.txt", name)
        found = keyfold(*command, "--checkpoint=kept", "--stats=s.json").out
    assert found == "key,value\na,1\nb,1\n"
    assert json.loads(Path("s.json").read_text())["tasks_reused"]


def test_a_variable_that_only_looks_like_one_of_sparks_is_seen(save, monkeypatch):
    job = kf.read(save("in.txt", "A")).map_reduce(lambda n: [(n, os.environ["SPARK_" + n])])
    for value in "one", "two":
        monkeypatch.setenv("SPARK_A", value)
        assert job.collect(checkpoint="kept").rows() == [("A", value)]


def test_a_reducer_is_reused_after_a_mapper_in_the_driver_has_imported_a_module(save):
    save("deep.py", "X = 1")
    script = """
import keyfold as kf
job = kf.read("in.txt").map_reduce(
    lambda line: [(line, __import__("deep").X)], lambda key, ones: [(key, len(list(ones)))]
)
job.collect(checkpoint="kept", stats=(stats := {}))
print(stats["tasks_run"] > 0)
"""
    save("in.txt", "a\n")
    command = [sys.executable, save("main.py", script)]
    assert [subprocess.check_output(command, text=True) for _ in range(2)] == ["True\n", "False\n"]


MAPPER = "def mapper(line):\n    yield line, len({})\n"
FOR_MRJOB = """
import helper
from mrjob.job import MRJob

class Job(MRJob):
    def mapper(self, _, line):
        yield line, len(helper.WORDS)

if __name__ == "__main__":
    Job.run()
"""


@pytest.mark.parametrize(
    ("command", "job", "where"),
    [
        ("run", "from helper import WORDS\n" + MAPPER.format("WORDS"), " in the module helper"),
        ("run", MAPPER.format("__import__('helper').WORDS"), " in the module helper"),
        ("run", "import os\nWORDS = [os.urandom(8)]\n" + MAPPER.format("WORDS"), ""),
        ("mrjob", FOR_MRJOB, " in the module helper"),
    ],
    ids=["imported", "imported in the task", "in the job", "mrjob"],
)
def test_a_value_that_differs_in_every_run_is_named_once(keyfold, save, command, job, where):
    save("helper.py", "import os\nFIRST = 1\nWORDS = [os.urandom(8)]\nLAST = 2")
    flags = command, "--checkpoint=k", "--engine=inline", "--split-size=2"
    words = *flags, save("job.py", job), save("in.txt", "a\nb\n")
    assert "checkpoint" not in keyfold(*words).err
    assert keyfold(*words).err.count(f"since the value of `WORDS`{where} has changed") == 1
    save("job.py", f"{job}\nEDITED = 1")
    assert "checkpoint" not in keyfold(*words).err


@pytest.mark.parametrize("value", ["deep.X", "int(os.environ['MY_LIMIT'])"])
def test_so_it_is_for_mrjob(keyfold, save, value):
    save("deep.py", "X = int(open('limit').read())" if "deep" in value else "")
    job = f"""
import os, deep
from mrjob.job import MRJob

class Job(MRJob):
    def mapper(self, _, line):
        yield line, {value}

if __name__ == "__main__":
    Job.run()
"""
    command = "mrjob", save("job.py", job), save("in.txt", "a\n")
    runs = [answer_and_tasks_run(keyfold, save, limit, *command) for limit in (2, 7, 2)]
    assert runs == [("2", True), ("7", True), ("2", False)]
