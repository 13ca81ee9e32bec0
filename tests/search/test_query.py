import pytest

import keyfold as kf
from keyfold.search.query import parse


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
        parse(query, any_word=False)
    message, shown, pointer = str(caught.value).splitlines()
    assert f"character {place + 1}:" in message
    assert complaint in message
    assert shown[pointer.index("^") :][:3] == query[place : place + 3]


@pytest.mark.parametrize("query", ["", "?!", '""'])
def test_a_query_needs_a_word(query):
    with pytest.raises(kf.KeyfoldError, match="no words"):
        parse(query, any_word=False)
