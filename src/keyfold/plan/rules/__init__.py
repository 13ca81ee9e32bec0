"""Rules make a plan cheaper to run. Each is a function from plan to plan, and changes no answer."""

from collections.abc import Callable

from keyfold.plan.node import Node
from keyfold.plan.rules.combine_in_scan import combine_in_scan
from keyfold.plan.rules.limit_sorts import limit_sorts
from keyfold.plan.rules.parse_early import parse_early
from keyfold.plan.rules.parse_late import parse_late
from keyfold.plan.rules.parse_numbers import parse_numbers
from keyfold.plan.rules.prune_columns import prune_columns
from keyfold.plan.rules.push_down_conditions import push_down_conditions
from keyfold.plan.rules.share_nodes import share_nodes

RULES: tuple[Callable[[Node], Node], ...] = (
    share_nodes,
    prune_columns,
    push_down_conditions,
    parse_late,
    parse_numbers,
    combine_in_scan,
    parse_early,
    limit_sorts,
)


def optimized(plan: Node) -> Node:
    """The plan's views must have been worked out."""
    for rule in RULES:
        plan = rule(plan)
    return plan
