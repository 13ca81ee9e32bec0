"""Regular expressions."""

import operator
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from keyfold.compiler.operations.characters import SPACES, require_agreement, require_ascii
from keyfold.compiler.operations.table import apply, fixed, know, operation, text
from keyfold.compiler.operations.text import TEXTS
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import Raised, Refusal
from keyfold.compiler.regex import Regex, translated
from keyfold.compiler.symbols import TEXT, Column, Composite, Symbol

_pattern, _flags = fixed(re.Pattern), fixed(int, re.RegexFlag)

know(re.compile, re.escape)


def _ready(path: Path, pattern: re.Pattern[Any], value: Column, repeatedly: bool = False) -> Regex:
    if not isinstance(pattern.pattern, str):
        raise Raised(TypeError)
    regex = translated(pattern, SPACES)
    if repeatedly and regex.may_be_empty:
        raise Refusal("the regular expression can match empty text")
    for need in {"ascii"} & regex.needs or regex.needs - {"one line"}:
        require_ascii(path, value) if need == "ascii" else require_agreement(path, value, need)
    if "one line" in regex.needs:
        path.guard(lambda x: ~x.str.contains("\n", literal=True), value)
    return regex


@operation(re.Pattern.findall, _pattern, text)
def _find_all(path: Path, pattern: re.Pattern[str], value: Column) -> Column:
    regex = _ready(path, pattern, value, repeatedly=True)
    let = path.let_by_word if regex.stays_in_a_word else path.let
    matches = let(TEXTS, lambda x: x.str.extract_all(regex.source), value)
    if not pattern.groups or (pattern.groups == 1 and regex.is_one_group):
        return matches
    if pattern.groups > 1 or regex.looks_around:
        raise Refusal("findall takes one group at most, and then no anchor")
    group = pl.element().str.extract(rf"\A{regex.source}\z").fill_null("")
    return path.let(TEXTS, lambda x: x.list.eval(group), matches)


@operation(re.Pattern.sub, _pattern, lambda new: type(new) is str and "\\" not in new, text)
def _substitute(path: Path, pattern: re.Pattern[str], new: str, value: Column) -> Column:
    regex = _ready(path, pattern, value, repeatedly=True)
    let = path.let_by_word if regex.stays_in_a_word else path.let
    return let(TEXT, lambda x, n: x.str.replace_all(regex.source, n), value, new.replace("$", "$$"))


@operation(re.Pattern.split, lambda value: _pattern(value) and not value.groups, text)
def _split(path: Path, pattern: re.Pattern[str], value: Column) -> Any:
    path.guard(lambda x: ~x.str.contains("\0", literal=True), value)
    return path.let(TEXTS, lambda x: x.str.split("\0"), _substitute(path, pattern, "\0", value))


@dataclass(frozen=True)
class Match(Symbol):
    pattern: re.Pattern[str]
    groups: Column
    """A struct of the whole match and each group."""

    @property
    def kind(self) -> type:
        return re.Match


def _search(around: str, path: Path, pattern: re.Pattern[str], value: Column) -> Match | None:
    source = around.format(f"({_ready(path, pattern, value).source})")
    if not path.holds(lambda x: x.str.contains(source), value):
        return None
    return Match(pattern, path.let(pl.Struct({}), lambda x: x.str.extract_groups(source), value))


for _name, _around in {"search": "{}", "match": r"\A{}", "fullmatch": r"\A{}\z"}.items():
    operation(getattr(re.Pattern, _name), _pattern, text)(partial(_search, _around))

operation(bool, fixed(Match))(lambda path, match: True)


@operation(re.Match.group, fixed(Match))
@operation(re.Match.group, fixed(Match), fixed(int, str))
@operation(operator.getitem, fixed(Match), fixed(int, str))
def _group(path: Path, match: Match, name: Any = 0) -> Column:
    if (number := match.pattern.groupindex.get(name, name)) not in range(match.pattern.groups + 1):
        raise Raised(IndexError)
    return path.let(TEXT, lambda x: x.struct[number], match.groups, optional=bool(number))


@operation(re.Match.group, fixed(Match), fixed(int, str), fixed(int, str))
@operation(re.Match.group, fixed(Match), fixed(int, str), fixed(int, str), fixed(int, str))
def _several_groups(path: Path, match: Match, *names: Any) -> Composite:
    return Composite(tuple(_group(path, match, name) for name in names))


@operation(re.Match.groups, fixed(Match))
def _groups(path: Path, match: Match) -> Any:
    groups = tuple(_group(path, match, n + 1) for n in range(match.pattern.groups))
    return groups and Composite(groups)


@operation(re.Match.groupdict, fixed(Match))
def _named_groups(path: Path, match: Match) -> Any:
    groups = {name: _group(path, match, name) for name in match.pattern.groupindex}
    return groups and Composite(groups)


def _by_function(name: str, path: Path, source: Any, *arguments: Any, flags: Any = 0) -> Any:
    *rest, flags = arguments if _flags(arguments[-1]) else (*arguments, flags)
    pattern = apply(path, re.compile, source, flags)
    return apply(path, getattr(re.Pattern, name), pattern, *rest)


_source = fixed(str, re.Pattern)
for _name in "findall", "search", "match", "fullmatch":
    operation(getattr(re, _name), _source, text)(partial(_by_function, _name))
    operation(getattr(re, _name), _source, text, _flags)(partial(_by_function, _name))
operation(re.split, _source, text)(partial(_by_function, "split"))
operation(re.sub, _source, fixed(str), text)(partial(_by_function, "sub"))
