import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf


@given(lines=st.lists(st.text('x^ \t,"é\x1c\ufeff', max_size=4)), split_size=st.integers(1, 20))
def test_lines_of_text_arrive_unchanged(save, lines, split_size):
    name = save("in.log", "\ufeff" + "".join(f"{line}\r\n" for line in lines))
    assert kf.read(name).collect(split_size=split_size)["line"].to_list() == lines


def test_folders_are_read_in_name_order_without_hidden_files(save):
    for name in "d/b.txt", "d/a/z.txt", "d/_log.txt", "d/.x/y.txt", "e.txt":
        save(name, name)
    assert list(kf.read(["e.txt", "d"])) == ["e.txt", "d/a/z.txt", "d/b.txt"]
    assert list(kf.read("d/**/*.txt")) == ["d/a/z.txt", "d/b.txt"]


def test_files_are_matched_by_column_name(save):
    names = [save("1.csv", "a,b\n1,x\n"), save("2.tsv", "B\t A\ny\t2\n"), save("3.csv", "")]
    assert kf.read(names).collect().rows() == [(1, "x"), (2, "y")]


def test_missing_and_mismatched_inputs_are_named(save):
    with pytest.raises(kf.KeyfoldError, match=r"No file or folder matches nope\*"):
        kf.read("nope*").collect()
    with pytest.raises(kf.KeyfoldError, match=r"2\.csv has no column 'a'"):
        kf.read([save("1.csv", "a\n1\n"), save("2.csv", "b\n1\n")]).collect()
    with pytest.raises(kf.KeyfoldError, match="is text, but"):
        kf.read(["1.csv", save("notes.md", "hello")]).collect()


@pytest.mark.parametrize("name", ["./d", "./d/", "./d/*.csv", "./d/in.csv"])
def test_a_file_is_named_as_the_user_wrote_it(save, name):
    save("d/in.csv", "a\n1\n")
    assert kf.read(name, file_column="file").collect()["file"].item() == "./d/in.csv"
