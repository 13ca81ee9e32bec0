from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keyfold as kf

DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y"]
MOMENTS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S,250",
    "%d/%b/%Y:%H:%M:%S +0100",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %H:%M:%S %Y",
    "%b %d, %Y %I:%M %p",
]


@pytest.mark.parametrize("spelling", DAYS + MOMENTS)
@settings(max_examples=5)
@given(moments=st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)), max_size=5))
def test_the_usual_spellings_need_no_flag(save_rows, spelling, moments):
    moments = [*moments, datetime(2025, 1, 31, 23, 30)]  # which tells the day from the month
    name = save_rows("in.csv", ["when", "n"], [(m.strftime(spelling), 1) for m in moments])
    found = kf.read(name).summarize(by=kf.day("when"), n=kf.count()).collect(split_size=40)
    assert list(map(str, found["day"])) == sorted({str(m.date()) for m in moments})


@pytest.mark.parametrize(
    ("value", "advice"),
    [("1735689600", "--date-format %s"), ("Jan  5 10:00:00", "no year"), ("45658", "spreadsheet")],
)
def test_what_is_nearly_a_date_gets_advice(save, value, advice):
    data = kf.read(save("in.csv", f"when,n\n{value},1\n"))
    with pytest.raises(kf.KeyfoldError, match=advice):
        data.summarize(by=kf.day("when"), n=kf.count()).collect()
