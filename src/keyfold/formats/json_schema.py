"""The types in which a reader of JSON Lines gives its fields."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from keyfold.types.json_types import JsonType, Scalar
from keyfold.types.objects import OBJECTS


@dataclass(frozen=True)
class JsonSchema:
    type: JsonType = field(default_factory=JsonType)
    """That of the records of all files that are read together."""
    declared: Mapping[str, str] = field(default_factory=dict)
    """The fields with a `--type`, which are parsed from their text."""
    keeps_objects: bool = False
    """Lists and objects are given as they are, and not as columns with every field."""
    as_columns: frozenset[str] = frozenset()
    """But for these, which are needed in no other form."""
    as_text: frozenset[str] = frozenset()
    """And for these, of which only the JSON is needed."""
    is_sampled: bool = False
    assumed: frozenset[str] = frozenset()
    """Fields that the job names, but of which this file's sample has no value."""
    from_folders: frozenset[str] = frozenset()
    """Those whose value comes from the name of a folder, unless a record has them after all."""
    guesses: Mapping[str, Scalar] = field(default_factory=dict)
    check: Callable[[JsonType], bool] | None = None
    """It is shown the type of the records before they are read, as long as it asks for more."""

    def rung_of(self, name: str) -> Scalar | None:
        if name in self.declared:
            return Scalar.UNTYPED
        if name in self.guesses:
            return self.guesses[name]
        if name in self.as_text:
            return Scalar.TEXT
        return Scalar.BOOLEAN if self.is_unsure_of(name) else self.type.at(name).rung

    def is_unsure_of(self, name: str) -> bool:
        """Of a key of a map, a survey knows only the type that it has with all the other keys."""
        if name in self.assumed and not self.type.at(name).kinds:
            return True
        is_in_a_map = "." in name and self.keeps_objects and self.type.has_a_map_above(name)
        return is_in_a_map and self.type.at(name).rung is not None

    def dtype_of(self, name: str) -> pl.DataType:
        if (rung := self.rung_of(name)) is not None:
            return rung.dtype
        is_kept = self.keeps_objects and name not in self.as_columns
        return OBJECTS if is_kept else self.type.at(name).dtype
