"""A large bzip2 file is read by several tasks."""

import bz2
import csv
import io
import random
from pathlib import Path

import pytest

import keyfold as kf
from keyfold.formats.line_reader import LineFile
from keyfold.storage import bzip2_blocks

draw = random.Random(0)
ROWS = [
    (n, draw.randbytes(20).hex() + draw.choice(["", "", "\n1,x", "\r\n"])) for n in range(12_000)
]
ROWS[5000] = 5000, draw.randbytes(130_000).hex()  # longer than two blocks
csv.writer(text := io.StringIO(), lineterminator="\r\n").writerows([("n", "text"), *ROWS])
CONTENT = text.getvalue().encode()
PACKED = bz2.compress(CONTENT, 1)


@pytest.mark.parametrize("size", [1, 250_000])
@pytest.mark.parametrize("streams", ["one", "several"])
def test_the_rows_are_those_of_the_whole_file(save, results_of, streams, size):
    packed, tasks = PACKED, results_of(LineFile, "chunks")
    if streams == "several":
        pieces = [CONTENT[:70_001], b"", CONTENT[70_001:700_000], CONTENT[700_000:]]
        packed = b"".join(bz2.compress(piece, 2) + bytes(n) for n, piece in enumerate(pieces))
    assert kf.read(save("in.csv.bz2", packed)).collect(split_size=size).rows() == ROWS
    assert len(tasks) >= 3


def test_a_mark_is_found_wherever_a_read_ends(monkeypatch):
    packed = b"".join(bz2.compress(b"%d\n" % 7**n) for n in range(40))
    for size in 1, 5, 6, 7:
        monkeypatch.setattr(bzip2_blocks, "_READ", size)
        blocks = bzip2_blocks._blocks(io.BytesIO(packed), 0)
        assert b"".join(content for _, content in blocks) == bz2.decompress(packed)


def test_a_magic_number_inside_a_block_loses_nothing(save):
    """A block starts by listing the bytes that it has, 16 bits for each range of 16."""
    used = bytes(0x30 + bit for bit in range(48) if 0x314159265359 >> 47 - bit & 1)
    lines = ["".join(draw.sample(used.decode(), len(used))) + "." for _ in range(20_000)]
    packed = bz2.compress("\n".join(lines).encode(), 1)
    marks = bzip2_blocks._Marks(io.BytesIO(packed), 0)
    assert marks.next(33) < 300
    assert list(kf.read(save("in.txt.bz2", packed)).collect(split_size=1)["line"]) == lines


def test_a_bad_record_has_its_line_in_the_whole_file(save):
    name, line = save("in.csv.bz2", PACKED + bz2.compress(b"bad\n")), CONTENT.count(b"\n") + 1
    with pytest.raises(kf.KeyfoldError, match=f"line {line}: bad"):
        kf.read(name).collect(split_size=1)


@pytest.mark.parametrize(
    "damaged",
    [
        PACKED[:-3],
        PACKED[:-20],
        PACKED[:200_000],
        PACKED[:200_000] + b"x" + PACKED[200_001:],
        PACKED[:200_000] + PACKED[260_000:],
        PACKED + b"more",
        PACKED + b"more" + PACKED,
    ],
    ids=lambda data: str(len(data) - len(PACKED)),
)
def test_damage_fails_the_job(save, damaged):
    with pytest.raises(kf.KeyfoldError, match=r"in.txt.bz2: its bzip2 data is (damaged|cut off)"):
        kf.read(save("in.txt.bz2", damaged)).collect(split_size=1)


def test_grep_and_streaming_give_each_line_once(save, keyfold):
    lines = [f"{n} {text[:40]}\n" for n, text in ROWS]
    name = save("in.bz2", packed := bz2.compress("".join(lines).encode(), 1))
    numbered = "".join(f"{n}:{line}" for n, line in enumerate(lines, 1))
    done = keyfold(
        "grep", "-hn", "--split-size", 1, ".", name, save("cut.bz2", packed[:-20]), status=2
    )
    assert done.out.startswith(numbered)
    assert (numbered * 2).startswith(done.out.rstrip("\n"))
    assert len(done.out) > 1.7 * len(numbered)
    assert done.err.count("cut off") == 1
    job = "-input", name, "-output", "out", "-mapper", "cat", "-numReduceTasks", 0
    keyfold("streaming", "-D", "fs.local.block.size=100000", *job)
    parts = [part.read_text().replace("\t", "") for part in Path("out").glob("part-*")]
    assert len(parts) > 1
    assert sorted("".join(parts).splitlines(keepends=True)) == sorted(lines)
