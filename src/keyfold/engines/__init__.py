"""Engines run tasks and move blocks. They know no pattern and no file format."""

from pathlib import Path

from keyfold.engines.inline import InlineEngine
from keyfold.engines.local import LocalEngine
from keyfold.options import RunOptions
from keyfold.runtime.engine import Engine


def start(options: RunOptions, scratch: Path) -> Engine:
    if options.engine == "spark":
        from keyfold.engines.spark.engine import SparkEngine

        return SparkEngine(options, scratch)
    return (InlineEngine if options.engine == "inline" else LocalEngine)(options, scratch)
