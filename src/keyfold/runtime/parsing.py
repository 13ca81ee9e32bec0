"""The step that makes the views of columns, guessing and checking their types as it goes."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NoReturn

import polars as pl

from keyfold.errors import BadRecord, Place, RecordError
from keyfold.formats.reader import Reject
from keyfold.runtime import evidence, origins
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Guess, GuessChanged
from keyfold.runtime.stage import Step
from keyfold.types import dates, numerals
from keyfold.types.columns import Columns, Parsing
from keyfold.types.dates import Dates
from keyfold.types.far_dates import finite, without_zone
from keyfold.types.kinds import MISSING_WORDS, Cells, Code, Integer, Real, Text
from keyfold.types.ladders import INFERRED, KEYS, WIDE_INTEGERS, Ladder, ladder
from keyfold.types.nulls import without_numbers
from keyfold.types.numerals import Notation
from keyfold.types.objects import OBJECTS, as_plain_text, as_text, python_values
from keyfold.types.views import NUMERIC, ROW, Form, View, frame_of, keep, written
from keyfold.warning import warn
from keyfold.wording import excerpt

_NONE, _SOME = Guess(0, final=False), Guess(1, final=True)


def parsing(
    wanted: Iterable[View] | Mapping[View, View],
    kept: Set[View],
    columns: Columns,
    untyped: Set[str] = frozenset(),
    numbers: Set[str] = frozenset(),
    again: Set[View] = frozenset(),
) -> Step[pl.DataFrame, pl.DataFrame]:
    """A step that makes the `wanted` views and leaves `kept`.

    Each is made from its column as written, or from the view that `wanted` maps it to. `untyped`
    columns hold text that may be of another type, as in CSV. The scan may have parsed `numbers`.
    The frames already hold the views `again`, which change only if a row is skipped.
    """
    # Those that may reject a row come first, so that such a row has no say in the others' types.
    new = sorted(view for view in wanted if view.form not in (Form.WRITTEN, Form.RECORD))
    new.sort(key=lambda view: Text() in ladder_of(view, columns.parsing_of(view.column)))
    settings = {view.column: columns.parsing_of(view.column) for view in new}
    guesses = any(view.form not in (Form.TEXT, Form.ORIGIN) for view in new)
    given = wanted if isinstance(wanted, Mapping) else {}
    sources = {view: given[view].name if given else written(view.column) for view in new}
    return Step(
        _Conversion(sources, kept, settings, untyped, numbers, again, bool(given)).run,
        guesses=guesses,
    )


def ladder_of(view: View, settings: Parsing) -> Ladder:
    return ladder(view.form, settings.type, settings.date_format)


def raised_guess(context: Context, slot: Hashable, at_least: Guess) -> int:
    """The rung that holds for all tasks, given what this one has just found."""
    used = context.outcome.guesses.get(slot)
    guess = max(at_least, used or context.guesses.get(slot, at_least))
    context.outcome.guesses[slot] = guess
    if used and used.rung != guess.rung:
        raise GuessChanged
    return guess.rung


class _Unreadable(Exception):
    """Some rows of a frame were rejected, so its views must be made again without them."""

    def __init__(self, rows: pl.Series) -> None:
        self.rows = rows


@dataclass(frozen=True)
class _Conversion:
    new: Mapping[View, str]
    """Each with the name of the column that it is made from."""
    kept: Set[View]
    settings: Mapping[str, Parsing]
    untyped: Set[str]
    numbers: Set[str]
    again: Set[View]
    is_late: bool
    """Its columns were read or made by an earlier step than the last."""
    position: Hashable = 0

    def run(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        numbered = replace(self, position=next(context.guessing_steps))
        return map(partial(numbered._converted, context), frames)

    def _converted(
        self, context: Context, frame: pl.DataFrame, with_bad_rows: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        whole = frame if with_bad_rows is None else with_bad_rows
        cells: dict[str, Cells] = {}

        def made(view: View) -> pl.Series:
            if view.form == Form.ORIGIN:
                return origins.origins_of(frame, context)
            if view in self.again:
                return self._typed_again(view, frame, whole, context)
            if self.is_late and view.form != Form.REAL and self._are_integers(view, frame, context):
                return frame[self.new[view]].cast(pl.Int64)
            own, locate = self._cells(view, frame, context)
            if view.column in self.numbers and own.text.dtype != pl.String:
                # Without a bad row that had a fraction, floats may all have been whole.
                found = self._of_numbers(view, own.text, context) if whole is frame else None
                if found is not None:
                    return found
                assert context.fetch
                own = Cells(context.fetch(frame[ROW], own.text.name)[0], own.notation)
            return self._make(view, cells.setdefault(self.new[view], own), locate, context)

        try:
            new = {view.name: made(view) for view in self.new}
        except _Unreadable as bad:
            if self.again:
                raised_guess(context, self.position, _SOME)
            good = pl.repeat(True, frame.height, eager=True).scatter(bad.rows, False)
            return self._converted(context, frame.filter(good), whole)
        return keep(frame_of(frame.to_dict() | new, frame.height), self.kept)

    def _cells(
        self, view: View, frame: pl.DataFrame, context: Context
    ) -> tuple[Cells, evidence.Locate]:
        text, was_read = frame[self.new[view]], frame.get_column(ROW, default=None) is not None
        origin = frame.get_column(View(view.column, Form.ORIGIN).name, default=None)
        if was_read or origin is None or origin.dtype != pl.Int64:
            notation = context.notation if was_read else Notation.PLAIN
            return Cells(text, notation), partial(context.place, frame)
        return Cells(text, origins.notations_of(origin)), partial(origins.untraced, origin)

    def _are_integers(self, view: View, frame: pl.DataFrame, context: Context) -> bool:
        """Whether floats that were parsed early were all written as integers."""
        marks = frame.get_column(View(view.column, Form.ORIGIN).name, default=None)
        if marks is None or marks.dtype != pl.Boolean:
            return False
        return not raised_guess(context, (self.position, view), _NONE if marks.all() else _SOME)

    def _typed_again(
        self, view: View, good: pl.DataFrame, whole: pl.DataFrame, context: Context
    ) -> pl.Series:
        """The good rows decide, unless the column owes its type to rows that were dropped."""
        old, found = good[view.name], context.outcome.evidence
        is_narrow = old.dtype in (pl.Int64, pl.Boolean, pl.Date)
        if is_narrow or not raised_guess(context, self.position, _NONE):  # no task skipped a row
            return old
        before, trial = len(found), replace(self, position=(self.position, "with bad rows"))
        widened = trial._make(view, *self._cells(view, whole, context), context)
        del found[before:]  # only a type that is used may raise a question
        if widened.dtype == old.dtype:
            new = self._make(view, *self._cells(view, good, context), context)
            if new.dtype != old.dtype:
                return new
            del found[before:]
        return old

    def _of_numbers(self, view: View, numbers: pl.Series, context: Context) -> pl.Series | None:
        """A fraction fits no lower rung than floats. None if the rung needs the text."""
        floats = _as_floats(view)
        least = floats if numbers.dtype.is_float() or not floats.rung else _NONE
        rung = raised_guess(context, self._slot(view, pl.String()), least)
        if rung == floats.rung:
            return numbers.cast(pl.Float64)
        return None if rung else numbers

    def _slot(self, view: View, dtype: pl.DataType) -> Hashable:
        return self.position, view, str(dtype)

    def _make(
        self, view: View, cells: Cells, locate: evidence.Locate, context: Context
    ) -> pl.Series:
        column, declared = cells.text, self.settings[view.column].type
        if view.form == Form.YEAR_FIRST and column.dtype != pl.String:
            return column
        if view.form == Form.TEXT:
            return as_plain_text(column)
        place = self.settings[view.column].in_record
        if place and column.dtype == OBJECTS and view.form in INFERRED:
            column = place.type.column(python_values(column))
        if column.dtype == OBJECTS and view.form in (Form.STORED, Form.VALUE, Form.EQUATED):
            return column
        if column.dtype.is_nested() and view.form == Form.RANKED and not declared:
            _require_plain_values(view, column, locate)
        if column.dtype == pl.String:
            if view.form in INFERRED and not declared and view.column not in self.untyped:
                return column
        elif column.dtype in (pl.Int128, pl.UInt64) and view.form not in (Form.REAL, Form.TIME):
            if not declared:
                return self._climb(view, WIDE_INTEGERS, cells, locate, context)
            cells = Cells(as_text(column))
        elif not declared and (suitable := _adapt(column, view.form)) is not None:
            if column.dtype == pl.Duration and view.form == Form.REAL:
                _warn_of_days_as_seconds(view, suitable)
            return suitable
        else:
            cells = Cells(as_plain_text(column))
        kinds = ladder_of(view, self.settings[view.column])
        return self._climb(view, kinds, cells, locate, context)

    def _climb(
        self, view: View, kinds: Ladder, cells: Cells, locate: evidence.Locate, context: Context
    ) -> pl.Series:
        """Read the cells as the first kind that fits, from the current guess up."""
        slot = self._slot(view, cells.text.dtype)
        used = context.outcome.guesses.get(slot)
        guess = used or context.guesses.get(slot) or Guess(0, final=False)
        as_written, as_numbers = cells, without_numbers(cells, self.settings[view.column].null)
        example = str(as_numbers.text.first(ignore_nulls=True)).strip()
        for rung in range(guess.rung, len(kinds)):
            cells = as_written if isinstance(kinds[rung], Text | Code) else as_numbers
            if example.lower() in MISSING_WORDS or kinds[rung].resembles(example):
                values, misfits = kinds[rung].read(cells)
                if not len(misfits):
                    break
                example = str(cells.text[misfits[0]]).strip()
        else:
            reject = partial(context.reject, policy=self.settings[view.column].bad_records)
            _reject_misfits(view, kinds, guess.rung, cells, locate, reject)
        found = []
        if not guess.final and len(kinds) > 1:
            found = list(evidence.gather(view, kinds, rung, cells, values, locate))
        context.outcome.evidence += [(slot, item) for item in found]
        final = guess.final or (rung == len(kinds) - 1 and not found)
        context.outcome.guesses[slot] = Guess(rung, final)
        if used and used.rung != rung:
            raise GuessChanged
        return values


def _warn_of_days_as_seconds(view: View, seconds: pl.Series) -> None:
    if (seconds != 0).any() and (seconds % (24 * 60 * 60) == 0).all():
        warn(
            f"{view.column!r} holds durations, so a number that it is compared with is seconds.\n"
            "For days, write interval '3 days'."
        )


def _as_floats(view: View) -> Guess:
    kinds = ladder(view.form, None, None)
    rung = next(n for n, kind in enumerate(kinds) if isinstance(kind, Real))
    return Guess(rung, final=rung == len(kinds) - 1)


def _adapt(column: pl.Series, form: Form) -> pl.Series | None:
    """The view of a column that has a type, or None if it must be read again from its text."""
    dtype = column.dtype
    if form == Form.STORED:
        return column
    if form == Form.VALUE:
        column = finite(column)
    if dtype.is_float() and form != Form.TIME:
        return (column if form in INFERRED else column.cast(pl.Float64)).fill_nan(None)
    if form in (Form.VALUE, Form.EQUATED):
        return column
    if isinstance(dtype, pl.Categorical | pl.Enum) and form in KEYS:
        return column.cast(pl.String)
    if dtype == pl.Duration and form in NUMERIC:
        return column.dt.total_microseconds() / 1e6
    if (dtype.is_numeric() and form != Form.TIME) or (dtype == pl.Boolean and form in NUMERIC):
        if form == Form.REAL:
            return column.cast(pl.Float64)
        return column if dtype.is_decimal() else column.cast(pl.Int64)
    if form == Form.TIME and dtype in (pl.Date, pl.Datetime):
        return without_zone(column) if dtype == pl.Datetime else column
    comparable = dtype.is_temporal() or dtype in (pl.Boolean, pl.Binary)
    if comparable and form in (*KEYS, Form.RANKED, Form.MEASURE):
        return column
    return None


def _require_plain_values(view: View, column: pl.Series, locate: evidence.Locate) -> None:
    """As JSON text, (5, "x") would rank above (10, "x")."""
    for row, value in enumerate(python_values(column)):
        if isinstance(value, tuple | list | dict | set | frozenset):
            raise RecordError(
                f"{view.column!r} can't be ranked: it holds {excerpt(repr(value))}.",
                locate(row),
                "Use a part of it. In Python, `top` also takes a function.",
            )


def _reject_misfits(
    view: View, kinds: Ladder, rung: int, cells: Cells, locate: evidence.Locate, reject: Reject
) -> NoReturn:
    """A value that fits no kind is a bad record. If all fit some kind, none is more to blame."""
    misfits = [kind.read(cells).misfits for kind in kinds]
    fit_none = reduce(lambda rows, others: rows.filter(rows.is_in(others.implode())), misfits)
    kind = Real() if view.form == Form.MEASURE and Real(padded=True) in kinds else kinds[-1]

    def complaint(row: int, problem: str) -> tuple[str, Place | None, str]:
        value, advice = str(cells.text[row]), "If it means missing, name it with --null."
        if isinstance(kind, Dates):
            advice += f" {dates.advice_on(value)}"
        elif isinstance(kind, Integer | Real) and Dates(timed=True).resembles(value):
            advice = (
                "It is a date. Compare it with a date in quotes, such as '2025-01-31'. "
                "To add days, write cast(COLUMN as date) + interval '1 day'."
            )
        elif numerals.has_separators(value):
            advice = numerals.ADVICE
            if numerals.is_in_doubt(value) and isinstance(kind, Real):
                problem = "could have decimals or thousands"
        elif isinstance(kind, Integer | Real) and any(map(str.isdigit, value)):
            advice += f"\n{numerals.ADVICE_ON_UNITS}"
        return f"{excerpt(repr(value))} in {view.column!r} {problem}.", locate(row), advice

    if fit_none.is_empty():
        row = min(misfits[rung:], key=len)[0]
        raise RecordError(*complaint(row, "is not written like the rest of the column"))
    for row in fit_none:
        reject(BadRecord(*complaint(row, f"is not {kind.noun}")))
    raise _Unreadable(fit_none)
