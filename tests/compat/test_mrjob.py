import bz2
import csv
import gzip
import json
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path
from textwrap import dedent, indent

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keyfold.compat.mrjob.serialization import as_json, returned
from keyfold.mrjob import MRJob, StepFailedException

COUNT = """
def mapper(self, _, line):
    for word in line.split():
        self.increment_counter("seen, all", len(word) > 1)
        yield word, 1
def reducer(self, word, counts):
    yield word, sum(counts)
"""
IN_WORKERS = "--split-size", 4


@pytest.fixture
def job(save):
    """Writes job.py, with these methods, and a small input."""

    def write(*methods, top=""):
        body = indent("".join(map(dedent, methods)), "    ")
        source = f"from mrjob.job import MRJob\n{dedent(top)}\nclass Job(MRJob):\n{body}\n"
        return save("job.py", f"{source}if __name__ == '__main__':\n    Job.run()\n")

    save("in.txt", "b a\nb\ncc b\n")
    return write


COUNTS = b'"a"\t1\n"b"\t3\n"cc"\t1\n'


def test_a_job_runs_on_every_engine(command, job, save, engine):
    save("beside.py", "WEIGHT = 2")
    with zipfile.ZipFile("library.zip", "w") as library:
        library.writestr("zipped.py", "WEIGHT = 5")
    methods = """
    FILES = ["in.txt#shipped"]
    def mapper_pre_filter(self):
        return "grep b"
    def reducer_final(self):
        import beside, zipped
        yield open("shipped").read(1), beside.WEIGHT * zipped.WEIGHT
    """
    arguments = (
        job(COUNT, methods),
        "in.txt",
        "--py-files",
        "library.zip",
        "-o",
        "out",
        "--cat-output",
    )
    out, err = command("mrjob", *IN_WORKERS, *arguments)
    assert out == Path("out/part-00000").read_bytes() == COUNTS + b'"b"\t10\n'
    assert err.endswith("Step 1, seen; all, False: 4\nStep 1, seen; all, True: 1\n")
    for name in "beside", "zipped":
        sys.modules.pop(name, None)


def test_the_compiler_takes_a_job_with_counters_and_what_its_init_has_set(command, job):
    init = "def mapper_init(self):\n    self.stop = {'a'}\n"
    script = job(init, COUNT.replace("yield word, 1", "if word not in self.stop: yield word, 1"))
    out, err = command("mrjob", "--stats", "stats.json", script, "in.txt")
    stats = json.loads(Path("stats.json").read_text())
    assert (stats["records_compiled"], stats["records_shuffled"]) == (3, 2)
    assert (out, err.count("seen")) == (b'"b"\t3\n"cc"\t1\n', 2)


@pytest.mark.parametrize("flags", [[], ["--no-compile"]])
def test_a_failure_shows_the_line_as_the_mapper_got_it(command, job, flags):
    script = job("def mapper(self, _, line):\n    yield line, int(line)")
    Path("in.txt").write_bytes(b"1\r\nx\r\n")
    _, err = command("mrjob", *flags, script, "in.txt", status=1)
    assert "in.txt, line 2: x\n" in err


def test_a_mapper_of_json_values_compiles(command, job, save):
    methods = """
    INPUT_PROTOCOL = JSONValueProtocol
    def mapper(self, key, event):
        yield event["user"]["city"], (key, event.get("n", 1))
    """
    script = job(methods, top="from mrjob.protocol import JSONValueProtocol")
    lines = [
        '{"user":{"city":"é"},"n":5}',
        '{"user":{"city":"b"}}',
        '{"user":{"city":"c"},"n":NaN}',
    ]
    out, _ = command("mrjob", "--stats", "stats.json", script, save("in.txt", "\r\n".join(lines)))
    assert out == b'"\\u00e9"\t[null, 5]\n"b"\t[null, 1]\n"c"\t[null, NaN]\n'
    assert json.loads(Path("stats.json").read_text())["records_compiled"] == 2


