"""HDFS, through hdfs-native, which needs no Java. It reads HADOOP_CONF_DIR as Hadoop does."""

from typing import Any

from hdfs_native.fsspec import HdfsFileSystem


class HdfsClient(HdfsFileSystem):  # type: ignore[misc]
    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """Its own parses a path as a URL, which ends a name at `#` or `?`."""
        return path

    def create(self, path: str) -> Any:
        return self.open(path, "wb")

    def create_if_absent(self, path: str) -> bool:
        try:
            self.open(path, "wb", overwrite=False).close()
        except Exception:  # which error it is depends on whether the other writer has closed it
            if self.exists(path):
                return False
            raise
        return True

    def rm_file(self, path: str) -> None:
        self.rm(path)

    def remove_tree(self, path: str) -> None:
        self.rm(path, recursive=True)
