import pytest

import keyfold as kf


@pytest.mark.parametrize("marker", ["-200", "-200.0", "-200,0"])
@pytest.mark.parametrize("options", [{}, {"decimal_comma": True}])
def test_a_marker_is_a_number_however_it_is_spelled(save, marker, options):
    name = save("in.csv", "k;x\na;2,5\nb;-200\nc;-200,0\nd; -200,00 \ne;-2,0E+02\nf;-200,5\n")
    found = kf.read(name, null=marker, **options).collect()
    assert found["x"].to_list() == [2.5, None, None, None, None, -200.5]


def test_a_marker_may_have_thousands_separators(save):
    name = save("in.csv", 'x\n"-9,999.0"\n1\n')
    assert kf.read(name, null=-9999, decimal_point=True).collect()["x"].to_list() == [None, 1]


def test_codes_and_long_numbers_are_markers_only_as_written(save):
    cells = ["007", "0e51", "9007199254740992", "7", "0", "9007199254740993"]
    data = kf.read(save("in.csv", "\n".join(["x", *cells])), null=cells[3:])
    assert data.collect()["x"].to_list() == [*cells[:3], None, None, None]
