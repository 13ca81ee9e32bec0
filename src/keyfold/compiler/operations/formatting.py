"""Values as text: `str`, `format`, f-strings and `%`."""

import operator
import re
import string
from typing import Any

import polars as pl

from keyfold.compiler.operations.numbers import as_float, scaled
from keyfold.compiler.operations.table import (
    anything,
    apply,
    exact,
    fixed,
    number,
    of,
    operation,
    real,
    several,
    text,
)
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Refusal
from keyfold.compiler.symbols import INT, TEXT, Column, holding, is_sized, items_of, kind_of

operation(str, text)(lambda path, value: value)
exact(str, [of(int)], TEXT, lambda x: x.cast(TEXT))
exact(str, [of(bool)], TEXT, lambda x: pl.when(x).then(pl.lit("True")).otherwise(pl.lit("False")))


@operation(str, real)
def _shortest_digits(path: Path, value: Column) -> Column:
    """Exponents are spelled differently, and past 15 digits there may be two shortest forms."""
    return path.compute(TEXT, _spelled, value)


def _spelled(values: pl.Series) -> pl.Series:
    texts, sizes = values.cast(TEXT), values.abs()
    is_plain = ((sizes == 0) | sizes.is_between(1e-4, 1e14)) & (texts.str.len_bytes() <= 16)
    others = is_plain.not_().arg_true()
    return texts.scatter(others, list(map(str, values.gather(others)))) if len(others) else texts


def _spec(pattern: str) -> Any:
    return lambda spec: type(spec) is str and re.fullmatch(pattern, spec)


@operation(format, of(str, int, float, bool), _spec(""))
@operation(format, text, _spec("s"))
@operation(format, of(int), _spec("d"))
def _plain(path: Path, value: Any, spec: str) -> Any:
    return apply(path, str, value)


@operation(format, of(int), _spec("0[1-9]d?"))
def _padded(path: Path, value: Column, spec: str) -> Column:
    return path.let(TEXT, lambda x: x.cast(TEXT).str.zfill(int(spec[1])), value)


@operation(format, number, _spec(r"\.[0-9]f"))
def _with_decimals(path: Path, value: Column, spec: str) -> Column:
    digits = int(spec[1])
    units = scaled(path, as_float(path, value), digits)
    path.guard(lambda x: 1 / x != float("-inf"), units)  # -0.00 keeps its sign

    def spelled(x: pl.Expr) -> pl.Expr:
        whole, sign = x.abs().cast(INT), pl.when(x < 0).then(pl.lit("-")).otherwise(pl.lit(""))
        fraction = (whole % 10**digits).cast(TEXT).str.zfill(digits)
        return pl.concat_str(sign, whole // 10**digits, "." + fraction if digits else pl.lit(""))

    return path.let(TEXT, spelled, units)


def joined(path: Path, parts: list[Any]) -> Any:
    return apply(path, str.join, "", holding(parts))


@operation(operator.mod, fixed(str), anything)
def _percent(path: Path, template: str, given: Any) -> Any:
    if not is_sized(given, tuple) and issubclass(kind_of(given), tuple | dict):
        raise Refusal("`%` is compiled for a value, or a tuple of a known length")
    values = list(items_of(given)) if is_sized(given, tuple) else [given]
    literals = re.split(r"%(s|d|0[1-9]d|\.[0-9]f)", template)
    specs, literals = literals[1::2], literals[::2]
    if any("%" in literal for literal in literals):
        raise Refusal(f"the format {template!r} isn't compiled")
    if len(specs) != len(values):
        raise LeftToPython
    parts = literals[:1]
    for spec, value, literal in zip(specs, values, literals[1:], strict=True):
        if spec.endswith("d") and number(value):
            value = apply(path, int, value)
        if spec != "s" and not number(value):
            raise LeftToPython
        parts += [apply(path, str, value) if spec == "s" else apply(path, format, value, spec)]
        parts += [literal]
    return joined(path, parts)


@operation(str.format, fixed(str), several(anything))
def _format(path: Path, template: str, *values: Any) -> Any:
    try:
        pieces = list(string.Formatter().parse(template))
    except ValueError:
        raise LeftToPython from None
    fields = [piece for piece in pieces if piece[1] is not None]
    names = [name or "" for _, name, _, _ in fields]
    indexes = iter(range(len(names)) if not any(names) else map(_index, names))
    parts = []
    for literal, name, spec, conversion in pieces:
        parts.append(literal)
        if name is not None:
            if (index := next(indexes)) >= len(values) or conversion or "{" in (spec or ""):
                raise Refusal(f"the format {template!r} isn't compiled")
            parts.append(apply(path, format, values[index], spec))
    return joined(path, parts)


def _index(name: str) -> int:
    return int(name) if name.isdecimal() else 2**31
