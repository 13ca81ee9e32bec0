"""The formats that must never be read as text, and how to know them.

Libraries such as `filetype` take two or three letters for proof, as in `BM` or `MZ`, and lack the
formats of Hadoop. Here a signature has bytes that no text has in that place.
"""

import re
from collections.abc import Iterable, Set
from typing import NamedTuple

from keyfold.storage import compression
from keyfold.storage.formats import extension

HEAD_SIZE = 1024
"""So many of a file's first bytes are enough."""


class NotText(NamedTuple):
    what: str
    """Completes "a.dat is ..."."""
    advice: str
    signature: bytes = b""
    suffixes: str = ""
    """Names that promise this format."""
    format: str | None = None
    """keyfold's, if it reads this one."""

    @property
    def is_packed(self) -> bool:
        """Whether it is a codec or an archive, with another format inside."""
        return self is ZIP or self.advice in (_DECOMPRESS, _UNPACK)

    @property
    def may_be_unsigned(self) -> bool:
        """Then its name counts, unless the file starts as text does. Codecs have raw forms."""
        return not self.signature or self.advice == _DECOMPRESS


_DECOMPRESS = "Decompress it first. keyfold reads gzip, bzip2, xz, zstd, deflate and zip"
_UNPACK = "Unpack it first. Of archives, keyfold reads only zip"
_CONVERT = "Convert it to Parquet, CSV or JSON Lines first"
_AS_CSV, _AS_TEXT = "Save each sheet as CSV", "Save it as text first"
_LEAVE_OUT = "Leave it out with a glob"
_AS_TABLE = "Add --from {}, with a command that reads tables, such as keyfold filter"

ZIP = NotText(
    "a zip archive inside an archive or a compressed file",
    "Unpack the outer one first",
    rb"PK(\x03\x04|\x05\x06|\x07\x08)",
    ".zip",
)
"""One that lies in the open is read as the files in it."""
UTF_16 = NotText(
    "not UTF-8",
    "Name its encoding, such as --encoding utf-16",
    rb"\xff\xfe|\xfe\xff|\0?([\t-~]\0){6}",
)
UNKNOWN = NotText(
    "binary data, in a format that keyfold doesn't know",
    f"{_LEAVE_OUT}. If it is text, name its encoding with --encoding",
)
_TWICE = NotText("compressed twice", "Decompress it once first")
_WORKBOOK = NotText("an Excel workbook", _AS_CSV, suffixes=".xlsx .xlsm .xlsb")
_OPEN_DOCUMENT = NotText(
    "an OpenDocument workbook or text", "Save it as CSV or text", suffixes=".ods .odt"
)

