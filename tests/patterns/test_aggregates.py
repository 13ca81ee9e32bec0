import pytest

import keyfold as kf


@pytest.mark.parametrize("by", [None, "k"])
@pytest.mark.parametrize("run", [{}, {"split_size": 7}, {"split_size": 20, "memory": 200}])
def test_a_statistic_of_zero_has_no_sign(save, by, run):
    name = save("in.csv", "k,x\n" + "a,-0.0\na,0.0\na,-0.0\n" * 9 + "b,-0.0\nc,\n")
    named = {f.__name__: f("x") for f in (kf.min, kf.max, kf.sum, kf.mean, kf.median)}
    answers = kf.read(name).summarize(by=by, **named, q=kf.quantile("x", 0.1)).collect(**run)
    expected = ["0.0"] * 12 + ["None"] * 6 if by else ["0.0"] * 6
    assert [str(v) for row in answers.drop("k", strict=False).rows() for v in row] == expected
