"""The files of an index, and the manifest that vouches for them. docs/index-format.md has more."""

import json
import zlib
from dataclasses import asdict, dataclass
from typing import Any, Self

from keyfold.errors import KeyfoldError, printable
from keyfold.storage.location import Location

INDEX_FORMAT_VERSION = 1
MANIFEST = "manifest.json"
POSTINGS, DOCUMENTS, TEXTS = "postings", "documents", "texts"

_FORMAT = "keyfold index"


@dataclass(frozen=True)
class ManifestEntry:
    """One Parquet file. It is sorted by its first column, which runs from `first` to `last`."""

    file: str
    first: Any
    last: Any
    bytes: int
    crc32: int


@dataclass(frozen=True)
class Manifest:
    language: str | None
    documents: int
    words: int
    integer_ids: bool
    parts: list[ManifestEntry]

    def encoded(self) -> bytes:
        fields = {"format": _FORMAT, "format_version": INDEX_FORMAT_VERSION, **asdict(self)}
        return json.dumps(fields | {"crc32": _checksum(fields)}).encode() + b"\n"

    @classmethod
    def read(cls, folder: Location) -> Self:
        folder.require_committed()
        name = printable(str(folder))
        if not (folder / MANIFEST).is_file():
            why = f"it has no {MANIFEST}" if folder.is_dir() else "no folder has this name"
            raise KeyfoldError(f"{name} is not an index: {why}. Build one with `keyfold index`.")
        try:
            fields = json.loads((folder / MANIFEST).read_bytes())
        except ValueError:
            raise damaged(folder, f"{MANIFEST} is no valid JSON") from None
        if not isinstance(fields, dict) or fields.get("format") != _FORMAT:
            raise KeyfoldError(f"{name} is not an index: its {MANIFEST} isn't keyfold's.")
        version = fields.get("format_version")
        if isinstance(version, int) and version > INDEX_FORMAT_VERSION:
            raise KeyfoldError(
                f"The index {name} has format version {version}, which is newer than this "
                f"keyfold's {INDEX_FORMAT_VERSION}. Upgrade keyfold, or build the index again."
            )
        if fields.pop("crc32", None) != _checksum(fields):
            raise damaged(folder, f"{MANIFEST} has been changed")
        del fields["format"], fields["format_version"]
        return cls(parts=[ManifestEntry(**part) for part in fields.pop("parts")], **fields)


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())


def damaged(folder: Location, reason: str) -> KeyfoldError:
    return KeyfoldError(
        f"The index {printable(str(folder))} is damaged: {printable(reason)}.\n"
        "Remove it, and build it again."
    )
