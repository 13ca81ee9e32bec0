import pytest

JOB = """
import os
import keyfold as kf
from neighbour import normal

def mapper(line):
    print("noise")
    os.system("echo more noise")
    kf.increment("lines")
    yield normal(line), 1

def reducer(key, ones):
    yield key, sum(ones)
"""


@pytest.mark.parametrize("flags", [[], ["--split-size", "2"], ["--engine", "inline"]])
def test_a_job_imports_its_neighbours_and_prints_to_standard_error(keyfold, save, flags):
    save("jobs/neighbour.py", "def normal(text):\n    return text.lower()\n")
    done = keyfold("run", save("jobs/job.py", JOB), "-", *flags, stdin=b"b\nA\na\n")
    assert done.out == "key,value\na,2\nb,1\n"
    assert done.err.count("noise") == 6
    assert done.err.endswith("lines: 3\n")


@pytest.mark.parametrize(
    ("job", "complaint"),
    [
        ("def mapper(line:", "SyntaxError"),
        ("x = 1", "neither mapper(record) nor pipeline(data)"),
        ("def pipeline(data): pass", "must return a Dataset"),
        ("def mapper(line):\n    yield line, int(line)", "in.txt, line 2: x"),
    ],
)
def test_a_faulty_job_is_explained(keyfold, save, job, complaint):
    arguments = save("job.py", job), save("in.txt", "1\nx\n"), "--split-size", "2"
    done = keyfold("run", *arguments, status=1)
    assert complaint in done.err
    assert not done.out
