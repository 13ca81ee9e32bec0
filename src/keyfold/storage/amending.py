"""Changing a folder of output in place, where one file, its manifest, says which others count."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from keyfold.errors import KeyfoldError, cannot, reporting_full_disk
from keyfold.storage.commit import JobCommitter, StagingFolder, own_files, success_marker
from keyfold.storage.location import SUCCESS_MARKER, Location


class Amendment:
    """New files come first, then the manifest, and only then do the old files go.

    So after a kill at any point, the folder is as one of the two manifests has it. All the while
    `_SUCCESS` lists every file that may be there, so that a later commit can clear them away.
    """

    def __init__(self, folder: Location, staging: Location, manifest: str) -> None:
        self._folder, self._staging, self._manifest = folder, staging, manifest
        self._stamp = (folder / manifest).stamp()
        self.committer = JobCommitter(StagingFolder(staging), {})

    def commit(self, files: Collection[str], earlier: Collection[str]) -> None:
        """It takes the files that the new manifest names, and those that the earlier one did."""
        if (self._folder / self._manifest).stamp() != self._stamp:
            # On some network file systems, a lock holds only for one machine.
            raise cannot("write", self._folder, "another job changed it meanwhile", "Try again.")
        new, wanted = self.committer.accepted, {*files, self._manifest}
        listed = own_files(self._folder).intersection(self._folder.files())
        unwanted = listed.union(earlier) - wanted - {SUCCESS_MARKER}
        self._mark(wanted | unwanted)
        self._staging.publish({new[n]: self._folder / n for n in new if n != self._manifest})
        self._staging.publish({new[self._manifest]: self._folder / self._manifest})
        if unwanted:
            with suppress(OSError, KeyfoldError):  # the change is made, and the next will try again
                for name in unwanted:
                    (self._folder / name).unlink()
                self._mark(wanted)

    def _mark(self, files: Collection[str]) -> None:
        with self.committer.staging.attempt() as (attempt, file):
            file.write(success_marker(files))
        self._staging.publish({attempt: self._folder / SUCCESS_MARKER})


@contextmanager
def amending(folder: Location, manifest: str) -> Iterator[Amendment]:
    """Nothing changes unless it is committed. Meanwhile, another writer is refused."""
    with folder.locked(), reporting_full_disk(str(folder)):
        try:
            (target := folder.resolve()).try_writing(is_folder=True)
            staging = target.new_staging_folder(is_folder=True)
        except OSError as error:
            raise cannot("write", folder, error) from None
        try:
            yield Amendment(target, staging, manifest)
        finally:
            with suppress(KeyfoldError):
                staging.remove_tree()
