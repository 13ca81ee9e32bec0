import pytest

import keyfold as kf
from keyfold.runtime import evidence


def test_the_driver_gets_few_spellings_from_late_tasks_and_still_a_clash(
    save, monkeypatch, results_of
):
    monkeypatch.setattr(evidence, "_SPELLINGS_FROM_A_TASK", 100)
    sent = results_of(evidence.Spellings, "for_the_driver")
    numbers = [f"{n}.5" for n in range(10_000, 13_000)]
    data = kf.read(save("in.csv", "\n".join(["k", *numbers, "12999.50"])))
    with pytest.warns(kf.KeyfoldWarning, match="12999.5 and 12999.50 are one number"):
        assert data.distinct().collect(split_size=500).height == 3000
    assert len(sent) > 40
    assert sum(own.seen.height for (own,) in sent) < 600
