"""Files for executors: side files, the copy of a pipe, and the user's own modules."""

import os
import pkgutil
import sys
import tarfile
from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder, all_suffixes
from pathlib import Path
from typing import Any

from keyfold.errors import in_scratch
from keyfold.runtime import modules
from keyfold.runtime.fingerprint import fingerprint
from keyfold.runtime.side_files import contents


def ship(context: Any, folder: Path, files: Mapping[str, Path]) -> str:
    """Add an archive to Spark, unless it has these very files already, and give its name."""
    stamps = [(name, str(path), modules.current(str(path))) for name, path in sorted(files.items())]
    archive = folder / f"keyfold-{fingerprint(stamps)}.tar"
    if not archive.exists():
        unfinished = archive.with_suffix(".unfinished")
        with in_scratch(folder.parent), tarfile.open(unfinished, "w", dereference=True) as tar:
            for name, path in files.items():
                tar.add(path, name, recursive=False)
        context.addArchive(str(unfinished.rename(archive)))
    return archive.name


def own_modules() -> dict[str, Path]:
    """The code that this process can import, or has, and that is no installed package's."""
    found = dict(_importable())
    for name, file in modules.own().items():
        found[modules.relative_path(name, file)] = Path(file).absolute()
    tops = {name: name.partition("/")[0].partition(".")[0] for name in found}
    left_out = modules.INSTALLED_APART | sys.stdlib_module_names
    # An editor's lock file is a link that leads nowhere.
    return {n: path for n, path in found.items() if tops[n] not in left_out and path.is_file()}


def _importable() -> Iterator[tuple[str, Path]]:
    """A function may import a module only once it runs."""
    folders = list(filter(modules.is_own, map(os.path.abspath, sys.path)))
    suffixes = tuple(set(all_suffixes()) - {".pyc"})
    for module in pkgutil.iter_modules(folders):
        spec = PathFinder.find_spec(module.name)
        if spec and spec.origin and module.name not in modules.INSTALLED_APART:
            origin = Path(spec.origin).absolute()
            top = origin.parent if module.ispkg else origin
            if str(top.parent) in folders:
                yield from (file for file in contents(top).items() if file[0].endswith(suffixes))
