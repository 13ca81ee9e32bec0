"""The benchmark's everyday jobs, on a little of their input."""

from importlib import import_module
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
NAMES = sorted(path.stem for path in (BENCHMARKS / "jobs" / "everyday").glob("*.py"))


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return import_module("mrjob_jobs")


@pytest.mark.parametrize("name", NAMES)
def test_compiling_changes_no_line(name, runner, command, tmp_path):
    job = [*runner.arguments_of(name, tmp_path, scale=2e-4), "-r", "inline"]
    compiled, _ = command("mrjob", *job)
    plain, _ = command("mrjob", "--no-compile", *job)
    assert plain or name == "min_hash"
    # A combiner's floats may be added in another order.
    assert runner.agree(compiled, plain) if name == "k_means" else compiled == plain


def test_outputs_agree_in_all_but_order_and_last_digits(runner):
    assert runner.agree(b"1\t[0.30000000000000004]\n2\t5\n", b"2\t5\n1\t[0.3]\n")
    assert not runner.agree(b"1\t[0.31]\n", b"1\t[0.3]\n")
    assert not runner.agree(b"1\t5.0\n", b"1\t5\n")
