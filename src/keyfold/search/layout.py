"""The files of an index, and the manifest that vouches for them. docs/index-format.md has more."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from keyfold.errors import KeyfoldError
from keyfold.search.words import Analyzer
from keyfold.storage.location import Location
from keyfold.wording import printable

INDEX_FORMAT_VERSION = 2
MANIFEST = "manifest.json"
POSTINGS, DOCUMENTS, TEXTS, IDS, DELETED = "postings", "documents", "texts", "ids", "deleted"

_FORMAT = "keyfold index"


class ManifestEntry(NamedTuple):
    """One Parquet file. It is sorted by its first column, which runs from `first` to `last`."""

    file: str
    first: Any
    last: Any
    bytes: int
    crc32: int


@dataclass(frozen=True)
class Segment:
    """What one build or update added: documents, and deletion marks for those of earlier ones."""

    number: int
    first: int
    """The number of its first document."""
    documents: int
    deleted: int
    words: list[int]
    """In each column: those of its documents, less those of the documents that it deletes."""
    parts: list[ManifestEntry]

    @property
    def size(self) -> int:
        return sum(part.bytes for part in self.parts)

    def parts_of(self, kind: str) -> list[ManifestEntry]:
        return [part for part in self.parts if part.file.startswith(kind)]


@dataclass(frozen=True)
class DocumentSource:
    """Which columns of the input make a document. Without any, each file is one."""

    id: str | None
    text: list[str]


@dataclass(frozen=True)
class Manifest:
    analyzer: Analyzer
    source: DocumentSource | None
    """Version 1 didn't record it."""
    joined: bool
    """Whether the text columns are stored as one, as version 1 did."""
    integer_ids: bool
    last_row: int | None
    """If the ids are row numbers, the highest that was ever given."""
    segments: list[Segment]
    version: int = INDEX_FORMAT_VERSION

    @property
    def column_names(self) -> list[str]:
        """Those that a query can name."""
        return self.source.text if self.source and not self.joined else []

    @property
    def column_count(self) -> int:
        return len(self.column_names) or 1

    @property
    def documents(self) -> int:
        return sum(segment.documents - segment.deleted for segment in self.segments)

    @property
    def next_document(self) -> int:
        return sum(segment.documents for segment in self.segments)

    @property
    def files(self) -> list[str]:
        return [part.file for part in self.parts_of()]

    def words(self, column: int | None = None) -> int:
        return sum(sum(s.words) if column is None else s.words[column] for s in self.segments)

    def per_column(self, name: str) -> list[str]:
        """What the files call each text column's `text` or `length`."""
        count = self.column_count
        return [f"{name}_{number}" for number in range(count)] if count > 1 else [name]

    def parts_of(self, kind: str = "") -> Iterator[ManifestEntry]:
        return (part for segment in self.segments for part in segment.parts_of(kind))

    def encoded(self) -> bytes:
        fields = {"format": _FORMAT, "format_version": INDEX_FORMAT_VERSION}
        fields |= {"documents": self.documents, "words": self.words(), **asdict(self)}
        del fields["version"]
        fields["segments"] = [
            vars(segment) | {"parts": [part._asdict() for part in segment.parts]}
            for segment in self.segments
        ]
        return json.dumps(fields | {"crc32": _checksum(fields)}).encode() + b"\n"

    @classmethod
    def read(cls, folder: Location) -> Self:
        fields = _verified_fields(folder)
        if fields["format_version"] == 1:
            fields |= _as_version_2(fields)
        return cls(
            Analyzer(**fields["analyzer"]),
            fields["source"] and DocumentSource(**fields["source"]),
            fields["joined"],
            fields["integer_ids"],
            fields["last_row"],
            [
                Segment(**segment | {"parts": [ManifestEntry(**part) for part in segment["parts"]]})
                for segment in fields["segments"]
            ],
            fields["format_version"],
        )


def _as_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """Its files are one segment."""
    segment = {"number": 0, "first": 0, "deleted": 0, "words": [old["words"]]}
    return {
        "analyzer": {"language": old["language"], "hangul_syllables": False},
        "source": None,
        "joined": True,
        "last_row": None,
        "segments": [segment | {"documents": old["documents"], "parts": old["parts"]}],
    }


def require_index(folder: Location) -> None:
    folder.require_committed()
    if not (folder / MANIFEST).is_file():
        why = f"it has no {MANIFEST}" if folder.is_dir() else "no folder has this name"
        name = printable(str(folder))
        raise KeyfoldError(f"{name} is not an index: {why}. Build one with `keyfold index`.")


def _verified_fields(folder: Location) -> dict[str, Any]:
    require_index(folder)
    name = printable(str(folder))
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
    return fields


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())


def damaged(folder: Location, reason: str) -> KeyfoldError:
    return KeyfoldError(
        f"The index {printable(str(folder))} is damaged: {printable(reason)}.\n"
        "Remove it, and build it again."
    )
