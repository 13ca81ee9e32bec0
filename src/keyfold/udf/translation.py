"""Which of a job's functions run as columns. Each task works that out for its own types."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from keyfold.compiler import programs
from keyfold.compiler.ir import Refusal, emitted_types
from keyfold.compiler.programs import Program
from keyfold.compiler.purity import Function, pure
from keyfold.compiler.source import Sources
from keyfold.udf import folding
from keyfold.udf.job import Job


class Compiler:
    def __init__(self, job: Job, sources: Sources, combines: bool) -> None:
        self._job, self._sources, self._combines = job, sources, combines
        self._folds: dict[tuple[str, Any], Program | None] = {}

    def pure(self, role: str) -> Function:
        return pure(getattr(self._job, role), self._sources)

    def is_pure(self, role: str) -> bool:
        with suppress(Refusal):
            return bool(self.pure(role))
        return False

    def fold(self, role: str, pair: Any) -> Program | None:
        """The combiner or reducer, for pairs of this type."""
        if (role, pair) not in self._folds:
            self._folds[role, pair] = None
            with suppress(Refusal):
                self._folds[role, pair] = self._fold(role, pair)
        return self._folds[role, pair]

    def _fold(self, role: str, pair: Any) -> Program:
        if self._job.order_by:
            raise Refusal("its values are sorted by a function")
        has_combiner = self._combines and self._job.combiner is not None
        return programs.for_fold(self.pure(role), pair, role == "combiner", has_combiner)

    def described(self, mapper: Program) -> Iterator[str]:
        """For `--explain`: what follows a compiled mapper."""
        pairs, combines = emitted_types(mapper.block), self._combines
        for role in ("combiner",) * bool(combines and self._job.combiner) + ("reducer",):
            try:
                if len(pairs) != 1:
                    raise Refusal("its pairs are Python objects, or of several types")
                program = self._fold(role, *pairs)
            except Refusal as refusal:
                yield as_python(role, refusal)
                pairs = set()
                continue
            yield f"the {role} runs as columns"
            pairs = emitted_types(program.block)
            if combines and not self._job.combiner and folding.can_derive(program):
                yield "a combiner is derived from it"


def as_python(role: str, refusal: Refusal) -> str:
    return f"the {role} runs as Python: {refusal}"
