"""What each operator, built-in and method does to symbols. Importing a module enters its own."""

from keyfold.compiler.operations import (  # noqa: F401
    containers,
    formatting,
    json_fields,
    logic,
    numbers,
    patterns,
    text,
)
from keyfold.compiler.operations.table import apply, is_known, is_known_attribute

__all__ = ["apply", "is_known", "is_known_attribute"]
