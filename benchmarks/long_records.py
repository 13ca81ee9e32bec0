"""Peak memory on very long records, beside the budget plus five times the longest."""

import argparse
import shutil
import sys
from pathlib import Path

from timing import run
from workloads import HERE, OUTPUT

MB = 2**20
BUDGET, LONG = 256, 30
"""In MB."""
LONG_FILES = {
    "lines.csv": lambda: b"k,v\n" + (b"a," + b"x" * LONG * MB + b"\n") * 3,
    "unlike.csv": lambda: (
        b"k,v\n" + b"".join(b"a," + b"x" * LONG * MB + b"%d\n" % n for n in (2, 1, 3))
    ),
    "quoted.csv": lambda: b"k,v\n" + (b'a,"' + b'x, ""y\n ' * (LONG * MB // 8) + b'"\n') * 3,
    "among.csv": lambda: (
        b"k,v\n" + (b"a,short\n" * (MB // 4) + b"a," + b"x" * LONG * MB + b"\n") * 3
    ),
    "lines.jsonl": lambda: (b'{"k":"a","v":"' + b"x" * LONG * MB + b'"}\n') * 3,
    "lines.tsv": lambda: (b"a\t" + b"x" * LONG * MB + b"\n") * 3,
    "words.txt": lambda: (b"a few words " * (LONG * MB // 12) + b"\n") * 3,
    "keys.csv": lambda: b"k,w\na,1\n",
    "open.csv": lambda: b'k,v\na,"open\n' + b"bb,1234\n" * 10 * MB,
}
STREAMING = "streaming -input lines.tsv -output parts -mapper cat"
# The command, the longest record in MB, and a part of the output or of the message.
LONG_CASES = {
    "long CSV rows": ("summarize lines.csv --by k --count", LONG, "a,3"),
    "long quoted fields": ("summarize quoted.csv --by k --count", LONG, "a,3"),
    "long rows, written out": ("filter lines.csv", LONG, "k,v\na,xxx"),
    "long rows among short ones, written out": ("filter among.csv", LONG, "a,short"),
    "long lines of text": ("summarize lines.csv --from text --count", LONG, "4"),
    "long lines, grep": ("grep -c ,x lines.csv", LONG, "3"),
    "long lines, --pattern": (
        "summarize lines.csv --from text --pattern '(?P<k>.),(?P<v>.*)' --by k --count",
        LONG,
        "a,3",
    ),
    "long lines, written out": ("filter lines.csv --from text", LONG, "a,xxx"),
    "long lines, printed by grep": ("grep -n ,x lines.csv", LONG, "2:a,xxx"),
    "long rows, top": ("top lines.csv --by k", LONG, "1,a,xxx"),
    "long rows, distinct": ("filter lines.csv --distinct", LONG, "a,xxx"),
    "long keys": ("summarize lines.csv --by v --count", LONG, "xxx"),
    "long keys that differ": ("summarize unlike.csv --by v --count", LONG, "xxx"),
    "long rows, join": ("join lines.csv keys.csv --on k", LONG, "a,xxx"),
    "long rows, repartition join": (
        "join lines.csv keys.csv --on k --strategy repartition",
        LONG,
        "a,xxx",
    ),
    "long rows, trace": ("trace lines.csv --id k --having \"k = 'a'\" --order-by k", LONG, "a,xxx"),
    "long keys, median": ("summarize lines.csv --with n=1 --by v --median n", LONG, "xxx"),
    "long words, index": ("index lines.csv --text v -o parts && echo done", LONG, "done"),
    "long documents, index": (
        "index words.txt --from text --text line -o parts && echo done",
        LONG,
        "done",
    ),
    "long lines, Python": (f"run {HERE}/jobs/lengths.py lines.tsv --from text", LONG, "length"),
    "long lines, word count": (f"run {HERE}/jobs/words.py words.txt", LONG, "few"),
    "long JSON records, Python": (f"run {HERE}/jobs/lengths.py lines.jsonl", LONG, "length,6"),
    "long JSON records, written out": ("filter lines.jsonl --to jsonl", LONG, '"v":"xxx'),
    "long lines, Streaming, map only": (f"{STREAMING} -reducer NONE", LONG, "a\txxx"),
    "long lines, Streaming": (f"{STREAMING} -reducer cat", LONG, "a\txxx"),
    "an unclosed quote in 80 MB": ("summarize open.csv --count", 0, "line 2"),
}


def long_records(folder: Path, cases: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in LONG_FILES.items():
        if not (folder / name).exists():
            (folder / name).write_bytes(content())
    print("| Case | Peak MB | Budget + 5 records |")
    print("| --- | --: | --: |")
    for name in cases:
        command, longest, expected = LONG_CASES[name]
        shutil.rmtree(folder / "parts", ignore_errors=True)
        line = f"KEYFOLD_MEMORY={BUDGET}MB {sys.executable} -m keyfold {command} > {OUTPUT} 2>&1"
        line += f"; head -c 100 parts/part-00000 >> {OUTPUT} 2> /dev/null; true"
        _, peak = run(["bash", "-c", line], folder, watch=True)
        with (folder / OUTPUT).open() as output:
            assert expected in output.read(1000), command
        print(f"| {name} | {peak / MB:,.0f} | {BUDGET + 5 * longest} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of their names; by default all")
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where inputs are kept")
    given = parser.parse_args()
    cases = [name for name in LONG_CASES if any(part in name for part in given.cases or [""])]
    long_records(given.data / "long-records", cases)


if __name__ == "__main__":
    main()
