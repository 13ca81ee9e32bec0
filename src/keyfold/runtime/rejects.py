"""All the records that a run skips: counted, capped, and kept in the `--rejects` file."""

import warnings
from collections import Counter
from contextlib import ExitStack
from typing import BinaryIO

import polars as pl

from keyfold.errors import KeyfoldWarning, RecordError, UsageError, printable, reporting_full_disk
from keyfold.formats.writers import LineWriter
from keyfold.options import BadRecordPolicy
from keyfold.runtime.context import Outcome
from keyfold.runtime.origins import Origins
from keyfold.runtime.skipped import COLUMNS, KEPT_IN
from keyfold.storage import commit, compression
from keyfold.storage.files import format_of

_EXAMPLES = 10
_OWN_START = rb'file(.)line\1reason\1record\n|\{"file":(null|"([^"\\]|\\.)*"),"line":\w+,"reason":'


class Rejects(ExitStack):
    """Its files appear when it is left without an error."""

    def __init__(self, policies: list[BadRecordPolicy], outputs: commit.Outputs | None) -> None:
        """Without `outputs`, it counts nothing: the run only looks at the data."""
        super().__init__()
        self.policies, self._outputs = policies, outputs
        self._counts = Counter[BadRecordPolicy]()
        self._files: dict[str, tuple[BinaryIO, LineWriter]] = {}
        self._untraced: dict[str, list[pl.DataFrame]] = {}
        self.examples: list[RecordError] = []
        """The first bad record of some tasks."""

    @property
    def policy(self) -> BadRecordPolicy:
        """For records that no longer belong to one input. All inputs must agree to skip."""
        skips = self.policies and all(policy.skips for policy in self.policies)
        return self.policies[0] if skips else BadRecordPolicy()

    def begin(self) -> None:
        for name in (policy.file for policy in self.policies):
            if self._outputs and name and name not in self._files:
                if format_of(name) == "parquet" or compression.by_name(name):
                    raise UsageError("--rejects writes plain JSON Lines, CSV or TSV.")
                writer = LineWriter(format_of(name).replace("text", "jsonl"))
                file = self.enter_context(self._outputs.new_report(name, "--rejects", _OWN_START))
                file.write(writer.header(COLUMNS))
                self._files[name] = file, writer

    def add(self, outcome: Outcome, origins: Origins) -> None:
        skipped = outcome.skipped
        if not (self._outputs and (first := skipped.first)):
            return
        if len(self.examples) < _EXAMPLES:
            self.examples.append(RecordError(first.problem, origins.traced(first.place)))
        self._counts += skipped.counts
        for policy in skipped.counts:
            policy.require_few(self._counts[policy], first)
        while skipped.blocks:
            for (name,), rows in skipped.blocks.pop(0).frame().group_by(KEPT_IN):
                is_untraced, rows = (
                    rows["file"].is_null() & rows["line"].is_not_null(),
                    rows[COLUMNS],
                )
                self._untraced.setdefault(name, []).append(rows.filter(is_untraced))
                line = pl.col("line") + outcome.lines_before
                self._write(name, rows.filter(~is_untraced).with_columns(line))

    def finish(self, origins: Origins) -> None:
        """Records that were rejected after a shuffle come last: each split is read again once."""
        for name, frames in self._untraced.items():
            rows = pl.concat(frames).sort("line")
            places = [(p.file, p.line, p.record) for p in origins.trace(rows["line"])]
            found = pl.DataFrame(places, rows.drop("reason").schema, orient="row")
            self._write(name, rows.with_columns(*found))

    def _write(self, name: str, rows: pl.DataFrame) -> None:
        file, writer = self._files[name]
        with reporting_full_disk(name):
            file.write(writer.rows(rows))

    def report(self) -> None:
        if count := self._counts.total():
            kept = printable(" and ".join(self._files))
            warnings.warn(
                f"Skipped {count:,} bad record{'s' * (count > 1)}"
                + (f", kept in {kept}." if kept else f". Such as: {self.examples[0]}"),
                KeyfoldWarning,
                stacklevel=1,
            )
