"""Running a combiner or a reducer: as an aggregation, on columns of lists, or on each key."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from keyfold import kernel
from keyfold.compiler import programs
from keyfold.compiler.programs import PairProgram, Use
from keyfold.compiler.purity import pure
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.source import Sources
from keyfold.runtime import trail
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Guess, GuessChanged
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf import advice, folding
from keyfold.udf.columnar import Pairs, WeightedPairs
from keyfold.udf.failures import reporting
from keyfold.udf.groups import Collected, ColumnGroups, regroup
from keyfold.udf.listed_groups import ListedGroups
from keyfold.udf.pairs import Emit, PairStream
from keyfold.udf.serialization import Group, Serialization
from keyfold.wording import shown

_DERIVING = "a derived combiner is exact"
_MOST_ITEMS = 20_000
"""Each task would make a column of a larger table, while Python looks up each key only once."""
_HOLDS, _REFUTED = Guess(0, final=False), Guess(1, final=True)


@dataclass
class ReduceRunner:
    name: str
    function: Callable[..., Any]
    emit: Emit
    """The function as it is called."""
    serialization: Serialization
    sources: Sources | None
    """None if nothing is to be compiled."""
    regroups_floats: bool
    """The job has a combiner, so it allows floats to be added in any order."""
    use: Use = field(default_factory=Use)
    programs: dict[Any, Any] = field(default_factory=dict)
    """What this task or others have compiled. None marks what doesn't compile."""

    def combine(self, batch: Collected, context: Context, in_order: bool) -> Iterator[PairStream]:
        """A shuffle sorts anyway, so before one the order matters only among pairs of one key."""
        pairs = batch.content if isinstance(batch, ColumnGroups) else None
        if pairs and self.sources is not None and (program := self._program(pairs.dtype)):
            folded = None if in_order else folding.combined(program, pairs)
            if not (isinstance(folded, Pairs) and folded.one_for_a_key):
                folded = folding.combined(program, pairs, self.serialization.encode_column)
            if folded is not None:
                yield PairStream(folded)
                return
        if isinstance(batch, ColumnGroups) and self._is_pure():
            runs = self.serialization.runs_for_a_combiner(batch.runs())
            yield from self._on_lists(ListedGroups.of_runs(runs), context)
            return
        context.require_process()
        yield self.on_groups(batch.for_a_combiner())

    def reduce(self, ranges: Iterable[KeyRange]) -> Iterator[PairStream]:
        for keys in ranges:
            if self._is_pure() and (folded := folding.reduced(keys, self._program)) is not None:
                yield PairStream(folded)
            elif self._is_pure() and (groups := ListedGroups.of_range(keys)):
                yield from self._on_lists(groups, keys.context)
            else:
                keys.context.require_process()
                yield self.on_groups(regroup(keys, self.serialization))

    def _on_lists(self, groups: ListedGroups, context: Context) -> Iterator[PairStream]:
        """Once many keys have been left to Python, the program isn't tried again."""
        for some in groups.slices():
            program = self._program(some.dtype, folds=False)
            if not (parts := program and some.through(program, context)):
                self.programs[self.name, some.dtype, False] = None
                context.require_process()
            for part in parts or [some]:
                is_left = isinstance(part, ListedGroups)
                yield self.on_groups(part.to_python()) if is_left else PairStream(part)

    def on_groups(self, groups: Iterable[Group]) -> PairStream:
        current: Group | None = None

        def note(group: Group) -> trail.Note:
            return f"in the {self.name}, on the key {shown(group[0])}", None

        def calls(emit: Emit) -> Iterator[Iterable[Any]]:
            nonlocal current
            for current in trail.following(groups, note):
                yield emit(current[0], iter(current[1]))
                current = None

        errors = reporting(
            self.name,
            lambda: current and f"the key {shown(current[0])}",
            hint=lambda error: advice.on_values(error, current[1] if current else ()),
        )
        return PairStream(chain.from_iterable(calls(self.emit)), errors)

    def derive(self, batches: Iterable[Collected], context: Context) -> Iterator[Collected]:
        """Run the combiner that follows from a reducer's folds.

        Regrouping integers is exact only if no float joins them, and only all tasks can tell. So a
        task may have to run again, which only a compiled mapper does unnoticed.
        """
        guesses = context.outcome.guesses
        for batch in batches:
            runs, known = None, guesses.get(_DERIVING) or context.guesses.get(_DERIVING)
            if (pairs := _compiled_pairs(batch)) and known != _REFUTED:
                program = self._program(pairs.dtype, derives=True)
                if program and folding.can_derive(program):
                    runs = folding.derived(program, pairs)
            if len(batch):
                has_derived = guesses.get(_DERIVING) == _HOLDS
                guesses[_DERIVING] = _HOLDS if runs else _REFUTED
                if has_derived and not runs:
                    raise GuessChanged
            yield ColumnGroups(self.serialization, runs) if runs else batch

    def described(self, pair_type: Any, derives: bool) -> tuple[list[str], Any]:
        """For `--explain`: how it runs on pairs of this type, and the type that it emits."""
        try:
            if pair_type is None:
                self._require_pure()
                if not kernel.is_on():  # only that makes columns of a Python mapper's pairs
                    raise Refusal("its pairs are Python objects")
                return [f"the {self.name} is pure, and compiles if its pairs' types allow"], None
            fold = self._program(pair_type, derives=derives)
            program = fold or self._compiled(pair_type, folds=False, derives=False)
        except Refusal as refusal:
            return [how_it_runs(self.name, refusal)], None
        derived = ["a combiner is derived from it"] * bool(
            derives and fold and folding.can_derive(fold)
        )
        if program.takes_turns:
            derived = ["its loop carries variables, so on many values it runs as Python"]
        return [how_it_runs(self.name, program), *derived], program.emitted_type

    def _require_pure(self, most_items: float = _MOST_ITEMS) -> Any:
        function = pure(self.function, self.sources, most_items)
        if self.serialization.order_by:
            raise Refusal("its values are sorted by `order_by`", "Use `sorted(values)` instead.")
        return function

    def _is_pure(self) -> bool:
        if self.name not in self.programs:
            is_pure = False
            with suppress(Refusal):
                is_pure = bool(self._require_pure())
            self.programs[self.name] = is_pure
        return bool(self.programs[self.name])

    def _compiled(self, pair_type: Any, folds: bool, derives: bool) -> PairProgram:
        function = self._require_pure(math.inf if derives else _MOST_ITEMS)
        if derives and function.reads_environment:
            raise Refusal("a map task has another environment")
        if folds:
            return programs.for_fold(function, pair_type, self.use, self.regroups_floats)
        return programs.for_groups(function, pair_type, self.use)

    def _program(
        self, pair_type: Any, folds: bool = True, derives: bool = False
    ) -> PairProgram | None:
        if (purpose := (self.name, pair_type, folds)) not in self.programs:
            try:
                self.programs[purpose] = self._compiled(pair_type, folds, derives)
            except Refusal:
                self.programs[purpose] = None
        program: PairProgram | None = self.programs[purpose]
        return program


def how_it_runs(name: str, outcome: PairProgram | Refusal) -> str:
    if isinstance(outcome, Refusal):
        return f"the {name} runs as Python: {outcome}"
    but = f", and as Python where it gets to {outcome.refusal}" if outcome.refusal else ""
    return f"the {name} runs as columns{but}"


def _compiled_pairs(batch: Collected) -> Pairs | WeightedPairs | None:
    content = isinstance(batch, ColumnGroups) and batch.content
    return content if isinstance(content, Pairs | WeightedPairs) else None
