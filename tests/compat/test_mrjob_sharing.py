"""Which of mrjob's tasks run on threads, and which need the process that mrjob gives them."""

from textwrap import dedent, indent

import pytest

from keyfold.compiler import programs
from keyfold.engines.workers import WorkerPool

HOOKS = """
def mapper(self, _, line):
    for word in line.split():
        self.increment_counter("seen", "words")
        yield word, (self.weight, 1)
def combiner(self, word, parts):
    totals, counts = zip(*parts)
    yield word, (sum(totals), sum(counts))
def reducer(self, word, parts):
    for _, (total, count) in self.combiner(word, parts):
        yield word, total + count
"""


@pytest.fixture
def run(command, save):
    def run_with(members):
        body = indent(HOOKS + dedent(members), "    ")
        top = "import os\nfrom mrjob.job import MRJob, MRStep"
        save("job.py", f"{top}\nclass Job(MRJob):\n{body}\nif __name__ == '__main__':\n  Job.run()")
        flags = "--workers", 1, "--split-size", 4
        out, err = command("mrjob", *flags, "job.py", "-r", "local", save("in.txt", "b a\nb\n" * 2))
        assert (out, err) == (b'"a"\t6\n"b"\t12\n', "Step 1, seen, words: 6\n")

    return run_with


@pytest.mark.parametrize(
    "members",
    [
        "weight = 2",
        """
        weight = 2
        def configure_args(self):
            super(Job, self).configure_args()
            self.add_passthru_arg("--least", type=int, default=-1)
        def steps(self):
            return [MRStep(mapper=self.mapper, combiner=self.combiner, reducer=self.reducer)]
        """,
    ],
)
def test_a_job_that_only_computes_is_compiled_once_and_starts_no_worker(
    run, members, results_of, monkeypatch
):
    monkeypatch.delattr(WorkerPool, "run")
    mappers, folds = results_of(programs, "for_mapper"), results_of(programs, "for_fold")
    run(members)
    assert (len(mappers), len(folds)) == (1, 2)


@pytest.mark.parametrize(
    "method",
    [
        "def __init__(self, args=None):\n    super().__init__(args)\n    {}",
        "def steps(self):\n    self.build()\n    return super().steps()\ndef build(self):\n    {}",
    ],
)
def test_a_job_that_sets_itself_up_does_so_in_each_task(run, method):
    run(method.format("self.weight = 2 * ('mapreduce_task_id' in os.environ)"))
