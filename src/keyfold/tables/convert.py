"""The step that makes the views of columns, guessing and checking their types as it goes."""

from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass
from functools import partial
from itertools import count

import polars as pl

from keyfold.core.guesses import Guess, GuessChanged
from keyfold.core.stage import Step
from keyfold.core.task import Context
from keyfold.errors import RecordError, excerpt
from keyfold.formats.dates import Dates
from keyfold.formats.kinds import MISSING_WORDS, Cells, Real, Text
from keyfold.formats.objects import OBJECTS, as_plain_text, as_text, python_values
from keyfold.tables import evidence
from keyfold.tables.ladders import INFERRED, KEYS, WIDE_INTEGERS, Ladder, ladder
from keyfold.tables.table import Form, Typing, View, keep, written

_NUMERIC = (Form.NUMBER, Form.REAL)
_identities = count()


def convert(views: Set[View], made: Collection[str], typing: Typing) -> Step:
    """A step that leaves just `views`. It makes those of `made` columns from the written form."""
    return add_views({view for view in views if view.column in made}, views, typing)


def add_views(wanted: Set[View], kept: Set[View], typing: Typing) -> Step:
    new = sorted(view for view in wanted if view.form != Form.WRITTEN)
    conversion = _Conversion(new, kept, typing, next(_identities))
    return Step(conversion.run, guesses=any(view.form != Form.TEXT for view in new))


@dataclass(frozen=True)
class _Conversion:
    new: list[View]
    kept: Set[View]
    typing: Typing
    identity: int

    def run(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            cells = {view.column: Cells(frame[written(view.column)]) for view in self.new}
            locate = partial(context.place, frame)
            made = [self._make(v, cells[v.column], locate, context).alias(v.name) for v in self.new]
            yield keep(frame.with_columns(made), self.kept)

    def _make(
        self, view: View, cells: Cells, locate: evidence.Locate, context: Context
    ) -> pl.Series:
        column, declared = cells.text, self.typing.declared.get(view.column)
        if view.form == Form.TEXT:
            return as_plain_text(column)
        if column.dtype == OBJECTS and view.form in (Form.STORED, Form.VALUE):
            return column
        if column.dtype.is_nested() and view.form == Form.RANKED and not declared:
            _require_plain_values(view, column, locate)
        if column.dtype == pl.String:
            if view.form in INFERRED and not declared and view.column not in self.typing.untyped:
                return column
        elif column.dtype in (pl.Int128, pl.UInt64) and view.form not in (Form.REAL, Form.TIME):
            if not declared:
                return self._climb(view, WIDE_INTEGERS, cells, locate, context)
            cells = Cells(as_text(column))
        elif not declared and (suitable := _adapt(column, view.form)) is not None:
            return suitable
        else:
            cells = Cells(as_plain_text(column))
        kinds = ladder(view.form, declared, self.typing.date_format)
        return self._climb(view, kinds, cells, locate, context)

    def _climb(
        self, view: View, kinds: Ladder, cells: Cells, locate: evidence.Locate, context: Context
    ) -> pl.Series:
        """Read the cells as the first kind that fits, from the current guess up."""
        slot = (self.identity, view, str(cells.text.dtype))
        used = context.outcome.guesses.get(slot)
        guess = used or context.guesses.get(slot) or Guess(0, final=False)
        example = str(cells.text.first(ignore_nulls=True)).strip()
        for rung in range(guess.rung, len(kinds)):
            if example.lower() in MISSING_WORDS or kinds[rung].resembles(example):
                values, misfits = kinds[rung].read(cells)
                if not len(misfits):
                    break
                example = str(cells.text[misfits[0]]).strip()
        else:
            raise _misfit(view, kinds, guess.rung, cells, locate)
        found = []
        if not guess.final and len(kinds) > 1:
            found = list(evidence.gather(view, kinds, rung, cells, values, locate))
        context.outcome.evidence += [(slot, item) for item in found]
        final = guess.final or (rung == len(kinds) - 1 and not found)
        context.outcome.guesses[slot] = Guess(rung, final)
        if used and used.rung != rung:
            raise GuessChanged
        return values


def _adapt(column: pl.Series, form: Form) -> pl.Series | None:
    """The view of a column that has a type, or None if it must be read again from its text."""
    dtype = column.dtype
    if form == Form.STORED:
        return column
    if dtype.is_float() and form != Form.TIME:
        return (column if form in INFERRED else column.cast(pl.Float64)).fill_nan(None)
    if form == Form.VALUE:
        return column
    if isinstance(dtype, pl.Categorical | pl.Enum) and form in KEYS:
        return column.cast(pl.String)
    if dtype == pl.Duration and form in _NUMERIC:
        return column.dt.total_microseconds() / 1e6
    if (dtype.is_numeric() and form != Form.TIME) or (dtype == pl.Boolean and form in _NUMERIC):
        if form == Form.REAL:
            return column.cast(pl.Float64)
        return column if dtype.is_decimal() else column.cast(pl.Int64)
    if form == Form.TIME and dtype in (pl.Date, pl.Datetime):
        return column.dt.replace_time_zone(None) if dtype == pl.Datetime else column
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
                "Rank by a part of it, or in Python give `top` a function.",
            )


def _misfit(
    view: View, kinds: Ladder, rung: int, cells: Cells, locate: evidence.Locate
) -> RecordError:
    """Blame a value that fits no kind, or else one that contradicts the rest of its column."""
    misfits = [kind.read(cells).misfits for kind in kinds if not isinstance(kind, Text)]
    hopeless = set(misfits[0]).intersection(*misfits[1:])
    fitting_best = min(misfits[rung:], key=len)
    row = min(hopeless) if hopeless else fitting_best[0]
    kind = Real() if view.form == Form.MEASURE and Real(padded=True) in kinds else kinds[-1]
    problem = f"is not {kind.noun}" if hopeless else "is not written like the rest of the column"
    advice = "If it means missing, name it with --null."
    if isinstance(kind, Dates):
        advice += " If it is a date, describe it with --date-format."
    value = excerpt(repr(cells.text[row]))
    return RecordError(f"{value} in {view.column!r} {problem}.", locate(row), advice)
