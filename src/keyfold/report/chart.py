"""What `--plot` draws of a plan: which of its columns are labels, and which are values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from keyfold.errors import UsageError
from keyfold.plan.node import Node
from keyfold.plan.nodes import RANK, Summarize, Top
from keyfold.types.views import Form, View


@dataclass(frozen=True)
class Chart:
    labels: Sequence[View]
    values: Sequence[View]
    periods: Mapping[str, str] = field(default_factory=dict)
    """The unit of each label that is one."""
    is_ranked: bool = False


def chart_of(plan: Node) -> Chart:
    if isinstance(plan, Summarize):
        views, keys = plan.columns.views(Form.WRITTEN), len(plan.keys)
        return Chart(views[:keys], views[keys:], {k.name: k.unit for k in plan.keys if k.unit})
    if isinstance(plan, Top) and plan.ranking and (measure := plan.ranking[0]).column != RANK:
        names = dict.fromkeys([*plan.per, *plan.columns.names])
        labels = [View(name, Form.WRITTEN) for name in names if name != measure.column]
        return Chart(labels[: len(plan.per) + 3], [measure], is_ranked=True)
    raise UsageError("--plot draws a job that ends in a summary, or in a top-k by a column.")
