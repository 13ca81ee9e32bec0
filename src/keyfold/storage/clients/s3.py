"""S3, through s3fs. It finds credentials and the endpoint where the AWS tools do."""

import asyncio

from fsspec.asyn import sync
from s3fs import S3FileSystem

_COPIES_AT_ONCE = 16
_DELETIONS_AT_ONCE = 1000


class S3Client(S3FileSystem):  # type: ignore[misc]
    """Its own `copy` and `rm` would take a name with `[` or `*` in it for a glob."""

    def __init__(self) -> None:
        super().__init__(use_listings_cache=False, default_block_size=16 * 2**20)

    def copy_each(self, sources: list[str], targets: list[str]) -> None:
        async def copy_all() -> None:
            turn = asyncio.Semaphore(_COPIES_AT_ONCE)

            async def copy(source: str, target: str) -> None:
                async with turn:
                    await self._cp_file(source, target)

            await asyncio.gather(*map(copy, sources, targets))

        sync(self.loop, copy_all)

    def remove_tree(self, path: str) -> None:
        names = self.find(path)
        for start in range(0, len(names), _DELETIONS_AT_ONCE):
            sync(self.loop, self._bulk_delete, names[start : start + _DELETIONS_AT_ONCE])
