"""On a cluster, the driver and each executor may have the kernel or not."""

import json
from itertools import cycle

import pytest

import keyfold as kf
from keyfold.runtime.task import Task


def words(line):
    for word in line.lower().split(","):
        yield word, 1


def second_field(line):
    fields = line.split(",")
    if fields[1] != "x":
        yield fields[0], float(fields[1])


def stays_python(line):
    yield repr(sorted(line[:2])), len(line)


def from_json(line):
    record = json.loads(line)
    yield record["k"], record["x"]


def total(key, values):
    yield key, sum(values)


@pytest.mark.parametrize("on_the_driver", "01")
def test_tasks_with_and_without_it_work_together(with_kernel, save, monkeypatch, on_the_driver):
    rows = [(f"K{n % 7}", n if n < 90 else n / 4) for n in range(120)]
    save("in.csv", "k,x\n" + "".join(f"{k},{x}\n" for k, x in rows))
    save("in.jsonl", "".join(json.dumps({"k": k, "x": x}) + "\n" for k, x in rows))
    statistics = {"s": kf.sum("x"), "most": kf.max("x")}
    lines = kf.read("in.csv", format="text")
    jobs = [
        kf.read("in.csv").summarize(by="k", **statistics),
        kf.read("in.csv").summarize(by="k", m=kf.median("x")),
        kf.read("in.jsonl").summarize(by="k", **statistics),
        kf.read("in.jsonl", format="text").map_reduce(from_json, total, combiner=total),
        *(lines.map_reduce(f, total, combiner=total) for f in (words, second_field, stays_python)),
    ]
    expected = [job.collect(engine="inline", partitions=2).rows() for job in jobs]
    switches, run = cycle("01"), Task.run

    def by_turns(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("KEYFOLD_KERNEL", next(switches))
            return run(*arguments)

    monkeypatch.setattr(Task, "run", by_turns)
    monkeypatch.setenv("KEYFOLD_KERNEL", on_the_driver)
    assert [job.collect(engine="inline", partitions=2).rows() for job in jobs] == expected
