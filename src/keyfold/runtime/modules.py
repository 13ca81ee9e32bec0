"""The code that a process has imported: its versions, and which of it is the user's own."""

import os
import re
import sys
import time
import zipimport
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from keyfold.options import MB
from keyfold.runtime.module_files import STANDARD_LIBRARY, is_in_site_packages, module_files
from keyfold.storage.local import LocalPath

Stamps = dict[str, tuple[int, ...] | None]

INSTALLED_APART = {"keyfold", "pyspark", "py4j", "sitecustomize", "usercustomize"}

_STARTED = time.time_ns()
_IN_AN_ARCHIVE = re.compile(r"/\S*/keyfold-[0-9a-f]{32}\.tar\b")
"""Where Spark has unpacked shipped files. They never change, but each application has its own."""


def imported() -> Stamps:
    return {
        file: _as_imported(file)
        for name, file in module_files()
        if not name.startswith("__main__")  # that is sent by value
        and (not file.startswith(STANDARD_LIBRARY) or is_in_site_packages(file))
    }


def imported_by_content() -> Stamps:
    """The same for any machine that has this code, wherever its import path leads to it."""
    return dict(map(_by_content, imported()))


def own() -> dict[str, str]:
    """The files of the imported modules that are no installed package's, but for the script."""
    return {
        name: file
        for name, file in module_files()
        if name.partition(".")[0] not in {"__main__", *INSTALLED_APART}
        and file.endswith(relative := relative_path(name, file))
        and is_own(file.removesuffix(relative) or ".")
    }


def relative_path(name: str, file: str) -> str:
    return name.replace(".", "/") + "/__init__" * file.endswith("__init__.py") + ".py"


@cache  # it is asked for each of a thousand modules
def is_own(folder: str) -> bool:
    is_standard = folder.startswith(STANDARD_LIBRARY)
    return os.path.isdir(folder) and not is_standard and not any(Path(folder).glob("*.dist-info"))


def search_path() -> list[str]:
    """Unchanged files prove nothing if imports now lead to others."""
    return list(dict.fromkeys(map(os.path.realpath, sys.path)))


def current(file: str) -> tuple[int, ...]:
    try:
        return LocalPath(file).stamp()
    except NotADirectoryError:  # it is in a zip file
        return current(os.path.dirname(file))
    except OSError:
        return ()


def current_content(name: str) -> tuple[int, ...]:
    """Of the file that has this name in `imported_by_content`."""
    file = _found(name)
    return _content(file, current(file)) if file else ()


def without_the_archive(text: str) -> str:
    return _IN_AN_ARCHIVE.sub("", text) if "/keyfold-" in text else text


@cache
def _by_content(file: str) -> tuple[str, tuple[int, ...] | None]:
    names = [file.removeprefix(os.path.join(folder, "")) for folder in sys.path if folder]
    name = next((name for name in sorted(names, key=len) if _found(name) == file), file)
    stamp = current(file)
    is_as_imported = _IN_AN_ARCHIVE.match(file) or _as_imported(file) == stamp
    return name, _content(file, stamp) if is_as_imported else None


def _found(name: str) -> str | None:
    files = (os.path.join(folder, name) for folder in sys.path)
    return next((file for file in files if _content(file, current(file))), None)


@cache
def _content(file: str, stamp: tuple[int, ...]) -> tuple[int, ...]:
    """Its size and checksum, or nothing if there is no such file."""
    size = checksum = 0
    with suppress(OSError, zipimport.ZipImportError):
        if not os.path.isfile(file):
            data = zipimport.zipimporter(file).get_data(file)
            return len(data), zlib.crc32(data)
        with open(file, "rb") as stream:
            while data := stream.read(MB):
                size, checksum = size + len(data), zlib.crc32(data, checksum)
        return size, checksum
    return ()


@cache  # a module stays as it was imported for as long as its process lives
def _as_imported(file: str) -> tuple[int, ...] | None:
    """None for a file that changed while this process ran, since either version may be loaded."""
    stamp = current(file)
    return None if stamp and stamp[-1] > _STARTED else stamp
