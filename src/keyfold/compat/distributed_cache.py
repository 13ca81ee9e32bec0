"""The files that a job ships, gathered in one folder that every engine can bring to its tasks."""

import hashlib
import os
import shutil
import tarfile
import zipfile
from functools import cached_property
from pathlib import Path

from keyfold.compat.scan import without_scheme
from keyfold.errors import UsageError, cannot
from keyfold.runtime.fingerprint import fingerprint
from keyfold.runtime.side_files import contents, stamps
from keyfold.storage.names import located
from keyfold.warning import warn
from keyfold.wording import printable


class DistributedCache:
    """A file is given as `path`, or as `path#name`. It is copied, so tasks can't change it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._sources = folder, dict[str, str]()
        folder.mkdir()

    def __fingerprint__(self) -> object:
        return self._identity

    @cached_property
    def _identity(self) -> str:
        """Taken once, before any task runs. Copies are new in each run, so their content counts."""
        return fingerprint(
            [
                (name, stamps([file.resolve()]) if entry.is_symlink() else _digest(file))
                for entry in sorted(self.folder.iterdir())
                for name, file in sorted(contents(entry).items())
            ]
        )

    def add(self, given: str, unpack: bool = False, may_rename: bool = False) -> str:
        """Returns the file's name in a task's folder."""
        path, _, name = (given, "", "") if os.path.exists(given) else given.partition("#")
        source = located(without_scheme(path))
        source = located(os.path.abspath(source.local)) if source.local else source
        name = name or source.name
        if name != os.path.basename(name) or name in ("", ".", ".."):
            raise UsageError(f"In {printable(given)}, a plain name must follow the #.")
        while may_rename and self._sources.get(name, str(source)) != str(source):
            name = f"another-{name}"
        if name in self._sources:
            if self._sources[name] != str(source):
                raise UsageError(f"Two shipped files are named {printable(name)}. Use PATH#NAME.")
            return name
        self._sources[name], target = str(source), self.folder / name
        try:
            if source.local and source.is_dir():
                shutil.copytree(source.local, target)
            else:
                with source.open("rb") as original, target.open("wb") as copy:
                    shutil.copyfileobj(original, copy)
                if unpack:
                    _unpack(target)
        except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise cannot("ship", path, error) from None
        return name

    def link(self, word: str) -> None:
        """Hadoop's local runner finds a command's files without their being shipped."""
        top, *rest = Path(word).parts or ("",)
        is_within = not os.path.isabs(word) and ".." not in (top, *rest)
        if is_within and os.path.isfile(word) and not os.path.lexists(self.folder / top):
            warn(
                f"{printable(word)} isn't shipped. Tasks get it, but no other file from here. "
                "Name all that they need in -files."
            )
            (self.folder / top).symlink_to(os.path.abspath(top))


def _digest(file: Path) -> bytes | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _unpack(target: Path) -> None:
    """`zipfile`, and `tarfile` with its filter, keep every member inside the folder."""
    archive = target.rename(target.with_name(os.urandom(8).hex()))
    target.mkdir()
    if tarfile.is_tarfile(archive):
        if not hasattr(tarfile, "data_filter"):
            raise tarfile.TarError("a tar archive needs Python 3.11.4 or later. Use a zip file")
        with tarfile.open(archive) as tar:
            tar.extractall(target, filter="data")
    else:
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(target)
    archive.unlink()
