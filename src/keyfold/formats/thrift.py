"""Thrift's compact encoding, in which a Parquet file's footer is written.

A value stays as its bytes until it is asked for, so a footer can be changed in one place and put
together again without knowing the rest.

>>> fields = dict(struct({1: integer(-3), 20: text(b"abc")}).fields())
>>> fields[1].integer, fields[20].text
(-3, b'abc')
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, STRUCT = range(1, 13)
_WIDTHS = {_TRUE: 0, _FALSE: 0, _BYTE: 1, _DOUBLE: 8}
_LONG_LIST = 15


class Encoded(NamedTuple):
    kind: int
    data: bytes

    @property
    def integer(self) -> int:
        return _signed(_number(self.data, 0)[0])

    @property
    def text(self) -> bytes:
        length, start = _number(self.data, 0)
        return self.data[start : start + length]

    def items(self) -> list["Encoded"]:
        (kind, count, at), items = _list_header(self.data, 0), []
        for _ in range(count):
            start, at = at, _end(kind, self.data, at)
            items.append(Encoded(kind, self.data[start:at]))
        return items

    def fields(self) -> Iterator[tuple[int, "Encoded"]]:
        """Each with its number."""
        data, at, number = self.data, 0, 0
        while header := data[at]:
            step, kind, start = header >> 4, header & 15, at + 1
            number += step
            if not step:
                number, start = _number(data, start)
                number = _signed(number)
            at = _end(kind, data, start)
            yield number, Encoded(kind, data[start:at])


def integer(value: int) -> Encoded:
    return Encoded(_I64, _varint(value << 1 ^ value >> 63))


def text(value: bytes) -> Encoded:
    return Encoded(_BINARY, _varint(len(value)) + value)


def structs(items: Sequence[Encoded]) -> Encoded:
    header = bytes([_LONG_LIST << 4 | STRUCT]) + _varint(len(items))
    return Encoded(_LIST, header + b"".join(item.data for item in items))


def struct(fields: Mapping[int, Encoded]) -> Encoded:
    parts = (bytes([f.kind]) + integer(n).data + f.data for n, f in sorted(fields.items()))
    return Encoded(STRUCT, b"".join(parts) + b"\0")


def _end(kind: int, data: bytes, at: int) -> int:
    """Where the value that starts here ends."""
    if _I16 <= kind <= _I64:
        while data[at] > 127:
            at += 1
        return at + 1
    if kind == _BINARY:
        return sum(_number(data, at))
    if kind == STRUCT:
        while header := data[at]:
            at = _end(header & 15, data, at + 1 if header >> 4 else _end(_I16, data, at + 1))
        return at + 1
    if kind == _LIST:
        kind, count, at = _list_header(data, at)
        for _ in range(count):
            at = _end(max(kind, _BYTE), data, at)  # in a list, true and false take a byte
        return at
    return at + _WIDTHS[kind]


def _list_header(data: bytes, at: int) -> tuple[int, int, int]:
    """The items' kind, their count, and where they start."""
    count, kind = divmod(data[at], 16)
    count, start = _number(data, at + 1) if count == _LONG_LIST else (count, at + 1)
    if count > len(data):
        raise IndexError(count)
    return kind, count, start


def _number(data: bytes, at: int) -> tuple[int, int]:
    """An unsigned number, and where it ends."""
    value = shift = 0
    while (byte := data[at]) > 127:
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1


def _signed(number: int) -> int:
    return number >> 1 ^ -(number & 1)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
