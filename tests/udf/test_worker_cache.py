import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

import keyfold as kf
from keyfold.runtime.fingerprint import fingerprint
from keyfold.udf.shipping import Pickled

JOB = """
import functools, os
TABLE, MISSING, scale, seen = {}, object(), None, []

class Model:
    offset = None

@functools.lru_cache(maxsize=1)
def model():
    global scale
    print(os.getpid(), file=open("loads", "a"), flush=True)
    TABLE["1"], scale, Model.offset = "one", 2, 0
    return Model(), MISSING

@functools.cache
def depth(n):
    return n and depth(n - 1) + 1

def mapper(line):
    own, missing = model()
    assert isinstance(own, Model) and missing is MISSING and depth(3) == 3
    yield TABLE.get(line, "other"), scale + Model.offset
    if not seen:
        seen.append(line)
        yield "tasks", 1

def add(key, counts):
    yield key, sum(counts) + model()[0].offset

def pipeline(data):
    first = data.filter(lambda line: model()).map_reduce(mapper, add, combiner=add)
    return first.map_reduce(lambda pair: [pair] if model() else [], add)
"""
LINES = "".join(f"{n}\n" for n in range(1, 9))


def loads():
    return Path("loads").read_text().split()


def test_a_job_file_loads_once_in_each_process(save, keyfold):
    done = keyfold("run", save("job.py", JOB), save("a", LINES), "--split-size=2", "--workers=2")
    assert done.out == "key,value\none,2\nother,14\ntasks,8\n"
    assert len(set(loads())) == len(loads()) <= 3  # the combiner's check has a process of its own


def test_explaining_loads_once(save, keyfold):
    keyfold("run", save("job.py", JOB), save("a", LINES), "--explain")
    assert len(loads()) == 1


def test_a_script_loads_once_in_each_run(save):
    save("a", LINES)
    runs = """
import keyfold as kf
for _ in range(2):
    print(pipeline(kf.read("a")).collect(split_size=2, engine="inline", check=False).rows())
"""
    out = subprocess.check_output([sys.executable, save("script.py", JOB + runs)], text=True)
    assert out == "[('one', 2), ('other', 14), ('tasks', 8)]\n" * 2
    assert len(loads()) == 2


def scaling(factor):
    table = {}

    @functools.cache
    def load():
        with open("loads", "a") as file:
            print(os.getpid(), file=file)
        table["factor"] = factor * int(Path("weight").read_text())

    return lambda pair: load() or [(pair[0], pair[1] * table["factor"])]


@pytest.mark.parametrize("engine", ["inline", "local"])
def test_closures_are_kept_apart_and_never_stale(engine, save):
    job = kf.from_data([(n, n) for n in range(8)]).map_reduce(scaling(2)).map_reduce(scaling(3))
    for weight in 1, 10:
        save("weight", str(weight))
        assert job.collect(engine=engine).rows() == [(n, 6 * n * weight**2) for n in range(8)]
    assert len(loads()) == 4


def test_a_fingerprint_sees_into_a_cached_function():
    def of(loader):
        cached = functools.cache(loader)
        return fingerprint(Pickled(lambda record: cached(), "job"))

    assert of(lambda: 1) == of(lambda: 1) != of(lambda: 2)
    two, again, three = (fingerprint(Pickled(scaling(n), "job")) for n in (2, 2, 3))
    assert two == again != three
