"""Files on HDFS."""

from functools import cache
from typing import Any, Self

from keyfold.storage.file_system import FileSystemPath
from keyfold.storage.remote import Url


class HdfsUrl(Url, FileSystemPath):
    def mkdir(self, private: bool = False) -> None:
        with self.requesting("write") as client:
            client.makedirs(self._address, exist_ok=True)

    def replace(self, target: Self) -> None:
        with target.requesting("write") as client:
            client.mv(self._address, target._address, overwrite=True)

    @property
    def _address(self) -> str:
        return f"/{self.path}"

    def _client(self) -> Any:
        return _connected(self.host)


@cache  # a connection serves every task of its process
def _connected(host: str) -> Any:
    from keyfold.storage.clients.hdfs import HdfsClient

    return HdfsClient(host or None)
