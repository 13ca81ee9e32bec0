"""Writing a program one path at a time.

The translator knows nothing of branches. It asks whether a condition holds, gets an answer, and
goes on as Python would. `explore` runs it again with other answers until all paths are written.
So on each path every variable has one type.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, Generic, TypeVar

import polars as pl

from keyfold.compiler import ir, layout
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal, TooComplex
from keyfold.compiler.symbols import BOOL, DTYPES, Column, kind_name

T = TypeVar("T")

_MOST_STEPS = 20_000
"""About half a second of compiling."""


@dataclass
class Compilation:
    """What all paths of a program share."""

    call: Callable[..., Any]
    """See `Path.call`."""
    sampler: Callable[[], str] = str
    is_json: bool = False
    """What is yielded goes through JSON, so a tuple is as good as a list."""
    is_grouped: bool = False
    """What is yielded is grouped next, so only the order within each key can be seen."""
    is_strict: bool = False
    """A refusal on one path ends the compilation. Otherwise its records are left to Python."""
    parts: defaultdict[str, set[ir.Part]] = field(default_factory=lambda: defaultdict(set))
    """For each split, the parts that any path reads."""
    json_fields: defaultdict[str, set[ir.JsonField]] = field(
        default_factory=lambda: defaultdict(set)
    )
    """The same for each `json.loads`."""
    folds: set[ir.Fold] = field(default_factory=set)
    totals: dict[str, Any] = field(default_factory=dict)
    """What each attribute that the function adds to holds at first."""
    steps: int = 0
    catches: bool = False

    @cached_property
    def sample(self) -> str:
        """Some of the input, from which to guess the types of JSON fields."""
        return self.sampler()

    @property
    def has_sampled(self) -> bool:
        return "sample" in vars(self)


@dataclass(frozen=True)
class PathTree(Generic[T]):
    """All paths through some code: instructions, and then a fork or how the path ended."""

    instructions: ir.Block
    end: T | LeftToPython | None = None
    fork: "tuple[Column, PathTree[T], PathTree[T]] | None" = None
    results: Mapping[Hashable, Column] = field(default_factory=dict)
    """Those of the path that ends here."""

    def ends(self) -> list[T]:
        """Of the paths that aren't left to Python."""
        if self.fork:
            return self.fork[1].ends() + self.fork[2].ends()
        return [] if isinstance(self.end, LeftToPython) else [self.end]  # type: ignore[list-item]

    def block(self, ending: Callable[[Any], ir.Block] = lambda end: ()) -> ir.Block:
        if self.fork:
            condition, then, otherwise = self.fork
            last: ir.Block = (ir.Branch(condition, then.block(ending), otherwise.block(ending)),)
        else:
            last = (ir.Leave(self.end),) if isinstance(self.end, LeftToPython) else ending(self.end)
        return self.instructions + last


