from pathlib import Path

import pytest

import keyfold as kf
from keyfold.cli.main import main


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


@pytest.mark.parametrize("split_size", [8, None])
def test_only_a_column_of_numbers_matches_by_value(save, split_size):
    text = "n,version,x\n0,1.10,1.10\n1,1.1,1.1\n2,1.2,2\n3,2.0-beta,NA\n"
    data = kf.read(save("in.csv", text), null="1.1")
    found = data.collect(split_size=split_size)
    assert found["version"].to_list() == ["1.10", None, "1.2", "2.0-beta"]
    assert found["x"].to_list() == [None, None, 2, None]
    data.filter("n = 0").write("out.csv", split_size=split_size)
    assert Path("out.csv").read_text() == "n,version,x\n0,1.10,\n"


def test_text_that_is_declared_or_typed_matches_as_written(save):
    as_text = kf.read(save("in.csv", "x\n1.10\n1.1\n"), null="1.1", types={"x": "text"})
    typed = kf.read(save("in.jsonl", '{"x": "1.10"}\n{"x": "1.1"}\n'), null="1.1")
    assert as_text.collect().rows() == typed.collect().rows() == [("1.10",), (None,)]


def test_a_demand_for_numbers_matches_by_value_beside_text(save):
    name = save("in.csv", "k;x\na;2\nb;-200,0\nc;broken\n")
    data, skipping = kf.read(name, null=-200), kf.read(name, null=-200, bad_records="skip")
    for rows in data.filter("k < 'c'"), data.top(2, by="k", smallest=True):
        assert rows.summarize(s=kf.sum("x"), low=kf.min("x")).collect().rows() == [(2, 2)]
    with pytest.warns(kf.KeyfoldWarning, match="broken"):
        assert skipping.summarize(s=kf.sum("x")).collect().item() == 2


@pytest.mark.parametrize("marker", ["-200,0", "-2e2"])
def test_a_negative_marker_is_no_flag(save, capfd, marker):
    assert (
        main(["summarize", save("in.csv", "k;x\na;2,5\nb;-200\n"), "--null", marker, "--sum", "x"])
        == 0
    )
    assert capfd.readouterr().out == "sum_x\n2.5\n"
