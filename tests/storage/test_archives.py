import gzip
import io
import zipfile

import polars as pl
import pytest

import keyfold as kf


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def with_header_field(archive, offset, value):
    """Of the last member, in the central directory."""
    at = archive.rindex(b"PK\x01\x02") + offset
    return archive[:at] + value.to_bytes(2, "little") + archive[at + 2 :]


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


MEMBERS = {
    "t/year=2025/b.tsv": "m\tn\n0\t2\n",
    "t/year=2024/a.csv": "n,m\n1,0\n",
    "t/year=2025/c.csv.gz": gzip.compress(b"n,m\n3,0\n"),
    "t/year=2025/d.jsonl": '{"n": 4, "m": 0}\n',
    "t/year=2025/e.parquet": parquet(n=[5], m=[0]),
    "t/year=2025/empty.csv": "",
    "t/.hidden.csv": "n,m\n9,0\n",
    "t/_SUCCESS": "",
    "__MACOSX/t/._a.csv": b"\0\5\x16\7",
}


@pytest.mark.parametrize("glob", ["", "/", "/t", "/t/*/*.csv", "/**/*.?sv", "/t/**", "/t/.h*"])
def test_a_zip_is_read_as_the_folder_that_it_unpacks_to(save, glob):
    for name, content in MEMBERS.items():
        save(f"in/{name}", content)
    save("in.zip", zipped(MEMBERS | {"t/folder/": ""}))
    packed, plain = (kf.read(top + glob, file_column="f").collect() for top in ("in.zip", "in"))
    assert packed.equals(plain.with_columns(pl.col("f").str.replace("in", "in.zip")))
    assert packed.height


@pytest.mark.parametrize("method", ["STORED", "DEFLATED", "BZIP2", "LZMA"])
def test_each_method_of_packing_is_read(save, method):
    lines = "".join(f"{n}\n" for n in range(100_000))
    name = save("in.zip", zipped({"a.csv": f"n\n{lines}"}, getattr(zipfile, f"ZIP_{method}")))
    assert kf.read(name).collect(split_size="10KB")["n"].to_list() == list(range(100_000))


def test_a_zip_is_read_on_every_engine(save, engine):
    table = kf.read(save("in.zip", zipped(MEMBERS))).summarize(n=kf.sum("n"))
    assert table.collect().item() == 15


def test_zips_are_found_in_folders_and_globs_whatever_their_names(save):
    for name, value in ("1.zip", 1), ("2.ZIP", 2), ("download", 3):
        save(f"d/{name}", zipped({"./a.csv": f"n\n{value}\n"}))
    for name, values in ("d", [1, 2, 3]), ("d/*", [1, 2, 3]), ("d/*.zip/*.csv", [1]):
        assert kf.read(name).collect()["n"].to_list() == values


def test_names_are_those_that_unzip_would_give(save):
    unflagged = with_header_field(zipped({"d\\größe.csv": "n\n1\n"}), 8, 0)
    table = kf.read(save("in.zip", unflagged), file_column="f")
    assert table.collect()["f"].item() == "in.zip/d/größe.csv"


def test_every_command_reads_a_zip(keyfold, save):
    archive = zipped({"a.txt": "red fish\n", "b.txt": "blue fish\n"})
    name = save("in.zip", archive)
    assert keyfold("grep", "-n", "blue", name).out == "in.zip/b.txt:1:blue fish\n"
    assert keyfold("grep", "-l", "red", stdin=archive).out == "standard input/a.txt\n"
    assert keyfold("filter", "-", stdin=zipped({"a.tsv": "a\tb\n1\t2\n"})).out == "a,b\n1,2\n"
    assert keyfold("filter", "-", "--select", "b", stdin=zipped({"-": "a,b\n1,2"})).out == "b\n2\n"
    kf.read(name).index("index")
    assert kf.search("index", "blue")["id"].item() == "in.zip/b.txt"
    mapper = "printenv mapreduce_map_input_file"
    keyfold("streaming", "-input", name, "-output", "out", "-mapper", mapper)
    assert [line.split("/")[-2:] for line in kf.read("out")] == [
        ["in.zip", "a.txt\t"],
        ["in.zip", "b.txt\t"],
    ]


ONE = zipped({"a.csv": "n\n1\n"}, zipfile.ZIP_STORED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_header_field(ONE, 8, 1), "in.zip/a.csv: it is encrypted"),
        (with_header_field(ONE, 10, 9), "in.zip/a.csv: keyfold can't unpack Deflate64"),
        (with_header_field(ONE, 40, 0o120777), "in.zip/a.csv: it is a symbolic link"),
        (ONE.replace(b"n\n1", b"n\n2"), "in.zip/a.csv: Bad CRC"),
        (ONE[:-30], "in.zip: the zip archive is cut off"),
        (b"", "in.zip: the zip archive is cut off"),
        (zipped({}), "in.zip holds no files"),
        (zipped({"a.csv": "", "./a.csv": ""}), "two files named 'a.csv'"),
        (zipped({"a.zip": ONE}), "in.zip/a.zip is a zip archive inside"),
        (zipped({"a.csv": "n\n1\n2,3\n"}), "in.zip/a.csv, line 3"),
        (zipped({"a.csv": "n\n", "README": "Hello"}), r"such as 'NAME\.zip/"),
        (zipped({"a.csv": "n\n", "b.pdf": "%PDF-1.4\n"}), "in.zip/b.pdf is a PDF"),
        (zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}), "in.zip is an Excel workbook"),
        (zipped({"mimetype": "", "content.xml": ""}), "in.zip is an OpenDocument"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cant_be_read_is_named(save, content, message):
    with pytest.raises(kf.KeyfoldError, match=message):
        kf.read(save("in.zip", content)).collect()


def test_a_glob_that_matches_no_member_says_so(save):
    with pytest.raises(kf.KeyfoldError, match=r"in\.zip holds no file that matches \*\.tsv"):
        kf.read(save("in.zip", ONE) + "/*.tsv").collect()


def test_parquet_may_be_compressed_as_a_whole(save):
    assert kf.read(save("in.parquet.gz", gzip.compress(parquet(n=[1])))).collect().item() == 1
