"""Hadoop's partitioners and its key-field comparator, to the byte.

These keys can't go by `udf.keys` as a whole. They are bytes and no Python values, and a job's parts
must hold the keys that Java's hash gives them, in the order of Hadoop's comparators.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from keyfold.errors import UsageError
from keyfold.udf.keys import encode_all
from keyfold.wording import printable

_POSITION = r"0*([1-9]\d*)(?:\.(\d+))?([nr]*)"
_OPTION = re.compile(rf"-k\s*{_POSITION}(?:,{_POSITION})?|-([nr]+)|\S+")
_NUMBER = re.compile(rb"(-?)(\d*)(?:\.(\d*[1-9]))?")
_INVERTED = bytes(range(255, -1, -1))


@dataclass(frozen=True)
class _KeySpec:
    """As `-k2.3,4nr` gives it. Fields and characters count from 1, and 0 means to the end."""

    field: int = 1
    character: int = 1
    last_field: int = 0
    last_character: int = 0
    flags: str = ""

    def of(self, key: bytes, separator: bytes) -> bytes | None:
        """None if the key is too short to have it."""
        fields = key.split(separator)

        def offset(field: int) -> int:
            return sum(map(len, fields[: field - 1])) + (field - 1) * len(separator)

        start, stop = offset(self.field) + self.character - 1, len(key)
        if 0 < self.last_field <= len(fields):
            length = self.last_character or len(fields[self.last_field - 1])
            stop = offset(self.last_field) + length
        return key[start:stop] if self.field <= len(fields) and start < len(key) else None


@dataclass(frozen=True)
class KeyFields:
    specs: tuple[_KeySpec, ...]
    separator: bytes
    options: str

    def __str__(self) -> str:
        fields = f"on fields cut at {shown_separator(self.separator)}"
        return f"{self.options} {fields}" if self.specs else "on the whole key"

    @classmethod
    def parse(cls, options: str, separator: bytes) -> Self:
        found = list(_OPTION.finditer(options))
        if wrong := next((option for option in found if not option.lastindex), None):
            raise UsageError(
                f"Key fields are chosen with -n, -r and -kF[.C][nr][,F[.C][nr]], "
                f"not {printable(wrong[0])}."
            )
        shared = "".join(option[7] or "" for option in found)
        specs = [
            _KeySpec(int(field), int(at or 1), int(last or 0), int(to or 0), own + more or shared)
            for field, at, own, last, to, more, _ in (option.groups("") for option in found)
            if field
        ]
        return cls(tuple(specs or [_KeySpec(flags=shared)] * bool(shared)), separator, options)

    def hash(self, key: bytes) -> int:
        text = key.decode(errors="replace")  # the partitioner goes by way of a Java string
        if not self.specs:
            return _hash(memoryview(text.encode("utf-16")).cast("H")[1:], 0)
        parts = (spec.of(text.encode(), self.separator) or b"" for spec in self.specs)
        return _hash(memoryview(b"".join(parts)).cast("b"), 0)

    def order(self, key: bytes) -> bytes:
        """Bytes that sort as the comparator would sort the keys. Ties go by their own bytes."""
        order = b""
        for spec in self.specs:
            part = spec.of(key, self.separator)
            place = () if part is None else (_number(part) if "n" in spec.flags else part,)
            (encoded,) = encode_all([place])
            order += encoded.translate(_INVERTED) if "r" in spec.flags else encoded
        return order + key


def shown_separator(separator: bytes) -> str:
    return "tabs" if separator == b"\t" else repr(separator.decode(errors="backslashreplace"))


def hash_of_text(key: bytes) -> int:
    return _hash(memoryview(key).cast("b"), 1)


def _hash(units: memoryview, hash: int) -> int:
    for unit in units:
        hash = (31 * hash + unit) & 0xFFFF_FFFF
    return hash & 0x7FFF_FFFF


def _number(field: bytes) -> float | Decimal:
    """What it starts with, or zero."""
    match = _NUMBER.match(field)
    assert match
    sign, whole, fraction = (part.decode() for part in match.groups(b""))
    text = f"{sign}0{whole.lstrip('0')}.{fraction}"
    return float(text) if len(text) <= 17 else Decimal(text)
