from datetime import date, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

import keyfold as kf
from keyfold.report import plot_figure

ODD = r"_$\frac$ <b>"


def drawn(data):
    data.collect(plot="plot.svg")
    texts = ElementTree.parse("plot.svg").iter("{http://www.w3.org/2000/svg}text")
    return [text.text for text in texts]


def test_bars_show_the_greatest_of_many_groups():
    rows = kf.from_data({"k": [*(f"key {n}" for n in range(99)), ODD], "x": range(100)})
    texts = drawn(rows.summarize(by="k", total=kf.sum("x")))
    assert [t for t in texts if t.startswith(("key", "_"))] == [
        ODD,
        *(f"key {n}" for n in range(98, 69, -1)),
    ]
    assert "By k. Of 100, the 30 with the greatest total." in texts


@pytest.mark.parametrize("period", ["day", "week:day", "month:day", "year:day", "hour:day"])
def test_lines_over_time_name_the_groups_with_the_highest_peaks(period):
    days = (date(2020, 12, 1) + timedelta(30 * n) for n in range(3))
    rows = [{"day": day, "k": f"{ODD}{k}", "x": k} for day in days for k in range(10)]
    texts = drawn(kf.from_data(rows).summarize(by=[period, "k"], most=kf.max("x")))
    assert [t for t in texts if ODD in t] == [f"{ODD}{k}" for k in range(9, 1, -1)]
    assert any("2021" in text for text in texts)


def test_a_top_k_is_drawn_by_its_numbers_as_they_were_read(keyfold, save):
    save("in.csv", "name;x\na;1,5\nb;10,25\n")
    assert keyfold("top", "in.csv", "--by", "x", "--plot", "top.png").out.endswith('2,a,"1,5"\n')
    assert Path("top.png").read_bytes().startswith(b"\x89PNG")
    assert {"1, b", "2, a", "10.25", "1.5"} <= set(drawn(kf.read("in.csv").top(by="x")))


@pytest.mark.parametrize("by", [None, "k", "day:t"])
@pytest.mark.parametrize("rows", ["", ",2020-01-01,\n", "a,2020-01-01,inf\n"])
def test_next_to_nothing_is_drawn_too(save, by, rows):
    data = kf.read(save("in.csv", f"k,t,x\n{rows}"))
    expected = "The result has no rows." if by and not rows else "mean"
    assert expected in drawn(data.summarize(by=by, mean=kf.mean("x")))


@pytest.mark.parametrize("period", ["day:t", "week:t", "year:t"])
def test_what_a_line_leaves_out_is_counted(save, period):
    rows = "2025-01-01,1\n2026-01-05,inf\n9999-12-31,2\n0001-01-01,3\n,4\n"
    text = " ".join(
        drawn(kf.read(save("in.csv", f"t,x\n{rows}")).summarize(by=period, m=kf.max("x")))
    )
    assert "far-off time: 3. Infinite values left out: 1." in text


def test_a_line_breaks_at_a_gap_and_a_lone_point_gets_a_dot():
    days = [date(2025, 1, 1) + timedelta(n) for n in (0, 1, 2, 3, 4, 200)]
    panel = Figure().subplots()
    plot_figure._line(panel, days, [1, None, 3, 4, 5, 6], is_coloured=False)
    assert list(panel.lines[0].get_ydata()) == [1, None, 3, 4, 5, None, 6]
    assert panel.lines[0].get_markevery() == [True, False, False, False, False, False, True]


def test_the_finest_period_is_the_time_axis():
    rows = kf.from_data({"t": [date(2025, 1, 1) + timedelta(n) for n in range(20)]})
    assert "By day, year." in drawn(rows.summarize(by=["day:t", "year:t"], n=kf.count()))


def test_bars_can_be_told_apart():
    keys = ["", *(f"{'shop/' * 20}item-{n}" for n in (1, 2))]
    rows = kf.from_data({"k": keys, "x": [1, 2, float("inf")]})
    texts = drawn(rows.summarize(by="k", total=kf.sum("x")))
    assert {"(empty)", "item-1", "item-2", "inf"} <= {text.rpartition("/")[2] for text in texts}


def test_what_cant_be_drawn_is_refused():
    data = kf.from_data({"k": ["a"]})
    with pytest.raises(kf.KeyfoldError, match="ends in a summary"):
        drawn(data)
    with pytest.warns(kf.KeyfoldWarning, match="is a number"):
        assert data.top(by="k").collect(plot="plot.svg").rows() == [(1, "a")]
    with pytest.raises(kf.KeyfoldError, match=r"\.png or \.svg"):
        data.collect(plot="plot.jpg")


@pytest.mark.parametrize("keys", [[0, 10, 30], list(range(-50, 50))])
def test_numeric_keys_are_a_histogram_with_every_bar_in_its_place(results_of, keys):
    panels = results_of(Figure, "subplots")
    rows = kf.from_data({"k": [*keys, keys[1], None]})
    assert "By k. Groups left out for a missing or infinite key: 1." in drawn(
        rows.summarize(by="k")
    )
    bars = panels[0][0, 0].patches
    assert [bar.get_center()[0] for bar in bars] == pytest.approx(keys)
    assert [bar.get_height() for bar in bars] == [1 + (key == keys[1]) for key in keys]


def test_a_few_numbers_that_lie_far_apart_are_categories():
    texts = drawn(kf.from_data({"status": [200, 201, 404]}).summarize(by="status"))
    assert {"200", "201", "404"} <= set(texts)
