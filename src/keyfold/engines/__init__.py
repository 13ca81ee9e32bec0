"""Engines run tasks and move blocks. They know no pattern and no file format."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `processes` is imported before Polars is
    from keyfold.options import RunOptions
    from keyfold.runtime.engine import Engine


def start(options: RunOptions, scratch: Path) -> Engine:
    from keyfold.engines.inline import InlineEngine
    from keyfold.engines.local import LocalEngine

    if options.engine == "spark":
        from keyfold.engines.spark.engine import SparkEngine

        return SparkEngine(options, scratch)
    return (InlineEngine if options.engine == "inline" else LocalEngine)(options, scratch)
