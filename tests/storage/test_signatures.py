import gzip
import io
import lzma
import pickle
import random
import sqlite3
import tarfile
from contextlib import closing

import polars as pl
import pyarrow as pa
import pytest
from pyarrow import orc

import keyfold as kf
from keyfold.cli.main import main

TEXT = b"error one\nerror two\n"
FRAME = pl.DataFrame({"line": ["error one"]})


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def tar(buffer, format=tarfile.GNU_FORMAT):
    with tarfile.open(fileobj=buffer, mode="w", format=format) as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))


def sqlite():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table t (error)")
        return database.serialize()


def as_hadoop_frames(block):
    return len(TEXT).to_bytes(4) + len(block).to_bytes(4) + block


FILES = [
    ("in", "LZ4", pa.compress(TEXT, "lz4", asbytes=True)),
    ("in.lz4", "LZ4", as_hadoop_frames(pa.compress(TEXT, "lz4_raw", asbytes=True))),
    ("in.csv.snappy", "Snappy", as_hadoop_frames(pa.compress(TEXT, "snappy", asbytes=True))),
    ("part-0", "Hadoop's", as_hadoop_frames(pa.compress(TEXT, "snappy", asbytes=True))),
    ("part-0", "Hadoop's", as_hadoop_frames(pa.compress(TEXT, "lz4_raw", asbytes=True))),
    ("in.snappy", "Snappy", pa.compress(TEXT, "snappy", asbytes=True)),
    ("in.br", "Brotli", pa.compress(TEXT, "brotli", asbytes=True)),
    ("in", "LZMA", lzma.compress(TEXT, lzma.FORMAT_ALONE)),
    ("in.csv", "tar archive", written(tar)),
    ("in.gz", "tar archive", gzip.compress(written(lambda b: tar(b, tarfile.PAX_FORMAT)))),
    ("in.gz", "compressed twice", gzip.compress(gzip.compress(TEXT))),
    ("in.jsonl", "Avro", written(FRAME.write_avro)),
    ("000000_0", "ORC", written(lambda buffer: orc.write_table(pa.table({"a": [1]}), buffer))),
    ("000000_0", "Parquet", written(FRAME.write_parquet)),
    ("in", "Arrow", written(FRAME.write_ipc)),
    ("in", "Arrow", written(FRAME.write_ipc_stream)),
    ("in", "SQLite", sqlite()),
    ("in", "pickle", pickle.dumps(TEXT)),
    ("part-00000", "SequenceFile", b"SEQ\x06\x19org.apache.hadoop.io.Text"),
    ("in", "PDF", b"%PDF-1.4\n1 0 obj\n"),
    ("in.xls", "Excel", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16)),
    ("in", "not UTF-8", TEXT.decode().encode("utf-16")),
    ("in", "not UTF-8", TEXT.decode().encode("utf-16-be")),
    ("in", "binary data", b"\xd7\x01" + bytes(2000) + TEXT),
    ("in", "binary data", random.Random(0).randbytes(200)),
]


@pytest.mark.parametrize(("name", "kind", "content"), FILES, ids=[kind for _, kind, _ in FILES])
def test_a_binary_format_is_refused_by_name(save, capfd, name, kind, content):
    save(name, content)
    for options in {}, {"format": "csv"}, {"bad_records": "skip"}:
        with pytest.raises(kf.KeyfoldError, match=f"{name} is [^.]*{kind}"):
            kf.read(name, **options).collect()
    assert main(["grep", "error", name]) == 2
    out, err = capfd.readouterr()
    assert (out, kind in err) == ("", True)


@pytest.mark.parametrize(
    "start",
    ["ORCID", "ORC", "ORC\x01id", "SEQ", "SEQ\x01no", "PAR1", "PK", "Obj\x01", "BM", "MZ", "7z",
     "Rar!", "ARROW1", "LZIP", "GIF89a", "%PDF", "CDF\x01x", "\x1b[31m", "a\x01b\x02c\x03d\0"],
)  # fmt: skip
def test_text_that_starts_with_the_letters_of_a_signature_is_read(save, start):
    assert list(kf.read(save("in", f"{start}\né\n"))) == [start, "é"]


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-be"])
def test_wide_characters_are_not_taken_for_the_lengths_of_a_block(save, encoding):
    assert list(kf.read(save("in", "a\tbcd\n".encode(encoding)), encoding=encoding)) == ["a\tbcd"]


def test_a_log_may_start_with_the_hole_that_truncating_it_leaves(save):
    assert list(kf.read(save("in.log", bytes(2000) + b"\na\n"))) == ["\0" * 2000, "a"]


@pytest.mark.parametrize("name", ["hosts.com.br", "in.snappy", "in.avro", "in.zip", "in.gz"])
def test_text_is_read_whatever_its_name(save, name):
    assert list(kf.read(save(name, "São Paulo, Brasil\n"))) == ["São Paulo, Brasil"]


def test_an_index_can_go_on_without_documents_that_are_no_text(save):
    save("d/a.txt", "fish")
    save("d/b.pdf", "%PDF-1.4\nfish")
    save("d/c.png", b"\x89PNG\r\n")
    with pytest.warns(kf.KeyfoldWarning), pytest.raises(kf.KeyfoldError, match="is a PDF"):
        kf.read("d").index("index")
    with pytest.warns(kf.KeyfoldWarning):
        kf.read("d", bad_records="skip").index("index")
    assert kf.search("index", "fish")["id"].to_list() == ["d/a.txt"]
