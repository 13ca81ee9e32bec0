"""Engines run tasks and move blocks. They know no pattern and no file format."""

from keyfold.core.engine import Engine
from keyfold.engines.inline import InlineEngine
from keyfold.engines.local import LocalEngine

ENGINES: dict[str, type[Engine]] = {"local": LocalEngine, "inline": InlineEngine}
