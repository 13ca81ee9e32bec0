"""The whole column decides its type, wherever the splits fall."""

from datetime import UTC, date, datetime

import pytest

import keyfold as kf

pytestmark = pytest.mark.parametrize("run", [{"split_size": 6}, {}, {"engine": "inline"}])


@pytest.fixture
def column(save_rows):
    return lambda *texts, **options: kf.read(
        save_rows("in.csv", ["v", "pad"], [(text, "p") for text in texts]), **options
    )


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", "NA", " 2 ", "null"], [1, None, 2, None]),
        (["1", "2", "3", "2.5"], [1.0, 2.0, 3.0, 2.5]),
        (["1", "NA", "3", "x"], ["1", "NA", "3", "x"]),
        (["1", "2", "0042"], ["1", "2", "0042"]),
        (["0.5", "9007199254740993"], ["0.5", "9007199254740993"]),
        (["NA", "NA"], ["NA", "NA"]),
        (["true", "FALSE", ""], [True, False, None]),
        (["2024/01/02", "N/A", "2024-1-3"], [date(2024, 1, 2), None, date(2024, 1, 3)]),
        (["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["01/02/2024", "01/13/2024"], [date(2024, 1, 2), date(2024, 1, 13)]),
        (["01/02/2024", "03/04/2024"], ["01/02/2024", "03/04/2024"]),
        (["2024-01-02", "2024-01-02 03:04"], [datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4)]),
        (["2024-01-02T03:04:05Z"], [datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)]),
    ],
)
def test_the_last_row_can_change_the_type(column, run, texts, values):
    stats = {}
    found = column(*texts).collect(stats=stats, **run)["v"].to_list()
    assert [(v, type(v)) for v in found] == [(v, type(v)) for v in values]
    assert stats["records_read"] == len(texts)


def test_day_and_month_are_never_guessed(column, run):
    def days(**options):
        data = column("01/02/2024", "03/04/2024", **options)
        return data.summarize(by=kf.day("v"), n=kf.count()).collect(**run)["day"].to_list()

    with pytest.raises(kf.KeyfoldError, match="--date-format"):
        days()
    assert days(date_format="%d/%m/%Y") == [date(2024, 2, 1), date(2024, 4, 3)]


def test_numbers_with_a_stray_word_are_not_ranked_as_text(column, run):
    def greatest(**options):
        return column("9", "100", "off", **options).summarize(m=kf.max("v")).collect(**run).item()

    with pytest.raises(kf.KeyfoldError, match=r"(?s)line 4.*--null.*--type"):
        greatest()
    assert (greatest(null="off"), greatest(types={"v": "text"})) == (100, "off")


def test_arithmetic_demands_numbers(column, run):
    assert column("007", "1").summarize(s=kf.sum("v")).collect(**run).item() == 8
    with pytest.raises(kf.KeyfoldError, match=r"(?s)'1,5' in 'v' is not a number.*line 4"):
        column("1", "2", "1,5").summarize(s=kf.sum("v")).collect(**run)


def test_long_keys_never_pass_through_a_float(column, run):
    data = column("9007199254740992", "9007199254740993", "0.5")
    assert data.summarize(n=kf.distinct("v")).collect(**run).item() == 3


def test_merging_two_spellings_of_a_key_warns(column, run):
    with pytest.warns(kf.KeyfoldWarning, match=r"3\.1 and 3\.10"):
        found = column("3.1", "3.9", "3.10").summarize(by="v", n=kf.count()).collect(**run)
    assert found.rows() == [(3.1, 2), (3.9, 1)]


@pytest.mark.parametrize(
    "texts",
    [
        ["1,200", "9,100", "950"],
        ["12/31/23", "01/15/24"],
        ["$5", "$10"],
        ["Dec 10", "Nov 30"],
        ["9:00", "10:00"],
    ],
)
def test_a_spreadsheets_numbers_and_dates_are_not_ranked_as_text(column, run, texts):
    with pytest.raises(kf.KeyfoldError, match="can't be ranked"):
        column(*texts).summarize(m=kf.max("v")).collect(**run)


def test_a_short_year_is_not_taken_for_antiquity(column, run):
    with pytest.raises(kf.KeyfoldError, match="is not a date"):
        column("31/12/23", date_format="%d/%m/%Y").summarize(by=kf.year("v")).collect(**run)


@pytest.mark.parametrize(
    "texts",
    [
        ["2025-01-01 10:00:00,100", "2025-01-01 10:00:00,500"],
        ["2025-01-01T10:00:00.000000100Z", "2025-01-01T10:00:00.000000900Z"],
        ["09:00:00", "10:00:00"],
    ],
)
def test_the_times_in_logs_are_ranked(column, run, texts):
    found = column(*texts).with_columns(text="v || ''").top(1, by="v").collect(**run)
    assert found["text"].item() == texts[1]
