"""An mrjob job prints the same compiled or not: its lines, counters, totals and errors."""

import json
import os
import re
from pathlib import Path

import pytest
from random_jobs import RandomMRJob

PROGRAMS = int(os.environ.get("PROGRAMS", 200)) // 4

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")


def outcome(command, job, *flags):
    out, err = command("mrjob", *flags, "job.py", "in.txt", "-r", "inline", status=None)
    if job.adds_floats:
        out = re.sub(rb"\d+\.\d+(e[-+]\d+)?", lambda number: b"%.9g" % float(number[0]), out)
    return out, err


def is_compiled_alike(command, seed):
    job, stats = RandomMRJob(seed), Path(f"stats{seed}.json")
    Path("job.py").write_text(job.source)
    Path("in.txt").write_bytes(job.input.encode())
    compiled, plain = outcome(command, job, "--stats", stats), outcome(command, job, "--no-compile")
    assert compiled == plain, f"seed {seed}: {job.source.partition('class Job')[2]}"
    return stats.exists() and json.loads(stats.read_text())["records_compiled"] > 0


def test_random_jobs_give_the_same_compiled_or_not(command):
    first = int(os.environ.get("FIRST_SEED", 0))
    seeds = range(first, first + PROGRAMS)
    compiled = [is_compiled_alike(command, seed) for seed in seeds]
    assert sum(compiled) > len(compiled) / 6, "too few compile for the comparison to mean much"


def test_one_object_in_two_places_of_a_total_stays_one(command, save):
    job = """
from mrjob.job import MRJob
class Job(MRJob):
    def mapper_init(self):
        self.rows, self.last = [], {}
    def mapper(self, _, line):
        fields = line.split()
        self.rows.append(fields)
        self.last[fields[0]] = fields
    def mapper_final(self):
        self.last["a"].clear()
        yield "rows", self.rows
Job.run()"""
    out, _ = command("mrjob", save("job.py", job), save("in.txt", "a b\n"))
    assert out == b'"rows"\t[[]]\n'


def test_a_value_that_json_lacks_fails_on_its_own_line(command, save):
    job = """
from mrjob.job import MRJob
class Job(MRJob):
    def mapper(self, _, line):
        yield "root", int(line) ** 0.5
Job.run()"""
    _, err = command("mrjob", save("job.py", job), save("in.txt", "4\n-4\nx\n"), status=1)
    assert "line 2: -4" in err
