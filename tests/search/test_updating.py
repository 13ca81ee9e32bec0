import itertools
import json
import os
import shutil
import threading
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import runs

import keyfold as kf
from keyfold.search import segments, terms, writing
from keyfold.search.reading import PartReader
from keyfold.storage.names import located

texts = st.lists(st.sampled_from(["a", "ab", "b", "c"]), max_size=4).map(" ".join)
QUERIES = ["a", "a* OR c", '"a b" OR "b a*"', "NOT b", "title:a* OR body:b", "a b NOT c"]
COLUMNS = {"id": "id", "text": ["title", "body"]}


def table(rows):
    return kf.from_data([dict(zip(("id", "title", "body"), row, strict=True)) for row in rows])


def ids(query, index="index"):
    return sorted(kf.search(index, query, k=None)["id"])


def contents(folder="index"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def manifest():
    return json.loads(Path("index/manifest.json").read_text())


def listed():
    files = {part["file"] for segment in manifest()["segments"] for part in segment["parts"]}
    return files | {"manifest.json", "_SUCCESS"}


rows = st.lists(st.tuples(st.integers(1, 12), texts, texts), max_size=6)
changes = st.tuples(rows, st.lists(st.integers(1, 12), max_size=3))


@pytest.mark.filterwarnings("ignore:No document has")
@given(
    first=rows.filter(len),
    changes=st.lists(changes, min_size=3, max_size=5),
    spelled=st.sampled_from([int, "d{}".format]),
    run=runs,
)
def test_an_updated_index_equals_a_fresh_one(monkeypatch, first, changes, spelled, run):
    monkeypatch.setattr(segments, "MOST_SEGMENTS", 3)
    monkeypatch.setattr(writing, "MB", 10)  # so that a segment has several files of each kind
    held = [(spelled(id), *own) for id, *own in first]
    table(held).index("index", overwrite=True, **COLUMNS, **run)
    opened = kf.Index("index")
    for added, deleted in changes:
        added, deleted = [(spelled(id), *own) for id, *own in added], list(map(spelled, deleted))
        table(added).index("index", update=True, delete=deleted, **run)
        gone = {*deleted, *(id for id, *_ in added)}
        held = [row for row in held if row[0] not in gone] + added
        assert opened.search("NOT z", k=None)["id"].to_list() == sorted(id for id, *_ in held)
    assert len(manifest()["segments"]) <= 3
    assert contents().keys() == listed()
    if held:
        table(held).index("fresh", overwrite=True, **COLUMNS)
        for query in QUERIES:
            assert opened.search(query, k=None).equals(kf.search("fresh", query, k=None)), query


@pytest.fixture
def index():
    table((id, "old", f"word{id}") for id in range(1, 5)).index("index", **COLUMNS)


def test_an_update_reads_and_writes_only_what_it_changes(monkeypatch, results_of):
    monkeypatch.setattr(writing, "MB", 100)
    table((f"id{n * 7919 % 1000}", "old", "text") for n in range(1000)).index("index", **COLUMNS)
    before, reads = contents(), results_of(PartReader, "scan")
    table([("id5", "new", "text")]).index("index", update=True, engine="inline")
    assert len(before) > 50
    assert len(reads) <= 3
    assert {name for name in before if contents()[name] != before[name]} == {
        "manifest.json",
        "_SUCCESS",
    }
    assert len(contents()) == len(before) + 5
    assert ids("new") == ["id5"]


def test_many_updates_rewrite_each_document_only_a_few_times():
    sizes, written = [10**6], 0
    for _ in range(2000):
        own = [segments.Segment(0, 0, n, 0, [], [entry(n)]) for n in sizes]
        kept = segments.segments_to_keep(own, 0)
        sizes = [*sizes[:kept], sum(sizes[kept:]) + 1]
        written += sizes[-1]
        assert len(sizes) <= segments.MOST_SEGMENTS
    assert written < 2000 * 11


def entry(size):
    return segments.ManifestEntry("texts/a", 0, 0, size, 0)


def test_duckdb_reads_an_updated_index(index):
    table([(2, "new", "")]).index("index", delete=3)
    live = """select id, text_0 from 'index/documents/*.parquet'
        join 'index/texts/*.parquet' using (document)
        anti join 'index/deleted/*.parquet' using (document) order by id"""
    assert duckdb.sql(live).fetchall() == [(1, "old"), (2, "new"), (4, "old")]


@pytest.mark.parametrize("delete", [[1], [1, 2, 3]], ids=["marks", "merge"])
def test_an_update_is_whole_or_absent_wherever_it_is_killed(index, monkeypatch, delete):
    """A copy of the folder before each rename or removal is what a kill there would leave."""
    copies = []

    def copying(change):
        def first_copy(*arguments, **named):
            copies.append(shutil.copytree("index", f"killed-{len(copies)}"))
            return change(*arguments, **named)

        return first_copy

    with monkeypatch.context() as patch:
        for name in "replace", "unlink":
            patch.setattr(os, name, copying(getattr(os, name)))
        table([(4, "new", "")]).index("index", delete=delete)
    after = ids("old"), ids("new")
    states = [(ids("old", copy), ids("new", copy)) for copy in [*copies, "index"]]
    assert [state for state, _ in itertools.groupby(states)] == [([1, 2, 3, 4], []), after]
    for copy in copies:
        shutil.rmtree("index")
        shutil.copytree(copy, "index")
        table([(9, "later", "")]).index("index", update=True)
        assert contents().keys() == listed()
        table([(9, "later", "")]).index(copy, overwrite=True, **COLUMNS)


def test_bad_input_changes_nothing(index, save):
    before = contents()
    with pytest.raises(kf.KeyfoldError, match="line 3"):
        kf.read(save("new.csv", "id,title,body\n1,a,b\n,c,d\n")).index("index", delete=2)
    assert contents() == before
    assert sorted(os.listdir()) == ["index", "new.csv"]


def test_a_query_that_a_merge_overtakes_starts_again(index, monkeypatch):
    opened, scan = kf.Index("index"), PartReader.scan

    def after_a_merge(reader, part):
        monkeypatch.setattr(PartReader, "scan", scan)
        table([]).index("index", delete=[1, 2, 3])
        return scan(reader, part)

    monkeypatch.setattr(PartReader, "scan", after_a_merge)
    assert opened.search("old")["id"].to_list() == [4]


def test_a_reader_sees_only_whole_updates(index):
    def write():
        for round in range(15):
            table((id, f"round{round}", "") for id in range(1, 5)).index("index", update=True)

    opened, writer = kf.Index("index"), threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        found = opened.search("old OR round*")["snippet"]
        assert (len(found), found.str.split(" ").list.first().n_unique()) == (4, 1)
    assert ids("round14") == [1, 2, 3, 4]


@pytest.mark.parametrize("how", ["update", "overwrite"])
def test_a_second_writer_is_refused(index, how):
    with located("index").locked(), pytest.raises(kf.KeyfoldError, match="another job is changing"):
        table([(5, "new", "")]).index("index", **COLUMNS, **{how: True})
    assert ids("new") == []


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"language": "german"}, "without --language, so an update can't have --language german"),
        ({"fold_accents": True}, "without --fold-accents"),
        ({"id": "title"}, "with --id id, so"),
        ({"text": "title"}, "with --text title --text body, so"),
        ({"overwrite": True}, "can't go with --update"),
    ],
)
def test_a_setting_that_contradicts_the_index_is_refused(index, settings, complaint):
    with pytest.raises(kf.KeyfoldError, match=complaint):
        table([(5, "new", "")]).index("index", update=True, **settings)


