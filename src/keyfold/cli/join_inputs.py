"""A join has several inputs but one set of flags. This decides which input each flag is for."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from operator import methodcaller

from keyfold.cli import shared
from keyfold.dataset import Dataset
from keyfold.errors import NoSuchColumn
from keyfold.options import ReadOptions
from keyfold.patterns.inputs import open_files
from keyfold.patterns.join.rows import FILTERING
from keyfold.patterns.read import require_renamed
from keyfold.plan.table import Table
from keyfold.runtime.driver import Driver
from keyfold.types.columns import matching

Change = Callable[[Dataset], Dataset]


def joined(given: Namespace, on: dict[str, str]) -> Dataset:
    options = replace(ReadOptions.of(shared.keywords(given, ReadOptions)), one_of_several=True)
    columns = list(shared.new_columns(given))
    key = [*on, *on.values()]
    early = max((n for n, (name, _) in enumerate(columns, 1) if matching(name, key)), default=0)
    additions = [methodcaller("with_columns", **{name: sql}) for name, sql in columns]

    def build(driver: Driver) -> Table:
        tables = [open_files([name], options, "csv", driver) for name in given.inputs]
        require_renamed(options, {name for table in tables for name in table.renamed})
        for name, _ in options.types:
            if not any(table.columns.match(name) for table in tables):
                raise NoSuchColumn(f"--type names {name!r}, but no input has such a column.")
        inputs = list(map(_dataset, tables))
        for addition in additions[:early]:
            inputs = _where_possible(addition, inputs, driver)
        left, *others = inputs
        later: list[Change] = [
            *additions[early:],
            *(methodcaller("filter", c) for c in given.where or ()),
        ]
        if given.how in FILTERING:  # the result is rows of the left side, so nothing need wait
            for change in later:
                try:
                    (left,) = _where_possible(change, [left], driver)
                except NoSuchColumn:
                    others = _where_possible(change, others, driver)
            later = []
        result = left.join(*others, on=on, how=given.how, strategy=given.strategy)
        for change in later:
            result = change(result)
        return result._build(driver)

    return Dataset(build)


def _where_possible(change: Change, inputs: list[Dataset], driver: Driver) -> list[Dataset]:
    """Change the inputs that have the columns for it. If none has, the first says what it lacks."""
    changed = inputs.copy()
    for number, data in enumerate(inputs):
        with suppress(NoSuchColumn):
            changed[number] = _dataset(change(data)._build(driver))
    if changed == inputs:
        change(inputs[0])._build(driver)
    return changed


def _dataset(table: Table) -> Dataset:
    return Dataset(lambda driver: table)
