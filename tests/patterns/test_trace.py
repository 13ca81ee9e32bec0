from hypothesis import given
from hypothesis import strategies as st
from strategies import maybe, runs

import keyfold as kf

events = st.lists(
    st.tuples(maybe(st.sampled_from("aaabc")), maybe(st.integers(8, 12)), st.sampled_from("iiie")),
    max_size=25,
)


@given(rows=events, order_by=st.sampled_from(["t", None]), run=runs)
def test_a_trace_equals_a_plain_loop(save_rows, rows, order_by, run):
    rows = [(*row, number) for number, row in enumerate(rows)]
    failed = {id for id, _, level, _ in rows if level == "e" and id}
    expected = sorted(
        (row for row in rows if row[0] in failed),
        key=lambda row: (row[0], row[1] is None, row[1]) if order_by else row[0],
    )
    data = kf.read(save_rows("in.csv", ["id", "t", "level", "n"], rows))
    assert (
        data.trace(id="id", having="level = 'e'", order_by=order_by).collect(**run).rows()
        == expected
    )