@pytest.mark.parametrize(("settings", "tasks"), [([], 1), (["-D", "mapred.reduce.tasks=2"], 2)])
def test_a_step_with_a_final_has_one_reduce_task_by_default(command, job, settings, tasks):
    script = job(COUNT, "def reducer_final(self):\n    yield 'end', 0")
    out, _ = command("mrjob", "--engine=inline", *IN_WORKERS, script, "in.txt", *settings)
    assert out.count(b"end") == tasks


def test_a_combiner_runs_once_even_if_its_input_is_sorted_on_disk(command, job, save):
    save("many.txt", "".join(f"{n % 3}\n" for n in range(30_000)))
    methods = """
    def mapper(self, _, line):
        yield line, 1
    def mapper_final(self):
        yield "1", 5
    def combiner(self, key, values):
        yield key, sum(values)
    """
    for options in [], ["--no-compile"]:
        out, _ = command("mrjob", "--memory", "64KB", *options, job(methods), "many.txt")
        assert out == b'"0"\t10000\n"1"\t10005\n"2"\t10000\n'


def test_every_member_of_an_archive_is_read(command, job, save):
    save("a.gz", gzip.compress(b"b a\n") + gzip.compress(b"b\n"))
    save("b.bz2", bz2.compress(b"cc\n") + bz2.compress(b"b\n"))
    assert command("mrjob", "--engine=inline", job(COUNT), "a.gz", "b.bz2")[0] == COUNTS


def test_mapper_raw_gets_any_file_as_it_is(command, job, save, bucket):
    methods = """
    def mapper_raw(self, path, uri):
        yield path.rpartition("/")[2], open(path, "rb").read().hex()
    """
    contents = {"a.gz": gzip.compress(b"a"), "b.zip": b"PK\x03\x04", "c.avro": b"Obj\x01\0avro."}
    expected = "".join(f'"{name}"\t"{content.hex()}"\n' for name, content in contents.items())
    for put in save, bucket.put:
        names = [put(name, content) for name, content in contents.items()]
        assert command("mrjob", job(methods), *names)[0].decode() == expected


def test_mapper_raw_fails_if_its_file_changes(command, job):
    methods = """
    def mapper_raw(self, path, uri):
        open(path, "w").close()
        yield 1, 1
    """
    assert "in.txt changed" in command("mrjob", job(methods), "in.txt", status=1)[1]


def test_an_output_folder_is_replaced_only_if_it_holds_nothing_but_parts(command, job, save):
    save("out/part-00007", "stale")
    assert command("mrjob", job(COUNT), "in.txt", "-q", "--output-dir", "out") == (b"", "")
    assert {p.name: p.read_bytes() for p in Path("out").iterdir()} == {
        "_SUCCESS": b"",
        "part-00000": COUNTS,
    }
    save("out/notes", "mine")
    assert "notes" in command("mrjob", "job.py", "in.txt", "-o", "out", status=1)[1]


SHARING = {
    "a global": ("SEEN = []", "SEEN.append(line)", "SEEN"),
    "the class": ("", "self.seen += [line]", "Job.seen"),
    "a helper": ("import helper", "helper.note(line)", "helper.SEEN"),
    "a connection": (
        "import sqlite3; DB = sqlite3.connect(':memory:')",
        "DB.execute(f'create table {line} (x)')",
        "DB.execute('select 1 from sqlite_master').fetchall()",
    ),
}


@pytest.mark.parametrize("how", SHARING)
def test_a_job_whose_tasks_share_a_variable_runs_in_one_process(keyfold, job, save, how):
    top, change, seen = SHARING[how]
    save("helper.py", "SEEN = []\ndef note(line):\n    SEEN.append(line)")
    methods = f"""
    seen = []
    def mapper(self, _, line):
        {change}
        yield 0, 0
    def reducer(self, key, values):
        yield key, len({seen})
    """
    done = keyfold("mrjob", *IN_WORKERS, job(methods, top=top), stdin=b"a\nbbbb\ncc\n")
    assert (done.out, "one process" in done.err) == ("0\t3\n", True)


