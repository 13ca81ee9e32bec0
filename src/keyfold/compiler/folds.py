"""What a combiner or reducer can do with a key's values: fold them, and go on with the results.

The values are never rows of the program. It gets one row for each key, with a column for each
fold that it asks for.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from keyfold.compiler.ir import (
    BOOL,
    FLOAT,
    INT,
    TEXT,
    Column,
    Composite,
    Fold,
    Refusal,
    Restricted,
    items_of,
    kind_of,
)
from keyfold.compiler.operations.table import apply, fixed, know, operation
from keyfold.compiler.paths import LeftToPython, Path


@dataclass(frozen=True)
class Leaf(Restricted):
    """One scalar of each value, such as the count in `(total, count)`."""

    index: int
    dtype: pl.DataType


@dataclass
class Values(Restricted):
    """Each of a key's values, or a part of each."""

    each: Any
    path: Path
    regroups_floats: bool
    is_iterator: bool = True
    is_spent: bool = False

    def taken(self, path: Path) -> Any:
        if self.is_spent or path is not self.path:
            raise Refusal("the values are read twice")
        self.is_spent = self.is_iterator
        return self.each

    def of(self, each: Any) -> "Values":
        return replace(self, each=each, is_iterator=False, is_spent=False)

    def folded(self, how: str, part: Any) -> Any:
        if how == "sum" and type(part) in (int, bool):
            return apply(self.path, operator.mul, self.folded("count", None), part)
        if how == "count":
            fold, dtype = Fold(how, 0), INT
        elif not isinstance(part, Leaf) or part.dtype not in (INT, FLOAT, _ALSO_TAKES[how]):
            raise Refusal(f"{how} is compiled only over the values themselves, or their parts")
        elif how == "sum" and part.dtype == FLOAT and not self.regroups_floats:
            raise Refusal(_KEEPS_ITS_ORDER)
        else:
            fold, dtype = Fold(how, part.index), INT if part.dtype == BOOL else part.dtype
        self.path.compilation.folds.add(fold)
        return Column(fold.name, dtype)


_ALSO_TAKES = {"sum": BOOL, "min": TEXT, "max": TEXT}
"""What each fold takes besides numbers."""
_MERGES: dict[str, Any] = {"sum": operator.add, "min": min, "max": max}
_KEEPS_ITS_ORDER = "a sum of floats depends on its order, and no combiner allows regrouping it"


def _fold(how: str, path: Path, values: Values) -> Any:
    return values.folded(how, values.taken(path))


operation(sum, fixed(Values))(partial(_fold, "sum"))
operation(min, fixed(Values))(partial(_fold, "min"))
operation(max, fixed(Values))(partial(_fold, "max"))


@operation(list, fixed(Values))
@operation(tuple, fixed(Values))
def _kept(path: Path, values: Values) -> Values:
    return values.of(values.taken(path))


@operation(len, fixed(Values))
def _count(path: Path, values: Values) -> Any:
    if values.is_iterator:
        raise LeftToPython
    return values.folded("count", None)


know(zip, callable_early=False)


def transposed(path: Path, values: Any) -> Composite:
    """`zip(*values)`."""
    if not isinstance(values, Values) or kind_of(values.each) not in (tuple, list):
        raise Refusal("zip is compiled only as zip(*values)")
    return Composite(tuple(map(values.of, items_of(values.taken(path)))))


@dataclass(frozen=True)
class Carried(Restricted):
    """A variable as an earlier turn of a loop over the values left it."""

    name: str


@dataclass(frozen=True)
class Advanced(Restricted):
    """The same variable at the end of the turn."""

    name: str
    how: str
    part: Any

    def after_the_loop(self, values: Values, first: Any) -> Any:
        if self.how == "sum" and kind_of(first) is float and not values.regroups_floats:
            raise Refusal(_KEEPS_ITS_ORDER)
        folded = values.folded(self.how, self.part)
        if self.how == "sum" and type(first) is int and first == 0:  # where `sum` starts too
            return folded
        return apply(values.path, _MERGES[self.how], first, folded)


def _advance(how: str, path: Path, carried: Carried, part: Any) -> Advanced:
    return Advanced(carried.name, how, part)


for _how, _merge in _MERGES.items():
    operation(_merge, fixed(Carried), fixed(Leaf, int))(partial(_advance, _how))


@operation(operator.add, fixed(Leaf, int), fixed(Carried))
def _added_to(path: Path, part: Any, carried: Carried) -> Advanced:
    return Advanced(carried.name, "sum", part)
