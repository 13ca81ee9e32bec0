"""Updating an index of version 1.

It recorded neither `--id` nor `--text`, so only its ids can tell what they were.
"""

from dataclasses import replace

import polars as pl

from keyfold.errors import UsageError
from keyfold.search.layout import DocumentSource, Manifest
from keyfold.search.store import IndexFiles
from keyfold.warning import warn


def with_last_row(store: IndexFiles) -> Manifest:
    """Ids that count from 1 are taken for row numbers."""
    index = store.manifest
    numbers = pl.int_range(index.documents, dtype=pl.UInt32, eager=True)
    are_rows = index.integer_ids and (store.documents(numbers, "id") == numbers + 1).all()
    return replace(index, last_row=index.documents if are_rows else None)


def require_known_ids(source: DocumentSource, index: Manifest, name: str) -> None:
    if not source.text and index.integer_ids and index.documents:
        raise UsageError(f"{name} was built from a table, so name the columns with --text.")
    if source.id or not source.text:
        return
    if index.last_row is None:
        raise UsageError(
            f"The ids of {name} aren't row numbers, so name their column with --id. "
            "The keyfold that built it didn't record that."
        )
    if not index.source:
        warn(
            f"The ids of {name} look like row numbers, so the new rows are numbered from "
            f"{index.last_row + 1:,}. If they came from a column, delete those, and give --id."
        )
