import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keyfold.search import postings
from keyfold.search.words import Analyzer

pytestmark = pytest.mark.usefixtures("with_kernel")

PIECES = [*"aB7 .é東か회\u1112\u116c\u0301\u00ad\u200d\uff9e\0😀", "a word of more than 16 letters"]
texts = st.lists(st.sampled_from([*PIECES, "x" * 20]) | st.characters(codec="utf-8")).map("".join)


def assert_the_same(texts, analyzer):
    texts = pl.Series(texts, dtype=pl.String)
    rows, lengths = postings._by_kernel(texts, analyzer, 5)
    expected, expected_lengths = postings._by_polars(texts, analyzer, 5)
    assert (rows.schema, rows.rows()) == (expected.schema, expected.rows())
    assert lengths.to_list() == expected_lengths.to_list()


@given(st.lists(texts), st.builds(Analyzer, st.just(None), st.booleans(), st.booleans()))
def test_postings_equal_those_of_polars(texts, analyzer):
    assert_the_same(texts, analyzer)


def test_every_character_is_cut_alike():
    characters = [chr(code) for code in range(0x20000) if not 0xD800 <= code < 0xE000]
    assert_the_same(["a".join(characters), "東".join(characters)], Analyzer())
