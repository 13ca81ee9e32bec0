"""The format that a file's name stands for."""

from os.path import splitext

from keyfold.storage import compression

EXTENSIONS = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq", ".parq"),
    "arrow": (".arrow", ".feather"),
    "text": (".txt",),
}
"""The parts of an output get the first."""

COLUMNAR = ("parquet", "arrow")
"""The formats that aren't made of lines."""
TYPED = (*COLUMNAR, "jsonl")
"""Those that tell a number from text."""


def extension(name: str) -> str:
    """Without that of the compression."""
    stem, suffix = splitext(name.lower().rstrip("/"))
    return splitext(stem)[1] if compression.by_name(name) else suffix


def format_of(name: str) -> str:
    """The extension picks the format, and an unknown one means text."""
    suffix = extension(name)
    return next((format for format, usual in EXTENSIONS.items() if suffix in usual), "text")
