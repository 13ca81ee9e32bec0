"""Compiling a mapper whose rows are records of JSON Lines. Columns must say what the records do."""

import polars as pl

from keyfold.compiler import programs
from keyfold.compiler.ir import Kernel
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import Function
from keyfold.types.columns import Columns
from keyfold.types.views import Form, View
from keyfold.udf.frames import FrameFormat
from keyfold.udf.records import RecordLayout


def json_format(mapper: Function, columns: Columns, layout: RecordLayout) -> FrameFormat:
    if (reads := programs.fields_read(mapper)) is None:
        raise Refusal('JSON records differ in their keys, so only `row["name"]` and `get` compile')
    names = {name for name, _ in reads}
    guards = {
        View(name, Form.VALUE): _guards(name, columns, (name, "get with a default") in reads)
        for name in columns.names
        if name in names
    }
    return FrameFormat(layout, guards=guards)


def _guards(name: str, columns: Columns, has_default: bool) -> tuple[Kernel, ...]:
    parsing = columns.parsing_of(name)
    if not (place := parsing.in_record):
        return ()
    kinds = set() if parsing.type else set(place.type.kinds)
    is_real = kinds == {int, float} and place.type.dtype == pl.Float64
    if kinds & {list, dict} or (len(kinds) > 1 and not is_real):
        raise Refusal(f'`row["{name}"]` holds lists, objects or values of mixed types')
    if any("." in key for key in place.keys):
        raise Refusal(f"{name!r} may name a nested field too")
    return (_is_present,) * has_default + (_has_a_fraction,) * is_real


def _is_present(value: pl.Expr) -> pl.Expr:
    """A column doesn't tell a key that is absent from one that is null."""
    return value.is_not_null()


def _has_a_fraction(value: pl.Expr) -> pl.Expr:
    """Nor does it tell 1 from 1.0."""
    return (value != value.floor()).fill_null(True)
