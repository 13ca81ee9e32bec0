"""The files in a zip archive. Each is read where it lies, with no need to unpack the others."""

import os
import re
import stat
import struct
import zipfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import BinaryIO, NamedTuple, cast

from keyfold.storage.listing import is_hidden

_ENCRYPTED, _NAMED_IN_UTF_8 = 0x1, 0x800
_LOCAL_HEADER = struct.Struct("<4s22xHH")
"""A signature, and the lengths of the name and the extra fields that follow."""
_READABLE = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_OTHER_METHODS = {9: "Deflate64", 93: "zstd", 95: "xz", 98: "PPMd"}


class Member(NamedTuple):
    name: str
    info: zipfile.ZipInfo

    @property
    def size(self) -> int:
        """As it is stored, but nothing for an empty one."""
        return self.info.file_size and self.info.compress_size

    def open(self, archive: BinaryIO) -> BinaryIO:
        """`ZipFile.open` would have each task read the list of all members again."""
        method = self.info.compress_type
        if self.info.flag_bits & _ENCRYPTED:
            raise ValueError("it is encrypted. Unzip it with its password first")
        if method not in _READABLE:
            method_name = _OTHER_METHODS.get(method, f"method {method}")
            raise ValueError(f"keyfold can't unpack {method_name} in a zip. Unzip it first")
        if stat.S_ISLNK(self.info.external_attr >> 16):
            raise ValueError("it is a symbolic link. Unzip the archive first")
        archive.seek(self.info.header_offset)
        signature, *lengths = _LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))
        if signature != b"PK\x03\x04":
            raise ValueError("the zip archive is damaged")
        archive.seek(sum(lengths), os.SEEK_CUR)
        return cast(BinaryIO, zipfile.ZipExtFile(archive, "r", self.info))


def members(archive: BinaryIO) -> list[Member]:
    """All that are no folders, in name order."""
    try:
        with zipfile.ZipFile(archive) as opened:
            listed = opened.infolist()
    except zipfile.BadZipFile:
        raise ValueError("the zip archive is cut off, damaged or one part of several") from None
    files = (info for info in listed if not info.filename.endswith(("/", "\\")))
    return sorted((Member(_name(info), info) for info in files), key=lambda m: m.name.split("/"))


def matching(found: Sequence[Member], glob: str) -> list[Member]:
    """Those that it would lead to in a folder. An empty glob is the whole archive."""
    pattern = [part for part in glob.split("/") if part]
    chosen = [member for member in found if _matches(member.name.split("/"), pattern)]
    for member, following in pairwise(chosen):
        if member.name == following.name:
            raise ValueError(f"it holds two files named {member.name!r}. Unzip it first")
    return chosen


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not (parts and pattern):
        return set(pattern) <= {"**"} and not any(map(is_hidden, parts))
    if pattern[0] == "**" and _matches(parts, pattern[1:]):
        return True
    fits = parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])
    is_seen = is_hidden(pattern[0]) or not is_hidden(parts[0])
    return fits and is_seen and _matches(parts[1:], pattern[pattern[0] != "**" :])


def _name(info: zipfile.ZipInfo) -> str:
    """As `unzip` would name it. macOS and Linux write names in UTF-8, and may not say so."""
    name = info.orig_filename
    if not info.flag_bits & _NAMED_IN_UTF_8:
        name = os.fsdecode(name.encode("cp437"))
    return "/".join(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))
