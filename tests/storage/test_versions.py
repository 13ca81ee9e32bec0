import dataclasses
import gzip
import io
import os
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import keyfold as kf
from keyfold.options import ReadOptions
from keyfold.storage import finding
from keyfold.storage.versions import NeedsChecksum


def content(name, word, rows=20_000):
    frame, buffer = pl.select(word=pl.repeat(word, rows), n=pl.int_range(rows)), io.BytesIO()
    if name.endswith("parquet"):
        frame.write_parquet(buffer, row_group_size=5000, compression="uncompressed")
    elif name.endswith("jsonl"):
        frame.write_ndjson(buffer)
    elif name.endswith("zip"):
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("a.csv", frame.write_csv() * 3)  # more than Python buffers
    else:
        frame.write_csv(buffer)
    return gzip.compress(buffer.getvalue(), 0) if name.endswith("gz") else buffer.getvalue()


def replace(name):
    Path("new").write_bytes(content(name, "new"))
    os.replace("new", name)


def rewrite(name):
    with open(name, "r+b") as file:
        file.write(content(name, "new"))


def rewrite_and_restore_the_time(name):
    before = os.stat(name)
    rewrite(name)
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


def rewrite_longer(name):
    Path(name).write_bytes(content(name, "new", 30_000))


def rewrite_shorter(name):
    Path(name).write_bytes(content(name, "new", 10))


CHANGES = [replace, rewrite, rewrite_and_restore_the_time, rewrite_longer, rewrite_shorter]


def found(name):
    (file,) = finding.find([name], ReadOptions(), "text", None)
    return file


def once(change, name):
    def mapper(row):
        if not os.path.exists("done"):
            Path("done").touch()
            change(name)
        yield row["word"], 1

    return mapper


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["in.csv", "in.jsonl", "in.parquet"])
def test_a_change_between_two_tasks_fails_the_run(save, name, change):
    job = kf.read(save(name, content(name, "old"))).map_reduce(once(change, name))
    with pytest.raises(kf.KeyfoldError, match=f"{name} changed"):
        job.collect(engine="inline", split_size="50KB")


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.zip"])
def test_no_byte_is_read_after_a_change(save, name, change):
    def read_on():
        with found(save(name, content(name, "old"))).open() as stream:
            stream.read(10)
            change(name)
            pytest.fail(f"{len(stream.read())} bytes were read")

    with pytest.raises(kf.KeyfoldError, match=f"{name}.* changed"):
        read_on()


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz"])
def test_a_log_that_grows_is_read_as_it_was_at_the_start(save, name):
    def append(name):
        with (gzip.open if name.endswith("gz") else open)(name, "ab") as file:
            file.write(b"new,0\n" * 100)

    names = [save("first.csv", "word,n\nold,0\n"), save(name, content(name, "old"))]
    job = kf.read(names).map_reduce(once(append, name), lambda word, ones: [(word, sum(ones))])
    assert job.collect(engine="inline", split_size="50KB").rows() == [("old", 20_001)]


def test_a_rewrite_is_seen_though_it_keeps_the_size_the_time_and_the_samples(save):
    file = found(save("in.txt", "old\n" * 1_000_000))
    before = os.stat("in.txt")
    while os.stat("in.txt").st_ctime_ns == before.st_ctime_ns:
        with open("in.txt", "r+b") as stream:
            os.pwrite(stream.fileno(), b"new", 100_000)
        os.utime("in.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(kf.KeyfoldError, match=r"in\.txt changed"):
        file.require_unchanged()


def test_new_permissions_and_links_are_no_change(save):
    def back_up(name):
        for each in name, "side.txt":
            os.chmod(each, 0o400)
            os.link(each, f"{each}.link")

    data = kf.read(save("in.csv", content("in.csv", "old")))
    job = data.map_reduce(once(back_up, "in.csv"), files=save("side.txt", "old"))
    assert job.collect(engine="inline", split_size="50KB").height == 20_000


@pytest.mark.parametrize(
    "change", [*CHANGES, os.remove, lambda name: os.truncate(name, os.path.getsize(name) + 1)]
)
def test_a_side_file_may_not_change_or_even_grow(save, change):
    side = save("side.csv", content("side.csv", "old"))
    job = kf.read(save("in.csv", "word\na\n")).map_reduce(once(change, side), files=side)
    with pytest.raises(kf.KeyfoldError, match=r"side\.csv changed"):
        job.write("out.csv")
    assert not Path("out.csv").exists()


ROWS = b"0123456\n" * 200_000


@pytest.fixture
def on_an_executor(save, monkeypatch):
    """Gives the end of a file that the driver found with `ROWS`, once `change` has made a copy."""

    def tail(change, with_checksum=True):
        file = found(save("in.txt", ROWS))
        version = file.version.for_executors(file.path, with_checksum)
        change()
        monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="worker-7"))
        return dataclasses.replace(file, version=version).tail(8)

    return tail


def copied(content):
    def copy():
        Path("copy").write_bytes(content)
        shutil.copystat("in.txt", "copy")
        os.replace("copy", "in.txt")

    return copy


def test_only_a_copy_makes_the_driver_read_the_file(on_an_executor):
    assert on_an_executor(lambda: None, with_checksum=False) == b"0123456\n"
    with pytest.raises(NeedsChecksum):
        on_an_executor(copied(ROWS), with_checksum=False)


@pytest.mark.parametrize("change", [copied(ROWS), lambda: os.utime("in.txt", (1, 1))])
def test_an_executor_may_have_the_same_bytes_with_another_inode_or_time(on_an_executor, change):
    assert on_an_executor(change) == b"0123456\n"


def test_a_shared_log_may_grow(on_an_executor):
    def append():
        with open("in.txt", "ab") as file:
            file.write(b"more\n")

    assert on_an_executor(append) == b"0123456\n"


@pytest.mark.parametrize(
    "stale",
    [ROWS[:-8], ROWS + b"gone\n", b"x" + ROWS[1:], ROWS[:50_000] + b"x" + ROWS[50_001:]],
    ids=["shorter", "longer", "in a sample", "between the samples"],
)
def test_a_stale_copy_is_named_with_its_host(on_an_executor, stale):
    with pytest.raises(kf.KeyfoldError, match=r"in\.txt on worker-7 isn't the file"):
        on_an_executor(copied(stale))


def test_a_streaming_job_names_the_file(keyfold, save):
    path = Path(save("in.txt", "old\n" * 1000)).absolute()
    mapper = f"sh -c 'cat; sed -i s/old/new/ {path}'"
    arguments = "-input", path, "-output", "out", "-mapper", mapper, "--split-size", "1KB"
    assert "in.txt changed" in keyfold("streaming", *arguments, "--workers", "1", status=1).err
