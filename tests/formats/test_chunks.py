"""Long lines take another way than short ones, to the same rows."""

import gzip

import pytest

import keyfold as kf
from keyfold.formats.lines import LONG_LINE

LONG = "é" + "x" * (2 * LONG_LINE)


@pytest.mark.parametrize("split_size", ["700KB", None])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_long_lines_among_short_ones(save, end, split_size):
    values = [LONG, LONG, "a", "b", "c", LONG, "d", LONG]
    lines = ["n,v", *(f"{n},{value}" for n, value in enumerate(values))]
    data = end.join(lines).encode()
    for name in save("in.csv", data), save("in.csv.gz", gzip.compress(data, 1)):
        assert kf.read(name).collect(split_size=split_size)["v"].to_list() == values
        text = kf.read(name, format="text").collect(split_size=split_size)
        assert text["line"].to_list() == lines


def test_a_long_row_of_another_width_is_found_on_its_line(save):
    name = save("in.csv", f"a,b\n1,2\n3,{LONG}\n{'x,' * LONG_LINE}\n4,5\n")
    with pytest.raises(kf.KeyfoldError, match=r"(?s)1,048,577 fields.*line 4"):
        kf.read(name).collect(split_size="700KB")


def test_an_irregular_row_that_is_most_of_its_chunk(save):
    name = save("in.csv", "a,b\n" + "1,2\n" * 5 + f'3,5" {"x" * 700_000}\n')
    assert kf.read(name).collect().height == 6
