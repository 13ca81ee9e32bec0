"""What each operator, built-in and method does to symbols. Importing a module enters its own."""

from keyfold.compiler.operations import (  # noqa: F401
    by_python,
    containers,
    csv_rows,
    dates,
    dicts,
    formatting,
    json_fields,
    logic,
    numbers,
    objects,
    patterns,
    sequences,
    summaries,
    text,
)
from keyfold.compiler.operations.objects import make_named
from keyfold.compiler.operations.table import apply, is_known, is_known_attribute

__all__ = ["apply", "is_known", "is_known_attribute", "make_named"]
