import re

import pytest

import keyfold as kf
from keyfold.search.query import parse
from keyfold.search.words import Analyzer


@pytest.mark.parametrize(
    ("query", "place", "complaint"),
    [
        ("(one OR two", 0, "parenthesis is never closed"),
        ("one (", 4, "parenthesis is never closed"),
        ("one) two", 3, "no opening one"),
        ('one "two', 4, "quote is never closed"),
        ("one OR", 6, "the query ends where a word"),
        ("AND one", 0, "AND stands where a word"),
        ("one ()", 5, "a parenthesis closes"),
        ("wh*le", 2, "can only end a word"),
        ('"wh* le"', 3, "can only end a word"),
        ("one *", 4, "can only end a word"),
        ("(" * 5000 + "a" + ")" * 5000, 50, "limit of 50 levels"),
        ("NOT " * 60 + "a", 200, "limit of 50 levels"),
        ("a " * 1001, 2000, "limit of 1,000 words"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_query_is_pointed_at(query, place, complaint):
    with pytest.raises(kf.KeyfoldError) as caught:
        parse(query, False, Analyzer(), [])
    message, shown, pointer = str(caught.value).splitlines()
    assert f"character {place + 1}:" in message
    assert complaint in message
    assert shown[pointer.index("^") :][:3] == query[place : place + 3]


@pytest.mark.parametrize("query", ["", "?!", '""'])
def test_a_query_needs_a_word(query):
    with pytest.raises(kf.KeyfoldError, match="no words"):
        parse(query, False, Analyzer(), [])


@pytest.mark.parametrize(
    ("query", "meaning", "said"),
    [
        ("whale -white", "whale white", "-white is read as white, since a - is ignored. To exc"),
        ('(-"white whale")', '("white whale")', 'write NOT "..."'),
        ("-title:white", "title:white", "write NOT title:white"),
        ("whale~1", "whale 1", "whale~1 is read as whale 1, since ~1 is no operator. There is no"),
        ("(whale~)", "(whale)", "whale~ is read as whale,"),
        ('"white whale"~2', '"white whale" 2', "~2 is read as 2, which is searched for too,"),
        ("!white", "white", "write NOT white"),
        ("white || whale", "white whale", "write OR"),
        ("title: whale", "title whale", "title: is read as a word"),
        ("whale^2 white", "whale 2 white", "can't be weighted"),
    ],
)
def test_other_engines_syntax_keeps_its_meaning_with_a_warning(query, meaning, said):
    with pytest.warns(kf.KeyfoldWarning, match=re.escape(said)) as caught:
        parsed = parse(query, False, Analyzer(), ["title"])
    assert len(caught) == 1
    assert parsed == parse(meaning, False, Analyzer(), ["title"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("query", ["lift-off", "a - b", "-5 a", "~5", "a~b", '"a -b c~1 d"'])
def test_ordinary_punctuation_gets_no_warning(query):
    assert parse(query, False, Analyzer(), [])
