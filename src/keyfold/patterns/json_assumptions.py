"""Verifying what a job assumed about the fields that its sample of JSON Lines lacks.

It takes each to be a field of plain values, spelled just so. If not, it starts again with a survey.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from keyfold.formats.jsonl import JsonReader
from keyfold.plan.named_fields import NeedsSurvey
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Evidence, Guess
from keyfold.types.columns import folded
from keyfold.types.dotted import found_at
from keyfold.types.json_types import JsonType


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

    def check(records: JsonType) -> bool:
        if any(_count(name, records, folded) for name in folders):
            raise NeedsSurvey("A record has a field that is also the name of a folder.")
        for name in sorted(awaited):
            if not (count := _count(name, records, folded)):
                continue
            if count != _count(name, records, str):
                raise NeedsSurvey(f"A record has {name!r} in another spelling.")
            if records.at(name).kinds - {list, dict}:
                context.outcome.evidence.append((name, _HasValues(True)))
                awaited.remove(name)  # an exact name wins over any other spelling in its file
        return bool(awaited or folders)

    return reader.with_schema(replace(reader.schema, check=check))


def _count(name: str, records: JsonType, spelling: Callable[[str], str]) -> int:
    """In how many ways the records have the field, if keys of the same `spelling` are the same."""

    def under(types: list[JsonType], key: str) -> list[JsonType] | None:
        fields = (field for each in types for field in each.fields.items())
        found = [own for its_key, own in fields if spelling(its_key) == spelling(key)]
        return found + [each.map_values for each in types if each.map_values] or None

    return sum(map(len, found_at(name, [records], under)))
