"""What a combiner or reducer can do with a key's values without seeing them: fold them.

The values are then never rows of the program. It gets one row for each key, with a column for each
fold that it asks for.
"""

import operator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from keyfold.compiler.ir import Channel, Fold
from keyfold.compiler.operations.table import apply, fixed, operation
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import (
    BOOL,
    FLOAT,
    INT,
    TEXT,
    Column,
    Composite,
    Restricted,
    kind_of,
)

_ALSO_TAKES = {"sum": BOOL, "min": TEXT, "max": TEXT}
"""What each fold takes besides numbers."""


class _Folded(Restricted):
    def refusal(self) -> Refusal:
        return Refusal("it does more than count, add or compare its values")


@dataclass(frozen=True)
class Leaf(_Folded):
    """One scalar of each value, such as the count in `(total, count)`."""

    index: int
    dtype: pl.DataType


@dataclass(frozen=True)
class Values(_Folded):
    """Each of a key's values, or a part of each."""

    each: Any
    regroups_floats: bool
    container: type = list

    @property
    def kind(self) -> type:
        return self.container

    def of(self, each: Any) -> "Values":
        return replace(self, each=each, container=list)

    def folded(self, path: Path, how: str) -> Column:
        if how == "count":
            fold, dtype = Fold(how, 0), INT
        elif isinstance(leaf := self.each, Leaf) and leaf.dtype in (INT, FLOAT, _ALSO_TAKES[how]):
            fold, dtype = Fold(how, leaf.index), INT if leaf.dtype == BOOL else leaf.dtype
        else:
            raise self.refusal()
        path.compilation.folds.add(fold)
        return Column(fold.name, dtype)

    def added(self, path: Path, first: Any) -> Any:
        if type(self.each) in (int, bool):
            total = apply(path, operator.mul, self.folded(path, "count"), self.each)
        else:
            total = self.folded(path, "sum")
        if float in (kind_of(first), total.kind) and not self.regroups_floats:
            raise self.refusal()
        is_zero = type(first) is int and first == 0
        return total if is_zero else apply(path, operator.add, first, total)


operation(len, fixed(Values))(lambda path, values: values.folded(path, "count"))
operation(bool, fixed(Values))(lambda path, values: True)


@dataclass(frozen=True)
class Folding(_Folded):
    """A variable in a loop over the values, with what one turn has added to it."""

    first: Any
    updates: tuple[tuple[Channel, Any], ...] = ()


def is_in_a_turn(value: Any) -> bool:
    """Whether only a loop over the values can have made it."""
    if isinstance(value, Composite):
        return any(map(is_in_a_turn, value.items.values() if value.kind is dict else value.items))
    return isinstance(value, Leaf | Folding)
