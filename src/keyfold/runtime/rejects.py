"""All the records that a run skips: counted, capped, and kept in the `--rejects` file."""

import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from typing import BinaryIO

import polars as pl

from keyfold.errors import RecordError, UsageError, reporting_full_disk
from keyfold.formats.writers import LineWriter
from keyfold.options import BadRecordPolicy
from keyfold.runtime.context import Outcome
from keyfold.runtime.origins import Origins
from keyfold.runtime.skipped import COLUMNS, KEPT_IN, row_of
from keyfold.storage import commit, compression
from keyfold.storage.formats import format_of
from keyfold.storage.names import located
from keyfold.storage.output_formats import is_binary
from keyfold.warning import warn
from keyfold.wording import counted, printable

_EXAMPLES = 10
_OWN_START = rb'file(.)line\1reason\1record\n|\{"file":(null|"([^"\\]|\\.)*"),"line":\w+,"reason":'


class Rejects(ExitStack):
    """Its files appear when it is left without an error."""

    def __init__(self, policies: list[BadRecordPolicy], outputs: commit.Outputs | None) -> None:
        """Without `outputs`, it counts nothing: the run only looks at the data."""
        super().__init__()
        self.policies, self._outputs = policies, outputs
        self._resumed: set[str | None] = set()
        self._counts = Counter[BadRecordPolicy]()
        self._files: dict[str, tuple[BinaryIO, LineWriter]] = {}
        self._by_origin: dict[int, tuple[BadRecordPolicy, str]] = {}
        self.examples: list[RecordError] = []
        """The first bad record of some tasks."""

    @property
    def policy(self) -> BadRecordPolicy:
        """For records that no longer belong to one input. All inputs must agree to skip."""
        skips = self.policies and all(policy.skips for policy in self.policies)
        return self.policies[0] if skips else BadRecordPolicy()

    def resume(self, policies: Iterable[BadRecordPolicy]) -> None:
        """For the inputs of a cache. Their files keep what the run that filled it has skipped."""
        new = [policy for policy in dict.fromkeys(policies) if policy not in self.policies]
        self.policies += new
        self._resumed.update(policy.file for policy in new)

    def begin(self) -> None:
        for name in (policy.file for policy in self.policies):
            if self._outputs and name and name not in self._files:
                if is_binary(name) or compression.by_name(name):
                    raise UsageError("--rejects writes plain JSON Lines, CSV or TSV.")
                writer = LineWriter(format_of(name).replace("text", "jsonl"))
                file = self.enter_context(self._outputs.new_report(name, "--rejects", _OWN_START))
                if name in self._resumed and (old := located(name)).is_file():
                    with old.open("rb") as earlier:
                        shutil.copyfileobj(earlier, file)
                else:
                    file.write(writer.header(COLUMNS))
                self._files[name] = file, writer

    def add(self, outcome: Outcome, origins: Origins) -> None:
        skipped = outcome.skipped
        if not (self._outputs and (first := skipped.first)):
            return
        if len(self.examples) < _EXAMPLES:
            self.examples.append(RecordError(first.problem, origins.traced(first.place)))
        new = {n: why for n, why in skipped.by_origin.items() if n not in self._by_origin}
        self._by_origin |= new
        counts = skipped.counts + Counter(policy for policy, _ in new.values())
        self._counts += counts
        for policy in counts:
            policy.require_few(self._counts[policy], first)
        while skipped.blocks:
            for (name,), rows in skipped.blocks.pop(0).frame().group_by(KEPT_IN):
                self._write(name, rows.with_columns(pl.col("line") + outcome.lines_before))

    @property
    def count(self) -> int:
        return self._counts.total()

    def finish(self, origins: Origins) -> None:
        """Records that must be traced come last, so that each split is read again only once."""
        for name in self._files:
            kept = sorted(n for n, (policy, _) in self._by_origin.items() if policy.file == name)
            reasons = (self._by_origin[number][1] for number in kept)
            rows = list(map(row_of, origins.trace(kept), reasons))
            self._write(name, pl.DataFrame(rows, COLUMNS, orient="row", infer_schema_length=None))

    def _write(self, name: str, rows: pl.DataFrame) -> None:
        file, writer = self._files[name]
        with reporting_full_disk(name):
            file.write(writer.rows(rows[COLUMNS]))

    def report(self) -> None:
        if count := self.count:
            kept = printable(" and ".join(self._files))
            warn(
                f"Skipped {counted(count, 'bad record')}"
                + (f", kept in {kept}." if kept else f". Such as: {self.examples[0]}")
            )
