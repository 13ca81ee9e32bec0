"""Sending users' functions to tasks."""

from typing import Generic, TypeVar

from keyfold.errors import KeyfoldError
from keyfold.runtime import kept
from keyfold.runtime.context import Context, Copy
from keyfold.udf import jobfile, worker_cache
from keyfold.udf.unsendable import culprit
from keyfold.wording import excerpt, first_line

T = TypeVar("T")


class Pickled(Generic[T]):
    """Pickled before any work starts. Each task loads its own copy, wherever it runs.

    Only cached functions outlast a task: see `worker_cache`.

    Functions travel with what they refer to. What a job file sets up elsewhere (another module's
    settings, logging) can't, so a worker runs the file's top level once too.
    """

    def __init__(self, value: T, what: str) -> None:
        self._job_file = jobfile.loaded()
        try:
            self._data = worker_cache.dump(value)
        except Exception as error:
            found = culprit(value, what)
            use = f"it uses `{excerpt(found[0])}`: " if found else ""
            raise KeyfoldError(
                f"The {what} can't be sent to workers: {use}{first_line(error)}.\n"
                "Create locks, connections and open files inside the function, or in a module "
                "that it imports. To create one once for each worker, use functools.cache."
            ) from None

    def __fingerprint__(self) -> object:
        return self._job_file and self._job_file.source, worker_cache.load(self._data, {})

    def load(self, context: Context) -> T:
        if self._job_file and self._job_file != jobfile.loaded():
            self._job_file.run(context.settings.side_files)
        value: T = worker_cache.load(self._data, kept.of_run(context.settings.run))
        context.copies.append(Copy(self, value, context.watches_copies))
        context.after_loading()
        return value

    def loaded(self, context: Context) -> T:
        """The task's copy, for a step that is called for each batch."""
        earlier: list[T] = [copy.value for copy in context.copies if copy.shipped is self]
        return earlier[0] if earlier else self.load(context)
