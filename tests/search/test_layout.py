import shutil
from pathlib import Path

import duckdb
import pytest

import keyfold as kf


@pytest.fixture
def index(save):
    save("docs/a.txt", "To be or not to be")
    save("docs/b.txt", "")
    save("docs/c.txt", "Let it be")
    kf.read("docs").index("built")
    shutil.rmtree("docs")
    return Path("built").rename("moved [1]")


def test_a_moved_index_answers_without_its_sources(index):
    assert kf.search(index, "let").select("id", "snippet").rows() == [("docs/c.txt", "Let it be")]


def test_duckdb_reads_the_documented_columns(index):
    index.rename("index")
    postings = duckdb.sql("from 'index/postings/*.parquet'").fetchall()
    assert postings[0] == ("be", [0, 2], [2, 1], [1, 5, 2])
    assert [term for term, *_ in postings] == ["be", "it", "let", "not", "or", "to"]
    joined = "from 'index/documents/*.parquet' join 'index/texts/*.parquet' using (document)"
    assert duckdb.sql(f"{joined} order by 1").fetchall()[1:] == [
        (1, "docs/b.txt", 0, ""),
        (2, "docs/c.txt", 3, "Let it be"),
    ]


def test_an_index_of_format_version_1_opens():
    found = kf.search(Path(__file__).parent / "version-1", '"grey rivers" OR wind*')
    assert found.select("id", "snippet").rows() == [(2, "Winds"), (1, "The grey river")]


def flip(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("pattern", ["postings/*", "documents/*", "texts/*", "manifest.json"])
@pytest.mark.parametrize("harm", [flip, lambda data: data[:-9]])
def test_a_damaged_file_is_refused_even_by_an_open_index(index, pattern, harm):
    opened, file = kf.Index(index), next(index.glob(pattern))
    file.write_bytes(harm(file.read_bytes()))
    with pytest.raises(kf.KeyfoldError, match="is damaged"):
        (kf.Index(index) if pattern == "manifest.json" else opened).search("be")


def test_a_missing_file_is_refused(index):
    next(index.glob("texts/*")).unlink()
    with pytest.raises(kf.KeyfoldError, match=r"damaged: texts/.* is missing"):
        kf.Index(index)


def test_a_newer_version_and_other_folders_are_refused(index, save):
    manifest = index / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(kf.KeyfoldError, match="version 2, which is newer"):
        kf.Index(index)
    save("site/manifest.json", '{"name": "an app"}')
    for folder in "site", ".", "nowhere":
        with pytest.raises(kf.KeyfoldError, match="is not an index"):
            kf.Index(folder)
