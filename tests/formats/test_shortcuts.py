"""What is done ahead of a column's type being known must change no answer."""

from pathlib import Path

import keyfold as kf
from keyfold.runtime.early_output import EarlyOutput


def test_a_file_is_written_ahead_and_taken_back_if_a_type_widens(save, results_of):
    save("in.csv", "x\n" + "".join(f"{n}\n" for n in range(200)) + "0.5\n")
    taken_back = results_of(EarlyOutput, "take_back")
    kf.read("in.csv").write("out.jsonl", split_size=20, workers=1)
    assert Path("out.jsonl").read_text() == "".join(
        f'{{"x":{x}}}\n' for x in [*map(float, range(200)), 0.5]
    )
    assert any(taken_back), "no task's output was written ahead"
