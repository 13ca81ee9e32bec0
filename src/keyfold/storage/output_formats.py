"""What may be written under a name, given the format that the name promises."""

from keyfold.errors import UsageError
from keyfold.storage import compression, signatures
from keyfold.storage.formats import COLUMNAR, extension, format_of
from keyfold.wording import printable

_OTHER_TEXT = (".xml", ".html", ".htm", ".svg", ".yaml", ".yml", ".toml", ".geojson")


def output_format(name: str, chosen: str | None, of_lines: bool = False) -> str:
    """The format to write under this name, which must not promise one that keyfold can't write.

    Lines of text may be XML or the like already, but a table is not.
    """
    suffix, format = extension(name), chosen or format_of(name)
    promised = signatures.promised_by(name)
    if compression.by_name(name) is compression.DEFLATE:
        suffix = ".deflate"  # each task would add a member, and zlib reads only the first
    refusal = f"Can't write {printable(name)}: keyfold doesn't write {suffix} files.\n"
    if suffix == ".deflate" or (promised and promised.is_packed):
        raise UsageError(
            f"{refusal}To compress, end the name in .gz, .bz2, .xz or .zst. "
            "The extension before that, or --to, gives the format."
        )
    if not chosen and (promised or (suffix in _OTHER_TEXT and not of_lines)):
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
    return format_of(name) in COLUMNAR or signatures.promised_by(name) is not None