class Path:
    def __init__(self, compilation: Compilation, name: str = "") -> None:
        self.compilation, self.name = compilation, name
        self.catching = False
        """Whether there is a handler for what the user's code raises."""
        self.has_effects = True
        """Whether it may count, or add to `self`. Python might run other code later or never."""
        self.where = self.doing = ""
        """The user's line, and the operation, for the reasons of guards."""
        self.results: dict[Hashable, Column] = {}
        """What operations have given, so that code which repeats one gets the same column."""
        self._known: dict[Column, bool] = {}
        self._conditions: list[Column] = []
        self._answers: list[bool] = []
        self._segments: list[list[ir.Instruction]] = [[]]
        """The instructions before, between and after the conditions."""
        self._numbers = count()
        self._memory: dict[Any, Any] = {}

    def new_name(self) -> str:
        self.compilation.steps += 1
        if self.compilation.steps > _MOST_STEPS:
            raise TooComplex
        return f"{self.name}.{next(self._numbers)}"

    def add(self, *instructions: ir.Instruction) -> None:
        self._segments[-1] += instructions

    def let(self, dtype: Any, kernel: ir.Kernel, *operands: Any, optional: bool = False) -> Column:
        result = Column(self.new_name(), dtype, optional)
        self.add(ir.Let(result, kernel, tuple(map(_operand, operands))))
        return result

    def let_by_word(self, dtype: Any, kernel: ir.Kernel, text: Column, *constants: Any) -> Column:
        result = Column(self.new_name(), dtype)
        self.add(ir.Let(result, kernel, (text, *map(_operand, constants)), by_word=True))
        return result

    def compute(self, dtype: Any, function: Callable[..., Any], *operands: Any) -> Column:
        result = Column(self.new_name(), dtype)
        self.add(ir.Compute(result, function, operands))
        return result

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Compile a call of a Python function of keyfold's own."""
        return self.compilation.call(self, function, *arguments)

    def guard(self, kernel: ir.Kernel, *operands: Any, why: str = "") -> None:
        self.guard_true(self.let(BOOL, kernel, *operands), why)

    def guard_true(self, holds: Column, why: str = "") -> None:
        """`why` says what is wrong with the records that fail."""
        why = why or f"{self.doing or 'it'} gets a value that only Python handles"
        self.add(ir.Guard(holds, f"{self.where}: {why}" if self.where else why))

    def unless_null(self, value: Column, why: str = "") -> Column:
        self.guard_true(self.compute(BOOL, pl.Series.is_not_null, value), why)
        return value

    def decide(self, condition: Column | bool) -> bool:
        if isinstance(condition, bool):
            return condition
        if condition not in self._known:
            self._conditions.append(condition)
            self._segments.append([])
            self._answers += [True] * (len(self._conditions) - len(self._answers))
            self._known[condition] = self._answers[len(self._conditions) - 1]
        return self._known[condition]

    def assume(self, condition: Column) -> None:
        self._known[condition] = True

    def holds(self, kernel: ir.Kernel, *operands: Any) -> bool:
        return self.decide(self.let(BOOL, kernel, *operands))

    def require(self, error: type[Exception], kernel: ir.Kernel, *operands: Any) -> None:
        """Where this is false, Python is sure to raise the error."""
        self.require_true(error, self.let(BOOL, kernel, *operands))

    def require_true(self, error: type[Exception], holds: Column | bool) -> None:
        if isinstance(holds, Column) and not self.catching:
            self.guard_true(holds, f"it raises {error.__name__}")
        elif not self.decide(holds):
            raise Raised(error)

    @contextmanager
    def uncaught(self, has_effects: bool = True) -> Iterator[None]:
        """For code whose exceptions Python would raise at another time, or not at all."""
        before = self.catching, self.has_effects
        self.catching, self.has_effects = False, self.has_effects and has_effects
        try:
            yield
        except Raised as raised:
            raise LeftToPython(raised.problem).at(raised.where) from None
        finally:
            self.catching, self.has_effects = before

    def remembered(self, make: Callable[[str], T]) -> T:
        """What `make` gives for a new name. The other paths that start like this one share it."""
        key = (name := self.new_name()), *self._answers[: len(self._conditions)]
        if key not in self._memory:
            self._memory[key] = make(name)
        found: T = self._memory[key]
        return found

    def explore(self, name: str, write: Callable[["Path"], T]) -> PathTree[T]:
        """All paths through some code that starts here. This path is left as it was."""
        memory: dict[Any, Any] = {}

        def written(answers: list[bool]) -> PathTree[T]:
            """What follows the last of these answers."""
            path = Path(self.compilation, name)
            path.catching, path.has_effects = self.catching, self.has_effects
            path.where, path.doing, path.results = self.where, self.doing, dict(self.results)
            path._known, path._answers, path._memory = dict(self._known), list(answers), memory
            try:
                end: T | LeftToPython = write(path)
            except LeftToPython as left:
                is_final = self.compilation.is_strict or isinstance(left, TooComplex)
                if isinstance(left.at(path.where), Refusal) and is_final:
                    raise
                end = left.with_traceback(None)
            tree = PathTree[T](tuple(path._segments[-1]), end, results=path.results)
            for at in reversed(range(len(answers), len(path._conditions))):
                fork = path._conditions[at], tree, written([*path._answers[:at], False])
                tree = PathTree(tuple(path._segments[at]), fork=fork)
            return tree

        return written([])

    def follow(self, tree: PathTree[T]) -> T:
        """Go on along one of the paths that were explored from here."""
        while tree.fork:
            self.add(*tree.instructions)
            tree = tree.fork[1] if self.decide(tree.fork[0]) else tree.fork[2]
        self.add(*tree.instructions)
        self.results |= tree.results
        if isinstance(tree.end, LeftToPython):
            raise tree.end
        return tree.end  # type: ignore[return-value]


def is_scalar(constant: Any) -> bool:
    """Whether a column can hold it."""
    if type(constant) is int:
        return abs(constant) < 2**63
    if type(constant) is float:
        return math.isfinite(constant)
    if type(constant) is bool or (type(constant) is str and constant.isascii()):
        return True
    dtype = DTYPES.get(type(constant))
    return dtype is not None and layout.from_python([constant], dtype) is not None


def _operand(value: Any) -> Column | pl.Expr:
    if isinstance(value, Column):
        return value
    if value is None:
        return pl.lit(value)
    if not is_scalar(value):
        raise Refusal(f"a column can't hold this {kind_name(value)}")
    return pl.lit(value, DTYPES[type(value)])
