import gzip
import zipfile

import polars as pl
import pytest

import keyfold as kf

PICTURE = b"\x89PNG\r\n\x1a\n\0\xff"


@pytest.mark.parametrize("size", [1, 10**6])
def test_each_file_is_a_row_of_text(size, save):
    texts = {"d/a.csv": "x,y\r\n1,2\n", "d/b": "", "d/c.json": "007", "d/d.txt": "NA"}
    for name, text in texts.items():
        save(name, text)
    save("d/e.gz", gzip.compress("\ufeffé\n".encode()))
    rows = kf.read("d", format="file").collect(split_size=size).rows()
    assert rows == [*texts.items(), ("d/e.gz", "é\n")]


def test_binary_files_are_read_as_they_are_stored(save):
    with zipfile.ZipFile("c.zip", "w") as archive:
        archive.writestr("in.png", PICTURE)
    with open("c.zip", "rb") as archive:
        files = {"a.png": PICTURE, "b.gz": gzip.compress(b"x"), "c.zip": archive.read(), "d": b""}
    data = kf.read([save(name, content) for name, content in files.items()], format="binary")
    data.write("out.parquet")
    assert pl.read_parquet("out.parquet").rows() == list(files.items())
    sizes = data.map_reduce(lambda row: [(row["path"], len(row["content"]))])
    assert dict(sizes) == {name: len(content) for name, content in files.items()}
    assert kf.read("c.zip/*.png", format="binary").collect().rows() == [("c.zip/in.png", PICTURE)]


def test_a_file_that_is_no_text_is_a_bad_record(save):
    names = [save("a", "ok"), save("b", b"\xef\xbb\xbfone\n\xe9\n"), save("c", PICTURE)]
    with pytest.raises(kf.KeyfoldError, match=r"(?s)b, line 2.*--from binary"):
        kf.read(names, format="file").collect()
    with pytest.warns(kf.KeyfoldWarning):
        assert kf.read(names, format="file", bad_records="skip").collect().rows() == [("a", "ok")]


def test_an_encoding_is_decoded(save):
    data = kf.read(save("a", "é\r\n".encode("utf-16")), format="file", encoding="utf-16")
    assert data.collect().rows() == [("a", "é\r\n")]


def test_patterns_take_files_as_rows(save):
    data = kf.read([save(f"{n}.txt", f"a\n{n % 2}") for n in range(5)], format="file")
    counts = data.summarize(by="content", n=kf.count()).collect().rows()
    assert counts == [("a\n0", 3), ("a\n1", 2)]
    assert data.grep(r"a\n1").collect()["path"].to_list() == ["1.txt", "3.txt"]
