"""Columns of lists hold what Python's lists did."""

from datetime import date, datetime, time, timedelta

import pytest

from keyfold.types.objects import column_of, python_values

ITEMS = [None, True, -7, 2.5, "é", b"\xff", date(1, 1, 1), datetime.max, time(3), timedelta(-1)]


@pytest.mark.parametrize("item", ITEMS, ids=repr)
def test_many_lists_give_the_column_that_few_do(item):
    few = [None, [], [item], [None, item, item], []]
    column = column_of(few * 100)
    assert python_values(column) == few * 100
    assert column.dtype == column_of(few).dtype


@pytest.mark.parametrize("unusual", [[], ["\ud800"], [timedelta.max], [2**70]], ids=ascii)
def test_many_lists_that_no_column_holds_are_kept(unusual):
    assert python_values(column_of([unusual] * 500)) == [unusual] * 500
