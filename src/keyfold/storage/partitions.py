"""Hive-style partition folders, such as `year=2024`."""

import re
from pathlib import Path
from urllib.parse import unquote


def partition_values(name: str) -> dict[str, str | None]:
    """What Hive-style folders such as `year=2024` say about a file's rows."""
    folders = (re.fullmatch(r"([^\W\d]\w*)=(.*)", part) for part in Path(name).parent.parts)
    return {
        key: None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for key, value in (folder.groups() for folder in folders if folder)
    }