_BY_CONTENT = (
    ZIP,
    NotText("Parquet", _AS_TABLE.format("parquet"), rb"PAR1\x15", format="parquet"),
    NotText(
        "Arrow", _AS_TABLE.format("arrow"), rb"ARROW1\0\0|\xff{4}...\0", ".arrows .ipc", "arrow"
    ),
    NotText("compressed with LZ4", _DECOMPRESS, rb"(\x04\x22\x4d|\x02\x21\x4c)\x18", ".lz4"),
    NotText("compressed with LZMA", _DECOMPRESS, rb"\x5d\0\0", ".lzma"),
    NotText("compressed with lzip", _DECOMPRESS, rb"LZIP\x01[\x0c-\xff]\0", ".lz"),
    NotText("compressed with LZO", _DECOMPRESS, rb"\x89LZO\0", ".lzo .lzo_deflate"),
    NotText(
        "compressed with Snappy", _DECOMPRESS, rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0", ".snappy .sz"
    ),
    NotText("compressed with Brotli", _DECOMPRESS, suffixes=".br .brotli"),
    NotText("compressed with Unix compress", _DECOMPRESS, rb"\x1f[\x9d\xa0]", ".z"),
    NotText(
        "compressed in Hadoop's blocks, with Snappy, LZ4 or LZO",
        _DECOMPRESS,
        # Two lengths, unpacked and packed. In UTF-32, a third such number would follow.
        rb"(?!\0{4})\0[\0-\x08]..\0[\0-\x08]..(?!\0[\0\x01])",
    ),
    NotText("a tar archive", _UNPACK, rb".{100}([ 0-7]{6}[ 0-7\0]\0){3}", ".tar .tgz .tbz2 .txz"),
    NotText("a 7z archive", _UNPACK, rb"7z\xbc\xaf\x27\x1c", ".7z"),
    NotText("a RAR archive", _UNPACK, rb"Rar!\x1a\x07", ".rar"),
    NotText("an Avro file", _CONVERT, rb"Obj\x01.{1,400}avro\.", ".avro"),
    NotText("an ORC file", _CONVERT, rb"ORC.{0,12}[\0\x02-\x08]", ".orc"),
    NotText("a Hadoop SequenceFile", _CONVERT, rb"SEQ[\x02-\x06]", ".seq"),
    NotText("a Hive RCFile", _CONVERT, rb"RCF\x01.{0,80}\0"),
    NotText("an SQLite database", _CONVERT, rb"SQLite format 3\0", ".sqlite .sqlite3 .db .gpkg"),
    NotText("a DuckDB database", _CONVERT, rb".{8}DUCK..\0\0", ".duckdb"),
    NotText("an Access database", _CONVERT, rb"\0\x01\0\0Standard (Jet|ACE) DB", ".mdb .accdb"),
    NotText("a dBase table", _CONVERT, suffixes=".dbf"),
    NotText("a shapefile", _CONVERT, rb"\0\0\x27\x0a\0{20}", ".shp"),
    NotText("a MATLAB file", _CONVERT, rb"MATLAB .{117}(\0\x01IM|\x01\0MI)", ".mat"),
    NotText(
        "an HDF5 or NetCDF file",
        _CONVERT,
        rb"\x89HDF\r\n|CDF[\x01\x02\x05](\0|\xff{4})",
        ".h5 .hdf5 .nc",
    ),
    NotText("a Feather file of version 1", _CONVERT, rb"FEA1.{0,400}\0"),
    NotText("a NumPy array", _CONVERT, rb"\x93NUMPY", ".npy .npz"),
    NotText("a Python pickle", _CONVERT, rb"\x80[\x02-\x05]", ".pkl .pickle"),
    NotText("MessagePack or BSON", _CONVERT, suffixes=".msgpack .bson"),
    NotText("a file of SAS, SPSS, Stata or R", _CONVERT, b"", ".sas7bdat .sav .dta .rds .rdata"),
    NotText(
        "an Excel workbook or other Office document", _AS_CSV, rb"\xd0\xcf\x11\xe0\xa1\xb1", ".xls"
    ),
    NotText("a PDF document", _AS_TEXT, rb"%PDF-\d\.\d *[\r\n%]", ".pdf"),
    NotText(
        "a picture",
        _LEAVE_OUT,
        rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a.{0,9}\0|II\*\0|MM\0\*",
        ".png .jpg .jpeg",
    ),
    NotText("a program", _LEAVE_OUT, rb"\x7fELF|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe"),
    NotText("a Windows program", _LEAVE_OUT, suffixes=".exe .dll"),
)
_BY_MEMBERS = {
    "[Content_Types].xml xl/workbook.xml": _WORKBOOK,
    "[Content_Types].xml xl/workbook.bin": _WORKBOOK,
    "[Content_Types].xml": NotText("an Office document", _AS_TEXT, suffixes=".docx .pptx"),
    "mimetype content.xml": _OPEN_DOCUMENT,
    "mimetype META-INF/container.xml": NotText("an EPUB book", _AS_TEXT),
    "Index/Document.iwa": NotText(
        "a Numbers or Pages document", "Export it as CSV or text", suffixes=".numbers"
    ),
    "META-INF/MANIFEST.MF": NotText("a Java archive", _LEAVE_OUT),
}
"""Documents that are zips inside, by the members that they have."""

_CONTROLS = frozenset([*range(0x09), *range(0x0E, 0x1B), *range(0x1C, 0x20)])
"""Without white space, and the escape that colours a log."""
_TOO_MANY_CONTROLS = 8
"""Text has a few kinds at most, as delimiters. Compressed data has 8 in its first 100 bytes."""


def of(head: bytes, name: str, encoding: str | None = None) -> NotText | None:
    """What a file is, by its first bytes once they are decompressed. None for text.

    >>> of(b"ORC\\x11\\0\\0", "000000_0").what, of(b"ORCID,name", "people.orc")
    ('an ORC file', None)
    """
    if compression.of(head):
        return _TWICE
    if head.isascii() and b"%PDF" not in head and _CONTROLS.isdisjoint(head):
        return None
    for kind in _BY_CONTENT if encoding else (*_BY_CONTENT, UTF_16):
        if kind.signature and re.match(kind.signature, head, re.DOTALL):
            return kind
    controls = _CONTROLS.intersection(head)
    is_utf_8 = "\ufffd" not in head.decode(errors="replace")[:-1]  # the last may be cut in two
    if encoding or (is_utf_8 and not controls):
        return None
    if (named := _named(name, _BY_CONTENT)) and named.may_be_unsigned:
        return named
    is_binary = len(controls) >= _TOO_MANY_CONTROLS or head.count(0) > HEAD_SIZE // 4
    return UNKNOWN if is_binary and not is_utf_8 else None


def of_zip(name: str, members: Set[str]) -> NotText | None:
    """None for a plain archive."""
    marked = (kind for marks, kind in _BY_MEMBERS.items() if members >= set(marks.split()))
    return next(marked, None) or _named(name, _BY_MEMBERS.values())


def promised_by(name: str) -> NotText | None:
    return _named(name, (*_BY_CONTENT, *_BY_MEMBERS.values()))


def _named(name: str, kinds: Iterable[NotText]) -> NotText | None:
    suffix = extension(name)
    return next((kind for kind in kinds if suffix in kind.suffixes.split()), None)


def is_zip(head: bytes, name: str) -> bool:
    """By its first bytes, unless it is cut off within them, or starts with its own unzip."""
    is_named = name.lower().endswith(".zip") and (len(head) < 4 or head.startswith(b"MZ"))
    return is_named or bool(re.match(ZIP.signature, head))