def test_workers_agree_on_hashes_and_see_what_the_script_set_in_other_modules(keyfold, job, save):
    save("helper.py", "WEIGHT = 0\nopen('log.txt', 'w')")
    top = """
    import helper
    if __name__ == "__main__":
        helper.WEIGHT = 2
        print("kept", file=open("log.txt", "w"), flush=True)
    """
    methods = """
    def mapper(self, _, line):
        yield hash("same"), helper.WEIGHT
    def reducer(self, key, values):
        yield "sum", sum(values)
    """
    done = keyfold("mrjob", *IN_WORKERS, "--workers=2", job(methods, top=top), "in.txt")
    assert (done.out, done.err, Path("log.txt").read_text()) == ('"sum"\t6\n', "", "kept\n")


def test_a_test_runner_can_be_the_script(keyfold, job, save):
    job(COUNT)
    test = "import unittest, job\nclass T(unittest.TestCase):\n    def test(self): job.Job([])"
    save("test_it.py", test)
    assert "Ran 1 test" in keyfold("mrjob", "-m", "unittest", "test_it").err


def test_workers_run_the_top_level_for_what_cant_be_sent(command, job):
    top = """
    import csv, sqlite3
    open("in.txt").close()  # which a task's folder lacks
    csv.field_size_limit(777)
    DATABASE = sqlite3.connect(":memory:")
    """
    methods = """
    def mapper(self, _, line):
        yield DATABASE.execute("select 7").fetchone(), csv.field_size_limit()
    """
    limit = csv.field_size_limit()
    out, _ = command("mrjob", *IN_WORKERS, job(methods, top=top), "in.txt", "-r", "local")
    csv.field_size_limit(limit)
    assert out == b"[7]\t777\n" * 3


def test_a_driver_can_change_its_job_between_runs(keyfold, job, save):
    job("WEIGHT = 0\ndef mapper(self, _, line):\n    yield self.WEIGHT, OFFSET", top="OFFSET = 0")
    driver = """
    import job
    for job.Job.WEIGHT, job.OFFSET in (1, 2), (3, 4):
        each = job.Job(["in.txt"])
        with each.make_runner() as runner:
            runner.run()
            print({each.parse_output_line(line) for line in runner.stream_output()})
    """
    done = keyfold("mrjob", *IN_WORKERS, save("driver.py", dedent(driver)))
    assert done.out == "{(1, 2)}\n{(3, 4)}\n"


def test_one_stage_runs_on_standard_input(keyfold, job):
    done = keyfold("mrjob", job(COUNT), "--mapper", "--step-num=0", stdin=b"b\n")
    assert (done.out, done.err) == ('"b"\t1\n', "reporter:counter:seen; all,False,1\n")


def test_the_changed_import_needs_no_command_and_leaves_mrjob_alone(job, save):
    source = Path(job(COUNT)).read_text().replace("mrjob.job", "keyfold.mrjob")
    save("job.py", source + "    assert 'mrjob' not in __import__('sys').modules")
    done = subprocess.run([sys.executable, "job.py", "in.txt"], capture_output=True, check=True)
    assert done.stdout == COUNTS


class Halves(MRJob):
    def configure_options(self):
        super().configure_options()
        self.add_passthrough_option("--by", type="int", default=2, help="by default %default")

    def halve(self, _, line):
        yield line, int(line) / self.options.by

    def steps(self):
        return [self.mr(self.halve)]


def test_a_sandbox_takes_the_place_of_the_streams():
    job = Halves(["--by", "4"]).sandbox(stdin=BytesIO(b"1\n2"))
    job.run_job()
    assert list(job.parse_output([job.stdout.getvalue()])) == [("1", 0.25), ("2", 0.5)]
    job = Halves([]).sandbox(stdin=[b"1\n", b"x"])
    with job.make_runner() as runner, pytest.raises(StepFailedException, match="line 2: x"):
        runner.run()


