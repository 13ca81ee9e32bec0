"""A column of which only numbers are needed is parsed by the reader, without making its text."""

from dataclasses import replace

from keyfold.plan.node import Node
from keyfold.plan.rules.scans import each_scan


def parse_numbers(plan: Node) -> Node:
    return each_scan(
        plan, lambda s: replace(s, numbers=s.numbers | s.source.only_as_numbers(s.views))
    )
