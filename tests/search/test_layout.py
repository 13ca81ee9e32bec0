import shutil
from pathlib import Path

import duckdb
import pytest

import keyfold as kf
from keyfold.search import segments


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


def sample(version):
    return shutil.copytree(Path(__file__).parent / f"version-{version}", f"version-{version}")


def test_an_index_of_format_version_1_opens():
    found = kf.search(sample(1), '"grey rivers" OR wind*')
    assert found.select("id", "snippet").rows() == [(2, "Winds"), (1, "The grey river")]


def test_an_index_of_format_version_2_opens():
    """It has two segments, of which the second replaces document 1 and deletes document 3."""
    found = kf.search(sample(2), "title:cafes OR river OR 회의")
    assert found.sort("id").select("id", "snippet").rows() == [
        (1, "Café By the river"),
        (2, "Seoul 회의를 했다"),
    ]


def test_an_index_of_version_1_can_be_updated_and_merged(monkeypatch):
    monkeypatch.setattr(segments, "MOST_SEGMENTS", 2)
    old = sample(1)
    texts = dict(kf.search(old, "NOT zebra").select("id", "snippet").rows())
    for new, delete in ({4: "winding rivers"}, []), ({2: "grey wind"}, [3]), ({5: "a"}, [1, 2, 4]):
        rows = [{"n": id, "body": text} for id, text in new.items()]
        kf.from_data(rows).index(old, id="n", text="body", update=True, delete=delete)
        texts = {id: text for id, text in (texts | new).items() if id not in delete}
        fresh = kf.from_data({"n": list(texts), "body": list(texts.values())})
        fresh.index("fresh", id="n", text="body", language="english", overwrite=True)
        query = "grey OR river OR winds OR a"
        assert kf.search(old, query).rows() == kf.search("fresh", query).rows()
    assert not list(Path(old).glob("*/part-*"))


def test_an_index_of_version_1_keeps_its_words_and_its_one_text():
    old = sample(1)
    with pytest.warns(kf.KeyfoldWarning, match="look like row numbers, .* numbered from 4"):
        kf.from_data({"a": ["회의를 red"], "b": ["fox"]}).index(old, text=["a", "b"], update=True)
    assert kf.search(old, '"red fox" 회의를')["id"].to_list() == [4]
    with pytest.warns(kf.KeyfoldWarning, match="b: is read as a word"):
        assert kf.search(old, "회의 OR b:fox").is_empty()


@pytest.mark.filterwarnings("ignore:The ids of")
def test_a_wrong_first_update_of_version_1_can_be_put_right(save):
    old, row = sample(1), kf.from_data({"n": [2], "title": ["red"], "body": ["fox"]})
    with pytest.raises(kf.KeyfoldError, match="was built from a table"):
        kf.read(save("a.txt", "fox")).index(old, update=True)
    row.index(old, text="title", update=True)
    row.index(old, id="n", text=["title", "body"], delete=4)
    assert kf.search(old, "red OR fox OR winds").select("id", "snippet").rows() == [(2, "red fox")]
    kf.from_data({"n": [9], "title": ["a"], "body": ["fox"]}).index(old, update=True)
    assert sorted(kf.search(old, "fox")["id"]) == [2, 9]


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
    manifest.write_text(manifest.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(kf.KeyfoldError, match="version 3, which is newer"):
        kf.Index(index)
    save("site/manifest.json", '{"name": "an app"}')
    for folder in "site", ".", "nowhere":
        with pytest.raises(kf.KeyfoldError, match="is not an index"):
            kf.Index(folder)
