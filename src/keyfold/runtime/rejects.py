"""All the records that a run skips: counted, capped, and kept in the `--rejects` file."""

import warnings
from collections import Counter
from contextlib import ExitStack
from typing import BinaryIO

import polars as pl

from keyfold.errors import KeyfoldWarning, RecordError, UsageError, needing_room, printable
from keyfold.formats.writers import LineWriter
from keyfold.runtime.skipped import COLUMNS, Policy
from keyfold.runtime.task import Outcome
from keyfold.storage import commit, compression
from keyfold.storage.files import format_of

_EXAMPLES = 10
_OWN_START = rb'file(.)line\1reason\1record\n|\{"file":(null|"([^"\\]|\\.)*"),"line":\w+,"reason":'


class Rejects(ExitStack):
    """Its files appear when it is left without an error."""

    def __init__(self) -> None:
        super().__init__()
        self._policies: list[Policy] = []
        self._counts = Counter[Policy]()
        self._files: dict[str, tuple[BinaryIO, LineWriter]] = {}
        self.examples: list[RecordError] = []
        """The first bad record of some tasks."""

    def admit(self, policy: Policy) -> Policy:
        self._policies.append(policy)
        return policy

    @property
    def policy(self) -> Policy:
        """For records that no longer belong to one input. All inputs must agree to skip."""
        skips = self._policies and all(policy.skips for policy in self._policies)
        return self._policies[0] if skips else Policy()

    def begin(self) -> None:
        for name in (policy.file for policy in self._policies):
            if name and name not in self._files:
                if format_of(name) == "parquet" or compression.by_name(name):
                    raise UsageError("--rejects writes plain JSON Lines, CSV or TSV.")
                writer = LineWriter(format_of(name).replace("text", "jsonl"))
                file = self.enter_context(commit.new_report(name, "--rejects", _OWN_START))
                file.write(writer.header(COLUMNS))
                self._files[name] = file, writer

    def add(self, outcome: Outcome) -> None:
        skipped = outcome.skipped
        if not skipped.first:
            return
        if len(self.examples) < _EXAMPLES:
            self.examples.append(RecordError(skipped.first.problem, skipped.first.place))
        self._counts[skipped.policy] += skipped.count
        skipped.policy.require_few(self._counts[skipped.policy], skipped.first)
        while name := skipped.blocks and skipped.policy.file:
            file, writer = self._files[name]
            frame = (
                skipped.blocks.pop(0).frame().with_columns(pl.col("line") + outcome.lines_before)
            )
            with needing_room(name):
                file.write(writer.rows(frame))

    def report(self) -> None:
        if count := self._counts.total():
            kept = printable(" and ".join(self._files))
            warnings.warn(
                f"Skipped {count:,} bad record{'s' * (count > 1)}"
                + (f", kept in {kept}." if kept else f". Such as: {self.examples[0]}"),
                KeyfoldWarning,
                stacklevel=1,
            )


class Forgotten(Rejects):
    """For a run that writes nothing."""

    def begin(self) -> None:
        pass

    def add(self, outcome: Outcome) -> None:
        pass
