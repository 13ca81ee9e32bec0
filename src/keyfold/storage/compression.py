"""The compressed forms that keyfold reads and writes."""

import importlib
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple, cast


class Compression(NamedTuple):
    """One codec. Each reads concatenated members as one stream, so tasks compress separately."""

    suffixes: tuple[str, ...]
    signature: bytes
    module: str
    compressor: str = ""
    """What in the module compresses piece by piece. gzip leaves that to zlib."""

    def open(self, compressed: BinaryIO) -> BinaryIO:
        stream = self._library().open(compressed, "rb")
        # bz2 and lzma take a later member that they can't read for the end of the file.
        stream._buffer.raw._trailing_error = ()
        return cast(BinaryIO, stream)

    def compress(self, data: bytes) -> bytes:
        # gzip's default level takes several times as long as its command's, for 1% in size.
        options = {"compresslevel": 6, "mtime": 0} if self.module == "gzip" else {}
        return bytes(self._library().compress(data, **options))

    def compress_all(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """One member for all the pieces, since some readers, such as mrjob, stop after one."""
        name = self.compressor
        compressor = getattr(self._library(), name)() if name else zlib.compressobj(wbits=31)
        yield from map(compressor.compress, pieces)
        yield compressor.flush()

    def _library(self) -> Any:
        return importlib.import_module(self.module)


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_COMPRESSIONS = (
    Compression((".gz", ".gzip"), rb"\x1f\x8b", "gzip"),
    Compression((".bz2",), rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "bz2", "BZ2Compressor"),
    Compression((".xz",), rb"\xfd7zXZ\x00", "lzma", "LZMACompressor"),
    Compression(
        (".zst", ".zstd"), rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _ZSTD, "ZstdCompressor"
    ),
)
DEFLATE = Compression((".deflate",), b"", "zlib", "compressobj")
"""Hadoop's default for output. It has no signature, so it is never read."""


def of(head: bytes, name: str) -> Compression | None:
    """Input is judged by its first bytes, unless it may have been cut off within them."""
    found = next((kind for kind in _COMPRESSIONS if re.match(kind.signature, head)), None)
    return found or (by_name(name) if len(head) < 10 and b"\n" not in head else None)


def by_name(name: str) -> Compression | None:
    return next((kind for kind in _COMPRESSIONS if name.lower().endswith(kind.suffixes)), None)
