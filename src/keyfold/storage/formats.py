"""The format that a file's name stands for."""

from pathlib import Path

from keyfold.errors import UsageError, printable
from keyfold.storage import compression

EXTENSIONS = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather"),
    "text": (".txt",),
}
"""The parts of an output get the first."""

COLUMNAR = ("parquet", "arrow")
"""The formats that aren't made of lines."""

_OTHER_CODECS = ".zip .tar .tgz .7z .rar .lz4 .lzma .lz .lzo .snappy .sz .br .z .deflate"
_OTHER_BINARY = (
    ".xlsx .xlsm .xlsb .xls .ods .numbers .docx .pdf .png .jpg .jpeg "
    ".avro .orc .seq .arrows .ipc .sqlite .sqlite3 .db .duckdb .mdb .accdb .dbf .shp .gpkg "
    ".h5 .hdf5 .nc .npy .npz .pkl .pickle .msgpack .bson .mat .rds .rdata .sav .dta .sas7bdat"
)
_OTHER_TEXT = ".xml .html .htm .svg .yaml .yml .toml .geojson"


def extension(name: str) -> str:
    """Without that of the compression."""
    path = Path(name.lower())
    return Path(path.stem if compression.by_name(name) else path).suffix


def format_of(name: str) -> str:
    """The extension picks the format, and an unknown one means text."""
    suffix = extension(name)
    return next((format for format, usual in EXTENSIONS.items() if suffix in usual), "text")


def output_format(name: str, chosen: str | None, of_lines: bool = False) -> str:
    """The format to write under this name, which must not promise one that keyfold can't write.

    Lines of text may be XML or the like already, but a table is not.
    """
    suffix, format = extension(name), chosen or format_of(name)
    if compression.by_name(name) is compression.DEFLATE:
        suffix = ".deflate"  # each task would add a member, and zlib reads only the first
    refusal = f"Can't write {printable(name)}: keyfold doesn't write {suffix} files.\n"
    if suffix in _OTHER_CODECS.split():
        raise UsageError(
            f"{refusal}To compress, end the name in .gz, .bz2, .xz or .zst. "
            "The extension before that, or --to, gives the format."
        )
    if not chosen and suffix in (_OTHER_BINARY.split() + _OTHER_TEXT.split() * (not of_lines)):
        raise UsageError(
            f"{refusal}End the name in .csv, .tsv, .jsonl, .parquet, .arrow or .txt. "
            "To write one of those under this name, choose it with --to."
        )
    if format in COLUMNAR and compression.by_name(name):
        raise UsageError(
            f"Other tools can't read {format.title()} inside a compressed file. "
            f"End the name in .{format}."
        )
    return format


def is_binary(name: str) -> bool:
    """Whether the name promises something else than text, compressed or not."""
    return format_of(name) in COLUMNAR or extension(name) in (
        _OTHER_CODECS.split() + _OTHER_BINARY.split()
    )
