"""The methods of text, and splitting it."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from keyfold.compiler.ir import Cut, CutPart, Part
from keyfold.compiler.operations.characters import SPACES, only_ascii, require_agreement
from keyfold.compiler.operations.table import (
    apply,
    exact,
    filled_text,
    fixed,
    know,
    operation,
    text,
)
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Refusal
from keyfold.compiler.symbols import BOOL, INT, TEXT, Column, Stripped, holding

TEXTS = pl.List(TEXT)

exact(len, [text], INT, lambda x: x.str.len_chars().cast(INT))
exact(operator.add, [text, text], TEXT, operator.add)
exact(operator.contains, [text, text], BOOL, lambda x, part: x.str.contains(part, literal=True))
exact(str.startswith, [text, text], BOOL, lambda x, start: x.str.starts_with(start))
exact(str.endswith, [text, text], BOOL, lambda x, end: x.str.ends_with(end))
exact(str.removeprefix, [text, fixed(str)], TEXT, lambda x, start: x.str.strip_prefix(start))
exact(str.removesuffix, [text, fixed(str)], TEXT, lambda x, end: x.str.strip_suffix(end))
exact(str.isspace, [text], BOOL, lambda x: x.str.contains(rf"\A[{SPACES}]+\z"))


@operation(str.replace, text, filled_text, fixed(str))
def _replace(path: Path, value: Column, old: str, new: str) -> Column:
    let = path.let_by_word if set(old).isdisjoint(SPACES) else path.let
    return let(TEXT, lambda x, a, b: x.str.split(a).list.join(b), value, old, new)


def _a_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 1000


def _an_index(value: Any) -> bool:
    return type(value) is int and abs(value) < 1000


def _with_any(method: Any, path: Path, value: Column, choices: tuple[Any, ...]) -> Any:
    if not all(map(text, choices)):
        raise LeftToPython
    return apply(path, any, holding([apply(path, method, value, choice) for choice in choices]))


for _test in str.startswith, str.endswith:
    operation(_test, text, fixed(tuple))(partial(_with_any, _test))


def _strip(end: str, path: Path, value: Column, characters: str = SPACES) -> Column:
    def stripped(x: pl.Expr, unwanted: pl.Expr) -> Any:
        return getattr(x.str, f"strip_chars{end}")(unwanted)

    if not characters.isspace():
        return path.let(TEXT, stripped, value, characters)
    result = path.let_by_word(TEXT, stripped, value, characters)
    return Stripped(result.name, TEXT, whole=value.whole if isinstance(value, Stripped) else value)


for _method, _end in (str.strip, ""), (str.lstrip, "_start"), (str.rstrip, "_end"):
    operation(_method, text)(partial(_strip, _end))
    operation(_method, text, filled_text)(partial(_strip, _end))


@operation(str.lower, text)
def _lower(path: Path, value: Column) -> Column:
    require_agreement(path, value, "lower")
    return path.let_by_word(TEXT, lambda x: x.str.to_lowercase(), value)


@operation(str.upper, text)
def _upper(path: Path, value: Column) -> Column:
    require_agreement(path, value, "upper")
    return path.let_by_word(TEXT, lambda x: x.str.to_uppercase(), value)


@operation(str.capitalize, text)
def _capitalize(path: Path, value: Column) -> Column:
    only_ascii(path, value)
    return path.let(
        TEXT, lambda x: x.str.head(1).str.to_uppercase() + x.str.slice(1).str.to_lowercase(), value
    )


def _consists_of(pattern: str, on: str | None, path: Path, value: Column) -> Column:
    require_agreement(path, value, on) if on else only_ascii(path, value)
    return path.let(BOOL, lambda x: x.str.contains(rf"\A{pattern}\z"), value)


for _name, _class in {
    "isdecimal": r"\d+",
    "isdigit": r"\d+",
    "isalpha": r"\pL+",
    "isalnum": r"[\pL\pN]+",
}.items():
    operation(getattr(str, _name), text)(partial(_consists_of, _class, _name))
operation(str.isnumeric, text)(partial(_consists_of, "[0-9]+", None))
operation(str.isupper, text)(partial(_consists_of, "[^a-z]*[A-Z][^a-z]*", None))
operation(str.islower, text)(partial(_consists_of, "[^A-Z]*[a-z][^A-Z]*", None))


@operation(str.find, text, filled_text)
def _find(path: Path, value: Column, part: str) -> Column:
    def position(x: pl.Expr, sought: pl.Expr) -> pl.Expr:  # Polars' own counts bytes
        before = x.str.splitn(sought, 2).struct[0].str.len_chars().cast(INT)
        return pl.when(x.str.contains(sought, literal=True)).then(before).otherwise(-1)

    return path.let(INT, position, value, part)


know(str.maketrans)


@operation(str.translate, text, fixed(dict))
def _translate(path: Path, value: Column, table: dict[Any, Any]) -> Column:
    if not all(type(code) is int and 0 <= code < 0xD800 for code in table):
        raise Refusal("this table for `translate` isn't compiled")
    old = list(map(chr, table))
    new = [apply(path, str.translate, character, table) for character in old]
    let = path.let_by_word if set(old).isdisjoint(SPACES) else path.let
    return let(TEXT, lambda x: x.str.replace_many(old, new), value) if old else value


@operation(ord, text)
def _code_point(path: Path, character: Column) -> Column:
    codes = {chr(code): code for code in range(128)}
    code = path.let(
        INT, lambda x: x.replace_strict(codes, default=None, return_dtype=INT), character
    )
    return path.unless_null(code, "`ord` gets text that isn't ASCII")


@operation(str.split, text)
@operation(str.split, text, fixed(type(None)))
def _split_at_spaces(path: Path, value: Column, separator: None = None) -> Column:
    def words(texts: pl.Series) -> pl.Series:
        """Splitting at one character is three times as fast as a regular expression."""
        whole = texts.str.join("").item()
        if others := "".join(space for space in SPACES if space != " " and space in whole):
            texts = texts.str.replace_all(f"[{others}]", " ")
        return texts.str.split(" ").list.filter(pl.element() != "")

    whole = value.whole if isinstance(value, Stripped) else value
    split = path.let_by_word(TEXTS, lambda x: x.map_batches(words, TEXTS), whole)
    return _with_parts(path, split, whole, None)


@operation(str.split, text, filled_text, _a_count)
def _split_at_most(path: Path, value: Column, separator: str, most: int) -> Column:
    def parts(x: pl.Expr, by: pl.Expr) -> pl.Expr:
        return pl.concat_list(x.str.splitn(by, most + 1).struct.unnest()).list.drop_nulls()

    return path.let(TEXTS, parts, value, separator)


@operation(str.split, text, fixed(type(None)), _a_count)
def _split_at_most_at_spaces(path: Path, value: Column, separator: None, most: int) -> Column:
    word, gap = f"[^{SPACES}]+", f"[{SPACES}]"

    def parts(x: pl.Expr) -> pl.Expr:
        rest = x.str.replace(rf"\A{gap}*(?:{word}(?:{gap}+|\z)){{0,{most}}}", "")
        first = x.str.extract_all(word).list.head(most)
        return pl.concat_list(first, pl.when(rest != "").then(rest)).list.drop_nulls()

    return path.let(TEXTS, parts, value)


@operation(str.rsplit, text, filled_text, _a_count)
def _split_from_the_end(path: Path, value: Column, separator: str, most: int) -> Column:
    if len(separator) > 1:  # its occurrences may overlap
        raise Refusal("rsplit is compiled for a separator of one character")

    def parts(x: pl.Expr, by: pl.Expr) -> pl.Expr:
        every = x.str.split(by)
        kept = (every.list.len().cast(INT) - most).clip(1)
        return pl.concat_list(every.list.head(kept).list.join(by), every.list.slice(kept))

    return path.let(TEXTS, parts, value, separator)


@operation(str.partition, text, filled_text)
def _partition(path: Path, value: Column, separator: str) -> Any:
    def piece(number: int) -> Column:
        return path.let(TEXT, lambda x, by: x.str.splitn(by, 2).struct[number], value, separator)

    if path.decide(apply(path, operator.contains, value, separator)):
        return holding((piece(0), separator, piece(1)))
    return holding((value, "", ""))


@dataclass(frozen=True, kw_only=True)
class SplitText(Column):
    """A split. If only its length and some fields are used, the lists are never made."""

    text: Column
    separator: str | None
    cut: Column


def part_of(cut: Column, part: Part, dtype: pl.DataType) -> CutPart:
    return CutPart(part.name_in(cut), dtype, cut=cut, part=part)


def _ascii_text(value: Any) -> bool:
    return type(value) is str and value.isascii()


def _a_field(value: Any) -> bool:
    return isinstance(value, CutPart) and value.part.form == "str"


@operation(str.split, text, filled_text)
def _split(path: Path, value: Column, separator: str) -> SplitText:
    split = path.let(TEXTS, lambda x, by: x.str.split(by), value, separator)
    return _with_parts(path, split, value, separator)


def _with_parts(path: Path, split: Column, value: Column, separator: str | None) -> SplitText:
    cut = Column(path.new_name(), pl.Null())
    path.add(Cut(cut, value, separator, path.compilation.parts[cut.name], split))
    return SplitText(split.name, TEXTS, text=value, separator=separator, cut=cut)


@operation(str.count, text, filled_text)
def _count(path: Path, value: Column, part: str) -> Column:
    return path.let(INT, lambda fields: fields - 1, _field_count(path, _split(path, value, part)))


@operation(bool, fixed(SplitText), shortcut=True)
def _has_fields(path: Path, fields: SplitText) -> Column | bool:
    return bool(fields.separator) or path.let(BOOL, lambda n: n > 0, _field_count(path, fields))


@operation(len, fixed(SplitText), shortcut=True)
def _field_count(path: Path, fields: SplitText) -> Column:
    return part_of(fields.cut, Part("count"), INT)


@operation(operator.getitem, fixed(SplitText), _an_index, shortcut=True)
def _field(path: Path, fields: SplitText, index: int) -> Column:
    path.require_true(IndexError, part_of(fields.cut, Part("has", index), BOOL))
    return part_of(fields.cut, Part("str", index), TEXT)


@operation(operator.eq, _a_field, _ascii_text, shortcut=True)
def _field_equals(path: Path, field: CutPart, other: str) -> Column:
    """As in the test for a header, which needs no column of the field."""
    return part_of(field.cut, Part("equals", field.part.index, other), BOOL)
