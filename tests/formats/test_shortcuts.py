"""What is done ahead of a column's type being known must change no answer."""

from pathlib import Path

import pytest

import keyfold as kf
from keyfold.formats import delimited


@pytest.mark.parametrize(
    "odd",
    ["", " 2.5", "2.5 ", "NA", "nan", "-inf", "1e999", "+.5", "007", "0x1", "1_0", "text", '"7"'],
)
@pytest.mark.parametrize("rest", ["{}.5", "{}"])
def test_floats_from_the_parser_are_those_from_the_text(save, monkeypatch, odd, rest):
    cells = [*(f"{n}.25" for n in range(30)), odd, *map(rest.format, range(30))]
    data = kf.read(save("in.csv", "x,k\n" + "".join(f"{x},{'k' * 100}\n" for x in cells)))
    jobs = data.summarize(s=kf.sum("x")), data.top(3, by="x"), data.filter("x > 27").select("k")

    def answers():
        for job in jobs:
            for split_size in "1MB", "2500":
                try:
                    job.write("out.csv", overwrite=True, split_size=split_size)
                    yield Path("out.csv").read_text()
                except kf.KeyfoldError as error:
                    yield str(error)

    from_text = list(answers())
    monkeypatch.setattr(delimited, "_WORTH_A_TRY", 0)
    assert list(answers()) == from_text


def test_a_file_is_written_ahead_and_taken_back_if_a_type_widens(save):
    save("in.csv", "x\n" + "".join(f"{n}\n" for n in range(200)) + "0.5\n")
    kf.read("in.csv").write("out.jsonl", split_size=20, workers=1)
    assert Path("out.jsonl").read_text() == "".join(
        f'{{"x":{x}}}\n' for x in [*map(float, range(200)), 0.5]
    )