@pytest.mark.parametrize(
    ("methods", "arguments", "words"),
    [
        ("def mapper(self, _, line):\n    print line", [], ["job.py", "Python 2"]),
        ("def mapper(self, _, line):\n    yield xrange(1), 1", [], ["line 1: b a", "Python 2"]),
        ("def mapper(self, _, line):\n    yield line, {1}", [], ["line 1: b a", "set is not JSON"]),
        ("def reducer(self, key, values):\n    yield 1, {1}", [], ["key None", "a list for a set"]),
        ("def reducer(self, key, values):\n    yield 1 / 0, 1", [], ["key None", "1 / 0"]),
        ("def reducer(self, key, values):\n    return next(iter(()))", [], ["StopIteration"]),
        (COUNT.replace("word, 1", "word, 1, 2"), [], ["line 1: b a", "('b', 1, 2)", "pair"]),
        ("def reducer_init(self):\n    exit(0)", [], ["reducer_init", "SystemExit"]),
        ("def mapper_cmd(self):\n    return 'ls absent'", [], ["status 2", "absent"]),
        ("FILES = ['absent']" + COUNT, [], ["absent"]),
        (COUNT, ["absent.txt"], ["absent.txt"]),
        ("import mrjob.emr", [], ["mrjob.emr", "runners"]),
        ("pass", [], ["no mapper"]),
    ],
)
def test_a_failure_says_what_is_wrong(command, job, methods, arguments, words):
    out, err = command("mrjob", job(methods), "in.txt", *arguments, status=1)
    assert (out, [word for word in words if word not in err]) == (b"", [])
    assert "--bad-records" not in err


def test_advice_is_given_only_where_it_applies(command, job):
    assert "before the script" in command("mrjob", job(COUNT), "in.txt", "--explain", status=2)[1]
    assert "before the script" not in command("mrjob", job(COUNT), "-q", "-r", "emr", status=2)[1]
    dumps = job("def mapper(self, _, line):\n    import json\n    yield 1, json.dumps({1})")
    assert "Pairs are written" not in command("mrjob", dumps, "in.txt", status=1)[1]


def test_a_clusters_runner_is_refused_and_its_settings_are_reported(command, job):
    flags = "-r", "emr", "--instance-type", "large"
    assert "-r spark" in command("mrjob", job(COUNT), *flags, status=2)[1]
    assert "my.conf is ignored" in command("mrjob", "job.py", "in.txt", "-c", "my.conf")[1]


@pytest.mark.parametrize(("fold", "status"), [("sum(counts)", 0), ("len(list(counts))", 1)])
def test_a_combiner_is_checked_on_request(command, job, fold, status):
    script = job(COUNT, f"def combiner(self, word, counts):\n    yield word, {fold}")
    assert command("mrjob", script, "in.txt")[0] == COUNTS
    out, err = command("check", script, "in.txt", status=status)
    assert ("count of groups" in err, b"kept the answer" in out) == (status, not status)


def test_a_check_names_a_combiner_that_has_no_reducer(command, job):
    out, _ = command("check", job(COUNT.replace("reducer", "combiner")), "in.txt")
    assert out.startswith(b"Step 1: The combiner wasn't tried")


def test_a_job_may_use_keyfolds_own_counters(command, job):
    script = job("def mapper(self, _, line):\n    keyfold.increment('lines')", top="import keyfold")
    assert command("mrjob", script, "in.txt")[1] == "Step 1, keyfold, lines: 3\n"


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
NESTED = st.recursive(
    SCALARS, lambda s: st.lists(s) | st.tuples(s, s) | st.dictionaries(SCALARS, s), max_leaves=8
)


@given(NESTED)
def test_a_value_comes_back_as_from_json(value):
    assert repr(returned(value)) == repr(json.loads(json.dumps(value)))


@given(
    st.lists(
        st.tuples(st.none() | st.text(), st.floats(), st.none() | st.integers(-9, 9)), min_size=1
    )
)
def test_columns_are_written_as_json_writes_them(rows):
    schema = {"[0": pl.String, "[1": pl.Float64, "[2": pl.Int64}
    column = pl.DataFrame(rows, schema, orient="row").to_struct()
    assert as_json(column).to_list() == list(map(json.dumps, rows))
