"""What kind of mistake a combiner makes, and how to correct it."""

from collections.abc import Callable
from numbers import Real
from statistics import fmean
from typing import Any, NamedTuple

from keyfold.udf import groupings
from keyfold.udf.attempts import Attempt, Failed
from keyfold.udf.pairs import Pair
from keyfold.wording import excerpt, shown


class FaultKind(NamedTuple):
    what: str
    advice: str


_KEY = FaultKind(
    "changes the key", "Yield the key that it was given. Change keys in the mapper or reducer."
)
_SHAPE = FaultKind(
    "changes the shape of the values",
    "Let the mapper yield the shape that the combiner does, such as (value, 1). "
    "A combiner may run never, or on its own output.",
)
_THRESHOLD = FaultKind(
    "drops values too early", "Test a threshold in the reducer only: a combiner sees just a part."
)
_COUNT = FaultKind(
    "leads to a count of groups, not of values",
    "Yield 1 from the mapper, and take sum(values) in place of len(values).",
)
_MEAN = FaultKind(
    "leads to a mean of means, or of other partial results",
    "Emit the sum and the count: yield (value, 1) from the mapper, add up both parts in the "
    "combiner, and divide in the reducer.",
)
_OTHER = FaultKind(
    "changes the answer",
    "Its output must serve wherever its input does. Yield a partial state, and round or finish it "
    "in the reducer.",
)


class Fault(NamedTuple):
    plain: Attempt
    combined: Attempt

    def kind(self) -> FaultKind:
        """Best judged on many values, which seldom have a mean or a count by chance."""
        made = [value for _, pairs in self.combined.calls for _, value in pairs]
        errors = {attempt.answer.kind for attempt in self if isinstance(attempt.answer, Failed)}
        if self.combined.other_keys:
            return _KEY
        if errors & {"TypeError", "AttributeError"} or (
            set(map(_shape, made)) - set(map(_shape, self.plain.values))
        ):
            return _SHAPE
        if any(not pairs for _, pairs in self.combined.calls):
            return _THRESHOLD
        reductions = [(attempt.reduced, attempt.answer) for attempt in self if not errors]
        for kind, fits in (_COUNT, _is_count), (_MEAN, _is_mean):
            for calls in reductions, self.combined.calls:
                if any(len(given) > 1 for given, _ in calls) and all(
                    _gives(fits, *c) for c in calls
                ):
                    return kind
        return _OTHER

    def message(self, kind: FaultKind) -> str:
        values = list(map(shown, self.plain.values))
        lines = {
            "key": shown(self.plain.key),
            "values": excerpt(groupings.listing(values)),
            "grouped as": excerpt(groupings.described(self.combined.grouping, values)),
            "it yields": _pairs([pair for _, pairs in self.combined.calls for pair in pairs]),
            "without it": _pairs(self.plain.answer),
            "with it": _pairs(self._real_answer()),
        }
        table = "".join(f"  {label + ':':<13}{text}\n" for label, text in lines.items())
        return (
            f"The combiner {kind.what}.\n{table}{kind.advice}\n"
            "To run the job as it is, add --no-check. To leave the combiner out, add --no-combiner."
        )

    def _real_answer(self) -> Any:
        """The reducer would get the key that the combiner made."""
        combined, values = self.combined, self.combined.reduced
        if not combined.other_keys or not values:
            return combined.answer
        return Attempt(combined.job, combined.other_keys[0], values, range(len(values))).answer


def _shape(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_shape, value))
    return float if isinstance(value, Real) else type(value)


def _gives(fits: Callable[[list[Any], float], bool], values: list[Any], pairs: list[Pair]) -> bool:
    return any(isinstance(value, Real) and fits(values, float(value)) for _, value in pairs)


def _is_count(values: list[Any], number: float) -> bool:
    return number == len(values)


def _is_mean(values: list[Any], number: float) -> bool:
    if not all(isinstance(value, Real) for value in values):
        return False
    mean = fmean(values)
    spellings = [mean, mean // 1, *(round(mean, digits) for digits in range(7))]
    return any(groupings.distance(number, spelling) <= groupings.ROUNDING for spelling in spellings)


def _pairs(answer: Any) -> str:
    if isinstance(answer, Failed):
        return f"{answer.kind}: {answer.problem}"
    return excerpt(groupings.listing(map(shown, answer))) or "nothing"
