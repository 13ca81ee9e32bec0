"""Whether a job names all the fields that it reads, so that JSON Lines needs no survey."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from keyfold.errors import KeyfoldError, NoSuchColumn
from keyfold.plan import nodes
from keyfold.plan.arranging import Limit, Sort
from keyfold.plan.computations import Formula, NoneMissing, computes_in_python
from keyfold.plan.node import Node
from keyfold.plan.python_nodes import MapReduce
from keyfold.plan.secondary_sort import Trace
from keyfold.plan.source import Source
from keyfold.types.columns import Columns
from keyfold.types.dotted import cuts


class NeedsSurvey(KeyfoldError):
    """A field that the sample lacks isn't as the job assumed. The job has given no output yet."""


class FirstSteps(NamedTuple):
    """The nodes after a `Read`, up to a summary or a selection, which leaves only named columns."""

    nodes: Sequence[Node]
    may_assume: bool
    """Whether the job can start again after `NeedsSurvey`."""

    def fields_named(self, sampled: Source) -> set[str] | None:
        """With those that the sample lacks. None if it takes all records to tell what they mean."""
        columns = _SampledColumns(*(getattr(sampled.columns, f.name) for f in fields(Columns)))
        node: Node = replace(nodes.Scan((), sampled).resolved(), columns=columns)
        named, made = set[str](), set[str]()
        for each in self.nodes:
            try:
                node = each.with_inputs((node,)).resolved()
            except KeyfoldError:
                return None
            used = node.columns.names if isinstance(node, nodes.Select) else ()
            new = {*used, *(view.column for view in node.uses)} - made
            if any(start in made for name in new for start, _ in cuts(name)):
                return None
            named |= new
            made.update(node.makes)
        return named - {sampled.options.file_column}


class _SampledColumns(Columns):
    """Later records may have any field, so a name means only a field that is spelled just so."""

    def match(self, name: str) -> list[str]:
        if (found := super().match(name)) not in ([], [name]):
            raise NoSuchColumn(f"The first records have no field {name!r}.")
        return found or [name] * ("." in name and ":" not in name)  # unlike `time:day`

    def find(self, name: str) -> str:
        self.match(name)
        return name


def first_steps(
    plan: Sequence[Node], only_reader: Mapping[Node, Node], for_python: bool, may_restart: bool
) -> dict[Node, FirstSteps]:
    """For each `Read` whose fields are all named. `plan` has all nodes.

    A Python function needs to know every record's fields, even of a selected one.
    """
    calls_python = for_python or any(map(_calls_python, plan))
    starts = [node for node in plan if not node.inputs]
    found: dict[Node, FirstSteps] = {}
    for read in (node for node in starts if isinstance(node, nodes.Read)):
        chain = [only_reader.get(read)]
        while (last := chain[-1]) and _names_its_columns(last):
            chain.append(only_reader.get(last))
        is_summary = isinstance(last, nodes.Summarize) and last.named
        if is_summary or (isinstance(last, nodes.Select) and not calls_python):
            # What another input had done by then would be done and counted twice.
            found[read] = FirstSteps([*filter(None, chain)], may_restart and len(starts) == 1)
    return found


def _names_its_columns(node: Node) -> bool:
    match node:
        case nodes.Filter(condition=asked) | Trace(having=asked):
            return isinstance(asked, Formula) or (
                isinstance(asked, NoneMissing) and bool(asked.names)
            )
    return isinstance(node, nodes.WithColumn | nodes.Sample | Sort | Limit)


def _calls_python(node: Node) -> bool:
    return isinstance(node, MapReduce) or computes_in_python(node)
