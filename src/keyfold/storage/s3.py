"""Objects on S3, which has no real folders, and can't rename."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Self

from keyfold.errors import KeyfoldError, cannot
from keyfold.storage.location import PENDING_MARKER, STAGING_PREFIX, SUCCESS_MARKER, WHOLE, Stamp
from keyfold.storage.remote import Url
from keyfold.storage.s3_limits import ObjectTooLarge
from keyfold.wording import printable

_LONGEST_KEY = 1024
_DELETIONS_AT_ONCE = 16


class S3Url(Url):
    def iterdir(self) -> list[Self]:
        """Some tools mark a folder with an empty object of its name, which is then no file."""
        entries = super().iterdir()
        folders = {entry.path for entry in entries if entry.is_dir()}
        return [e for e in entries if e.path not in folders or e.is_dir() or e._info()["size"]]

    def listed_deeply(self) -> Self:
        if "entries" in (self._listed or {}):
            return self
        top = self._address.rstrip("/")
        with self.requesting("list") as client:
            found = client.find(top, detail=True)
        entries: dict[str, list[dict[str, Any]]] = {top: []}
        for key, info in found.items():
            if key.startswith(f"{top}/") and not key.endswith("/"):
                while (name := info["name"].rpartition("/")[0]) not in entries:
                    entries[name] = [info]
                    info = {"name": name, "type": "directory", "entries": entries[name]}
                entries[name].append(info)
        return self._at(self.path, {"type": "directory", "entries": entries[top]})

    def _open_as(self, stamp: Stamp) -> Any:
        """Each request names the version, so none is needed to check it."""
        if not stamp[1]:
            return super()._open_as(stamp)
        with self.requesting("read") as client:
            return client.open_version(self._address, *stamp)

    def _type(self) -> str | None:
        info = self._info()
        may_be_a_marker = info.get("type") == "file" and not (info["size"] or self._listed)
        return "directory" if may_be_a_marker and self.iterdir() else info.get("type")

    def as_folder(self) -> Self:
        """An object may have the name of a folder beside it."""
        is_both = self.is_file() and self.iterdir()
        return self._at(self.path, {"type": "directory"}) if is_both else self

    def files(self) -> Iterator[str]:
        """From one listing, since a partitioned output may have thousands of folders."""
        start = f"{self._address.rstrip('/')}/"
        with self.requesting("list") as client:
            found = client.find(self._address, detail=True).items()
        sizes = {key[len(start) :]: info["size"] for key, info in found if key.startswith(start)}
        folders = {name[: slash.start()] for name in sizes for slash in re.finditer("/", name)}
        for name, size in sizes.items():
            marks_a_folder = name[-1:] in "/" or (name in folders and not size)
            if not (marks_a_folder or any((self / n)._is_disposable() for n in name.split("/"))):
                yield name

    def require_committed(self) -> None:
        if (self / PENDING_MARKER).is_file():
            raise self._incomplete()

    def committed_entries(self) -> list[Self]:
        """The listing itself must show that no commit is under way: one could end right after."""
        if self / PENDING_MARKER in (entries := self.iterdir()):
            raise self._incomplete()
        return entries

    def _incomplete(self) -> KeyfoldError:
        return KeyfoldError(
            f"{printable(str(self))} is incomplete: a job is putting its output there, or died "
            f"while it did.\nWait for {SUCCESS_MARKER}, or run that job again with --overwrite."
        )

    def try_writing(self, is_folder: bool) -> None:
        """A commit reads what it copies, so that must be allowed too."""
        trial = self.new_staging_folder(is_folder) / os.urandom(8).hex()
        for key in self, trial:
            key._require_short()
        with self.requesting("write") as client:
            client.pipe_file(trial._address, b"")
            try:
                client.info(trial._address)
            finally:
                with suppress(OSError):  # one file can be written without the right to delete
                    client.rm_file(trial._address)

    def new_staging_folder(self, is_folder: bool) -> Self:
        return (self if is_folder else self.parent) / (STAGING_PREFIX + os.urandom(8).hex())

    def _require_short(self) -> None:
        if len(self.path.encode()) > _LONGEST_KEY:
            raise cannot("write", self, f"S3's limit is {_LONGEST_KEY:,} bytes")

    @contextmanager
    def staged(self, accepted: Mapping[str, str], is_folder: bool) -> Iterator[Self]:
        """An object appears at once, but a folder of them doesn't.

        While it changes, `_SUCCESS` is absent and `_PENDING` is there. That lists the old files and
        the new, so that a later commit may clear them away, and the attempt behind each new one.
        """
        staging = self.new_staging_folder(is_folder)
        is_the_only_copy = False
        try:
            yield staging
            if WHOLE in accepted:
                staging.publish({accepted[WHOLE]: self})
                return
            for name in accepted:  # which the store would refuse in the middle of the commit
                (self / name)._require_short()
            old = set(self.files()) - {PENDING_MARKER}
            marker = json.loads((staging / accepted[SUCCESS_MARKER]).read_bytes() or "{}")
            copies = {name: f"{staging.name}/{attempt}" for name, attempt in accepted.items()}
            pending = marker | {"files": sorted(old.union(accepted)), "copies": copies}
            (self / PENDING_MARKER).write_bytes(json.dumps(pending).encode())
            is_the_only_copy = True
            if SUCCESS_MARKER in old:
                (self / SUCCESS_MARKER).unlink()
            with ThreadPoolExecutor(_DELETIONS_AT_ONCE) as threads:
                list(threads.map(lambda name: (self / name).unlink(), old.difference(accepted)))
            staging.publish({a: self / n for n, a in accepted.items() if n != SUCCESS_MARKER})
            staging.publish({accepted[SUCCESS_MARKER]: self / SUCCESS_MARKER})
            (self / PENDING_MARKER).unlink()
            is_the_only_copy = False
        finally:
            if not is_the_only_copy:
                with suppress(KeyfoldError):
                    staging.remove_tree()

    def write_bytes(self, data: bytes) -> None:
        with self.open("wb") as file:
            file.write(data)

    def publish(self, targets: Mapping[str, Self]) -> None:
        """Have the store copy some of this folder's attempts, many at a time."""
        sources = [(self / name)._address for name in targets]
        with self.requesting("copy from") as client:
            client.copy_each(sources, [target._address for target in targets.values()])

    def _is_disposable(self) -> bool:
        """An unfinished commit leaves its staging folder inside the output."""
        return super()._is_disposable() or self.name.startswith(STAGING_PREFIX)

    @property
    def _address(self) -> str:
        return f"{self.host}/{self.path}"

    def _client(self) -> Any:
        return _connected()

    def _reason(self, error: BaseException) -> str:
        """What a server or an HTTP library says may quote a key, a token or a signed header."""
        cause = error.__cause__ or error
        response = getattr(cause, "response", None)
        code = response.get("Error", {}).get("Code", "") if isinstance(response, dict) else ""
        if isinstance(error, ObjectTooLarge):
            return str(error)
        if code == "NoSuchBucket":
            return "its bucket doesn't exist"
        if isinstance(error, FileNotFoundError):
            return "it doesn't exist, or its bucket doesn't"
        if isinstance(error, PermissionError):
            return "access is denied. Check the credentials, and what they may do"
        if code in ("412", "PreconditionFailed") or type(error).__name__ == "FileExpired":
            return "it changed while it was being read"
        if "Credential" in type(cause).__name__:
            return "no usable credentials were found in the environment or in ~/.aws"
        if "Connect" in type(cause).__name__:
            return "the server doesn't answer. Check the network and AWS_ENDPOINT_URL"
        return f"the request failed with {code if code.isalnum() else type(cause).__name__}"


@cache  # a connection serves every task of its process
def _connected() -> Any:
    from keyfold.storage.clients.s3 import S3Client

    return S3Client()
