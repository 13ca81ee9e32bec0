"""A join has several inputs but one set of flags. This decides which input each flag is for."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from keyfold.cli import shared
from keyfold.dataset import Dataset
from keyfold.errors import NoSuchColumn, UsageError
from keyfold.options import ReadOptions
from keyfold.plan.computations import Formula
from keyfold.plan.join import FILTERING, Join
from keyfold.plan.node import Node
from keyfold.plan.nodes import Filter, Read, Scan, WithColumn
from keyfold.plan.source import require_renamed
from keyfold.types.columns import matching

Change = Callable[[tuple[Node]], Node]


def joined(given: Namespace, on: dict[str, str]) -> Dataset:
    if len(given.inputs) < 2:
        raise UsageError("A join takes at least two inputs.")
    options = replace(ReadOptions.of(shared.keywords(given, ReadOptions)), one_of_several=True)
    columns, key = list(shared.new_columns(given)), [*on, *on.values()]
    early = max((n for n, (name, _) in enumerate(columns, 1) if matching(name, key)), default=0)
    changes: list[Change] = [partial(WithColumn, name=n, value=Formula(sql)) for n, sql in columns]
    changes += [partial(Filter, condition=Formula(sql)) for sql in given.where or ()]
    reads = tuple(Read((), (name,), options) for name in given.inputs)
    join = Join((), on, given.how, given.strategy)
    return Dataset(_JoinCommand(reads, join, options, changes[:early], changes[early:]))


class _JoinCommand(Node):
    """Once its inputs' columns are known, it gives way to a join with the changes around it."""

    join: Join
    options: ReadOptions
    before: Sequence[Change]
    after: Sequence[Change]

    def resolved(self) -> Node:
        sources = [scan.source for scan in self.inputs if isinstance(scan, Scan)]
        require_renamed(self.options, {name for source in sources for name in source.renamed})
        for name, _ in self.options.types:
            if not any(source.columns.match(name) for source in sources):
                raise NoSuchColumn(f"--type names {name!r}, but no input has such a column.")
        inputs, after = list(self.inputs), self.after
        for change in self.before:
            inputs = _where_possible(change, inputs)
        if self.join.how in FILTERING:  # the result is rows of the left side, so nothing need wait
            for change in after:
                try:
                    inputs[:1] = _where_possible(change, inputs[:1])
                except NoSuchColumn:
                    inputs[1:] = _where_possible(change, inputs[1:])
            after = []
        result = self.join.with_inputs(tuple(inputs)).resolved()
        for change in after:
            result = change((result,)).resolved()
        return result


def _where_possible(change: Change, inputs: list[Node]) -> list[Node]:
    """Change the inputs that have the columns for it. If none has, the first says what it lacks."""
    changed = inputs.copy()
    for number, node in enumerate(inputs):
        with suppress(NoSuchColumn):
            changed[number] = change((node,)).resolved()
    if changed == inputs:
        change((inputs[0],)).resolved()
    return changed
