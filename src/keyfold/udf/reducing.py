"""Running a combiner or a reducer: as an aggregation where it compiles, and else on each key."""

import math
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from keyfold import kernel
from keyfold.compiler import programs
from keyfold.compiler.ir import Refusal, emitted_types
from keyfold.compiler.programs import PairProgram
from keyfold.compiler.purity import pure
from keyfold.compiler.source import Sources
from keyfold.runtime import trail
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Guess, GuessChanged
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf import folding
from keyfold.udf.columnar import Pairs, WeightedPairs
from keyfold.udf.failures import reporting, shown
from keyfold.udf.groups import Collected, ColumnGroups, regroup
from keyfold.udf.pairs import Emit, PairStream
from keyfold.udf.serialization import Group, Serialization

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
    keyed: bool = False
    """What it emits is grouped next, so a key must be hashable."""
    programs: dict[Any, Any] = field(default_factory=dict)
    """Those that it has compiled, or other tasks have."""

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
        context.require_process()
        yield self.on_groups(batch.for_a_combiner())

    def reduce(self, ranges: Iterable[KeyRange]) -> Iterator[PairStream]:
        for keys in ranges:
            if self.sources is None or (folded := folding.reduced(keys, self._program)) is None:
                keys.context.require_process()
                yield self.on_groups(regroup(keys, self.serialization))
            else:
                yield PairStream(folded)

    def on_groups(self, groups: Iterable[Group]) -> PairStream:
        current: Group | None = None

        def note(group: Group) -> trail.Note:
            return f"in the {self.name}, on the key {shown(group[0])}", None

        def calls(emit: Emit) -> Iterator[Iterable[Any]]:
            nonlocal current
            for current in trail.following(groups, note):
                yield emit(current[0], iter(current[1]))
                current = None

        errors = reporting(self.name, lambda: current and f"the key {shown(current[0])}")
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

    def described(self, pair_types: Set[Any], derives: bool) -> tuple[list[str], Set[Any]]:
        """For `--explain`: how it runs on pairs of these types, and the types that it emits."""
        if not pair_types and self.may_follow_python():
            return [how_it_may_run(self.name)], set()
        try:
            program = self._compiled(*pair_types, derives=derives)
        except Refusal as refusal:
            return [how_it_runs(self.name, refusal)], set()
        derived = ["a combiner is derived from it"] * (derives and folding.can_derive(program))
        return [how_it_runs(self.name), *derived], emitted_types(program.block)

    def may_follow_python(self) -> bool:
        """Whether it may compile for pairs from Python. Only the kernel makes columns of those."""
        with suppress(Refusal):
            pure(self.function, self.sources, _MOST_ITEMS)
            return kernel.is_on() and not self.serialization.order_by
        return False

    def _compiled(self, *pair_types: Any, derives: bool) -> PairProgram:
        if len(pair_types) != 1:
            raise Refusal("its pairs are Python objects, or of several types")
        if self.serialization.order_by:
            raise Refusal("its values are sorted by a function")
        function = pure(self.function, self.sources, math.inf if derives else _MOST_ITEMS)
        return programs.for_fold(function, pair_types[0], self.keyed, self.regroups_floats)

    def _program(self, pair_type: Any, derives: bool = False) -> PairProgram | None:
        if (purpose := (self.name, pair_type)) not in self.programs:
            try:
                self.programs[purpose] = self._compiled(pair_type, derives=derives)
            except Refusal:
                self.programs[purpose] = None
        program: PairProgram | None = self.programs[purpose]
        return program


def how_it_runs(name: str, refusal: Refusal | None = None) -> str:
    return f"the {name} runs as " + (f"Python: {refusal}" if refusal else "columns")


def how_it_may_run(name: str) -> str:
    return f"the {name} is pure, and compiles if it folds plain values of one type"


def _compiled_pairs(batch: Collected) -> Pairs | WeightedPairs | None:
    content = isinstance(batch, ColumnGroups) and batch.content
    return content if isinstance(content, Pairs | WeightedPairs) else None
