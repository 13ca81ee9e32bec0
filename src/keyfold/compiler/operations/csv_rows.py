"""`csv.reader` on a line."""

import csv
import io
from dataclasses import dataclass
from typing import Any

import polars as pl

from keyfold.compiler.operations.table import apply, fixed, know, operation, present, sized, text
from keyfold.compiler.operations.text import TEXTS
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import Column, Once, holding, items_of


@dataclass(frozen=True)
class TextFile(Once):
    """An `io.StringIO` of one line."""


know(io.StringIO, csv.reader, callable_early=False)


@operation(io.StringIO, text)
def _as_a_file(path: Path, line: Any) -> TextFile:
    path.guard(lambda x: (x != "") & ~x.str.contains("\n", literal=True), line)
    return TextFile(holding([line]))


@operation(csv.reader, lambda lines: sized(tuple, list)(lines) or fixed(TextFile)(lines))
def _rows(path: Path, lines: Any, *, delimiter: Any = ",", quotechar: Any = '"') -> Once:
    marks = delimiter, quotechar
    are_plain = all(type(m) is str and len(m) == 1 and m in "\t,;|:\"'" for m in marks)
    lines = items_of(lines.items if isinstance(lines, Once) else lines)
    if not (are_plain and delimiter != quotechar and len(lines) == 1 and text(lines[0])):
        raise Refusal("`csv.reader` is compiled for one line, a `delimiter` and a `quotechar`")
    with path.uncaught():
        return Once(holding([_fields(path, lines[0], delimiter, quotechar)]))


def _fields(path: Path, line: Column, delimiter: str, quote: str) -> Any:
    present(path, line)
    longest, why = csv.field_size_limit(), "a line is empty or has unusual quotes"
    path.guard(lambda x: x.str.len_bytes().is_between(1, longest), line, why=why)
    if not path.holds(lambda x: x.str.contains(rf"[\r\n\x00{quote}]"), line):
        return apply(path, str.split, line, delimiter)
    field = rf"(?:{quote}(?:[^\x00{quote}]|{quote * 2})*{quote}|[^\r\n\x00{quote}{delimiter}]*)"
    path.guard(lambda x: x.str.contains(rf"\A{field}(?:[{delimiter}]{field})*\z"), line, why=why)
    own = pl.element().str.strip_suffix(delimiter).str.strip_prefix(quote).str.strip_suffix(quote)
    own = own.str.replace_all(quote * 2, quote, literal=True)
    pattern = f"{field}[{delimiter}]"
    return path.let(TEXTS, lambda x: (x + delimiter).str.extract_all(pattern).list.eval(own), line)
