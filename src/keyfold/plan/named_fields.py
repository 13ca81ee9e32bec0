"""Whether a job names all the fields that it reads, so that JSON Lines needs no survey."""

from collections.abc import Sequence
from dataclasses import replace

from keyfold.errors import KeyfoldError
from keyfold.plan import nodes
from keyfold.plan.computations import Computation, Formula, NoneMissing
from keyfold.plan.node import Node, readers, walk
from keyfold.plan.source import Source
from keyfold.runtime.stage import Placement


def naming_chains(plan: Node, gives_objects: bool) -> dict[Node, list[Node]]:
    """For each `Read` that has them, the nodes after it, up to one that leaves only named columns.

    A Python function needs to know every record's fields, even of a selected one.
    """
    ordered, counts = list(walk(plan)), readers(plan)
    only_reader = {each: node for node in ordered for each in node.inputs if counts[each] == 1}
    calls_python = gives_objects or any(map(_calls_python, ordered))
    chains: dict[Node, list[Node]] = {}
    for read in (node for node in ordered if isinstance(node, nodes.Read)):
        chain = [only_reader.get(read)]
        while (last := chain[-1]) and _names_its_columns(last):
            chain.append(only_reader.get(last))
        is_summary = isinstance(last, nodes.Summarize) and last.named
        if is_summary or (isinstance(last, nodes.Select) and not calls_python):
            chains[read] = list(filter(None, chain))
    return chains


def is_enough_for(chain: Sequence[Node], sampled: Source) -> bool:
    """Whether each file's sample has all that the nodes name, and as no list or object."""
    node = nodes.Scan((), sampled).resolved()
    node = replace(node, columns=replace(node.columns, are_sampled=True))
    used: set[str] = set()
    try:
        for each in chain:
            node = each.with_inputs((node,)).resolved()
            used.update(view.column for view in node.uses)
    except KeyfoldError:
        return False
    used.update(node.names if isinstance(node, nodes.Select) else ())
    return all(_is_settled(name, sampled) for name in used if sampled.columns.match(name))


def _is_settled(name: str, sampled: Source) -> bool:
    """A file that lacks it so far may yet have it in another spelling, or instead of its folder."""
    if name == sampled.options.file_column:
        return True
    place = sampled.columns.parsing_of(name).in_record
    is_plain = place and place.type.kinds and place.type.rung is not None
    return bool(is_plain) and all(name in fields for fields in sampled.inputs)


def _names_its_columns(node: Node) -> bool:
    match node:
        case nodes.Filter(condition=asked) | nodes.Trace(having=asked):
            return isinstance(asked, Formula) or (
                isinstance(asked, NoneMissing) and bool(asked.names)
            )
    return isinstance(node, nodes.WithColumn | nodes.Sample)


def _calls_python(node: Node) -> bool:
    computations = (value for value in vars(node).values() if isinstance(value, Computation))
    is_python = (each.placement > Placement.ANY_THREAD for each in computations)
    return isinstance(node, nodes.MapReduce) or any(is_python)
