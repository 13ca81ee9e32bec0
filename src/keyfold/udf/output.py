"""A job's pairs as the columns of a table, or stored as they are for other jobs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import polars as pl

from keyfold.compiler import layout
from keyfold.errors import KeyfoldError
from keyfold.plan.python_nodes import PairsToRows
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Barrier, Flow, Frames, Placement, Step, Stored, stored_first
from keyfold.types.objects import OBJECTS, pickled, python_values
from keyfold.udf import tables
from keyfold.udf.columnar import Pairs
from keyfold.udf.failures import Records
from keyfold.udf.tables import Cells
from keyfold.wording import counted, printable, shown

_PAIRS, _ONE_FOR_A_KEY = "pairs", "one pair for each key"


def stored(pairs: Flow[Records | Pairs]) -> Flow[Records | Pairs]:
    """Compiled pairs stay in columns, so a task that reads only those needs no process."""
    return unpacked(stored_first(pairs.then(Step(packed))))


def unpacked(frames: Frames) -> Flow[Records | Pairs]:
    return frames.then(Step(_unpacked, placement=Placement.COMPILED))


def first_batch(pairs: Flow[Records | Pairs], driver: Driver) -> Records | Pairs | None:
    """For `--explain`: the start of what a job gives for the start of its input."""
    frames = [block.frame() for block in driver.sampling().stream(pairs.then(Step(packed)))]
    for column in (frame.to_series() for frame in frames if frame.height):
        return Records(python_values(column)[0]) if column.dtype == OBJECTS else Pairs(column)
    return None


def packed(batches: Iterator[Records | Pairs], context: Context) -> Iterator[pl.DataFrame]:
    yield pickled([]).to_frame()  # even a task without pairs leaves a block
    for batch in batches:
        if isinstance(batch, Pairs):
            yield batch.column.to_frame(_ONE_FOR_A_KEY if batch.one_for_a_key else _PAIRS)
        else:
            yield pickled([batch.items]).to_frame()


def _unpacked(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[Records | Pairs]:
    for column in (frame.to_series() for frame in frames if frame.height):
        if column.dtype == OBJECTS:
            context.require_process()
            yield from map(Records, python_values(column))
        else:
            yield Pairs(column, column.name == _ONE_FOR_A_KEY)


def as_columns(node: PairsToRows, pairs: Flow[Records | Pairs]) -> Frames:
    """Frames of a job's pairs. Their types depend on every pair, so the job finishes first."""
    sides = _PairPart("key", node.key_columns), _PairPart("value", node.value_columns)
    does = f"makes the columns {', '.join(node.makes)}" * node.is_named
    frames = pairs.then(Step(partial(_to_frames, sides=sides), does))
    return Flow(Barrier((frames,), partial(_with_common_types, sides=sides)))


