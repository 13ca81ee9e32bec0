"""Verifying what a job assumed about the fields that its sample of JSON Lines lacks.

It takes each to be a field of plain values, spelled just so. If not, it starts again with a survey.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

from keyfold.formats.json_decoding import Record
from keyfold.formats.jsonl import JsonReader
from keyfold.plan.named_fields import NeedsSurvey
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Evidence, Guess
from keyfold.types.columns import folded
from keyfold.types.dotted import found_at
from keyfold.types.json_types import type_of, values_at


@dataclass(frozen=True)
class _HasValues(Evidence):
    """Whether a field holds anything but nulls, lists and objects."""

    is_found: bool

    @classmethod
    def conclude(cls, found: Sequence[Self]) -> None:
        if not any(each.is_found for each in found):
            raise NeedsSurvey("No record has a plain value in a field that the job names.")


def expect_values(names: Iterable[str], context: Context) -> None:
    """Some task must find a value in each of these."""
    context.outcome.evidence += [(name, _HasValues(False)) for name in names]


def checked(reader: JsonReader, context: Context) -> JsonReader:
    awaited, folders = set(reader.schema.assumed), reader.schema.from_folders
    if not (awaited or folders):
        return reader
    context.outcome.guesses["assumed JSON fields"] = Guess(0, final=False)  # so all output waits

    def check(records: list[Record]) -> bool:
        if any(_count(name, records, folded) for name in folders):
            raise NeedsSurvey("A record has a field that is also the name of a folder.")
        for name in sorted(awaited):
            if not (count := _count(name, records, folded)):
                continue
            if count != _count(name, records, str):
                raise NeedsSurvey(f"A record has {name!r} in another spelling.")
            if type_of(values_at(records, name)).kinds - {list, dict}:
                context.outcome.evidence.append((name, _HasValues(True)))
                awaited.remove(name)  # an exact name wins over any other spelling in its file
        return bool(awaited or folders)

    return reader.with_check(check)


def _count(name: str, records: list[Record], spelling: Callable[[str], str]) -> int:
    """How often the records have the field, if keys of the same `spelling` are the same."""

    def under(values: list[Any], key: str) -> list[Any] | None:
        objects = values if values is records else [each for each in values if type(each) is dict]
        keys = [own for own in set(chain.from_iterable(objects)) if spelling(own) == spelling(key)]
        return [each[own] for own in keys for each in objects if own in each] or None

    return sum(map(len, found_at(name, records, under)))
