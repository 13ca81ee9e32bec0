"""S3, through s3fs. It finds credentials and the endpoint where the AWS tools do."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from fsspec.asyn import sync
from s3fs import S3File, S3FileSystem

from keyfold.storage.s3_limits import CopiedPart, Limits, segment_name

T = TypeVar("T")

_COPIES_AT_ONCE, _PARTS_AT_ONCE = 16, 8
_KEYS_PER_DELETE = 1000


class S3Client(S3FileSystem):  # type: ignore[misc]
    """Its own `copy` and `rm` would take a name with `[` or `*` in it for a glob. Its own parts
    have fixed sizes, which end an upload at 156 GB and a copy at 488."""

    limits = Limits()

    def __init__(self) -> None:
        super().__init__(use_listings_cache=False)

    def open_version(self, path: str, size: int, tag: str) -> S3File:
        return _ListedFile(self, {"name": path, "size": size, "ETag": tag, "type": "file"})

    def create(self, path: str) -> "_Upload":
        return _Upload(self, path)

    def create_if_absent(self, path: str) -> bool:
        """Some stores ignore the condition of a write, so it looks first."""
        with suppress(FileExistsError):
            if not self.isfile(path):
                self.pipe_file(path, b"locked\n", mode="create")
                return True
        return False

    def copy_each(self, sources: list[str], targets: list[str]) -> None:
        copies = (partial(self._copy_segments, *own) for own in zip(sources, targets, strict=True))
        sync(self.loop, _each, copies, _COPIES_AT_ONCE)

    async def _copy_segments(self, source: str, target: str) -> None:
        sizes = [await self._size(source)]
        while sizes[-1] == self.limits.segment:
            sizes.append(await self._size(segment_name(source, len(sizes))))
        if len(sizes) == 1 and sizes[0] <= self.limits.least_copied_part:
            await self._copy_basic(source, target)
            return
        parts, upload = self.limits.copied_parts(sizes), _named(target)
        upload["UploadId"] = (await self._call_s3("create_multipart_upload", **upload))["UploadId"]

        async def copy(number: int, part: CopiedPart) -> dict[str, Any]:
            answer = await self._call_s3(
                "upload_part_copy",
                PartNumber=number,
                CopySource=_named(segment_name(source, part.segment)),
                CopySourceRange=f"bytes={part.start}-{part.stop - 1}",
                **upload,
            )
            return {"PartNumber": number, "ETag": answer["CopyPartResult"]["ETag"]}

        try:
            done = await _each((partial(copy, *own) for own in enumerate(parts, 1)), _PARTS_AT_ONCE)
            await self._call_s3(
                "complete_multipart_upload", MultipartUpload={"Parts": done}, **upload
            )
        except Exception:
            with suppress(Exception):  # the store would keep its parts, and charge for them
                await self._call_s3("abort_multipart_upload", **upload)
            raise

    def remove_tree(self, path: str) -> None:
        names = self.find(path)
        for start in range(0, len(names), _KEYS_PER_DELETE):
            sync(self.loop, self._bulk_delete, names[start : start + _KEYS_PER_DELETE])


class _ListedFile(S3File):  # type: ignore[misc]
    """s3fs would ask the store for the size and the ETag, and then reads only that version."""

    def __init__(self, client: S3Client, listed: dict[str, Any]) -> None:
        self._listed = listed
        super().__init__(client, listed["name"], cache_type="none")

    @property
    def details(self) -> dict[str, Any]:
        return self._listed


class _Upload:
    """Its last segment is never full, though it may be empty. So the commit notices a lost one."""

    def __init__(self, client: S3Client, path: str) -> None:
        self._client, self._path, self._size = client, path, 0
        self._file = self._next_segment()

    def write(self, data: bytes) -> None:
        limits = self._client.limits
        limits.require_allowed(self._size + len(data))
        for start in range(0, len(data), limits.uploaded_part):
            piece = data[start : start + limits.uploaded_part]
            while piece:
                count = self._file.write(piece[: limits.segment - self._size % limits.segment])
                self._size, piece = self._size + count, piece[count:]
                if not self._size % limits.segment:
                    self._file.close()
                    self._file = self._next_segment()

    def close(self) -> None:
        self._file.close()

    def _next_segment(self) -> Any:
        limits = self._client.limits
        name = segment_name(self._path, self._size // limits.segment)
        return self._client.open(name, "wb", block_size=limits.uploaded_part)


def _named(path: str) -> dict[str, str]:
    bucket, _, key = path.partition("/")
    return {"Bucket": bucket, "Key": key}


async def _each(calls: Iterable[Callable[[], Awaitable[T]]], at_once: int) -> list[T]:
    """Once one has failed no other starts, and none is still under way when it raises."""
    turn, failures = asyncio.Semaphore(at_once), list[Exception]()

    async def in_turn(call: Callable[[], Awaitable[T]]) -> list[T]:
        async with turn:
            try:
                return [] if failures else [await call()]
            except Exception as error:
                failures.append(error)
                return []

    results = await asyncio.gather(*map(in_turn, calls))
    if failures:
        raise failures[0]
    return [result for own in results for result in own]
