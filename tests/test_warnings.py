"""A warning is said once, with a count."""

import pytest

import keyfold as kf
from keyfold.options import RunOptions
from keyfold.patterns.lowering import lower
from keyfold.patterns.resolving import resolve
from keyfold.running import running
from keyfold.runtime.stage import Step
from keyfold.types.views import Form, View
from keyfold.warning import warn, warning_once


def said(caught):
    return [str(each.message) for each in caught]


def test_one_kind_for_many_files_names_the_first_and_counts_the_rest():
    @warning_once()
    def plan():
        for name in "bacb":
            warn(f"{name} is odd.\nMend it.", kind="odd", file=name)
            warn("Something else.")

    with pytest.warns(kf.KeyfoldWarning) as caught:
        plan()
    assert said(caught) == [
        "a is odd.\nThe same holds for 2 more files.\nMend it.",
        "Something else.",
    ]


def _warn_of_sevens(frames, context):
    for frame in frames:
        for row in (frame[View("n", Form.KEY).name] == 7).arg_true():
            warn("A line has a seven.", place=context.place(frame, row), lines=1)
        yield frame


@pytest.mark.parametrize("split_size", [5, 20, 1000])
@pytest.mark.parametrize("how", [{"engine": "inline"}, {"workers": 2}, {"checkpoint": "kept"}])
def test_lines_count_once_however_often_tasks_run(save, split_size, how):
    """The fraction at the end has the tasks run again, and so does the second pass."""
    data = kf.read([save("a.csv", "n\n" + "1\n" * 20 + "7\n2\n7\n"), save("b.csv", "n\n7\n0.5\n")])
    options = RunOptions.of(how | {"split_size": split_size})
    for _ in range(2):
        with pytest.warns(kf.KeyfoldWarning) as caught, running(options) as driver:  # noqa: PT031
            flow = lower(resolve(data._plan, driver), driver, [View("n", Form.KEY)])
            for _ in range(2):
                driver.store(flow.then(Step(_warn_of_sevens)))
        assert said(caught) == [
            "A line has a seven.\n  in a.csv, line 22: 7\n"
            "The same holds for 2 more lines, in 2 files in all."
        ]
