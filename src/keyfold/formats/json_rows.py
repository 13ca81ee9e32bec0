"""Rows that came from JSON Lines, put together again from their records as they were written.

A table has every field in every row, with one type for all. So Python functions, and JSON Lines
output, take what no step has computed from the record itself, which travels with the row.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import chain, groupby, repeat
from operator import or_
from typing import Any, NamedTuple

import msgspec
import polars as pl

from keyfold import kernel
from keyfold.formats import json_kernel
from keyfold.formats.json_decoding import Record, as_standard, python_records
from keyfold.formats.json_kernel import AS_WRITTEN, Shape, Wanted
from keyfold.formats.lines import LineEnds, Lines
from keyfold.formats.writers import json_values, with_line_ends
from keyfold.types.columns import Columns
from keyfold.types.dotted import found_at, paths_of
from keyfold.types.json_objects import with_missing_fields
from keyfold.types.json_types import JsonType
from keyfold.types.objects import python_values
from keyfold.types.views import Form, View

_ROWS_AT_A_TIME = 5000
"""As Python's objects, more would no longer fit the processor's cache."""
_ROWS_TO_SPLICE = 10_000
"""Their text is copied a few times on the way."""
_FEW_ROWS = 2
"""A long record comes with at most one other, and Polars would copy it several times."""

_unparsed_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _ValueEncoding(NamedTuple):
    """What a row's values are: Python's objects, or their JSON."""

    of_records: Callable[[list[bytes]], list[Record]]
    of_column: Callable[[pl.Series], list[Any]]
    as_object: Callable[[Any], Record | None]
    """The fields of a value that is no dict yet, if it has any."""
    null: Any

    def under(self, values: list[tuple[int, Any]], key: str) -> list[tuple[int, Any]] | None:
        """For values with their rows' numbers, the same of those that they have under the key."""
        objects = ((row, v if type(v) is dict else self.as_object(v)) for row, v in values)
        return [(row, each[key]) for row, each in objects if each and key in each] or None


def _json_records(lines: list[bytes]) -> list[Record]:
    return list(map(_json_record, lines))


def _json_record(line: bytes) -> Record:
    try:
        return _unparsed_fields(line)
    except msgspec.DecodeError:
        return _unparsed_fields(as_standard(line))


def _json_object(value: msgspec.Raw) -> Record | None:
    return _json_record(text) if (text := bytes(value)).startswith(b"{") else None


def _json_column(column: pl.Series) -> list[Any]:
    if column.dtype.is_integer() or column.dtype in (pl.String, pl.Boolean):
        return column.to_list()
    if column.dtype == pl.Float64 and column.is_finite().all():
        return column.to_list()
    return list(map(msgspec.Raw, json_values(column)))


def _label(name: str) -> str:
    return msgspec.json.encode(name).decode() + ":"


def _member(name: str, values: pl.Series) -> pl.Expr:
    """`"name":value`, or null where there is no value."""
    return pl.lit(_label(name)) + pl.lit(values)


