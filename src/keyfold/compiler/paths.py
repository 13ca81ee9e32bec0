"""Writing a program one path at a time.

The translator knows nothing of branches. It asks whether a condition holds, gets an answer, and
goes on as Python would. `explore` runs it again with other answers until all paths are written.
So on each path every variable has one type.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import polars as pl

from keyfold.compiler import ir, layout
from keyfold.compiler.ir import BOOL, Column, Refusal, holding, items_of, kind_of

_MOST_PATHS = 200


class LeftToPython(Exception):
    """This path is one that only Python can follow."""

    place: tuple[str, int] | None = None


class Raised(LeftToPython):
    """On this path the user's code raises an exception, which a handler of theirs may catch."""

    def __init__(self, kind: type[BaseException]) -> None:
        self.kind = kind


@dataclass
class Compilation:
    """What all paths of a program share."""

    sampler: Callable[[], str] = str
    parts: defaultdict[str, set[ir.Part]] = field(default_factory=lambda: defaultdict(set))
    """For each split, the parts that any path reads."""
    json_fields: defaultdict[str, set[ir.JsonField]] = field(
        default_factory=lambda: defaultdict(set)
    )
    """The same for each `json.loads`."""
    folds: set[ir.Fold] = field(default_factory=set)
    paths: int = 0
    left: Refusal | None = None
    """The first place at which a path was left to Python."""
    catches: bool = False

    @cached_property
    def sample(self) -> str:
        """Some of the input, from which to guess the types of JSON fields."""
        return self.sampler()

    @property
    def has_sampled(self) -> bool:
        return "sample" in vars(self)


class Path:
    def __init__(self, compilation: Compilation, prefix: str, answers: list[bool]) -> None:
        self.compilation, self.answers = compilation, list(answers)
        self.catching = False
        """Whether there is a handler for what the user's code raises."""
        self.conditions: list[Column] = []
        self.segments: list[list[ir.Instruction]] = [[]]
        """The instructions before, between and after the conditions."""
        self._names = (f"{prefix}.{number}" for number in count())

    def new_name(self) -> str:
        return next(self._names)

    def add(self, *instructions: ir.Instruction) -> None:
        self.segments[-1] += instructions

    def let(self, dtype: Any, kernel: ir.Kernel, *operands: Any, optional: bool = False) -> Column:
        result = Column(self.new_name(), dtype, optional)
        self.add(ir.Let(result, kernel, tuple(map(_operand, operands))))
        return result

    def let_by_word(self, dtype: Any, kernel: ir.Kernel, text: Column, *constants: Any) -> Column:
        result = Column(self.new_name(), dtype)
        self.add(ir.Let(result, kernel, (text, *map(_operand, constants)), by_word=True))
        return result

    def guard(self, kernel: ir.Kernel, *operands: Any) -> None:
        self.add(ir.Guard(self.let(BOOL, kernel, *operands)))

    def decide(self, condition: Column | bool) -> bool:
        if isinstance(condition, bool):
            return condition
        if condition in self.conditions:
            return self.answers[self.conditions.index(condition)]
        self.conditions.append(condition)
        self.segments.append([])
        self.answers += [True] * (len(self.conditions) - len(self.answers))
        return self.answers[len(self.conditions) - 1]

    def holds(self, kernel: ir.Kernel, *operands: Any) -> bool:
        return self.decide(self.let(BOOL, kernel, *operands))

    def require(self, error: type[Exception], kernel: ir.Kernel, *operands: Any) -> None:
        """Where this is false, Python is sure to raise the error."""
        self.require_true(error, self.let(BOOL, kernel, *operands))

    def require_true(self, error: type[Exception], holds: Column) -> None:
        if not self.catching:
            self.add(ir.Guard(holds))
        elif not self.decide(holds):
            raise Raised(error)

    def nested(self, write: Callable[["Path"], object]) -> ir.Block:
        """A block whose paths meet again at its end. An exception can't be caught outside it."""
        return explore(write, self.compilation, self.new_name())

    def packed(self, value: Any) -> Column:
        """Any value as one column."""
        if isinstance(value, Column):
            return value
        items = items_of(value)
        if type(items) in (tuple, list, dict) and items:
            if type(items) is dict and not all(type(name) is str for name in items):
                raise Refusal("a dict whose keys aren't text can't be a column")
            names = layout.field_names(items)
            parts = list(map(self.packed, items.values() if type(items) is dict else items))
            dtype = pl.Struct({name: part.dtype for name, part in zip(names, parts, strict=True)})
            return self.let(dtype, lambda *xs: pl.struct(map(pl.Expr.alias, xs, names)), *parts)
        if type(value) is float and math.isinf(value):
            raise LeftToPython
        return self.let(ir.DTYPES.get(type(value), pl.Null()), lambda constant: constant, value)

    def unpacked(self, column: Column) -> Any:
        if not isinstance(column.dtype, pl.Struct):
            return None if column.dtype == pl.Null else column
        names = [part.name for part in column.dtype.fields]
        parts = [
            self.let(part.dtype, lambda x, n=part.name: x.struct.field(n), column, optional=True)
            for part in column.dtype.fields
        ]
        return holding(layout.container_of(names, map(self.unpacked, parts)))


def explore(
    write: Callable[[Path], object], compilation: Compilation, prefix: str = ""
) -> ir.Block:
    def written(answers: list[bool]) -> ir.Block:
        """What follows the last of these answers."""
        compilation.paths += 1
        if compilation.paths > _MOST_PATHS:
            raise Refusal(f"there are more than {_MOST_PATHS} ways through the function")
        path = Path(compilation, prefix, answers)
        try:
            write(path)
        except LeftToPython as end:
            path.add(ir.Leave())
            refusal = Refusal("the compiler can't follow its records past this point")
            compilation.left = compilation.left or (
                refusal.at(*end.place) if end.place else refusal
            )
        block = tuple(path.segments[-1])
        for at in reversed(range(len(answers), len(path.conditions))):
            otherwise = written([*path.answers[:at], False])
            block = (*path.segments[at], ir.Branch(path.conditions[at], block, otherwise))
        return block

    return written([])


def _operand(value: Any) -> Column | pl.Expr:
    if isinstance(value, Column):
        return value
    if value is None or (type(value) is float and math.isinf(value)):
        return pl.lit(value)
    if type(value) not in ir.DTYPES:
        raise Refusal(f"this {kind_of(value).__name__} can't be a column")
    if layout.from_python([value], ir.DTYPES[type(value)]) is None:
        raise LeftToPython
    return pl.lit(value, ir.DTYPES[type(value)])
