"""The last step of a commit, which makes accepted attempts the output."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from keyfold.errors import KeyfoldError
from keyfold.storage.listing import PENDING_MARKER, STAGING_PREFIX, SUCCESS_MARKER
from keyfold.storage.remote import Url

WHOLE = ""
"""The name of the one file of an output that is no folder."""

P = TypeVar("P", Path, Url)


def publisher_for(
    target: Path | Url, staging: str, is_folder: bool
) -> "_Renaming[Path] | _Renaming[Url] | _Copying":
    if isinstance(target, Path):
        return _Renaming(target, staging)
    if target.is_object:
        return _Copying(target, (target if is_folder else target.parent) / staging)
    return _Renaming(target, staging)


class _Renaming(Generic[P]):
    """A rename is atomic only within one file system, so the work is done beside the target."""

    def __init__(self, target: P, staging: str) -> None:
        beside = target.parent
        while not beside.exists():
            beside = beside.parent
        self._target: P = target
        self.staging: P = beside / staging
        if isinstance(self.staging, Path):
            self.staging.mkdir(mode=0o700)
        else:
            self.staging.mkdir()

    def publish(self, accepted: Mapping[str, str]) -> None:
        target, new = self._target, self.staging / accepted.get(WHOLE, "new")
        if WHOLE not in accepted:
            for folder in {(new / name).parent for name in accepted}:
                folder.mkdir(parents=True, exist_ok=True)
            for name, attempt in accepted.items():
                (self.staging / attempt).replace(new / name)
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(target, Path) and target.exists():
            shutil.copymode(target, new)
        if target.is_dir():
            target.replace(self.staging / "old")
        new.replace(target)

    def clean_up(self) -> None:
        if (old := self.staging / "old").exists() and not self._target.exists():
            old.replace(self._target)
        if isinstance(self.staging, Path):
            shutil.rmtree(self.staging, ignore_errors=True)
        else:
            self.staging.remove_tree()


class _Copying:
    """An object appears at once, but a folder of them doesn't.

    While it changes, `_SUCCESS` is absent and `_PENDING` is there. That lists the old files and the
    new, so that a later commit may clear them away, and says which attempts the new ones are.
    """

    def __init__(self, target: Url, staging: Url) -> None:
        self._target, self.staging, self._is_the_only_copy = target, staging, False

    def publish(self, accepted: Mapping[str, str]) -> None:
        target, staging = self._target, self.staging
        if WHOLE in accepted:
            staging.copy_out({accepted[WHOLE]: target})
            return
        old = set(files_in(target)) - {PENDING_MARKER}
        marker = json.loads((staging / accepted[SUCCESS_MARKER]).read_bytes() or "{}")
        copies = {name: f"{staging.name}/{attempt}" for name, attempt in accepted.items()}
        pending = marker | {"files": sorted(old.union(accepted)), "copies": copies}
        (target / PENDING_MARKER).write_bytes(json.dumps(pending).encode())
        self._is_the_only_copy = True
        for name in sorted(old, key=lambda name: name != SUCCESS_MARKER):
            if name == SUCCESS_MARKER or name not in accepted:
                (target / name).unlink()
        staging.copy_out({a: target / n for n, a in accepted.items() if n != SUCCESS_MARKER})
        staging.copy_out({accepted[SUCCESS_MARKER]: target / SUCCESS_MARKER})
        (target / PENDING_MARKER).unlink()
        self._is_the_only_copy = False

    def clean_up(self) -> None:
        if not self._is_the_only_copy:
            with suppress(KeyfoldError):
                self.staging.remove_tree()


def files_in(folder: Path | Url) -> Iterator[str]:
    """Their names within it, without what a desktop or an unfinished commit leaves behind."""
    for entry in folder.iterdir():
        is_object = isinstance(entry, Url) and entry.is_object
        if entry.name == ".DS_Store" or (is_object and entry.name.startswith(STAGING_PREFIX)):
            continue
        if entry.is_dir() and not (isinstance(entry, Path) and entry.is_symlink()):
            yield from (f"{entry.name}/{name}" for name in files_in(entry))
        else:
            yield entry.name
