"""Files for executors: side files, the copy of a pipe, and the job's own modules."""

import os
import pkgutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder, all_suffixes
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from keyfold.errors import in_scratch
from keyfold.runtime import modules
from keyfold.runtime.fingerprint import fingerprint
from keyfold.runtime.side_files import contents

_folders: WeakKeyDictionary[Any, tempfile.TemporaryDirectory[str]] = WeakKeyDictionary()
"""An executor that joins later fetches every archive, so they last as long as Spark does."""


def ship(context: Any, files: Mapping[str, Path]) -> str:
    """Gives the name under which `SparkFiles` has a folder with these files."""
    if context not in _folders:
        _folders[context] = tempfile.TemporaryDirectory(prefix="_keyfold-")
    stamps = [(name, str(path), modules.current(str(path))) for name, path in sorted(files.items())]
    archive = Path(_folders[context].name, f"keyfold-{fingerprint(stamps)}.tar")
    if not archive.exists():
        unfinished = archive.with_suffix(".unfinished")
        with (
            in_scratch(archive.parent.parent),
            tarfile.open(unfinished, "w", dereference=True) as tar,
        ):
            for name, path in files.items():
                tar.add(path, name, recursive=False)
        context.addArchive(str(unfinished.rename(archive)))
    return archive.name


def own_modules() -> dict[str, Path]:
    """The code that this process can import, or has, and that is no installed package's."""
    found = dict((*_importable(), *_imported()))
    tops = {name: name.partition("/")[0].partition(".")[0] for name in found}
    left_out = modules.INSTALLED_APART | sys.stdlib_module_names
    # An editor's lock file is a link that leads nowhere.
    return {n: path for n, path in found.items() if tops[n] not in left_out and path.is_file()}


def _importable() -> Iterator[tuple[str, Path]]:
    """A function may import a module only once it runs."""
    folders = [
        os.path.abspath(entry) for entry in sys.path if modules.is_own(os.path.abspath(entry))
    ]
    for module in pkgutil.iter_modules(folders):
        spec = PathFinder.find_spec(module.name)
        if spec and spec.origin and module.name not in modules.INSTALLED_APART:
            top = (
                Path(spec.origin).absolute().parent
                if module.ispkg
                else Path(spec.origin).absolute()
            )
            if str(top.parent) in folders:
                files = contents(top).items()
                yield from (
                    f for f in files if f[0].endswith(tuple(set(all_suffixes()) - {".pyc"}))
                )


def _imported() -> Iterator[tuple[str, Path]]:
    for name, file in modules.own().items():
        yield modules.relative_path(name, file), Path(file).absolute()
