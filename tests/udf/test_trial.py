import operator
import random
import statistics
from collections import Counter
from functools import reduce

import numpy as np
import pytest

import keyfold as kf

NUMBERS = [n * 37 % 101 / 10 for n in range(300)]


def fold(function):
    return lambda key, values: [(key, function(list(values)))]


def job(value, combiner, reducer=None):
    data = kf.from_data(NUMBERS)
    return data.map_reduce(lambda x: [("k", value(x))], reducer or combiner, combiner=combiner)


def above_five(key, values):
    if (total := sum(values)) > 5:
        yield key, total


def weighted_mean(parts):
    count = sum(n for _, n in parts)
    return sum(mean * n for mean, n in parts) / count, count


def chan(a, b):
    count, step = a[0] + b[0], b[1] - a[1]
    return count, a[1] + step * b[0] / count, a[2] + b[2] + step**2 * a[0] * b[0] / count


WRONG = {
    "mean of means": job(float, fold(statistics.fmean)),
    "mean of means, or of other": job(float, fold(sum), fold(statistics.fmean)),
    "count of groups": job(lambda x: 1, fold(len)),
    "count of groups, not": job(lambda x: 1, fold(sum), fold(len)),
    "too early": job(lambda x: 1, above_five),
    "drops values": job(lambda x: 0.01, above_five),
    "changes the key": job(int, lambda k, vs: [(k.upper(), sum(vs))], fold(sum)),
    "shape": job(int, fold(lambda vs: (sum(vs), len(vs))), fold(lambda vs: sum(t for t, _ in vs))),
    "changes the answer": job(lambda x: 2, fold(lambda vs: sum(v * v for v in vs))),
}
RIGHT = {
    "float sum": job(float, fold(sum)),
    "sum that cancels": job(lambda x: 1e9 * (x - 4.991) + 0.1, fold(sum)),
    "sum as text": job(float, fold(sum), fold(lambda vs: repr(sum(vs)))),
    "float32 sum": job(np.float32, fold(sum)),
    "array sum": job(lambda x: np.array([x, 1]), fold(sum)),
    "weighted mean": job(
        lambda x: (round(x), 1),
        fold(weighted_mean),
        fold(lambda vs: round(weighted_mean(vs)[0], 1)),
    ),
    "floats as text": job(str, fold(lambda vs: str(sum(map(float, vs))))),
    "float32 sum as a float": job(np.float32, fold(sum), fold(lambda vs: float(sum(vs)))),
    "variance of timestamps": job(lambda x: (1, 1.7e9 + x, 0.0), fold(lambda vs: reduce(chan, vs))),
    "NaN": job(lambda x: float("nan"), fold(sum)),
    "set as list": job(lambda x: [int(x * 80)], fold(lambda vs: list(set().union(*vs)))),
    "set as text": job(str, fold(lambda vs: " ".join(set(" ".join(vs).split())))),
    "counter": job(lambda x: Counter([x]), fold(lambda vs: sum(vs, Counter()))),
    "first": job(float, fold(lambda vs: vs[0])),
    "best three": job(float, lambda key, values: [(key, v) for v in sorted(values)[-3:]]),
    "late threshold": job(lambda x: 1, fold(sum), above_five),
    "random pick": job(float, fold(lambda vs: random.SystemRandom().choice(vs))),
    "changes its input": job(lambda x: [x], fold(lambda vs: reduce(operator.iadd, vs))),
}


@pytest.mark.parametrize("kind", WRONG)
def test_a_wrong_combiner_stops_the_job_with_a_few_values(kind):
    with pytest.raises(kf.KeyfoldError, match=f"(?s)^The combiner [^\n]*{kind}.*--no-check") as e:
        WRONG[kind].collect()
    assert str(e.value).splitlines()[2].count(",") < 6
    assert WRONG[kind].collect(check=False).height == (kind != "drops values")


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_combiner_raises_no_alarm(name):
    assert "kept the answer for 1 key with 300 values" in RIGHT[name].check()


@pytest.mark.parametrize("run", [{"split_size": 8}, {"engine": "inline"}])
def test_it_sees_across_splits_and_after_a_shuffle(run):
    first = kf.from_data([1, 2, 90]).map_reduce(lambda n: [(n, n)], fold(sum))
    mean = fold(statistics.fmean)
    with pytest.raises(kf.KeyfoldError, match="mean of means"):
        first.map_reduce(lambda pair: [("k", pair[1])], mean, combiner=mean).collect(**run)


@pytest.mark.parametrize("split_size", [8, None])
def test_what_the_extra_calls_print_and_count_is_discarded(capfd, split_size):
    def mapper(n):
        print("mapping")
        kf.increment("calls")
        yield "k", n

    stats, data = {}, kf.from_data([1, 2, 3])
    data.map_reduce(mapper, fold(sum), combiner=fold(sum)).collect(
        stats=stats, split_size=split_size
    )
    assert (stats["counters"], stats["records_read"]) == ({"calls": 3}, 3)
    assert "".join(capfd.readouterr()).count("mapping") == 3


@pytest.mark.parametrize("flags", [[], ["--split-size=4"], ["--engine=inline"]])
def test_the_extra_calls_leave_no_state_in_an_imported_module(keyfold, save, flags):
    save("memory.py", "SEEN = set()")
    source = """
import memory
def mapper(line):
    yield "new", line not in memory.SEEN
    memory.SEEN.add(line)
def reducer(key, values):
    yield key, sum(values)
combiner = reducer
"""
    done = keyfold("run", save("job.py", source), save("in.txt", "a\nb\nc\nd\n"), *flags)
    assert done.out == "key,value\nnew,4\n"


class Mean(kf.Aggregate):
    def partial(self, values):
        return {"mean": values.mean(), "count": values.count()}

    def merge(self, states):
        count = states["count"].sum()
        return {"mean": (states["mean"] * states["count"]).sum() / count, "count": count}

    def finish(self, state):
        return state["mean"]


class MeanOfMeans(Mean):
    def merge(self, states):
        return {"mean": states["mean"].mean(), "count": states["count"].sum()}


def test_aggregates_are_checked_too():
    data = kf.from_data({"x": NUMBERS})
    assert "'m' kept its answer" in data.summarize(m=Mean("x")).check()
    with pytest.raises(kf.KeyfoldError, match="'m' depends on how its values are combined"):
        data.summarize(m=MeanOfMeans("x")).check()


def test_it_says_when_there_was_nothing_to_try():
    assert "no combiner" in kf.from_data([1]).map_reduce(lambda n: [(n, n)]).check()
    assert "no pair" in kf.from_data([1]).map_reduce(lambda n: [], max, combiner=max).check()
