"""The shuffle for `PickleProtocol` and `ReprProtocol`, without a line for each pair.

A key is encoded as the protocol does it, since those bytes group and sort it. Nothing sees a
value's bytes, so it travels in whatever form gives back the same object soonest.
"""

import marshal
import math
import pickle
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from io import BytesIO
from itertools import chain, islice
from typing import Any

import polars as pl

from keyfold.compat import text
from keyfold.compat.mrjob.lines import EncodedPairs
from keyfold.compat.mrjob.protocol import PickleProtocol
from keyfold.compat.mrjob.serialization import AS_JSON, WRITTEN_ALIKE_IF_EQUAL
from keyfold.compiler.layout import to_python
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf.columnar import KEY
from keyfold.udf.pairs import PairStream
from keyfold.udf.records import RECORDS_IN_A_BATCH
from keyfold.udf.serialization import Group

_RUN = "run"
_VALUES_IN_A_RUN = 10_000
_DEEPEST = 8
"""What is deeper may contain itself."""
_BYTES_IN_A_VALUE, _BYTES_IN_A_KEY = 64, 400
_KEPT_FOR_PICKLE = frozenset({int, float, bool, type(None), Decimal, date, timedelta})
"""Small and immutable, so they can be pickled later, and many at once."""


class PackedPairs:
    """A `MapOutput`. A value is held as itself, packed in bytes, or as a bytearray of its repr."""

    def __init__(self, protocol: Any) -> None:
        self._protocol, self._count, self._long_parts = protocol, 0, 0
        self._by_bytes: dict[bytes, list[Any]] = {}
        self._by_key: dict[Any, list[Any]] = {}
        """The same lists, for the keys that need be encoded only once."""

    def __len__(self) -> int:
        return self._count

    @property
    def size(self) -> int:
        keys = len(self._by_bytes) * _BYTES_IN_A_KEY
        return keys + self._count * _BYTES_IN_A_VALUE + self._long_parts

    def add(self, emitted: Iterable[Any]) -> bool:
        """Take what a function yields, and return whether there was anything."""
        is_pickle, known, count, size = type(self._protocol) is PickleProtocol, self._by_key, 0, 0
        kept = _KEPT_FOR_PICKLE if is_pickle else frozenset({bool, type(None)})
        pack: Callable[[Any], bytes | bytearray] = pickle.dumps if is_pickle else _packed_for_repr
        for key, value in emitted:
            values = known.get(key) if type(key) in WRITTEN_ALIKE_IF_EQUAL else None
            if values is None:
                values = self._values_of(key)
            if type(value) not in kept:
                value = value if type(value) is str else pack(value)
                size += len(value)
            values.append(value)
            count += 1
        self._count += count
        self._long_parts += size
        return count > 0

    def _values_of(self, key: Any) -> list[Any]:
        encoded = self._protocol._dumps(key)
        if (values := self._by_bytes.get(encoded)) is None:
            values = self._by_bytes[encoded] = []
            self._long_parts += len(encoded)
        if type(key) in WRITTEN_ALIKE_IF_EQUAL:
            self._by_key[key] = values
        return values

    def to_frame(self) -> pl.DataFrame:
        keys, runs = [], []
        for key, values in self._by_bytes.items():
            for start in range(0, len(values), _VALUES_IN_A_RUN):
                keys.append(key)
                runs.append(_pickled(values[start : start + _VALUES_IN_A_RUN]))
        return pl.DataFrame({KEY: keys, _RUN: runs}, schema={KEY: pl.Binary, _RUN: pl.Binary})

    # Reports show pairs as the lines that mrjob would have.

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._as_lines([self.to_frame()]))

    def only(self, keys: Collection[str]) -> "PackedPairs":
        some = PackedPairs(self._protocol)
        some._by_bytes = {k: v for k, v in self._by_bytes.items() if _shown(k) in keys}
        some._count = sum(map(len, some._by_bytes.values()))
        return some

    def commonest(self, count: int) -> list[tuple[str, int]]:
        counts = ((_shown(key), len(values)) for key, values in self._by_bytes.items())
        return sorted(counts, key=lambda each: -each[1])[:count]

    def received(self, keys: KeyRange) -> EncodedPairs:
        return self._as_lines(keys.sorted_frames((KEY,)))

    def _as_lines(self, frames: Iterable[pl.DataFrame]) -> EncodedPairs:
        lines = (
            b"%s\t%s\n" % (key, self._encoded(value))
            for key, run in _rows(frames)
            for value in _values_in(run)
        )
        return EncodedPairs(b"".join(lines), sorts_values=False)

    def _encoded(self, value: Any) -> Any:
        is_encoded = type(value) is bytearray
        return value if is_encoded else self._protocol._dumps(_unpacked(self._protocol, value))


