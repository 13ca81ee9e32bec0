"""Sending users' functions to tasks."""

import pickle
from typing import Generic, TypeVar

from keyfold.errors import KeyfoldError, excerpt, first_line
from keyfold.pickling import dump
from keyfold.runtime.context import Context
from keyfold.udf import jobfile
from keyfold.udf.unsendable import culprit

T = TypeVar("T")


class Pickled(Generic[T]):
    """Pickled before any work starts. Each task loads its own copy, wherever it runs.

    Functions travel with what they refer to. What a job file sets up elsewhere (another module's
    settings, logging) can't, so a worker runs the file's top level once too.
    """

    def __init__(self, value: T, what: str) -> None:
        self._job_file = jobfile.loaded()
        try:
            self._data = dump(value)
        except Exception as error:
            found = culprit(value, what)
            use = f"it uses `{excerpt(found[0])}`: " if found else ""
            raise KeyfoldError(
                f"The {what} can't be sent to workers: {use}{first_line(error)}.\n"
                "Create locks, connections and open files inside the function, or in a module "
                "that it imports."
            ) from None

    def __fingerprint__(self) -> object:
        return self._job_file and self._job_file.source, pickle.loads(self._data)

    def load(self, context: Context) -> T:
        if self._job_file and self._job_file != jobfile.loaded():
            self._job_file.run(context.settings.side_files)
        value: T = pickle.loads(self._data)
        return value
