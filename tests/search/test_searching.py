import math
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import runs

import keyfold as kf
from keyfold.search import writing

WORDS = ["a", "a", "ab", "abc", "b", "é"]
words = st.lists(st.sampled_from(WORDS), max_size=7)
documents = st.lists(words, min_size=1, max_size=10)
phrases = st.tuples(
    st.just("phrase"),
    st.lists(st.sampled_from([*WORDS, "z"]), min_size=1, max_size=3),
    st.booleans(),
)
queries = st.recursive(
    phrases,
    lambda inner: (
        st.tuples(st.just("NOT"), inner)
        | st.tuples(st.sampled_from(["AND", "OR", ""]), inner, inner)
    ),
    max_leaves=4,
)


def spelled(query):
    match query:
        case "phrase", words, prefix:
            text = " ".join(words).upper() + "*" * prefix
            return f'"{text}"' if words[1:] else text
        case "NOT", operand:
            return f"NOT {spelled(operand)}"
        case operator, left, right:
            return f"({spelled(left)} {operator} {spelled(right)})"


def matches(query, document):
    match query:
        case "phrase", [*start, last], prefix:
            return any(
                document[end - len(start) : end] == start
                and (word.startswith(last) if prefix else word == last)
                for end, word in enumerate(document)
                if end >= len(start)
            )
        case "NOT", operand:
            return not matches(operand, document)
        case operator, left, right:
            return (any if operator == "OR" else all)(matches(q, document) for q in (left, right))


def terms(query, wanted=True):
    match query:
        case "phrase", words, prefix:
            longer = (word for word in WORDS if prefix and word.startswith(words[-1]))
            return {*words, *longer} if wanted else set()
        case operator, *operands:
            return set().union(*(terms(q, wanted != (operator == "NOT")) for q in operands))


def bm25(terms, document, collection):
    score, mean_length = 0, sum(map(len, collection)) / len(collection)
    for term in terms.intersection(document):
        holders, count = sum(term in other for other in collection), document.count(term)
        idf = math.log(1 + (len(collection) - holders + 0.5) / (holders + 0.5))
        score += idf * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * len(document) / mean_length))
    return score


@given(collection=documents, asked=st.lists(queries, min_size=4, max_size=4), run=runs)
def test_results_equal_a_plain_scan_and_scores_the_formula(
    save_rows, monkeypatch, collection, asked, run
):
    monkeypatch.setattr(writing, "MB", 20)  # so that a term spans several files
    rows = [(12 - number, ", ".join(words)) for number, words in enumerate(collection)]
    data = kf.read(save_rows("in.csv", ["id", "body"], rows))
    data.index("index", id="id", text="body", overwrite=True, **run)
    index = kf.Index("index")
    for query in asked:
        expected = {
            id: bm25(terms(query), words, collection)
            for (id, _), words in zip(rows, collection, strict=True)
            if matches(query, words)
        }
        found = index.search(spelled(query), k=None)
        assert dict(found.select("id", "score").rows()) == pytest.approx(expected, rel=1e-11)
        assert list(found["id"]) == sorted(expected, key=lambda id: (-round(expected[id], 10), id))
        assert index.search(spelled(query), k=2).equals(found.head(2))
        assert index.search(spelled(query), k=2, offset=1).equals(found.slice(1, 2))
        assert kf.search("index", spelled(query), k=None).equals(found)  # which has no cache


@given(
    collection=st.lists(st.tuples(words, words), min_size=1, max_size=10),
    asked=st.lists(queries, min_size=4, max_size=4),
    run=runs,
)
def test_a_column_is_searched_and_scored_as_if_it_were_alone(collection, asked, run):
    rows = [{"title": " ".join(title), "body": " ".join(body)} for title, body in collection]
    kf.from_data(rows).index("index", text=["title", "body"], overwrite=True, **run)
    index, titles = kf.Index("index"), [title for title, _ in collection]
    whole = [title + body for title, body in collection]
    apart = [[*title, "|", *body] for title, body in collection]
    for query in asked:
        for text, searched, scored in ("title:({})", titles, titles), ("{}", apart, whole):
            expected = {
                id: bm25(terms(query), scored[id - 1], scored)
                for id, own in enumerate(searched, 1)
                if matches(query, own)
            }
            found = index.search(text.format(spelled(query)), k=None)
            assert dict(found.select("id", "score").rows()) == pytest.approx(expected, rel=1e-11)


def test_only_the_name_of_a_column_is_one():
    rows = {"Title": ["Alice or", "Whales", "x"], "full text": ["a girl", "Alice", "note: alice"]}
    kf.from_data(rows).index("index", text=list(rows))
    for query, expected in {
        "title:alice": [1],
        'TITLE:"alice or"': [1],
        "title:OR": [1],
        "title:ali*": [1],
        '"full text":alice': [2, 3],
        "alice NOT title:alice": [2, 3],
        'title:(whales "full text":alice) OR girl': [1, 2],
        "note:alice": [3],
        '"title:alice"': [],
        '"whales alice"': [],
    }.items():
        assert sorted(kf.search("index", query)["id"]) == expected, query


