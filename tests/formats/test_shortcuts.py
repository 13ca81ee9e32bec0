"""What is done ahead of a column's type being known must change no answer."""

from pathlib import Path

import pytest

import keyfold as kf
from keyfold.formats import delimited
from keyfold.runtime.early_output import EarlyOutput


@pytest.fixture
def results_of(monkeypatch):
    """Gives a list that gathers what a method returns. Tasks must run in this process."""

    def watch(owner, name):
        results, method = [], getattr(owner, name)

        def watched(*arguments):
            results.append(result := method(*arguments))
            return result

        monkeypatch.setattr(owner, name, watched)
        return results

    return watch


@pytest.mark.parametrize(
    "odd",
    ["", " 2.5", "2.5 ", "NA", "nan", "-inf", "1e999", "+.5", "007", "0x1", "1_0", "text", '"7"'],
)
@pytest.mark.parametrize("rest", ["{}.5", "{}"])
def test_floats_from_the_parser_are_those_from_the_text(save, monkeypatch, results_of, odd, rest):
    cells = [*(f"{n}.25" for n in range(30)), odd, *map(rest.format, range(30))]
    data = kf.read(save("in.csv", "x,k\n" + "".join(f"{x},{'k' * 100}\n" for x in cells)))
    top = data.top(3, by="x")
    jobs = data.summarize(s=kf.sum("x")), top, data.filter("x > 27").select("k")
    parsed = results_of(delimited.DelimitedReader, "_as_floats")

    def answers(job):
        for split_size in "1MB", "2500":
            try:
                job.write("out.csv", overwrite=True, split_size=split_size)
                yield Path("out.csv").read_text()
            except kf.KeyfoldError as error:
                yield str(error)

    from_text = [list(answers(job)) for job in jobs]
    assert not parsed
    monkeypatch.setattr(delimited, "_WORTH_A_TRY", 0)
    for job, expected in zip(jobs, from_text, strict=True):
        parsed.clear()
        assert list(answers(job)) == expected
        # Whatever the odd value is, the first of the small splits has only fractions. But top
        # needs its rows' text too, and that can't be fetched later from a file with quotes.
        if not (job is top and '"' in odd):
            assert any(frame is not None and frame["x"].dtype.is_float() for frame in parsed)


def test_a_file_is_written_ahead_and_taken_back_if_a_type_widens(save, results_of):
    save("in.csv", "x\n" + "".join(f"{n}\n" for n in range(200)) + "0.5\n")
    taken_back = results_of(EarlyOutput, "take_back")
    kf.read("in.csv").write("out.jsonl", split_size=20, workers=1)
    assert Path("out.jsonl").read_text() == "".join(
        f'{{"x":{x}}}\n' for x in [*map(float, range(200)), 0.5]
    )
    assert any(taken_back), "no task's output was written ahead"
