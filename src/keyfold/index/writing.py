"""Writing an index's files, from many tasks at once."""

import json
import zlib
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import Self

import polars as pl

from keyfold.index.layout import DOCUMENTS, POSTINGS, TEXTS, Manifest, Part
from keyfold.options import KB, MB

_ROW_GROUP_SIZES = {POSTINGS: 256 * KB, DOCUMENTS: 4 * MB, TEXTS: 64 * KB}
"""A row group is the least that a search can read."""


@dataclass(frozen=True)
class IndexWriter:
    """Each file gets a hidden note for the manifest. A task that runs again writes the same."""

    folder: Path
    part_size: int

    @classmethod
    def for_collection(cls, folder: Path, size: int) -> Self:
        """A search checks each file that it reads, so files are small, but never too many."""
        return cls(folder, max(4 * MB, size // 2000))

    def write(self, kind: str, frame: pl.DataFrame, sizes: pl.Series, name: str) -> None:
        """`sizes` has each row's bytes in memory. Names must sort as the frames do."""
        (self.folder / kind).mkdir(exist_ok=True)
        starts, done = sizes.cast(pl.Int64).cum_sum().shift(fill_value=0), 0
        for number, height in enumerate((starts // self.part_size).rle().struct.field("len")):
            groups = int(sizes.slice(done, height).sum()) // _ROW_GROUP_SIZES[kind] + 1
            self._write_part(kind, frame.slice(done, height), groups, f"{name}-{number:04}")
            done += height

    def _write_part(self, kind: str, rows: pl.DataFrame, groups: int, name: str) -> None:
        buffer, file = BytesIO(), f"{kind}/part-{name}.parquet"
        rows.write_parquet(
            buffer,
            compression_level=1,
            row_group_size=-(-rows.height // groups),
            statistics=kind == POSTINGS,
        )
        size = (self.folder / file).write_bytes(buffer.getbuffer())
        part = Part(file, rows[0, 0], rows[-1, 0], size, zlib.crc32(buffer.getbuffer()))
        words = rows["length"].cast(pl.Int64).sum() if kind == DOCUMENTS else 0
        (self.folder / f".{kind}-{name}").write_text(json.dumps([asdict(part), words]))

    def finish(self, language: str | None, documents: int, integer_ids: bool) -> None:
        notes = [json.loads(note.read_text()) for note in sorted(self.folder.glob(".*"))]
        parts, words = [Part(**part) for part, _ in notes], sum(words for _, words in notes)
        Manifest(language, documents, words, integer_ids, parts).write(self.folder)
