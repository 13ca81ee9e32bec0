import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from keyfold.cli.main import COMMANDS, command_parser

AIR = "site,pm25\na,1\nb,200\na,4\n"


def test_help_does_not_load_polars(keyfold):
    imports = keyfold("summarize", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "keyfold.options" in imports
    assert "polars" not in imports


def test_statistics_come_in_the_order_asked(keyfold):
    flags = "--max pm25 --by site --count --quantile 0.5:pm25 --where twice<100 --with twice=2*pm25"
    done = keyfold("summarize", "-", *flags.split(), stdin=gzip.compress(AIR.encode()))
    assert (done.out, done.err) == ("site,max_pm25,count,p50_pm25\na,4,2,2.5\n", "")


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ("nope.csv --count", 1, "nope.csv"),
        ("in.csv --mean pm", 1, "The columns are: site, pm25"),
        ("in.csv --mean site", 1, "in.csv, line 2"),
        ("in.csv --workers 0", 2, "--workers can't be '0'"),
        ("in.csv --quantile 95:pm25", 2, "between 0 and 1"),
        ("in.csv --stats in.csv", 2, "won't replace in.csv"),
        ("in.csv --stats o.csv", 2, "different names"),
        ("in.csv --frobnicate", 2, "unrecognized"),
    ],
)
def test_bad_input_gets_a_message_and_no_output(keyfold, save, flags, status, complaint):
    save("in.csv", AIR)
    assert complaint in keyfold("summarize", *flags.split(), "-o", "o.csv", status=status).err
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_a_missing_input_is_taken_for_a_column_only_after_count(keyfold, save):
    save("in.csv", AIR)
    assert "no column" in keyfold("summarize", "--count", "pm2.5", "in.csv", status=1).err
    assert "no column" not in keyfold("summarize", "feb", "--count", "in.csv", status=1).err


def test_stats_and_settings_from_the_environment(keyfold, save):
    flags = "--by", "site", "--count", "--stats", "s.json"
    keyfold("summarize", save("in.csv", AIR), *flags, env={"KEYFOLD_SPLIT_SIZE": "5"})
    stats = json.loads(Path("s.json").read_text())
    assert (stats["records_read"], stats["records_written"]) == (3, 2)
    assert stats["stages"][0]["map_tasks"] == 3


def test_a_closed_pipe_is_no_error(save_rows):
    name = save_rows("in.csv", ["n"], zip(range(100_000)))
    command = [sys.executable, "-m", "keyfold", "summarize", name, "--by", "n", "--count"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"n,count\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example(command):
    assert re.search(rf"examples?:\n.*keyfold {command}", command_parser(command).format_help())


def test_bash_completes_commands_flags_and_their_values():
    script = """
    eval "$(keyfold completion bash)"
    for COMP_LINE in "keyfold summ" "keyfold summarize --med" "keyfold top --engine sp"; do
        COMP_POINT=${#COMP_LINE} _python_argcomplete keyfold
        echo $COMPREPLY
    done
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["summarize", "--median", "spark"]