def _json_texts(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.cast(pl.String).fill_null("null")
    data = msgspec.json.Encoder().encode_lines(_json_column(column))
    return Lines(data, LineEnds.LF_OR_CRLF).column


_AS_PYTHON = _ValueEncoding(python_records, python_values, lambda value: None, None)
_AS_JSON = _ValueEncoding(_json_records, _json_column, _json_object, msgspec.Raw(b"null"))


@dataclass(frozen=True)
class _FromColumns:
    """Neighbouring columns that no record holds."""

    views: tuple[View, ...]

    def fields(self, frame: pl.DataFrame, values: _ValueEncoding) -> list[Record]:
        names = [view.column for view in self.views]
        columns = (values.of_column(frame[view.name]) for view in self.views)
        return list(map(dict, map(zip, repeat(names), zip(*columns, strict=True))))

    def members(self, frame: pl.DataFrame) -> pl.Expr:
        each = (_member(view.column, _json_texts(frame[view.name])) for view in self.views)
        return pl.concat_str(each, separator=",")


@dataclass(frozen=True)
class _FromRecord:
    """Neighbouring columns that one record holds."""

    keys: Mapping[str, tuple[str, ...]]
    """Of each column, as the files spell it."""
    is_selected: bool
    is_whole: bool
    declared: tuple[View, ...]
    """Those of fields with a `--type`."""
    blanked: tuple[View, ...]
    """Null where `--null` names the value."""
    numeric: tuple[View, ...]
    """Those of fields that mix numbers and text. Their text may all be numbers, or missing."""

    @property
    def record(self) -> View:
        return View(next(iter(self.keys)), Form.RECORD)

    @property
    def views(self) -> tuple[View, ...]:
        return self.record, *self.declared, *self.blanked, *self.numeric

    def fields(self, frame: pl.DataFrame, values: _ValueEncoding) -> list[Record]:
        column = frame[self.record.name]
        lines = column.fill_null("{}") if column.has_nulls() else column
        rows = values.of_records(lines.cast(pl.Binary).to_list())
        if self.is_selected:
            rows = self._selected(rows, values)
        elif not self.is_whole:
            names = {key: name for name, keys in self.keys.items() for key in keys}
            rows = [{names[key]: row[key] for key in row if key in names} for row in rows]
        for view, changed in self._changes(frame):
            own = values.of_column(frame[view.name].filter(changed))
            for number, value in zip(changed.arg_true(), own, strict=True):
                if view.column in rows[number]:
                    rows[number][view.column] = value
        for number in column.is_null().arg_true() if column.has_nulls() else ():  # a join's gaps
            rows[number] = dict.fromkeys(self.keys, values.null)
        return rows

    def members(self, frame: pl.DataFrame) -> pl.Expr | None:
        """The same fields as JSON without the braces, or null for an unusual record."""
        if len(self.views) > 1 or any(len(keys) > 1 for keys in self.keys.values()):
            return None
        names = [(key, _label(name)) for name, (key,) in self.keys.items()]
        wanted: list[Wanted] = [([()], Shape.of("members", dict, inner=names))]
        if self.is_selected:
            wanted = [([()], Shape.of("boolean", dict))]
            wanted += [(paths_of(key) or [], AS_WRITTEN) for key, _ in names]
        if not all(paths for paths, _ in wanted):
            return None
        found = json_kernel.scan_each_line(with_line_ends(frame[self.record.name]), wanted)
        if not (found and self.is_selected):
            return pl.lit(found[0]) if found else None
        each = pl.concat_str(map(_member, self.keys, found[1:]), separator=",", ignore_nulls=True)
        return pl.when(pl.lit(found[0]).is_not_null()).then(each)

    def _selected(self, records: list[Record], values: _ValueEncoding) -> list[Record]:
        rows: list[Record] = [{} for _ in records]
        numbered = list(enumerate(records))
        for name, keys in self.keys.items():
            for key in keys:
                for number, value in chain.from_iterable(found_at(key, numbered, values.under)):
                    if name not in rows[number] or rows[number][name] == values.null:
                        rows[number][name] = value
        return rows

    def _changes(self, frame: pl.DataFrame) -> Iterator[tuple[View, pl.Series]]:
        """The views whose values take the place of the record's, and in which rows."""
        everywhere = pl.repeat(True, frame.height, eager=True)
        yield from ((view, frame[view.name].is_null()) for view in self.blanked)
        numbers = (view for view in self.numeric if frame[view.name].dtype.is_numeric())
        yield from ((view, everywhere) for view in (*self.declared, *numbers))


class JsonRows:
    """`form` is that of the columns which no record holds."""

    def __init__(self, columns: Columns, form: Form) -> None:
        def side(name: str) -> tuple[int, ...] | None:
            return place.side if (place := columns.parsing_of(name).in_record) else None

        self._parts = [
            _FromColumns(tuple(View(name, form) for name in names))
            if own is None
            else _from_record(list(names), columns, form)
            for own, names in groupby(columns.names, side)
        ]
        places = {name: columns.parsing_of(name).in_record for name in columns.names}
        self._type = JsonType(fields={n: p.type if p else JsonType() for n, p in places.items()})

    def __fingerprint__(self) -> object:
        return self._parts, self._type

    @property
    def views(self) -> tuple[View, ...]:
        return tuple(dict.fromkeys(view for part in self._parts for view in part.views))

    def objects(self, frame: pl.DataFrame) -> list[Record]:
        return [with_missing_fields(row, self._type) for row in self._rows(frame, _AS_PYTHON)]

    def lines(self, frame: pl.DataFrame) -> pl.Series:
        match self._parts:
            case [_FromRecord(is_whole=True, views=[record])] if not frame[record.name].has_nulls():
                return frame[record.name]
        if kernel.is_on() and frame.height > _FEW_ROWS:
            return pl.concat(map(self._spliced, frame.iter_slices(_ROWS_TO_SPLICE)))
        return self._encoded(frame)

    def _spliced(self, frame: pl.DataFrame) -> pl.Series:
        """From the text of the records, as far as the kernel can take those apart."""
        parts = [own for part in self._parts if (own := part.members(frame)) is not None]
        if len(parts) < len(self._parts):
            return self._encoded(frame)
        lines = _objects_of(pl.select(own.alias(str(n)) for n, own in enumerate(parts)))
        odd = lines.is_null().arg_true()
        return lines.scatter(odd, self._encoded(frame[odd])) if len(odd) else lines

    def _encoded(self, frame: pl.DataFrame) -> pl.Series:
        lines = list[bytes]()
        for part in frame.iter_slices(_ROWS_AT_A_TIME):
            lines += map(msgspec.json.encode, self._rows(part, _AS_JSON))
        return pl.Series(lines, dtype=pl.Binary).cast(pl.String)

    def _rows(self, frame: pl.DataFrame, values: _ValueEncoding) -> list[Record]:
        parts = (part.fields(frame, values) for part in self._parts)
        return reduce(lambda rows, more: list(map(or_, rows, more)), parts)


def _objects_of(members: pl.DataFrame) -> pl.Series:
    """Null where some part is."""
    first, *others = map(pl.col, members.columns)
    pieces, is_begun = [pl.lit("{"), first], first != ""
    for part in others:
        pieces += [pl.when(is_begun & (part != "")).then(pl.lit(",")).otherwise(pl.lit("")), part]
        is_begun |= part != ""
    return members.select(pl.concat_str(*pieces, pl.lit("}"))).to_series()


def _from_record(names: Collection[str], columns: Columns, form: Form) -> _FromRecord:
    places = {name: place for name in names if (place := columns.parsing_of(name).in_record)}
    declared = [name for name in names if columns.parsing_of(name).type]
    others = {name: place for name, place in places.items() if name not in declared}
    is_a_jobs_output = columns.names == ("key", "value")  # whose text was meant as text
    return _FromRecord(
        {name: place.keys for name, place in places.items()},
        any(place.width is None for place in places.values()),
        all(place.keys == (name,) and place.width == len(places) for name, place in places.items()),
        tuple(View(name, form) for name in declared),
        tuple(View(n, Form.WRITTEN) for n, place in others.items() if place.has_markers),
        tuple(
            View(name, form)
            for name, place in others.items()
            if form == Form.VALUE and place.type.may_be_numbers and not is_a_jobs_output
        ),
    )
