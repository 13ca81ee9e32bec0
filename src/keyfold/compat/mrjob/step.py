"""The steps of a job."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NoReturn

from keyfold.errors import KeyfoldError
from keyfold.udf.pairs import Emit, emitting

ROLES = ("mapper", "combiner", "reducer")
HOOKS = (
    *(role + part for role in ROLES for part in ("", "_init", "_final", "_cmd", "_pre_filter")),
    "mapper_raw",
)
INPUT, OUTPUT, GENERIC_ARGS = "<input>", "<output>", "<generic args>"


class StepFailedException(KeyfoldError):
    """A task of the job failed."""


class MRStep:
    """Takes any of a job's hooks by name, and `jobconf`."""

    def __init__(self, **given: Any) -> None:
        if unknown := given.keys() - {*HOOKS, "jobconf"}:
            raise TypeError(f"MRStep() takes no argument {min(unknown)!r}")
        if given.keys().isdisjoint(HOOKS):
            raise ValueError("A step needs a mapper, a combiner or a reducer")
        self._given = {name: value for name, value in given.items() if value}
        clashes = [(f"{role}_cmd", hook) for role in ROLES for hook in self.hooks_of(role)]
        for pair in *clashes, ("mapper_raw", "mapper"), ("mapper_raw", "mapper_pre_filter"):
            if len(self._given.keys() & pair) == 2:
                raise ValueError("A step can't have both {} and {}".format(*pair))

    def hooks_of(self, role: str) -> list[str]:
        return [name for name in self._given if name.startswith(role)]

    def emitters(self, role: str) -> list[Emit]:
        """The init, the hook itself and the final. Each may return any iterable, or nothing."""
        hooks = self[f"{role}_init"], self[f"{role}_raw"] or self[role], self[f"{role}_final"]
        return [emitting(hook or tuple, lambda result: result or ()) for hook in hooks]

    def __getitem__(self, name: str) -> Any:
        if name in ROLES and name not in self._given and (name == "mapper" or self.hooks_of(name)):
            return _same_pair if name == "mapper" else _same_pairs
        return self._given.get(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MRStep) and self._given == other._given

    def __repr__(self) -> str:
        return f"MRStep({', '.join(f'{name}={value!r}' for name, value in self._given.items())})"


def roles_in(steps: list[MRStep]) -> list[tuple[int, str]]:
    """What runs, in order. A later step has a mapper only if it names one, or a combiner."""
    return [
        (number, role)
        for number, step in enumerate(steps)
        for role in ROLES
        if step.hooks_of(role) or (role == "mapper" and (not number or step.hooks_of("combiner")))
    ]


def by_key(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """mrjob compares neighbouring keys once they are decoded, so 1 and 1.0 are one."""
    return ((key, map(itemgetter(1), same)) for key, same in groupby(pairs, itemgetter(0)))


def _same_pair(key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    yield key, value


def _same_pairs(key: Any, values: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    for value in values:
        yield key, value


def SparkStep(*_: Any, **__: Any) -> NoReturn:
    raise KeyfoldError(
        "keyfold runs no Spark steps. Run that code with spark-submit, "
        "and the job's mappers and reducers with -r spark."
    )


def JarStep(*_: Any, **__: Any) -> NoReturn:
    raise KeyfoldError(
        "keyfold runs no jar steps. Run the jar with `hadoop jar`, "
        "and give its output to the job's other steps."
    )


SparkScriptStep = SparkJarStep = SparkStep