def collect(
    streams: Iterable[PairStream], protocol: Any, context: Context
) -> Iterator[PackedPairs]:
    """There is at least one batch, since the shuffle needs a block."""
    batch, is_first = PackedPairs(protocol), True
    for pairs, errors in streams:
        with errors:
            rest = iter(pairs)
            while batch.add(islice(rest, RECORDS_IN_A_BATCH)):
                if len(batch) >= RECORDS_IN_A_BATCH:  # a few pairs aren't worth a worker
                    context.require_process()
                if batch.size > 8 * text.batch_size(context):
                    yield batch
                    batch, is_first = PackedPairs(protocol), False
    if batch or is_first:
        yield batch


def groups_in(ranges: Iterable[KeyRange], protocol: Any) -> Iterable[Group]:
    def runs() -> Iterator[Group]:
        last, key = None, None
        for encoded, run in _rows(chain.from_iterable(r.sorted_frames((KEY,)) for r in ranges)):
            if encoded != last:
                last, key = encoded, protocol._loads(encoded)
            values = _values_in(run)
            are_ready = {bytes, bytearray}.isdisjoint(map(type, values))
            yield key, values if are_ready else [_unpacked(protocol, value) for value in values]

    return AS_JSON.for_a_reducer(runs())


def _unpacked(protocol: Any, value: Any) -> Any:
    if type(value) is bytes:
        return pickle.loads(value) if type(protocol) is PickleProtocol else marshal.loads(value)
    return protocol._loads(value) if type(value) is bytearray else value


def _rows(frames: Iterable[pl.DataFrame]) -> Iterator[tuple[bytes, bytes]]:
    for frame in frames:
        yield from zip(to_python(frame[KEY]), to_python(frame[_RUN]), strict=True)


def _pickled(values: list[Any]) -> bytes:
    """An object that was yielded twice arrives as two, as a later pickle of both would show."""
    if {Decimal}.issuperset(map(type, values)):  # as pickle would, but ten times as fast
        return pickle.dumps(" ".join(map(str, values)))
    if len(set(map(id, values))) == len(values):
        return pickle.dumps(values)
    pickler = pickle.Pickler(buffer := BytesIO())
    pickler.fast = True
    pickler.dump(values)
    return buffer.getvalue()


def _values_in(run: bytes) -> list[Any]:
    values = pickle.loads(run)
    return list(map(Decimal, values.split())) if type(values) is str else values


def _packed_for_repr(value: Any) -> bytes | bytearray:
    """Parsing a `repr` is slow, so it is left to the values for which that may change something."""
    if _is_literal(value, _DEEPEST):
        return marshal.dumps(value, 2)  # in that version, no two parts come back as one object
    return bytearray(repr(value).encode())


def _is_literal(value: Any, depth: int) -> bool:
    kind = type(value)
    if kind is int:
        return bool(value.bit_length() < 1000)  # Python limits the digits of a `repr`
    if kind is float:
        return math.isfinite(value)
    if depth and (kind is tuple or kind is list or kind is dict):
        for item in (*value, *value.values()) if kind is dict else value:
            if type(item) is not str and not _is_literal(item, depth - 1):
                return False
        return True
    return kind is str or kind is bool or value is None


def _shown(key: bytes) -> str:
    return key.decode(errors="replace")
