import re

import pytest

import keyfold as kf

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize(
    ("twin", "difference"),
    [
        ("Malmö ", "a space"),
        ("mALMÖ", "letter case.*'Malmö' and 'mALMÖ'"),
        ("\uff2dalmö", "width"),
        ("Malmö.", "period"),
        ("Malmo\u0308", "accents"),
        ("Mal\u200bmö", "invisible"),
    ],
)
def test_a_summary_warns_once_of_keys_that_look_alike(save_rows, twin, difference, partitions):
    rows = [(key, 1) for key in ("Malmö", *(f"Z{n}" for n in range(50)), twin)]
    job = kf.read(save_rows("in.csv", ("city", "n"), rows)).summarize(by="city", n=kf.count())
    with pytest.warns(kf.KeyfoldWarning, match=difference) as caught:
        assert job.collect(partitions=partitions, split_size=50).height == len(rows)
    assert len(caught) == 1


@pytest.mark.parametrize("twin", ["Oslo\0\0", "\ufeffOs\u00adlo", "\x1b[1;32mOslo\x1b[0m"])
def test_the_advice_on_invisible_characters_makes_the_keys_one(save, twin):
    data = kf.read(save("in.csv", f"n,city\n1,Oslo\n2,{twin}\n4,Os\tlo\n"))
    with pytest.warns(kf.KeyfoldWarning, match="invisible") as caught:
        data.summarize(by="city", n=kf.sum("n")).collect()
    advice = re.search('"COLUMN=(.*)"', str(caught[0].message))[1].replace("COLUMN", "city")
    sums = data.with_columns(city=advice).summarize(by="city", n=kf.sum("n")).collect()
    assert sums.rows() == [("Os\tlo", 4), ("Oslo", 3)]


def test_keys_of_any_case_are_no_cause_for_a_warning(save):
    data = kf.read(save("in.csv", "k\nOSLO\nbergen\n\uff2dalmö\n007\n7\n"))
    assert data.summarize(by="k", n=kf.count()).collect().height == 5


@pytest.mark.parametrize("strategy", ["replicated", "repartition", "semi"])
@pytest.mark.parametrize(
    ("left", "right", "difference"),
    [
        ("AB ", "AB", "spaces around them: 'AB ' and 'AB'"),
        ("AB", " AB", "spaces"),
        ("7", "007", "number is spelled: '7' and '007'"),
        ("7.50", "7.5\nnone of them", "number is spelled"),
        ("7.0\n9007199254740993", "7", "number is spelled"),
        ("1e3\nx", "1000", "number is spelled: '1e3' and '1000'"),
        ('"7,5"', "7.5", "number is spelled"),
        ("ab", "AB", "letter case"),
        ("AB\0", "AB", "invisible"),
    ],
)
def test_a_join_warns_of_keys_that_nearly_match(save, strategy, left, right, difference):
    a, b = kf.read(save("a.csv", f"k\n{left}\n")), kf.read(save("b.csv", f"k\n{right}\n"))
    with pytest.warns(kf.KeyfoldWarning, match=difference) as caught:
        assert a.join(b, on="k", strategy=strategy).collect(partitions=3).is_empty()
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("left", "right", "matches"),
    [
        ("7.0\n1", "7\n10", 1),
        ("007\n7\nA \nA", "A\nA \n7\n007", 4),
        ("70\n0.7\nx", "7", 0),
        ('"1,000"', "1", 0),
        ("9007199254740993\nx", "9007199254740992", 0),
    ],
)
def test_keys_that_match_or_plainly_differ_are_no_cause_for_a_warning(save, left, right, matches):
    a, b = kf.read(save("a.csv", f"k\n{left}\n")), kf.read(save("b.csv", f"k\n{right}\n"))
    assert a.join(b, on="k").collect().height == matches
