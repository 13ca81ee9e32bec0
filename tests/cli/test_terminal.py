import os
import pty
import re
import subprocess
import sys
from contextlib import suppress


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    command, shown = [sys.executable, "-m", "keyfold", *arguments], b""
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "100"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 0
    return shown.decode()


def test_a_terminal_gets_a_table_in_which_data_stays_text(save):
    name = save("in.csv", "k,x\n\x1b[2J[red],1\nb,200\n")
    shown = on_a_terminal("summarize", name, "--by", "k", "--sum", "x", "--quiet")
    assert shown.splitlines() == [
        "k             sum_x",
        "------------  -----",
        r"\x1b[2J[red]      1",
        "b               200",
    ]


def test_grep_spells_out_control_characters(save):
    assert on_a_terminal("grep", "a", save("in.txt", b"a\t\x1b[2J\xff\n")) == "a\t\\x1b[2J\\xff\r\n"


def test_search_highlights_matches_and_nothing_else(keyfold, save):
    keyfold("index", save("d/a.txt", "a [bold]Whale\x1b[2J"), "-o", "index")
    assert r"a [bold]" + "\x1b[1;31mWhale\x1b[0m" + r"\x1b[2J" in on_a_terminal(
        "search", "index", "whale"
    )


def test_a_slow_job_shows_stage_bytes_and_rate(save):
    job = save("job.py", "import time\ndef mapper(line):\n    time.sleep(0.3)\n")
    arguments = "run", job, save("in.txt", "line\n" * 8), "--split-size", "5", "--workers", "1"
    assert re.search(r"map .*/40 bytes.*bytes/s", on_a_terminal(*arguments, "-o", "o.csv"))
