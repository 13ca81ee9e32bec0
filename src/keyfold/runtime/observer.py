"""The interface through which `--explain` and the previews take part in a run."""

from typing import Any

from keyfold.runtime.stage import InputFormat, Split, Stage, Step

Selection = tuple[list[Split[Any]], Step[Any, Any]]
"""Splits to read in place of a whole scan, and a step that picks records from their batches."""


class Observer:
    """The scheduler calls it before and after it runs things. This one changes nothing."""

    def select(self, scan: InputFormat[Any]) -> Selection | None:
        """Part of the input, if not all of it is to be read."""
        return None

    def before_stage(self, stage: Stage[Any]) -> Stage[Any]:
        """The stage to run, which may have further steps that note what passes."""
        return stage

    def after_shuffle(self, stage: Stage[Any]) -> None:
        """The mappers of a stage that `before_stage` gave have ended."""
