"""Working out which views each node gives, and where they are parsed. This defines what a
pipeline means, so unlike a rule it is never left out.

A view that any value has, such as a key, is parsed where its column is read or made, so the whole
column decides its type. One that a value can fail to have, such as a number, is demanded only of
the rows that reach the node which computes on it.
"""

from collections import defaultdict
from collections.abc import Set
from dataclasses import replace

from keyfold.plan.node import Node, readers, rewrite, walk
from keyfold.plan.nodes import Parse, Scan, Store
from keyfold.types.columns import Columns
from keyfold.types.ladders import INFERRED
from keyfold.types.views import NUMERIC, UNTYPED, Form, View

_DEMANDS = (*NUMERIC, Form.TIME, Form.MEASURE, Form.RANKED)
_LONGEST_CHAIN = 64
"""A task's steps call one another, so more nodes than this could overflow Python's stack."""


def with_views(plan: Node, wanted: Set[View]) -> Node:
    """The resolved plan, such that its last node gives these views."""
    plan = _in_short_chains(plan)
    nodes, shared = list(walk(plan)), {node for node, n in readers(plan).items() if n > 1}
    knows_lines: set[Node] = set()
    for node in nodes:
        if isinstance(node, Scan) or (node.row_by_row and node.inputs[0] in knows_lines):
            knows_lines.add(node)
    gives = defaultdict[Node, set[View]](set)

    def ask(node: Node, views: Set[View]) -> Parse | None:
        """Note what a node must give. Returns what has to parse its output, if anything."""
        waits = node.drops_rows or node in shared
        demands = sorted(view for view in views if waits and is_a_demand(view, node.columns))
        late = {view: _unparsed(view, node.columns) for view in demands}
        # A record that is skipped here may have widened the type of any of its columns.
        again = sorted(view for view in views if late and _may_be_dirty(view, node.columns))
        late |= {view: View(view.column, Form.WRITTEN) for view in again}
        gives[node].update(late.values(), again, views - late.keys())
        if node not in knows_lines:
            gives[node] |= {View(view.column, Form.ORIGIN) for view in late}
        parser = Parse((), late, frozenset(again), columns=node.columns, views=frozenset(views))
        return parser if late else None

    last, parsers = ask(plan, wanted), {}
    for node in reversed(nodes):
        needs = node.needs(gives[node]) if node.has_effect(gives[node]) else [gives[node]]
        parsers[node] = list(map(ask, node.inputs, needs))

    def with_parsers(node: Node, inputs: tuple[Node, ...]) -> Node:
        inputs, views = tuple(map(_through, parsers[node], inputs)), frozenset(gives[node])
        return replace(node, inputs=inputs, views=views) if node.has_effect(views) else inputs[0]

    return _through(last, rewrite(plan, with_parsers))


def _through(parser: Parse | None, node: Node) -> Node:
    return parser.with_inputs((node,)) if parser else node


def is_a_demand(view: View, columns: Columns) -> bool:
    is_declared = columns.parsing_of(view.column).type not in (None, "text")
    return view.form in _DEMANDS or (is_declared and view.form not in UNTYPED)


def _may_be_dirty(view: View, columns: Columns) -> bool:
    return view.form in INFERRED and columns.parsing_of(view.column).may_be_dirty


def _unparsed(view: View, columns: Columns) -> View:
    """What a demand is parsed from. Rows that are dropped may still tell the day from the month."""
    parsing = columns.parsing_of(view.column)
    is_a_number = view.form in NUMERIC or parsing.type in ("int", "float", "bool")
    is_text = view.form == Form.RANKED and parsing.type == "text"
    is_plain = is_a_number or is_text or parsing.date_format
    return View(view.column, Form.WRITTEN if is_plain else Form.YEAR_FIRST)


def _in_short_chains(plan: Node) -> Node:
    lengths: dict[Node, int] = {}

    def cut(node: Node, inputs: tuple[Node, ...]) -> Node:
        length = 1 + max((lengths[each] for each in node.inputs), default=0)
        lengths[node], new = length % _LONGEST_CHAIN, node.with_inputs(inputs)
        return new if lengths[node] else Store((new,)).resolved()

    return rewrite(plan, cut)
