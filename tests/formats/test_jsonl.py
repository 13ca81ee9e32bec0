import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe

import keyfold as kf

records = st.fixed_dictionaries(
    {"id": st.integers(-(2**70), 2**70)},
    optional={
        "name": maybe(st.text(max_size=4)),
        "score": maybe(st.integers(-99, 99).map(lambda n: n / 4)),
        "tags": maybe(st.lists(st.integers(0, 9), max_size=2)),
        "ok": maybe(st.booleans()),
    },
)


@given(rows=st.lists(records, min_size=1, max_size=8), split_size=st.sampled_from([10, 70, None]))
def test_records_equal_the_json_modules(save, rows, split_size):
    name = save("in.jsonl", "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    fields = dict.fromkeys(field for row in rows for field in row)
    found = kf.read(name).collect(split_size=split_size).to_dicts()
    assert found == [fields | row for row in rows]


def test_nested_fields_have_dotted_names(save):
    name = save("in.jsonl", '{"user": {"city": "Oslo"}}\n\n{"user": null}\r\n{"user": {"age": 3}}')
    found = kf.read(name).summarize(by="user.city", n=kf.count()).collect(split_size=5)
    assert found.rows() == [("Oslo", 1), (None, 2)]


def test_a_field_of_mixed_types_loses_nothing(save):
    name = save("in.jsonl", '{"v": 1}\n{"v": "x"}\n{"v": [2]}\n{"v": true}\n')
    assert kf.read(name).collect()["v"].to_list() == ["1", "x", "[2]", "true"]


@pytest.mark.parametrize("line", ['{"a": 1', "[1]", '{"a": 1} {"a": 2}', "7"])
def test_a_broken_line_is_named(save, line):
    name = save("in.jsonl", '{"a": 1}\n' * 5 + line + '\n{"a": 1}\n')
    for split_size in 12, None:
        with pytest.raises(kf.KeyfoldError, match=r"in\.jsonl, line 6"):
            kf.read(name).summarize(s=kf.sum("a")).collect(split_size=split_size)


@pytest.mark.parametrize("split_size", [5, None])
def test_numbers_among_words_are_typed_as_in_csv(save, split_size):
    name = save("in.jsonl", '{"n": 10, "s": "1"}\n{"n": "NA", "s": "2"}\n\n{"n": Infinity}\n')
    stats = {}
    found = kf.read(name).collect(split_size=split_size, stats=stats).rows()
    assert (found, stats["blank_rows"]) == ([(10, "1"), (None, "2"), (float("inf"), None)], 1)
