"""Reading JSON Lines: whole records beside the columns, and types that are checked on the way."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from keyfold.formats.jsonl import DoesNotFit, JsonReader
from keyfold.plan.nodes import Scan
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Guess, GuessChanged
from keyfold.runtime.parsing import parsing
from keyfold.runtime.scan import FileScan, FileSplit
from keyfold.runtime.stage import Flow, Frames, Step
from keyfold.types.json_types import Scalar
from keyfold.types.views import RECORD, Form, View, written

Rungs = Mapping[str, Scalar]


def lower(scan: Scan, files: FileScan, untyped: Set[str]) -> Frames:
    """`files` gives the columns. A type that no survey has settled is a guess."""
    files = _with_records(files, {view for view in scan.views if view.form == Form.RECORD})
    first, keys = {}, {}
    for name in {view.column for view in scan.views}.union(scan.read or scan.columns.names):
        reading = (own for own in files.projections if written(name) in own.paths)
        if (own := next(reading, None)) and isinstance(reader := own.reader, JsonReader):
            (key,) = own.paths[written(name)]
            is_a_guess = scan.source.is_sampled or reader.is_unsure_of(key)
            if is_a_guess and (rung := reader.rung_of(key)) is not None:
                first[name], keys[name] = rung, key
    if not first:
        return Flow(files).then(parsing(scan.views, scan.views, scan.columns, untyped, scan.floats))
    first, keys = dict(sorted(first.items())), dict(sorted(keys.items()))
    step = Step(partial(_parsed, scan, first, untyped), guesses=True)
    return Flow(_GuessingScan(**vars(files), first=first, keys=keys)).then(step)


def _with_records(files: FileScan, views: Set[View]) -> FileScan:
    """A scan that also gives each row's line, as each of these views."""
    names = sorted(view.name for view in views)
    paths = dict.fromkeys(names, (RECORD,))
    dtypes = {**files.options.dtypes, **dict.fromkeys(names, pl.String())}
    projections = [replace(own, paths=own.paths | paths) for own in files.projections]
    return replace(files, projections=projections, options=replace(files.options, dtypes=dtypes))


def _parsed(
    scan: Scan, first: Rungs, untyped: Set[str], frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    mixed = {name for name, rung in _guessed(first, context).items() if rung == Scalar.UNTYPED}
    step = parsing(scan.views, scan.views, scan.columns, untyped | mixed, scan.floats)
    return step.run(frames, context)


def _guessed(first: Rungs, context: Context) -> Rungs:
    known = {name: context.guesses.get(_slot(name), _guess(rung)) for name, rung in first.items()}
    return {name: Scalar(guess.rung) for name, guess in known.items()}


def _slot(name: str) -> tuple[str, str]:
    return "JSON field", name


def _guess(rung: Scalar) -> Guess:
    return Guess(int(rung), final=rung == Scalar.UNTYPED)


@dataclass(frozen=True)
class _GuessingScan(FileScan):
    first: Rungs = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)

    def splits(self, size: int, shared: bool) -> list[FileSplit]:
        splits = super().splits(size, shared)
        return [_GuessingSplit(**vars(own), first=self.first, keys=self.keys) for own in splits]


@dataclass
class _GuessingSplit(FileSplit):
    first: Rungs
    keys: Mapping[str, str]
    """What the records call each of those columns."""

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        rungs, used = _guessed(self.first, context), context.outcome.guesses
        used |= {_slot(name): _guess(rung) for name, rung in rungs.items()}
        dtypes = {**self.options.dtypes, **{written(n): rung.dtype for n, rung in rungs.items()}}
        by_key = {self.keys[name]: rung for name, rung in rungs.items()}
        projections = [
            replace(own, reader=own.reader.guessing(by_key))
            for own in self.projections
            if isinstance(own.reader, JsonReader)
        ]
        options = replace(self.options, dtypes=dtypes)
        try:
            yield from FileSplit(self.span, self.size, options, projections).read(context)
        except DoesNotFit as misfit:
            names = (name for name, key in self.keys.items() if key == misfit.name)
            used |= {_slot(name): _guess(misfit.rung) for name in names}
            raise GuessChanged from None
