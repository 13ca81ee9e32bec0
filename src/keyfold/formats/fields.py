"""What one input offers under each name: its columns and their fields, and what its path says."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from keyfold.errors import KeyfoldError, UsageError
from keyfold.formats.reader import Reader
from keyfold.options import ReadOptions
from keyfold.storage.files import InputFile
from keyfold.storage.partitions import partition_values
from keyfold.types.columns import matching
from keyfold.types.dotted import Path, map_holding, same_key_in
from keyfold.types.objects import OBJECTS
from keyfold.wording import printable


class Field(NamedTuple):
    dtype: pl.DataType
    untyped: bool
    path: Path = ()
    """A column of the file, and the fields that lead down into it."""
    value: str | None = None
    """Of every row, where there is no path."""
    is_column: bool = True
    """Otherwise it can be named, but is no part of a whole row."""


ABSENT = Field(pl.Null(), untyped=False)


class Fields(dict[str, Field]):
    is_copy = False
    """An earlier file of the input has the very same."""

    def __init__(
        self, reader: Reader, file: InputFile | None, options: ReadOptions, of_rows: bool
    ) -> None:
        self.reader, self.renamed = reader, set[str]()
        found = dict(_fields(reader, reader.columns))
        tops = {name: field.path[0] for name, field in found.items()}
        for name, top in reader.nested():
            if name not in found:
                found[name], tops[name] = _by_dotted_name(reader, name), top
        for key, value in (partition_values(file.name) if file else {}).items():
            if not matching(key, found):
                found[key] = Field(pl.String(), True, value=value, is_column=of_rows)
        new_names = {own: pair for pair in options.rename for own in matching(pair[0], found)}
        for name, field in found.items():
            old = name if name in new_names or not field.path else tops[name]
            if old in new_names:
                self.renamed.add(new_names[old][0])
                name = new_names[old][1] + name.removeprefix(old)
            self._add(name, field, "--rename")
        if file and options.file_column:
            shown = file.name.encode(errors="backslashreplace").decode()
            self._add(options.file_column, Field(pl.String(), False, value=shown), "--file-column")

    def for_another(self, reader: Reader) -> "Fields":
        """For a reader with the same `columns`, if neither file's path adds any."""
        other = Fields.__new__(Fields)
        other.update(self)
        other.reader, other.renamed, other.is_copy = reader, self.renamed, True
        return other

    @property
    def columns(self) -> list[str]:
        return [name for name, field in self.items() if field.is_column]

    def find(self, name: str, may_lack: bool) -> Field:
        if name not in self and (map := map_holding(name, self)):
            return _by_dotted_name(self.reader, same_key_in(self[map].path[0], name, map))
        found = matching(name, self)
        if len(found) == 1 or (may_lack and not found):
            return self[found[0]] if found else ABSENT
        raise KeyfoldError(
            f"{printable(self.reader.name)} has no column {name!r}. "
            f"Its columns are: {printable(', '.join(self.columns))}\n"
            "If it has another name there, use --rename OLD=NEW. "
            "To take its values as missing, add --allow-missing-columns."
        )

    def _add(self, name: str, field: Field, flag: str) -> None:
        if self.setdefault(name, field) is not field:
            raise UsageError(
                f"With this {flag}, {printable(self.reader.name)} has two columns named {name!r}."
            )


def _by_dotted_name(reader: Reader, name: str) -> Field:
    return Field(reader.dtype_of(name), reader.is_untyped(name), (name,), is_column=False)


def _fields(
    reader: Reader, columns: Mapping[str, pl.DataType], above: Path = ()
) -> Iterator[tuple[str, Field]]:
    """Every column and nested field by its dotted name. A real column wins a clash."""
    for name, dtype in columns.items():
        path = (*above, name)
        dotted = ".".join(path)
        yield dotted, Field(dtype, reader.is_untyped(dotted), path, is_column=not above)
        if isinstance(dtype, pl.Struct) and dtype != OBJECTS and not reader.sparse:
            inner = _fields(reader, pl.Schema(dtype.to_schema()), path)
            yield from (field for field in inner if above or field[0] not in columns)
