"""Dates in conditions, as people write them."""

from datetime import date, timedelta

import pytest

import keyfold as kf

DAYS = [date(2025, 1, 1) + timedelta(days=n) for n in range(45)]


@pytest.fixture(params=["text", "typed"])
def days(request, save_rows):
    if request.param == "typed":
        return kf.from_data({"day": DAYS, "start": [DAYS[0]] * len(DAYS)})
    return kf.read(save_rows("in.csv", ["day", "start"], [(day, DAYS[0]) for day in DAYS]))


def kept(data, condition):
    return data.filter(condition).collect()["day"].to_list()


@pytest.mark.parametrize(
    "written", ["2025-1-9", "2025/01/09", "Jan 9, 2025", "9 January 2025", "2025-1-9 8:30"]
)
def test_a_quoted_date_is_ordered_as_one_however_it_is_spelled(days, written):
    assert kept(days, f"day > '{written}'") == DAYS[9:]
    assert kept(days, f"day between '2025-01-02' and '{written}'") == DAYS[1:9]


def test_a_date_needs_no_zeros_to_be_equal(days):
    assert kept(days, "day = '2025-1-9'") == [DAYS[8]]


def test_a_year_of_two_digits_is_refused(days):
    with pytest.raises(kf.KeyfoldError, match="year first"):
        kept(days, "day > '1/10/25'")


def test_text_that_is_no_date_stays_text():
    data = kf.from_data({"day": ["2025/01/09 x", "10.0.12.5", "b"]})
    assert kept(data, "day = '2025/01/09 x'") == ["2025/01/09 x"]
    assert kept(data, "day <= '10.0.12.5'") == ["10.0.12.5"]


@pytest.mark.parametrize("test", ["> 3", "= 3", "between 1 and 3", f"in {tuple(range(1, 30))}"])
def test_a_duration_is_not_compared_with_a_bare_number(days, test):
    with pytest.raises(kf.KeyfoldError, match="interval '3 days'"):
        kept(days, f"day - start {test}")


def test_a_duration_is_compared_with_an_interval_or_zero(days):
    assert kept(days, "day - start > interval '3 days'") == DAYS[4:]
    assert kept(days, "day - start > 0") == DAYS[1:]


def test_a_column_of_whole_days_warns_that_it_counts_as_seconds(days):
    with pytest.warns(kf.KeyfoldWarning, match="'gap' holds durations"):
        assert kept(days.with_columns(gap="day - start"), "gap > 86400") == DAYS[2:]
