"""Hive-style partition folders, such as `year=2024`."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from unicodedata import normalize
from urllib.parse import unquote

LONGEST_NAME = 255
"""In bytes, on HDFS and on the usual file systems."""

_FOLDER = re.compile("([^=]+)=(.*)", re.DOTALL)
_DEFAULT = "__HIVE_DEFAULT_PARTITION__"
_MISSING = ("", _DEFAULT)

# DuckDB doesn't decode a column's name, so that gets no more escapes than it needs.
_UNSAFE_IN_A_KEY = re.compile(r"[\0-\x1f\x7f%/:=?\\]|^\.")
# Those that Hive escapes. Spark decodes byte by byte, so all that isn't ASCII must stay as it is.
_UNSAFE_IN_A_VALUE = re.compile(
    rf"""[\0-\x1f\x7f"#%'*/:=?\\\[\]^{{}}]|^(?=(?i:{_DEFAULT})\Z)_|(?<=\._COPYING)_\Z"""
)
_NUMBER = re.compile(r"[+-]?[0-9]+\.?[0-9]*")
_SHORTENED = re.compile(r"~[0-9a-f]{32}\Z")


def is_partition(folder: str) -> bool:
    return bool(_FOLDER.fullmatch(folder))


def partition_values(name: str) -> dict[str, str | None]:
    """What the folders above a file say about its rows.

    >>> partition_values("sales/event-date=2024-01-05/ship%20to=A%2FB/part-0.csv")
    {'event-date': '2024-01-05', 'ship to': 'A/B'}
    """
    if "=" not in name:
        return {}
    folders = map(_FOLDER.fullmatch, os.path.normpath(name).split(os.sep)[:-1])
    return {
        unquote(key): _decoded(value)
        for key, value in (folder.groups() for folder in folders if folder)
    }


def value_of(folder: str) -> str | None:
    return _decoded(folder.partition("=")[2])


def _decoded(value: str) -> str | None:
    return None if value in _MISSING else unquote(value)


def folder_name(key: str, value: str | None) -> str:
    """A name that is too long ends in a hash of the value. Spark fails on an empty value.

    >>> folder_name("site", "../a b"), folder_name("site", "")
    ('site=..%2Fa b', 'site=__HIVE_DEFAULT_PARTITION__')
    """
    start = f"{_UNSAFE_IN_A_KEY.sub(_escape, key)}="
    if not value:
        return start + _DEFAULT
    name = (start + _UNSAFE_IN_A_VALUE.sub(_escape, value[:LONGEST_NAME])).encode()
    if len(name) <= LONGEST_NAME:
        return name.decode()
    end = f"~{hashlib.sha256(value.encode()).hexdigest()[:32]}"
    return re.sub(r"%.?\Z", "", name[: LONGEST_NAME - len(end)].decode(errors="ignore")) + end


def is_shortened(folder: str) -> bool:
    return len(folder.encode()) > LONGEST_NAME - 4 and bool(_SHORTENED.search(folder))


def told_apart(folders: Collection[str], ignores_case: bool) -> dict[str, str]:
    """For those of a column's folders that would be taken for one, names with more escapes.

    Spark reads 007 as 7 if all values are numbers, and a Mac's disk takes `A` for `a`.

    >>> told_apart(["n=007", "n=7", "n=08"], False), told_apart(["k=A", "k=a"], True)
    ({'n=007': 'n=%3007', 'n=7': 'n=7'}, {'k=A': 'k=%41', 'k=a': 'k=a'})
    """
    values = {folder: value for folder in folders if (value := value_of(folder))}
    alike: dict[str, object]
    if all(map(_NUMBER.fullmatch, values.values())):
        alike = {folder: Decimal(value) for folder, value in values.items()}
        more = r"^[0+-]|[0.]\Z"
    elif ignores_case:
        alike = {folder: normalize("NFD", folder).casefold() for folder in values}
        more = r"(?<!%)(?<!%.)[A-Z]|[^\0-\x7f]"
    else:
        return {}
    counts = Counter(alike.values())
    clashing = (folder.partition("=") for folder in alike if counts[alike[folder]] > 1)
    return {f"{key}={own}": f"{key}={re.sub(more, _escape, own)}" for key, _, own in clashing}


def _escape(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode())
