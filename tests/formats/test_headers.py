import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf

pytestmark = pytest.mark.filterwarnings("error")

parts = st.tuples(
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["shop,item", '"shop","item"', 'shop,"item"']),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(st.sampled_from(["East,tea", "shop,tea", "East,item", 'a 5",item']), max_size=3),
)


@given(st.lists(parts, min_size=2, max_size=4), st.integers(1, 40) | st.none())
def test_files_that_cat_has_joined_give_their_rows(save, parts, split_size):
    text = "".join(mark + end.join([header, *rows, ""]) for mark, header, end, rows in parts)
    with pytest.warns(kf.KeyfoldWarning) as caught:
        found = kf.read(save("in.csv", text)).collect(split_size=split_size)
    assert found.rows() == [tuple(row.split(",")) for *_, rows in parts for row in rows]
    (said,) = (str(warning.message) for warning in caught)
    assert f"in.csv, line {len(parts[0][-1]) + 2}:" in said
    assert (f"{len(parts) - 2} more line" in said) == (len(parts) > 2)


@pytest.mark.parametrize("header", ["k,x,note", "k,x,2020", "k,x,"])
def test_the_rows_after_a_repeat_keep_their_columns_and_lines(save, header):
    half = f"{header}\n" + "".join(f"k{n},{n}.5,{n}.5\n" for n in range(6000))
    data = kf.read(save("in.csv", half + half))
    with pytest.warns(kf.KeyfoldWarning, match="line 6002"):
        data.filter("x = 7.5").write("out.csv")
    assert kf.read("out.csv").collect().rows() == [("k7", 7.5, 7.5)] * 2
    with warnings.catch_warnings(action="ignore"), pytest.raises(kf.KeyfoldError, match="12003: z"):
        kf.read(save("in.csv", half + half + "z,z,z\n")).summarize(s=kf.sum("x")).collect()


def test_in_a_file_of_one_column_the_name_is_a_value(save):
    with pytest.warns(kf.KeyfoldWarning, match=r"(?s)counts as a record.*line 3"):
        assert kf.read(save("in.csv", "word\na\nword\n")).collect().rows() == [("a",), ("word",)]


@pytest.mark.parametrize("first", ["2024-01-01,3.5,17", "0,1,2", "31 Jan 2025,NA,-1e3"])
def test_a_header_of_numbers_and_dates_may_be_a_record(save, first):
    name = save("in.csv", f"{first}\n{first}\n")
    with pytest.warns(kf.KeyfoldWarning, match="--no-header"):
        assert kf.read(name).collect().height == 1
    assert kf.read(name, header=False).collect().height == 2


def test_years_beside_a_name_are_a_header(save):
    assert kf.read(save("in.csv", "land,2020,2021\nx,1,2\n")).collect().height == 1


@pytest.mark.parametrize("note", ["x", '"x,y"', 'a 5"'])
@pytest.mark.parametrize("split_size", [9, None])
class TestAnotherHeader:
    def test_in_another_letter_case_is_left_out(self, save, note, split_size):
        data = kf.read(save("in.csv", f"Größe,note\n1,{note}\ngröße,NOTE\n2,größe\n"))
        with pytest.warns(kf.KeyfoldWarning, match="line 3"):
            assert data.select("größe").collect(split_size=split_size).rows() == [(1,), (2,)]

    def test_in_another_order_is_an_error(self, save, note, split_size):
        name = save("in.csv", f"shop,n,note\nEast,1,{note}\n\ufeffNote,shop,n\ny,West,2\n")
        with pytest.raises(kf.KeyfoldError, match=r"(?s)another order.*line 3"):
            kf.read(name, bad_records="skip").summarize(n=kf.count()).collect(split_size=split_size)


@pytest.mark.parametrize(
    ("first", "second", "skip_rows"),
    [
        ("sep=;\n", "\ufeffsep=;\r\n", None),
        ("", "sep=;\n", None),
        ("Sales (net);\n\n", "Sales (net);\n", None),
        ("\ufeffSales\n\n", "Sales\n\n", None),
        ("Year;2025\n", "Year;2025\n", 1),
    ],
)
@pytest.mark.parametrize("split_size", [9, None])
def test_the_lines_above_a_repeat_are_left_out(save, first, second, skip_rows, split_size):
    table = "shop;n\nEast;1\nWest;2\n"
    data = kf.read(save("in.csv", first + table + second + table), skip_rows=skip_rows)
    with pytest.warns(kf.KeyfoldWarning, match="as after `cat`"):
        assert data.collect(split_size=split_size).rows() == [("East", 1), ("West", 2)] * 2
