"""with_streaming.py keyfold|hadoop INPUT OUTPUT: a word count in awk."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

MAPPER = "{for (i = 1; i <= NF; i++) print $i, 1}"
REDUCER = "$1 != w {if (n) print w, n; w = $1; n = 0} {n += $2} END {print w, n}"

tool, source, output = sys.argv[1:]
with tempfile.TemporaryDirectory() as scratch:
    start = [sys.executable, "-m", "keyfold", "streaming"]
    if tool == "hadoop":
        start = [
            "java",
            "-cp",
            f"{os.environ['HADOOP_JARS']}/*",
            "org.apache.hadoop.streaming.HadoopStreaming",
        ]
        start += [
            f"-Dmapreduce.local.map.tasks.maximum={os.cpu_count()}",
            f"-Dhadoop.tmp.dir={scratch}",
        ]
        start += ["-Dmapreduce.client.completion.pollinterval=100"]
    job = ["-input", source, "-output", f"{scratch}/out"]
    job += ["-mapper", f"awk -v OFS=\t '{MAPPER}'", "-reducer", f"awk -v OFS=\t '{REDUCER}'"]
    subprocess.run([*start, *job], check=True, capture_output=True)
    Path(output).write_text(
        "key,value\n" + Path(scratch, "out/part-00000").read_text().replace("\t", ",")
    )
