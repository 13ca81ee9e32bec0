import gzip
from pathlib import Path

import pytest

import keyfold as kf

PAGE = """<!doctype html><title>Menu</title><style>p {color: red}</style>
<h1>Fish&nbsp;&amp; <b>ch</b>ips</h1><ul><li>one<li>two<br>three</ul><!-- no -->
<div hidden>secret <script>var x</script></div><table><tr><td>a<sup>1</sup><td>b</table>
<a>x</a><a>y</a> <ruby>r<rt>no</rt>uby</ruby><p style="display:none">no"""


@pytest.mark.parametrize("split_size", [10, None])
def test_a_web_page_gives_its_visible_text_and_pictures_are_left_out(save, split_size):
    save("site/a.HTML.gz", gzip.compress(PAGE.encode()))
    save("site/b.txt", "\ufeff<b>fish</b>")
    save("site/c.xhtml", '<head><script src="a.js"/></head><body>fish</body>')
    save("site/logo.png", b"\x89PNG")
    with pytest.warns(kf.KeyfoldWarning, match=r"logo\.png"):
        kf.read("site").index("index", split_size=split_size)
    assert dict(kf.search("index", "fish").select("id", "snippet").rows()) == {
        "site/a.HTML.gz": "Menu Fish & chips one two three a 1 b x y ruby",
        "site/b.txt": "<b>fish</b>",
        "site/c.xhtml": "fish",
    }


def test_ids_stay_as_written_and_several_columns_are_searched_together(save):
    data = kf.read(save("in.csv", "id,title,body\n7,x,\n1.50,,x\n007,y,x\n"))
    data.index("index", id="id", text=["title", "body"], split_size=5)
    assert kf.search("index", "x")["id"].to_list() == ["1.50", "7", "007"]


def test_no_documents_make_an_index_that_finds_nothing(save):
    kf.read(save("in.csv", "id,body\n")).index("index", id="id", text="body")
    assert kf.search("index", "NOT x").columns == ["id", "score", "snippet"]


@pytest.mark.parametrize(
    ("name", "content", "options", "complaint"),
    [
        ("in.csv", "id,body\n1,x\n", {}, "with --text"),
        ("in.csv", "id,body\n1,x\n,y\n", {"id": "id", "text": "body"}, "line 3"),
        ("in.txt", b"ok\ncaf\xe9", {}, "line 2: caf.*\n.*--encoding"),
    ],
)
def test_bad_input_leaves_no_index(save, name, content, options, complaint):
    with pytest.raises(kf.KeyfoldError, match=complaint):
        kf.read(save(name, content)).index("index", **options)
    assert [path.name for path in Path().iterdir()] == [name]


def test_a_list_gives_its_values():
    kf.from_data({"t": [["one\ntwo", "three"]]}).index("index", text="t")
    assert kf.search("index", "two")["snippet"].to_list() == ["one two three"]


def test_an_index_among_its_documents_can_be_rebuilt_unless_it_holds_anothers_file(save):
    save("site/a.txt", "word")
    for _ in range(2):
        kf.read("site").index("site/index", overwrite=True)
    assert kf.search("site/index", "word").height == 1
    save("site/index/postings/notes.txt", "mine")
    with pytest.raises(kf.KeyfoldError, match=r"such as postings/notes\.txt"):
        kf.read("site").index("site/index", overwrite=True)
