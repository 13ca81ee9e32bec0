"""Hive-style partition folders, such as `year=2024`."""

import os
import re
from urllib.parse import unquote

_FOLDER = re.compile("([^=]+)=(.*)", re.DOTALL)
_MISSING = ("", "__HIVE_DEFAULT_PARTITION__")


def is_partition(folder: str) -> bool:
    return bool(_FOLDER.fullmatch(folder))


def partition_values(name: str) -> dict[str, str | None]:
    """What the folders above a file say about its rows.

    >>> partition_values("sales/event-date=2024-01-05/ship%20to=A%2FB/part-0.csv")
    {'event-date': '2024-01-05', 'ship to': 'A/B'}
    """
    folders = map(_FOLDER.fullmatch, os.path.normpath(name).split(os.sep)[:-1])
    return {
        unquote(key): None if value in _MISSING else unquote(value)
        for key, value in (folder.groups() for folder in folders if folder)
    }
