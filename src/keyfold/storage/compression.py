"""The compressed forms that keyfold reads and writes."""

import importlib
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

from keyfold.options import KB

_BLOCK = 256 * KB
_LONGEST_HEADER = 72 * KB
"""isal takes a gzip header with several optional parts for damaged if it comes in two pieces."""


class Compression(NamedTuple):
    """One codec. Each reads concatenated members as one stream, so tasks compress separately."""

    name: str
    suffixes: tuple[str, ...]
    signature: bytes

    def open(self, compressed: BinaryIO) -> io.RawIOBase:
        return _Decompressed(self, compressed)

    def compress(self, data: bytes) -> bytes:
        return b"".join(self.compress_all([data]))

    def compress_all(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """One member for all the pieces, since some readers, such as mrjob, stop after one."""
        compressor = _LIBRARIES[self.name][0]()
        yield from map(compressor.compress, pieces)
        yield compressor.flush()

    def decompressor(self) -> Any:
        """For one member."""
        return _LIBRARIES[self.name][1]()


def _from(module: str, name: str, **arguments: int) -> Callable[[], Any]:
    return lambda: getattr(importlib.import_module(module), name)(**arguments)


def _zstd_decompressor() -> Any:
    """By default it refuses a window above 128 MB, as `zstd --long=28` asks for."""
    zstd = importlib.import_module(_ZSTD)
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]})


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_ISAL = "isal.isal_zlib"
"""It decompresses three times as fast as zlib, but compresses less well."""
_LIBRARIES: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "gzip": (_from("zlib", "compressobj", wbits=31), _from(_ISAL, "decompressobj", wbits=31)),
    "deflate": (_from("zlib", "compressobj"), _from("zlib", "decompressobj")),
    "bzip2": (_from("bz2", "BZ2Compressor"), _from("bz2", "BZ2Decompressor")),
    "xz": (_from("lzma", "LZMACompressor"), _from("lzma", "LZMADecompressor")),
    "zstd": (_from(_ZSTD, "ZstdCompressor"), _zstd_decompressor),
}
"""What makes a compressor, and a decompressor."""

DEFLATE = Compression("deflate", (".deflate",), rb"x\x9c|x\xda[^\x80-\xbf]")
"""Hadoop's default. Its other headers may start a text, such as `x^2`, so they need the name."""
_COMPRESSIONS = (
    Compression("gzip", (".gz", ".gzip"), rb"\x1f\x8b"),
    Compression("bzip2", (".bz2", ".bzip2"), rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    Compression("xz", (".xz",), rb"\xfd7zXZ\x00"),
    Compression("zstd", (".zst", ".zstd"), rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    DEFLATE,
)
_BY_SUFFIX = {suffix: kind for kind in _COMPRESSIONS for suffix in kind.suffixes}
_ANY_SIGNATURE = re.compile(b"|".join(kind.signature for kind in _COMPRESSIONS))


def of(head: bytes, name: str = "") -> Compression | None:
    """Input is judged by its first bytes, unless it may have been cut off within them."""
    if _ANY_SIGNATURE.match(head):
        return next(kind for kind in _COMPRESSIONS if re.match(kind.signature, head))
    named, is_cut_off = by_name(name), len(head) < 10 and b"\n" not in head
    return named if is_cut_off or named is DEFLATE else None


def by_name(name: str) -> Compression | None:
    return _BY_SUFFIX.get(name[name.rfind(".") :].lower())


class _Decompressed(io.RawIOBase):
    """Every member of a file, and nothing but zeros may lie between them or after them.

    The standard library's bz2 and lzma files take whatever follows a member, and isn't one, for the
    end. So they lose the rest of a damaged file, and of an xz file with padding.
    """

    def __init__(self, codec: Compression, compressed: BinaryIO) -> None:
        self._codec, self._compressed = codec, compressed
        self._member, self._unread = codec.decompressor(), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._member.eof or self._next_member():
            try:
                data = self._member.decompress(self._unread, len(buffer))
            except Exception:  # the codecs' errors have no common base class
                raise ValueError(f"its {self._codec.name} data is damaged") from None
            # zlib hands back the input that it had no room for. The others keep it.
            self._unread = getattr(self._member, "unconsumed_tail", b"")
            if data:
                buffer[: len(data)] = data
                return len(data)
            if not self._member.eof:
                self._unread = self._compressed.read(_BLOCK)
                if not self._unread:
                    raise EOFError(f"its {self._codec.name} data is cut off")
        return 0

    def _next_member(self) -> bool:
        rest = self._member.unused_data.lstrip(b"\0")
        while len(rest) < _LONGEST_HEADER and (more := self._compressed.read(_BLOCK)):
            rest = (rest + more).lstrip(b"\0")
        if rest:
            self._member, self._unread = self._codec.decompressor(), rest
        return bool(rest)
