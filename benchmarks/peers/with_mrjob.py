"""with_mrjob.py RUNNER JOB INPUT OUTPUT: an mrjob script's lines as CSV, in key order.

RUNNER is mrjob, or keyfold with its options. Only the run itself is timed.
"""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

runner, job, source, output = sys.argv[1:]
start = [] if runner == "mrjob" else ["-m", "keyfold", "mrjob", *runner.split()[1:]]
command = [sys.executable, *start, job, "-r", "local", "-q", "--no-bootstrap-mrjob", source]
started = time.perf_counter()
lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
Path("seconds").write_text(str(time.perf_counter() - started))
pairs = sorted(tuple(map(json.loads, line.split(b"\t"))) for line in lines)
with open(output, "w", newline="") as file:
    csv.writer(file).writerows([("key", "value"), *pairs])
