"""keyfold against mrjob 0.7.4, as sorted lines."""

import gzip
import json
import random
import shlex
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 12), reason="mrjob doesn't start here")

JOBS = Path(__file__).with_name("jobs.py")
PLAIN = """Words Combined Lines Mean FloatsInOrder Extremes ValuesInOrder ThroughJson Returning
ChangedAfterwards SortedValues ShapeChangingCombiner EveryHook OnlyAReducer Pickles Bytes Texts
OwnProtocol PickedProtocols ManySteps"""
CASES = dict.fromkeys(PLAIN.split(), "text.txt") | {
    "JsonInput": "events.jsonl",
    "Arguments": "text.txt --weight 3 --stop one/stop --stop=two/stop --files events.jsonl",
    "Settings": "text.txt more.gz -D e.f=given --jobconf g.h=given --cmdenv WORD=a=b",
    "Commands": "text.txt -r local --no-bootstrap-mrjob --num-cores 1",
    "OwnLoop": "text.txt -r local --no-bootstrap-mrjob --num-cores 1",
    "Raw": "text.txt events.jsonl",
}
EXAMPLES = {
    "count_lines_by_file": "DOCS/happiness-milne.txt more.gz",
    "count_lines_right": "text.txt",
    "grep": "-e the -r local --no-bootstrap-mrjob text.txt",
    "log_sampler": "--sample-size 1000 text.txt",
    "most_used_word": "DOCS/happiness-milne.txt",
    "next_word_stats": "DOCS/happiness-milne.txt",
    "nick_nack": "text.txt",
    "text_classifier": "DOCS/happiness-milne.txt DOCS/twinkletoes-milne.txt"
    " DOCS/to_a_historian-whitman.txt DOCS/to_thee_old_cause-whitman.txt",
    "wc": "text.txt",
    "word_freq_count": "text.txt",
    "words_containing_u_freq_count": "-r local --no-bootstrap-mrjob --num-cores 1 text.txt",
}


@pytest.fixture(autouse=True)
def _inputs(save):
    pick = random.Random(5).choice
    words = [
        "the",
        "The",
        "sun",
        "up",
        "über",
        "日本",
        "🙂",
        'a"b',
        "c\\d",
        "x\ty",
        "\x7f",
        "İ",
        "1",
    ]
    text = "".join(" ".join(pick(words) for _ in range(n % 7)) + "\n" for n in range(60))
    text += "".join(f"{pick(words)},{n},{pick(range(99)) / 4}\r\n" for n in range(60))
    save("text.txt", b"\xef\xbb\xbf" + text.encode() + b"caf\xe9\r\r\na\rb\nno end")
    save("more.gz", gzip.compress(b"one\ntwo\n"))
    save(
        "events.jsonl", "".join(json.dumps({"user": pick(words), "n": n}) + "\n" for n in range(40))
    )
    save("one/stop", "the")
    save("two/stop", "sun")


def by_mrjob(script, arguments):
    done = subprocess.run([sys.executable, script, "--no-conf", *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout
    return sorted(done.stdout.split(b"\n"))


@pytest.mark.parametrize("name", CASES)
def test_a_job_gives_mrjobs_lines(command, monkeypatch, name):
    monkeypatch.setenv("JOB", name)
    arguments = shlex.split(CASES[name])
    expected, ways = by_mrjob(JOBS, arguments), [[], ["--no-compile"]]
    ways += [["--engine", "inline", "--split-size", "500", "--memory", "4KB"]]
    ways += [["--split-size", "1KB"]] * (name in ("Mean", "Pickles", "Arguments"))  # in workers
    for options in ways[: 1 if "-r" in arguments else None]:
        out, err = command("mrjob", *options, JOBS, *arguments)
        assert "warning" not in err
        assert sorted(out.split(b"\n")) == expected, options


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_that_mrjob_ships_gives_its_lines(keyfold, monkeypatch, name):
    monkeypatch.setenv("PYTHONHASHSEED", "1")  # the classifier writes a set in its order
    folder = metadata.distribution("mrjob").locate_file("mrjob/examples")
    arguments = EXAMPLES[name].replace("DOCS", f"{folder}/docs-to-classify").split()
    out = keyfold("mrjob", folder / f"mr_{name}.py", *arguments).stdout
    assert sorted(out.split(b"\n")) == by_mrjob(folder / f"mr_{name}.py", arguments)


@pytest.mark.parametrize(
    ("name", "message"),
    [("boom", "BOOM"), ("spark_wordcount", "spark-submit"), ("jar_step_example", "hadoop jar")],
)
def test_an_example_that_cant_run_says_why(command, name, message):
    script = metadata.distribution("mrjob").locate_file(f"mrjob/examples/mr_{name}.py")
    assert message in command("mrjob", script, "text.txt", status=1)[1]
