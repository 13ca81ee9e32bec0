"""Calling a job's hooks on what a task has been given."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, repeat, starmap
from operator import itemgetter
from typing import Any

from keyfold.compat.mrjob import compiled, stages
from keyfold.compat.mrjob.handover import Stretch
from keyfold.compat.mrjob.pairs import JsonGroups, as_json
from keyfold.compat.mrjob.phases import Phase, belongs_to
from keyfold.compat.mrjob.protocol import TextValueProtocol, to_text
from keyfold.compat.mrjob.step import MRStep
from keyfold.compat.text import LineBatch
from keyfold.compiler.ir import Refusal
from keyfold.compiler.source import Sources
from keyfold.errors import KeyfoldError
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf import folding
from keyfold.udf.blame import Feed, Records, failure, shown
from keyfold.udf.columnar import KEY, Pairs
from keyfold.udf.groups import regroup

_RETURNS_AT_THE_END = re.compile(rb"(?<!\r)\r+\n")


@contextmanager
def blaming(who: str, subject: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except KeyfoldError:
        raise
    except (Exception, SystemExit) as error:
        raise failure(who, error, None, subject()) from error


@dataclass(frozen=True)
class Hooks:
    phase: Phase
    step: MRStep
    read: Callable[[bytes], Any]
    sources: Sources | None
    """None if nothing is to be compiled."""
    context: Context

    def around(self, stretches: Iterable[Stretch]) -> Iterator[Stretch]:
        yield self.called(f"{self.phase.role}_init")
        yield from stretches
        yield self.called(f"{self.phase.role}_final")

    def called(self, name: str, *arguments: str) -> Stretch:
        def pairs() -> Iterator[Any]:
            yield from (self.step[name] and self.step[name](*arguments)) or ()

        subject = f"the file {shown(arguments[0])}" if arguments else f"step {self.phase.step + 1}"
        return blaming(name, lambda: subject), pairs()

    def on_lines(self, texts: Iterable[LineBatch]) -> Iterator[Stretch]:
        texts = (replace(text, data=_stripped(text.data)) for text in texts)
        if self.phase.is_sorted:
            lines = chain.from_iterable(text.lines.as_bytes() for text in texts)
            yield self._folded(stages.by_key(self.read(line) for line in lines))
        elif belongs_to(self.read, TextValueProtocol):
            yield from self._on_text(replace(text, data=_as_utf_8(text.data)) for text in texts)
        else:
            feed = self._feed(Records(text.lines.as_bytes(), text.locate) for text in texts)
            yield feed.blaming(), self._calls(self.read(line) for line in feed.records)

    def on_pairs(self, batches: Iterable[list[Any]]) -> Iterator[Stretch]:
        feed = self._feed(map(Records, batches))
        yield feed.blaming(), self._calls(feed.records)

    def on_keys(self, ranges: Iterable[KeyRange]) -> Iterator[Stretch]:
        programs = self._programs()
        for keys in ranges:
            folded = folding.reduced(keys, programs)
            yield (
                self._folded(_merged(regroup(keys, (KEY,))))
                if folded is None
                else (nullcontext(), folded)
            )

    def on_a_batch(self, batch: JsonGroups | Pairs, for_a_shuffle: bool) -> Iterator[Stretch]:
        if isinstance(batch, Pairs):
            if program := self._programs()(batch.column.dtype):
                # A shuffle sorts anyway, so the order matters only among pairs of one key.
                folded = folding.combined(program, batch) if for_a_shuffle else None
                if not (isinstance(folded, Pairs) and folded.one_for_a_key):
                    folded = folding.combined(program, batch, as_json)
                if folded is not None:
                    yield nullcontext(), folded
                    return
            pairs, batch = batch, JsonGroups()
            batch.add(pairs)
        yield self._folded(_merged(batch.in_order()))

    def _on_text(self, texts: Iterator[LineBatch]) -> Iterator[Stretch]:
        batches: Iterator[Any] = (
            Records(t.data.decode().split("\n")[:-1], t.locate) for t in texts
        )
        if self.sources is not None:
            with suppress(Refusal):
                batches = compiled.mapped(self.step["mapper"], texts, self.sources, self.context)
        for kind, alike in groupby(batches, type):
            if kind is Records:
                feed = self._feed(alike)
                yield feed.blaming(), self._calls(zip(repeat(None), feed.records))
            else:
                yield from (
                    (blaming(str(self.phase), lambda: "its input"), pairs) for pairs in alike
                )

    def _programs(self) -> folding.Programs:
        if self.sources is None:
            return lambda pair: None
        has_combiner = bool(self.step.hooks_of("combiner"))
        return compiled.folds(self.step[self.phase.role], self.sources, has_combiner)

    def _feed(self, batches: Iterable[Records]) -> Feed:
        return Feed(str(self.phase), batches)

    def _folded(self, groups: Iterable[tuple[Any, Iterator[Any]]]) -> Stretch:
        current = None

        def noted() -> Iterator[tuple[Any, Iterator[Any]]]:
            nonlocal current
            for group in groups:
                yield (current := group)

        def subject() -> str:
            return f"the key {shown(current[0])}" if current else "its input"

        return blaming(str(self.phase), subject), self._calls(noted())

    def _calls(self, arguments: Iterable[Any]) -> Iterator[Any]:
        hook = self.step[self.phase.role]
        if inspect.isgeneratorfunction(hook):
            return chain.from_iterable(starmap(hook, arguments))
        # A stray StopIteration would quietly end `starmap`.
        return chain.from_iterable(hook(key, value) or () for key, value in arguments)


def _merged(groups: Iterable[tuple[Any, Iterable[Any]]]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """mrjob compares neighbouring keys once they are decoded, so 1 and 1.0 are one."""
    for key, same in groupby(groups, itemgetter(0)):
        yield key, chain.from_iterable(map(itemgetter(1), same))


def _stripped(data: bytes) -> bytes:
    data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    return _RETURNS_AT_THE_END.sub(b"\n", data) if b"\r" in data else data


def _as_utf_8(data: bytes) -> bytes:
    """A line that isn't UTF-8 is read as Latin-1."""
    with suppress(UnicodeDecodeError):
        if data.isascii() or data.decode():
            return data
    return "\n".join(map(to_text, data.split(b"\n"))).encode()
