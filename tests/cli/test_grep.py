import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keyfold.cli.main import main

pieces = st.sampled_from([b"ab", b"AB", b"c", b"c", b" ", b"x^", b"a.", b"\r"])
files = st.lists(st.lists(pieces, max_size=3).map(b"".join), max_size=14).map(b"\n".join)
flags = st.sampled_from(
    ["", "-n", "-v", "-c", "-l", "-i", "-w", "-F", "-H", "-h", "-nv", "-on", "-cv"]
)
context = st.sampled_from(["", "", "-A 2", "-B 3", "-C 1", "-C 0", "-n -A 1 -B 2"])


def is_gnu():
    return shutil.which("grep") and b"GNU grep)" in subprocess.check_output(["grep", "--version"])


@pytest.mark.skipif(not is_gnu(), reason="GNU grep is the independent answer")
@settings(max_examples=settings().max_examples * 5)
@given(
    contents=st.lists(files, min_size=1, max_size=2),
    pattern=st.sampled_from(["ab", "a.", "^c+", "ab|x"]),
    flags=flags,
    context=context,
    split_size=st.sampled_from([1, 6, 1000]),
)
def test_output_and_status_equal_gnu_greps(
    save, capfdbinary, contents, pattern, flags, context, split_size
):
    names = [save(f"{number}.txt", content) for number, content in enumerate(contents)]
    arguments = [*flags.split(), *("" if "o" in flags else context).split(), pattern, *names]
    dialect = [] if "F" in flags else ["-E"]
    expected = subprocess.run(["grep", *dialect, *arguments], capture_output=True)
    status = main(["grep", *arguments, "--split-size", str(split_size)])
    assert (status, capfdbinary.readouterr().out) == (expected.returncode, expected.stdout)


def test_bytes_that_are_not_utf8_pass_through(keyfold, save):
    lines = b"caf\xe9 hit\n\xf4\x8f\xbf\xbf\0 hit\nmiss \xff\n"
    name = save("in.gz", gzip.compress(lines))
    assert keyfold("grep", "hit$", name).stdout == lines.removesuffix(b"miss \xff\n")
    assert keyfold("grep", "-o", os.fsdecode(b"f\xe9"), stdin=lines).stdout == b"f\xe9\n"


def test_a_line_end_of_windows_is_no_part_of_a_match(keyfold):
    assert keyfold("grep", "-x", "-e", "a", "-e", "c", stdin=b"a\r\nab\r\n").stdout == b"a\r\n"


def test_trouble_exits_2_but_other_files_are_searched(keyfold, save):
    done = keyfold("grep", "a", "nope", save("in.txt", "a\n"), status=2)
    assert (done.out, "nope" in done.err) == ("in.txt:a\n", True)
    assert "unclosed group" in keyfold("grep", "(", "in.txt", status=2).err


@pytest.mark.parametrize("engine", ["inline", "local"])
def test_a_damaged_or_refused_file_stops_no_other(keyfold, save, engine):
    numbers = gzip.compress("".join(f"{n}\n" for n in range(100_000)).encode())
    save("d/1.gz", numbers[:3000])
    save("d/2.gz", numbers[:12])
    save("d/3.lz4", b"\x04\x22\x4d\x18\x64\x40")
    save("d/4.zip", b"PK\x03\x04 and no more")
    save("d/5.txt", "77\n")
    done = keyfold("grep", "-nx", "77", "d", "--engine", engine, status=2)
    assert done.out == "d/1.gz:78:77\nd/5.txt:1:77\n"
    assert sorted(re.findall(r"d/(\d)", done.err)) == ["1", "2", "3", "4"]
    assert keyfold("grep", "-cx", "77", "d", "--engine", engine, status=2).out == "d/5.txt:1\n"


def test_a_file_without_line_ends_stops_no_other(keyfold, save):
    os.truncate(save("zeros", ""), 65 * 2**20)
    done = keyfold("grep", "a", "zeros", save("b", "a\n"), "--split-size", "40MB", status=2)
    assert (done.out, done.err.count("zeros"), "longer than" in done.err) == ("b:a\n", 1, True)


def test_a_damaged_file_leaves_no_output_file(keyfold, save):
    save("in.gz", gzip.compress(b"a\n" * 100_000)[:-8])
    keyfold("grep", "a", "in.gz", "--output", "o.txt", status=2)
    assert not Path("o.txt").exists()


def test_output_to_a_file(keyfold, save):
    save("logs/a.txt", "a1\na2\na3\n")
    keyfold("grep", "a", "logs", "--limit", "2", "--output", "o.gz", "--split-size", "3")
    assert gzip.decompress(Path("o.gz").read_bytes()) == b"logs/a.txt:a1\nlogs/a.txt:a2\n"


@pytest.mark.parametrize("arguments", ["-- -x in.txt", "-e -x in.txt", "in.txt -e-x -0"])
def test_a_pattern_can_start_with_a_dash(keyfold, save, arguments):
    save("in.txt", "x\n-x\n")
    assert keyfold("grep", *arguments.split()).out == "-x\n"
