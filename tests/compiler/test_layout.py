"""Any plain value goes into a column and comes back as it was."""

from hypothesis import given
from hypothesis import strategies as st

from keyfold.compiler import layout

SCALARS = st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from([0.5, 1.0, "", "a", "é"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, min_size=1, max_size=2).map(tuple)
        | st.dictionaries(st.sampled_from(["x", "y", 1]), inner, max_size=2)
    ),
    max_leaves=6,
)
COLUMNS = st.lists(VALUES, min_size=1, max_size=5)


def same(column, values):
    return repr(list(layout.to_python(column))) == repr(values)


@given(COLUMNS)
def test_values_come_back_unchanged(values):
    if (column := layout.inferred(values)) is not None:
        assert same(column, values)
        again = layout.from_python(values, column.dtype)
        assert again is None or (again.dtype == column.dtype and same(again, values))


@given(COLUMNS, COLUMNS)
def test_columns_of_any_types_can_be_laid_end_to_end(first, second):
    columns = [layout.inferred(first), layout.inferred(second)]
    if all(column is not None for column in columns):
        assert same(layout.united(columns), first + second)


def test_the_usual_values_all_have_columns():
    values = [("rank", 0.5), ("links", ["a", "b"]), ("links", []), {"a": 1}, {}, None, [1, None]]
    assert same(layout.inferred(values), values)
