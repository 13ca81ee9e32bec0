"""The characters on which Python and Polars agree. Each has its own version of Unicode."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import polars as pl

from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import BOOL, Column

SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
    "\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)
"""Python's. Polars lacks the four from \\x1c."""

_COMPARED = 0x20000
_FINAL_SIGMA = r"\x{3a3}"
"""Its lower case depends on its neighbours."""


def _matching(pattern: str) -> Callable[[pl.Series], pl.Series]:
    return lambda characters: characters.str.contains(pattern)


_PROPERTIES: dict[str, tuple[Callable[[str], Any], Callable[[pl.Series], pl.Series]]] = {
    "lower": (str.lower, lambda characters: characters.str.to_lowercase()),
    "upper": (str.upper, lambda characters: characters.str.to_uppercase()),
    "word": (lambda c: c.isalnum() or c == "_", _matching(r"\w")),
    "isdecimal": (str.isdecimal, _matching(r"\d")),
    "isdigit": (str.isdigit, _matching(r"\d")),
    "isalpha": (str.isalpha, _matching(r"\pL")),
    "isalnum": (str.isalnum, _matching(r"[\pL\pN]")),
}


def require_agreement(path: Path, text: Column, on: str) -> None:
    agrees = path.let_by_word(BOOL, lambda x: x.map_batches(partial(_agreeing, on), BOOL), text)
    path.guard_true(agrees, f"{path.doing} gets a rare character")


def require_ascii(path: Path, text: Column) -> None:
    why = f"{path.doing} gets text that isn't ASCII"
    path.guard(lambda x: x.str.len_chars() == x.str.len_bytes(), text, why=why)


def only_ascii(path: Path, text: Column) -> None:
    """For an operation whose last resort takes any other text."""
    if not path.holds(lambda x: x.str.len_chars() == x.str.len_bytes(), text):
        raise Refusal(f"{path.doing} gets text that isn't ASCII")


def _agreeing(on: str, texts: pl.Series) -> pl.Series:
    agreeing = texts.str.len_chars() == texts.str.len_bytes()
    if len(others := agreeing.not_().arg_true()):
        agreeing.scatter(others, ~texts.gather(others).str.contains(_disputed(on)))
    return agreeing


@cache
def _disputed(on: str) -> str:
    """Found by asking both about every character in use, so it holds for any two versions."""
    python, polars = _PROPERTIES[on]
    characters = list(map(chr, [*range(0x80, 0xD800), *range(0xE000, _COMPARED)]))
    column = pl.Series(characters)
    disputed = column.filter(polars(column) != pl.Series(list(map(python, characters))))
    ranges = rf"\x{{{_COMPARED:x}}}-\x{{10ffff}}" + _FINAL_SIGMA * (on == "lower")
    return f"[{''.join(disputed)}{ranges}]"
