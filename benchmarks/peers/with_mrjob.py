"""with_mrjob.py JOB INPUT OUTPUT: `mrjob -r local`, with its parts then put in key order."""

import csv
import json
import subprocess
import sys

job, source, output = sys.argv[1:]
command = [sys.executable, job, "-r", "local", "-q", "--no-bootstrap-mrjob", source]
lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
pairs = sorted(tuple(map(json.loads, line.split(b"\t"))) for line in lines)
with open(output, "w", newline="") as file:
    csv.writer(file).writerows([("key", "value"), *pairs])
