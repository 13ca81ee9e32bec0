import os
import subprocess
import sys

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


def test_what_the_top_level_sets_up_holds_in_workers(keyfold, save):
    save("jobs/settings.py", "LEVEL = 0\n")
    job = "import os, settings\nsettings.LEVEL = 2\nos.chdir('/')\n"
    job += "def mapper(line):\n    yield line, settings.LEVEL\n"
    arguments = save("jobs/job.py", job), save("in.txt", "a\nb\n"), "--split-size", "2"
    assert keyfold("run", *arguments).out == "key,value\na,2\nb,2\n"


def test_a_misnamed_reducer_gets_a_warning(keyfold, save):
    job = save("job.py", "def mapper(line): pass\ndef reduce(key, values): pass\n")
    assert "has no reducer" in keyfold("run", job, "-", stdin=b"a\n").err


def test_sigterm_leaves_no_worker_and_no_file(save, tmp_path):
    job = "import time\ndef mapper(line):\n    print('started')\n    time.sleep(60)\n"
    names = save("job.py", job), save("in.txt", "a\nb\n")
    command = [sys.executable, "-m", "keyfold", "run", *names, "--split-size", "2", "-o", "o.csv"]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=env) as process:
        process.stderr.readline()
        process.terminate()
        # The pipe closes only when every process that holds it has ended.
        assert process.communicate(timeout=30)[1].endswith(b"Interrupted.\n")
    assert (process.returncode, sorted(os.listdir())) == (143, ["in.txt", "job.py"])
