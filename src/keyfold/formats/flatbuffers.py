"""FlatBuffers, the encoding in which Arrow describes its schemas and batches."""

import struct
from typing import Any, NamedTuple


class FlatTable(NamedTuple):
    """An object whose fields are known by their numbers."""

    data: bytearray
    at: int

    @classmethod
    def root(cls, data: bytes) -> "FlatTable":
        return cls(bytearray(data), int.from_bytes(data[:4], "little"))

    def number(self, field: int, format: str) -> int:
        return self._read(format, at) if (at := self._place(field)) else 0

    def table(self, field: int) -> "FlatTable":
        return FlatTable(self.data, self._followed(self._place(field)))

    def tables(self, field: int) -> list["FlatTable"]:
        return [FlatTable(self.data, self._followed(at)) for at in self._items(field, 4)]

    def structs(self, field: int, format: str) -> list[tuple[Any, ...]]:
        places = self._items(field, struct.calcsize(format))
        return [struct.unpack_from(format, self.data, at) for at in places]

    def text(self, field: int) -> str:
        places = self._items(field, 1)
        return self.data[places.start : places.stop].decode()

    def replace_text(self, field: int, text: str) -> None:
        """The new text goes at the end, so that nothing else moves."""
        at, data = self._place(field), text.encode()
        self.data.extend(bytes(-len(self.data) % 4))
        struct.pack_into("<I", self.data, at, len(self.data) - at)
        self.data.extend(struct.pack("<I", len(data)) + data + b"\0")

    def _place(self, field: int) -> int:
        """0 if the field is left out."""
        layout, entry = self.at - self._read("<i", self.at), 4 + 2 * field
        offset = self._read("<H", layout + entry) if entry < self._read("<H", layout) else 0
        return offset and self.at + offset

    def _items(self, field: int, width: int) -> range:
        if not (at := self._place(field)):
            return range(0)
        start = self._followed(at) + 4
        return range(start, start + self._read("<I", start - 4) * width, width)

    def _followed(self, at: int) -> int:
        return at + self._read("<I", at)

    def _read(self, format: str, at: int) -> int:
        return int(struct.unpack_from(format, self.data, at)[0])
