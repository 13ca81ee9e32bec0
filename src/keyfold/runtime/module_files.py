"""The files of the modules that this process has imported, and where such files lie."""

import os
import sys
import sysconfig
from collections.abc import Iterator

STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def module_files() -> Iterator[tuple[str, str]]:
    """Each module's name and file. `getattr` would make a lazy module load."""
    for name, module in sys.modules.copy().items():
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
            yield name, file


def is_in_site_packages(file: str) -> bool:
    """That folder may lie inside the standard library's."""
    return any(f"{os.sep}{kind}-packages{os.sep}" in file for kind in ("site", "dist"))