def test_other_input_or_no_index_is_refused(index, save):
    rows = kf.read(save("new.csv", "id,title\n1,x\n"))
    with pytest.raises(kf.KeyfoldError, match=r"no column 'body'.*\n.*built from these: id, title"):
        rows.index("index", update=True)
    with pytest.raises(kf.KeyfoldError, match="is not an index"):
        rows.index("nowhere", update=True)
    kf.read(save("a.txt", "x")).index("files")
    with pytest.raises(kf.KeyfoldError, match="built from whole files"):
        rows.index("files", update=True)


def test_rows_are_numbered_on_and_no_number_is_given_twice():
    kf.from_data(["a", "b", "c"]).index("index")
    kf.from_data(["d", "e"]).index("index", delete=[2, 3, 1])
    kf.from_data([]).index("index", delete=5)
    kf.from_data(["f"]).index("index", update=True)
    assert kf.search("index", "NOT z").select("id", "snippet").rows() == [(4, "d"), (6, "f")]


def test_ids_become_text_as_in_a_fresh_index_and_then_stay_so(index, save):
    with pytest.warns(kf.KeyfoldWarning, match="are text from now on"):
        kf.read(save("a.csv", "id,title,body\n2,new,\n03,new,\n")).index("index", update=True)
    kf.read(save("b.csv", "id,title,body\n4,new,\n")).index("index", update=True)
    assert (ids("old"), ids("new")) == (["1", "3"], ["03", "2", "4"])


def test_the_command_replaces_files_and_deletes_without_input(keyfold, save):
    for name in "abc":
        save(f"docs/{name}.txt", "running")
    keyfold("index", "docs", "-o", "index", "--language", "english")
    keyfold("index", save("docs/b.txt", "walked"), "-o", "index", "--update")
    done = keyfold("index", "-o", "index", "--delete", "docs/a.txt", "--delete", "z.txt")
    assert done.err == "keyfold: warning: No document has the id z.txt.\n"
    assert (ids("runs"), ids("walks")) == (["docs/c.txt"], ["docs/b.txt"])


@pytest.mark.filterwarnings("error")
def test_whole_numbers_that_come_as_text_leave_the_ids_integers():
    table([(1, "a", ""), (2, "a", "")]).index("index", **COLUMNS)
    table([("1", "b", ""), ("3", "b", "")]).index("index", update=True)
    assert (ids("a"), ids("b")) == ([2], [1, 3])


def test_a_file_whose_name_is_not_utf8_can_be_deleted(save):
    names = [save(os.fsdecode(b"caf\xe9.txt"), "a"), save("b.txt", "a")]
    kf.read(names).index("index")
    kf.from_data([]).index("index", delete=names[0])
    assert ids("a") == ["b.txt"]


def test_words_of_deleted_documents_do_not_count_against_a_prefix(monkeypatch):
    monkeypatch.setattr(terms, "MOST_TERMS", 3)
    table([(1, "a1 a2 a3 a4", ""), (2, "apple", ""), (3, "b", "")]).index("index", **COLUMNS)
    with pytest.raises(kf.KeyfoldError, match="stands for 5 words"):
        ids("a*")
    kf.from_data([]).index("index", delete=1)
    assert ids("a*") == [2]


def test_ids_are_found_when_they_are_sorted_in_many_partitions(monkeypatch):
    monkeypatch.setattr("keyfold.patterns.index._TO_SORT_AN_ID", 2**22)
    table([(n * 7 % 100, "a", "") for n in range(200)]).index("index", **COLUMNS, memory="64MB")
    assert len(list(Path("index/ids").iterdir())) > 16
    table([(n, "b", "") for n in range(1, 100)]).index("index", update=True)
    assert (ids("a"), ids("b")) == ([0, 0], list(range(1, 100)))