@dataclass(frozen=True)
class _PairPart:
    """The keys or the values of a job's pairs, and the names that the user gave their columns."""

    noun: str
    names: tuple[str, ...] | None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.noun,) if self.names is None else self.names

    def split(
        self, cells: Cells, keys: Cells, context: Context
    ) -> tuple[Sequence[Cells], list[str]]:
        """The cells of each column, and notes for `require_one_meaning`."""
        if not self.names:
            return [cells] * len(self.columns), []
        if isinstance(cells, pl.Series) and (parts := self._in_bulk(cells)):
            first = layout.to_python(cells.drop_nulls().head(1))
            return parts, self._notes(list(first))
        values = tables.as_objects(cells, context)
        kinds = set(map(type, values))
        if len(self.names) == 1 and not any(issubclass(kind, tuple | Mapping) for kind in kinds):
            return [values], self._notes([next((v for v in values if v is not None), None)])
        if kinds == {tuple} and set(map(len, values)) == {len(self.names)}:
            columns = [list(map(itemgetter(n), values)) for n in range(len(self.names))]
            return columns, self._notes(values[:1])
        rows = list(map(self._parts, values))
        if len(self.names) == 1:
            whole = [v if row is None else row[0] for v, row in zip(values, rows, strict=True)]
            return [whole], self._notes(values)
        if None in rows:
            row = rows.index(None)
            raise self._misfit(values[row], tables.as_objects(keys[row : row + 1], context)[0])
        return list(zip(*rows, strict=True)), []

    def _in_bulk(self, column: pl.Series) -> list[pl.Series] | None:
        if not isinstance(column.dtype, pl.Struct):
            return [column] if len(self.columns) == 1 else None
        fields = column.struct.unnest().to_dict()
        by_name = layout.field_names(dict.fromkeys(self.columns))
        if fields.keys() >= set(by_name):
            return [fields[name] for name in by_name]
        is_a_sequence = list(fields) == layout.field_names(self.columns) or (
            len(fields) > 1 and list(fields) == layout.field_names(list(self.columns))
        )
        return list(fields.values()) if is_a_sequence else None

    def _parts(self, value: Any) -> Sequence[Any] | None:
        """One for each name, if it has them. A list of one item is a list like any other."""
        names = self.columns
        if isinstance(value, tuple) and set(getattr(value, "_fields", ())) >= set(names):
            return [getattr(value, name) for name in names]
        if isinstance(value, tuple) or (isinstance(value, list) and len(names) > 1):
            return value if len(value) == len(names) else None
        if isinstance(value, dict | Mapping) and all(map(value.__contains__, names)):
            return [value[name] for name in names]
        return None

    def _notes(self, values: Sequence[Any]) -> list[str]:
        """One name is that of a whole value or of its part. These show the first of each sort."""
        first: dict[bool, Any] = {}
        for value in values if len(self.columns) == 1 else ():
            if value is not None:
                first.setdefault(self._parts(value) is None, value)
        return [self._note(is_whole) + shown(value) for is_whole, value in first.items()]

    def _note(self, is_whole: bool) -> str:
        return f"{'a whole' if is_whole else 'a part of a'} {self.noun}: "

    def require_one_meaning(self, schemas: Sequence[pl.Schema]) -> None:
        whole, part = (tables.first_note(schemas, self._note(own)) for own in (True, False))
        if whole and part:
            raise KeyfoldError(
                f"The column {self.columns[0]!r} would hold a part of the {self.noun} {part}, "
                f"but the whole {self.noun} {whole}.\n"
                f"Give every {self.noun} the same shape. To keep each whole, yield ({self.noun},)."
            )

    def _misfit(self, value: Any, key: Any) -> KeyfoldError:
        names, lacks = self.columns, ""
        if isinstance(value, Mapping):
            lacks = f" It has no field {next(name for name in names if name not in value)!r}."
        whose = f" of the key {shown(key)}" * (self.noun == "value")
        return KeyfoldError(
            f"The {self.noun} {shown(value)}{whose} doesn't fit the columns "
            f"{printable(', '.join(names))}.{lacks}\n"
            f"Yield a tuple of {counted(len(names), 'part')}, or a dict with these fields."
        )


def _to_frames(
    batches: Iterator[Records | Pairs], context: Context, *, sides: Sequence[_PairPart]
) -> Iterator[pl.DataFrame]:
    named = [name for side in sides for name in side.names or ()]
    for batch in filter(len, batches):
        halves: Sequence[Cells] = (
            (batch.keys, batch.values)
            if isinstance(batch, Pairs)
            else list(zip(*batch.items, strict=True))
        )
        columns, notes = dict[str, Cells](), []
        for side, cells in zip(sides, halves, strict=True):
            parts, own = side.split(cells, halves[0], context)
            columns.update(zip(side.columns, parts, strict=True))
            notes += own
        yield tables.stored_frame(columns, len(batch), context, named, notes)


def _with_common_types(stored: Stored, *, sides: Sequence[_PairPart]) -> Frames:
    schemas = tables.schemas_of(stored)
    for side in sides:
        side.require_one_meaning(schemas)
    dtypes = {name: tables.type_of(name, schemas) for side in sides for name in side.columns}
    return tables.in_types(tables.frames_of(stored), dtypes)
