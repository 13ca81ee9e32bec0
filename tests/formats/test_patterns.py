from datetime import date

import pytest

import keyfold as kf

LOG = r"""10.0.0.1 - ann [17/May/2015:23:05:03 -0700] "GET /a HTTP/1.1" 200 12 "-" "A \"B\""

10.0.0.2 - - [18/May/2015:00:05:03 -0700] "\x16\x03" 400 -
"""


def test_the_apache_pattern_reads_both_log_formats(save):
    log = kf.read(save("access.log", LOG), pattern="apache")
    found = log.select("user", "path", "status", "bytes", "agent").collect(split_size=9)
    assert found.rows() == [("ann", "/a", 200, 12, r"A \"B\""), (None, None, 400, None, None)]
    days = log.summarize(by=kf.day("time"), n=kf.count()).collect()
    assert days.rows() == [(date(2015, 5, 17), 1), (date(2015, 5, 18), 1)]


def test_a_line_that_does_not_match_is_a_bad_record(save):
    data = kf.read(save("in.log", "n=1\n\nn=\noops\n"), pattern=r"n=(?P<n>\d+)?")
    with pytest.raises(kf.KeyfoldError, match=r"match --pattern.\s+in in.log, line 4: oops"):
        data.collect(split_size=3)


@pytest.mark.parametrize(
    ("pattern", "complaint"), [("(?P<a>", "no valid"), (r"(\d)", "named group")]
)
def test_a_faulty_pattern_is_refused(save, pattern, complaint):
    with pytest.raises(kf.KeyfoldError, match=complaint):
        kf.read(save("in.log", ""), pattern=pattern).explain()