def test_a_page_past_the_last_is_empty():
    find = finder("a", "a")
    assert find("a", offset=2) == find("a", offset=10**30, k=10**30) == []
    with pytest.raises(kf.KeyfoldError, match="0 or more"):
        find("a", offset=-1)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_korean_word_is_found_whatever_its_particle(form):
    find = finder(unicodedata.normalize(form, "서울에서 회의를 했다"), "의회 부산은")
    assert (find("회의"), find("서울"), find("부산")) == ([1], [1], [2])


def test_accents_are_folded_only_on_request_and_only_where_they_are_accents():
    texts = "Crème Łódź άλφα", "creme lodz αλφα", "が कुल", "か कल"
    assert finder(*texts)("crème") == [1]
    find = finder(*texts, fold_accents=True, overwrite=True)
    assert find("crème") == find("LODZ") == find("αλφα") == find("crè*") == [1, 2]
    assert find("が") == find("कुल") == [3]


def finder(*texts, **options):
    kf.from_data(texts).index("index", **options)
    return lambda query, **how: sorted(kf.search("index", query, **how)["id"])


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Straße", "STRASSE"),
        ("ΟΔΟΣ", "οδος"),
        ("cafe\u0301", "CAFÉ"),
        ("\ufb01ne \uff21\uff22", '"fine ab"'),
        ("hy\u00adphen", "hyphen"),
        ("हिन्दी भाषा", "हिन्दी"),
        ("我爱北京", "北京"),
        ("What is lift off", "what is lift-off?"),
        ("the whale\u2019s _tail_", "whale's - tail"),
        ("\u0130stanbul \u2f47\u672c", "istanbul \u65e5\u672c"),
        ("\u845b\U000e0100\u57ce \u0627\u0640\u0644", "\u845b\u57ce \u0627\u0644"),
        ('\u05e6\u05d4"\u05dc', '\u05e6\u05d4"\u05dc'),
        ("x y z", "z...x\u3001y"),
        ("10,000 of TCP/IP", "10,000 tcp/ip"),
        ("cats and dogs", "dogs,cats and"),
    ],
)
def test_documents_and_queries_are_read_alike(text, query):
    assert finder("ह न द 京 北 off lift what is 000 10 ip tcp", text)(query) == [2]


def test_any_needs_one_word_but_not_still_excludes():
    find = finder("a", "b", "b c", "d")
    assert find("a b") == []
    assert find("a b", any=True) == [1, 2, 3]
    assert find("a b NOT c", any=True) == find("NOT c a b", any=True) == [1, 2]
    assert find("a OR b c") == [1, 3]


def test_stemming_applies_to_words_phrases_and_whole_prefixes():
    find = finder("She was running home", "He runs", "a rung", language="English")
    assert (find("run"), find('"runs homes"'), find("running*")) == ([1, 2], [1], [1, 2])
    with pytest.raises(kf.KeyfoldError, match="no stemmer for 'klingon'"):
        finder(language="klingon")


def test_a_snippet_shows_the_phrase_or_else_the_rarest_word():
    filler = " so" * 30
    finder(f"White {filler} the White\n Whale, {filler} squid.", "white")
    assert kf.search("index", '"white whale"')["snippet"][0] == (
        "... so so so so so so so the White Whale, so so so so so so so so so so so so so so so ..."
    )
    assert kf.search("index", "white squid")["snippet"][0].endswith(" so squid.")


def test_a_search_reads_only_the_files_that_hold_its_terms(monkeypatch):
    monkeypatch.setattr(writing, "MB", 100)
    find = finder(*(f"word{number:03}" for number in range(100)))
    _, *others = sorted(Path("index/postings").iterdir())
    assert len(others) > 5
    for file in others:
        file.write_bytes(bytes(file.stat().st_size))
    assert find("word000") == [1]


def test_a_prefix_that_stands_for_too_many_words_is_refused():
    find = finder(" ".join(f"w{number}" for number in range(10_001)))
    assert find("w1*") == [1]
    with pytest.raises(kf.KeyfoldError, match="10,001 words, and the limit is 10,000"):
        find("w*")


def test_turkish_has_its_own_letter_case():
    assert finder("ILIK", "ilik", language="turkish")("\u0131l\u0131k") == [1]


def test_an_open_index_follows_a_rebuild():
    finder("apple")
    index = kf.Index("index")
    assert index.search("zebra").is_empty()
    finder("zebra", overwrite=True)
    assert index.search("zebra").height == 1
