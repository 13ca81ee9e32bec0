"""Compiled and interpreted runs must be equal in values, types, order, counters and errors."""

import os
import runpy
from pathlib import Path

import pytest
from random_jobs import RandomJob

import keyfold as kf

PROGRAMS, SHARES = int(os.environ.get("PROGRAMS", 200)), 5
FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))

pytestmark = pytest.mark.filterwarnings("ignore::keyfold.KeyfoldWarning", "ignore::SyntaxWarning")


def rounded(value):
    if isinstance(value, tuple):
        return tuple(map(rounded, value))
    return f"{value:.9g}" if isinstance(value, float) else value


def outcome(job, seed, compile):
    """What a user can see of a run, and how many records were compiled."""
    defined, stats = runpy.run_path(f"job{seed}.py"), {}
    skipping = {"bad_records": "skip", "rejects": "bad.jsonl"} if seed % 4 else {}
    data = kf.read(f"in.{job.format}", **skipping).map_reduce(
        defined["mapper"], defined.get("reducer"), combiner=defined.get("combiner")
    )
    if job.adds_floats:
        data = data.map_reduce(lambda pair: [(repr(rounded(pair)), None)])
    elif seed % 3:
        data = data.map_reduce(lambda pair: [(repr(pair), None)])
    try:
        found = data.collect(compile=compile, check=False, stats=stats)
    except kf.KeyfoldError as error:
        return str(error), 0
    rejects = skipping and Path("bad.jsonl").read_text()
    return (found.schema, repr(found.rows()), stats["counters"], rejects), stats["records_compiled"]


def is_compiled_alike(seed):
    job = RandomJob(seed)
    Path(f"job{seed}.py").write_text(job.source)
    Path(f"in.{job.format}").write_bytes(job.input.encode())
    (compiled, count), (interpreted, _) = outcome(job, seed, True), outcome(job, seed, False)
    assert compiled == interpreted, f"seed {seed}: {job.source.partition('def mapper')[2]}"
    return count > 0


@pytest.mark.parametrize("share", range(SHARES))
def test_random_jobs_give_the_same_compiled_or_not(share):
    compiled = list(map(is_compiled_alike, range(FIRST_SEED, FIRST_SEED + PROGRAMS)[share::SHARES]))
    assert sum(compiled) > len(compiled) / 4, "too few compile for the comparison to mean much"
