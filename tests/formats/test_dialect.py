import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf

rows = st.lists(
    st.tuples(
        st.sampled_from(["East", "West, old", 'a 5" pipe', "two\nlines"]),
        st.integers(-99, 9999),
        st.integers(1, 99),
    ),
    min_size=3,
    max_size=8,
)


@given(
    rows=rows,
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from(["", "sep={d}{n}", "Sales{n}{n}", "Sales{d}{d}{n}{d}{d}{n}"]),
    mark=st.sampled_from(["", "\ufeff"]),
    comma=st.booleans(),
    split_size=st.sampled_from([9, None]),
)
def test_however_a_table_is_saved_it_gives_the_same_rows(
    save, rows, delimiter, end, above, mark, comma, split_size
):
    point = "," if comma and delimiter != "," else "."
    text = mark + above.format(d=delimiter, n=end)
    for row in ("SHOP", "Units", "price"), *((s, n, f"{p}{point}25") for s, n, p in rows):
        csv.writer(line := io.StringIO(), delimiter=delimiter).writerow(row)
        text += line.getvalue().removesuffix("\r\n") + end
    data = kf.read(save("in.csv", text + delimiter * 2 + end)).select("shop", "units", "price")
    assert data.collect(split_size=split_size).rows() == [(s, n, p + 0.25) for s, n, p in rows]


def test_spaces_after_delimiters_are_no_part_of_a_field(save):
    found = kf.read(save("in.csv", 'a, b, c\n1, x, "y, z"\n2, , w\n')).collect()
    assert found.to_dict(as_series=False) == {"a": [1, 2], "b": ["x", None], "c": ["y, z", "w"]}


def test_two_delimiters_that_fit_are_not_guessed_between(save):
    name = save("in.csv", "a;b|c\n1;2|3\n4;5|6\n")
    with pytest.raises(kf.KeyfoldError, match=r"(?s)semicolons or by pipes.*--delimiter"):
        kf.read(name).collect()
    assert kf.read(name, delimiter="|").collect().columns == ["a;b", "c"]


@pytest.mark.parametrize(("flag", "total"), [("decimal_comma", 3.734), ("decimal_point", 3734)])
def test_a_comma_before_three_digits_needs_a_flag(save, flag, total):
    name = save("in.csv", "k;n\na;1,234\nb;2,500\n")
    with pytest.raises(kf.KeyfoldError, match="--decimal-comma"):
        kf.read(name).summarize(s=kf.sum("n")).collect()
    found = kf.read(name, **{flag: True}).summarize(s=kf.sum("n")).collect()
    assert found.item() == pytest.approx(total)


@pytest.mark.parametrize("value", ["$3.75", "\u22123.75", "(3.75)", "3.75-", "\uff13.\uff17"])
def test_a_number_that_no_flag_would_read_is_to_be_rewritten(save, value):
    data = kf.read(save("in.csv", f"k,n\na,1.5\nb,{value}\n"))
    with pytest.raises(kf.KeyfoldError, match=r"(?s)line 3.*rewrite it") as caught:
        data.summarize(s=kf.sum("n")).collect()
    assert "--decimal" not in str(caught.value)


def test_each_file_has_a_dialect_of_its_own(save):
    names = [save("1.csv", "k,n\na,1.5\n"), save("2.csv", "N;K\n1.000,25;a\n")]
    assert kf.read(names).summarize(by="k", s=kf.sum("n")).collect().rows() == [("a", 1001.75)]


def test_a_header_with_a_gap_is_not_taken_for_a_title(save):
    found = kf.read(save("in.csv", ",name,city\n0,Ann,Oslo\n1,Bo,Rome\n")).collect()
    assert (found.columns, found.height) == (["column_1", "name", "city"], 2)


def test_a_row_of_totals_counts_and_gets_a_warning(save):
    data = kf.read(save("in.csv", "k,n\na,1\nb,2\nTotal,3\n")).summarize(s=kf.sum("n"))
    with pytest.warns(kf.KeyfoldWarning, match="looks like totals"):
        assert data.collect().item() == 6


@pytest.mark.parametrize(("late", "value"), [('"x,\ny"', "x,\ny"), ('5" pipe', '5" pipe')])
def test_a_quote_may_first_come_late(save, late, value):
    name = save("in.csv", "n,note\n" + "1,plain\n" * 100_000 + f"2,{late}\n1,last\n")
    found = kf.read(name).filter("n = 2").collect(split_size=300_000)
    assert found.rows() == [(2, value)]


def test_leaving_out_several_rows_above_the_header_gets_a_warning(save):
    name = save("in.csv", "shop,amount\nEast,3\n\nshop,region,target\nEast,N,10\nWest,S,20\n")
    with pytest.warns(kf.KeyfoldWarning, match="header of in.csv was taken from line 4"):
        assert kf.read(name).collect().height == 2


@pytest.mark.parametrize("text", ["name\nSmith, John\nFlat,5\n", "name\n\nSmith, John\n"])
def test_a_title_that_may_be_the_header_of_one_column_gets_a_warning(save, text):
    with pytest.warns(kf.KeyfoldWarning, match=r"(?s)was taken from line.*--skip-rows"):
        assert kf.read(save("in.csv", text)).collect().columns == ["Smith", "John"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("above", "skip_rows"), [("Sales\n\n", None), ("Sales,\n", None), ("Sales\n", 1)]
)
def test_a_title_that_is_set_apart_padded_or_skipped_gets_no_warning(save, above, skip_rows):
    data = kf.read(save("in.csv", f"{above}shop,n\nEast,1\n"), skip_rows=skip_rows)
    assert data.collect().rows() == [("East", 1)]


def test_between_semicolons_a_point_before_three_digits_needs_a_flag(save):
    data = kf.read(save("in.csv", "k;n\na;1.200\nb;950\n")).summarize(s=kf.sum("n"))
    with pytest.raises(kf.KeyfoldError, match=r"(?s)decimals or thousands.*--decimal-comma"):
        data.collect()
