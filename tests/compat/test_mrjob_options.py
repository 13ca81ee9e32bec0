"""`--explain`, `--report` and `--checkpoint` before the name of an mrjob script."""

import json
from pathlib import Path
from textwrap import dedent

import pytest

JOB = """
import helper
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep

class Job(MRJob):
    FILES = ["shipped", "helper.py"]
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--weight", type=int, default=1)
    def start(self):
        self.weight = 1 * helper.WEIGHT * self.options.weight * int(open("shipped").read())
        self.weight *= int(jobconf_from_env("weight", 1))
    def split(self, _, line):
        for word in line.split():
            yield word, self.weight
    def add(self, key, values):
        self.increment_counter("sums", "made")
        yield key, sum(values)
    def forget(self, word, count):
        yield "all", count
    def steps(self):
        return [
            MRStep(mapper_init=self.start, mapper=self.split, combiner=self.add, reducer=self.add),
            MRStep(mapper=self.forget, reducer=self.add),
        ]

if __name__ == "__main__":
    Job.run()
"""
KEPT = "mrjob", "--checkpoint", "kept", "--stats", "stats.json"


@pytest.fixture(autouse=True)
def _files(save):
    for name, text in {"job.py": JOB, "helper.py": "WEIGHT = 1", "shipped": "1"}.items():
        save(name, text)
    save("in.txt", "b a\nb\ncc b\n")


def figures():
    return json.loads(Path("stats.json").read_text())


def script_with(body):
    head = "from mrjob.job import MRJob\nclass Job(MRJob):\n"
    return head + body + "\nif __name__ == '__main__':\n    Job.run()\n"


def test_explain_describes_each_step_and_follows_lines(keyfold):
    out = keyfold("mrjob", "--explain", "job.py", "in.txt", "-o", "out").out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    for expected in [
        "mapper calls start(), then calls split() on each line",
        "combiner calls add() on each key of a map task",
        "compiler the mapper of step 1 runs as columns",
        "Stage 2: step 2",
        "compiler the mapper of step 2 runs as columns",
        "read in.txt, line 1: b a",
        "reducer 1 gets 'a' -> 1",
    ]:
        assert expected in lines, out
    assert lines[-1].startswith('result "all"\\t')
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("members", "received"),
    [
        ("SORT_VALUES = True", b"gets   0 -> 11 | 8 | 9"),
        ("INTERNAL_PROTOCOL = ReprProtocol", b"gets   '0' -> '9' | '11' | '8'"),
        ("SORT_VALUES, INTERNAL_PROTOCOL = True, ReprProtocol", b"'0' -> '11' | '8' | '9'"),
    ],
)
def test_explain_follows_pairs_through_any_shuffle(command, save, members, received):
    body = f"""
    from mrjob.protocol import ReprProtocol
    {members}
    def mapper(self, _, line):
        yield 0, 12 - len(line)
    def reducer(self, key, values):
        yield key, list(values)
    """
    out, _ = command("mrjob", "--explain", save("own.py", script_with(body)), "in.txt")
    assert received in out
    assert out.endswith(b"0\\t[11, 8, 9]\n" if "SORT" in members else b"0\\t[9, 11, 8]\n")


def test_the_same_flags_after_the_script_are_the_jobs(command, save):
    body = """
    def configure_args(self):
        super().configure_args()
        for flag in "--explain", "--report", "--checkpoint":
            self.add_passthru_arg(flag)
    def reducer(self, key, lines):
        yield self.options.explain, self.options.report + self.options.checkpoint
    """
    flags = "--explain", "e", "--report", "r", "--checkpoint", "c"
    out, _ = command("mrjob", save("own.py", script_with(body)), "in.txt", *flags)
    assert out == b'"e"\t"rc"\n'
    assert not {"r", "c"} & {path.name for path in Path().iterdir()}


def test_a_report_shows_steps_keys_and_counters(keyfold):
    assert keyfold("mrjob", "--report", "run.html", "job.py", "in.txt").out == '"all"\t5\n'
    page = Path("run.html").read_text()
    assert [w for w in ("step 2", "saves 40.0%", "60.0%", "sums,made") if w not in page] == []


@pytest.mark.parametrize("runner", [[], ["-r", "local"]])
def test_a_second_run_reuses_every_task_that_writes_no_output(keyfold, runner):
    first = keyfold(*KEPT, "job.py", "-o", "one", *runner, stdin=b"b a\nb\n")
    ran = figures()["tasks_run"]
    second = keyfold(*KEPT, "job.py", "-o", "two", *runner, stdin=b"b a\nb\n")
    assert (figures()["tasks_run"], figures()["tasks_reused"]) == (1, ran - 1)
    assert Path("two/part-00000").read_text() == '"all"\t3\n'
    assert second.err == first.err != ""


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"job.py": JOB.replace("1 * helper", "2 * helper")}, []),
        ({"helper.py": "WEIGHT = 1 + 1"}, []),
        ({"shipped": "2"}, []),
        ({"in.txt": "b a\nb\ncc b\n" * 2}, []),
        ({}, ["--weight", "2"]),
        ({}, ["-D", "weight=2"]),
    ],
)
def test_nothing_is_reused_after_a_change(keyfold, save, files, arguments):
    assert keyfold(*KEPT, "job.py", "in.txt").out == '"all"\t5\n'
    for name, text in files.items():
        save(name, text)
    assert keyfold(*KEPT, "job.py", "in.txt", *arguments).out == '"all"\t10\n'
    assert figures()["tasks_reused"] == 0


def test_a_task_that_changes_a_variable_runs_again(keyfold, save):
    body = """
    seen = []
    def mapper(self, _, line):
        self.seen.append(line)
        yield 0, 0
    def reducer(self, key, values):
        yield key, len(self.seen)
    """
    save(
        "own.py",
        "UNPICKLABLE = open('in.txt')\n" + script_with(body) + "    print(len(Job.seen))\n",
    )
    assert [keyfold(*KEPT, "own.py", "in.txt").out for _ in range(2)] == ["0\t3\n3\n"] * 2


def test_each_job_of_a_script_has_its_own_tasks_and_report(keyfold, save):
    driver = """
    import pathlib
    from mrjob.job import MRJob
    LAST = pathlib.Path("last").absolute()
    class Job(MRJob):
        def reducer(self, key, lines):
            yield key, int(LAST.read_text()) + len(list(lines))
    LAST.write_text("0")
    for _ in range(3):
        with (job := Job(["in.txt"])).make_runner() as runner:
            runner.run()
            ((_, total),) = job.parse_output(runner.cat_output())
        LAST.write_text(str(total))
        print(total)
    """
    save("driver.py", dedent(driver))
    assert keyfold(*KEPT, "--report", "run.html", "driver.py").out == "3\n6\n9\n"
    assert {p.name for p in Path().glob("*.html")} == {"run.html", "run-2.html", "run-3.html"}
    assert keyfold(*KEPT, "--report", "run.html", "driver.py").out == "3\n6\n9\n"
    assert figures()["tasks_run"] == 0
    assert keyfold("mrjob", "--explain", "driver.py").out.count("Stage 1") == 1


def test_a_job_that_cant_be_identified_runs_without_the_checkpoint(command, save):
    body = (
        "    def mapper(self, _, line):\n        __import__('random').seed(1)\n        yield 0, 0"
    )
    for _ in range(2):
        out, err = command(*KEPT, save("own.py", script_with(body)), "in.txt")
    assert (out, figures()["tasks_reused"]) == (b"0\t0\n" * 3, 0)
    assert "checkpoint" in err
