"""Numbers that are demanded after a shuffle are parsed before it, as long as all of them parse.

They then travel in the place of their text, and need no origin.
"""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace

from keyfold.plan.arranging import Union
from keyfold.plan.join import Join
from keyfold.plan.node import Node, rewrite, walk
from keyfold.plan.nodes import Parse, ParseEarly, Scan
from keyfold.types.views import CARRIED, NUMERIC, Form, View

_NUMBERS = (*NUMERIC, Form.RANKED, Form.MEASURE)


def parse_early(plan: Node) -> Node:
    used = defaultdict[Node, set[View]](set, {plan: set(plan.views)})
    for node in reversed(list(walk(plan))):
        for source, views in zip(node.inputs, _uses(node, used[node]), strict=True):
            used[source] |= views

    def changed(node: Node, inputs: tuple[Node, ...]) -> Node:
        return _early(node, used[node]) if isinstance(node, Scan) else node.with_inputs(inputs)

    return rewrite(plan, changed)


def _uses(node: Node, views: Set[View]) -> Sequence[Set[View]]:
    """As `needs`, but without the text that is only there to be parsed as numbers."""
    if isinstance(node, Join):  # it compares its keys' views across inputs
        views = views | {View(name, Form.WRITTEN) for name in node.keys[0]}
    if isinstance(node, Union):  # its inputs' columns meet as text
        views = views | {view for view in node.views if view.form in CARRIED}
    if isinstance(node, Parse):
        views = views | {
            view
            if view.form in _NUMBERS and View(view.column, Form.ORIGIN) in node.inputs[0].views
            else source
            for view, source in node.sources.items()
        }
    return node.needs(views)


def _early(scan: Scan, used: Set[View]) -> Node:
    names = {view.column for view in scan.views if view.form == Form.ORIGIN}
    names -= {view.column for view in used if view.form in CARRIED}
    if not (names := {name for name in names if not scan.columns.parsing_of(name).type}):
        return scan
    others = {view for view in scan.views if view.column not in names or view.form not in CARRIED}
    as_text = replace(scan, views=frozenset(others | {View(n, Form.WRITTEN) for n in names}))
    ranked = frozenset(view.column for view in used if view.form == Form.RANKED) & names
    return ParseEarly((as_text,), tuple(sorted(names)), ranked, views=scan.views).like_its_input()
