"""Sending users' functions to tasks."""

import pickle
from typing import Generic, TypeVar

from keyfold.errors import KeyfoldError, first_line
from keyfold.pickling import dump

T = TypeVar("T")


class Shipped(Generic[T]):
    """Pickled before any work starts. Each task loads its own copy, wherever it runs."""

    def __init__(self, value: T, what: str) -> None:
        try:
            self._data = dump(value)
        except Exception as error:
            raise KeyfoldError(
                f"The {what} can't be sent to workers: {first_line(error)}.\n"
                "Create locks, connections and open files inside the function, or in a module "
                "that it imports."
            ) from None

    def load(self) -> T:
        value: T = pickle.loads(self._data)
        return value
