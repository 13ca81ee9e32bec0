"""The files of one input, each with its reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from keyfold.formats.fields import Fields
from keyfold.formats.reader import Reader
from keyfold.options import ReadOptions
from keyfold.plan.source import Source
from keyfold.storage.files import InputFile
from keyfold.types.columns import Shape

if TYPE_CHECKING:
    from keyfold.formats.json_samples import JsonSample
    from keyfold.types.json_types import JsonType


@dataclass(frozen=True)
class OpenFiles:
    readers: Sequence[Reader]
    files: Sequence[InputFile]
    """One for each reader."""
    found: Sequence[InputFile]
    """Those, and the empty ones."""
    options: ReadOptions
    description: str
    shape: Shape
    samples: "Mapping[str, JsonSample]"
    """Of some of the files of JSON Lines, by name."""

    def as_table(self, records: "JsonType | None" = None) -> Source:
        """`records` is their type, if all files are JSON Lines."""
        inputs, first = [], dict[int, Fields]()
        for reader, file in zip(self.readers, self.files, strict=True):
            is_by_path = self.options.file_column or "=" in file.name
            if not is_by_path and (alike := first.get(id(reader.columns))) is not None:
                inputs.append(alike.for_another(reader))
                continue
            inputs.append(Fields(reader, file, self.options, self.shape == "row"))
            if not is_by_path:
                first[id(reader.columns)] = inputs[-1]
        return Source(inputs, self.options, self.description, self.shape, self.found, records)
