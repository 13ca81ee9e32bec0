"""The query language: words, "phrases", prefix*, column:word, NOT, AND, OR and parentheses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from keyfold.errors import UsageError
from keyfold.search.words import Analyzer
from keyfold.warning import warn
from keyfold.wording import excerpt, printable

DEEPEST_NESTING, MOST_WORDS = 50, 1000

_QUOTES = '"“”„'
_HEBREW_ACRONYM = r'(?<=[\u05d0-\u05ea])"(?=[\u05d0-\u05ea])'
_TOKEN = rf"[()]|[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]?|(?:[^\s(){_QUOTES}]|{_HEBREW_ACRONYM})+"
_BINDS = re.compile(r""".[-\u2010\u2011'\u2019"._/:&@\u05f3\u05f4]?.|\d,\d""")
"""From one word's last letter to the next one's first, what makes them a phrase:
lift-off, TCP/IP, 10,000."""
_OPERATORS = ("AND", "OR", "NOT", "(", ")")
_MINUS = re.compile(rf"[-!\u2013](?:[^\W\d_]|[({_QUOTES}])")
_MODIFIER = re.compile(rf"(?<=[\w){_QUOTES}])(~[\d.]*|\^[\d.]+)(?![^\s)])")
"""Lucene's whale~1 and whale^2."""


@dataclass(frozen=True)
class Phrase:
    """Words in a row, as written. A single word is a phrase too."""

    words: tuple[str, ...]
    prefix: bool
    """Whether the last word need only start like this."""
    column: int | None = None
    """The number of the only text column to look in."""


@dataclass(frozen=True)
class Not:
    operand: Query


@dataclass(frozen=True)
class All:
    operands: tuple[Query, ...]


@dataclass(frozen=True)
class Either:
    operands: tuple[Query, ...]


Query = Phrase | Not | All | Either


def phrases(query: Query, wanted: bool = True) -> Iterator[tuple[Phrase, bool]]:
    """Each phrase, and whether the query asks for it rather than against it."""
    match query:
        case Phrase():
            yield query, wanted
        case Not(operand):
            yield from phrases(operand, not wanted)
        case All(operands) | Either(operands):
            for operand in operands:
                yield from phrases(operand, wanted)


def parse(text: str, any_word: bool, analyzer: Analyzer, columns: Sequence[str]) -> Query:
    return _Parser(text, any_word, analyzer, columns).query()


class _Token(NamedTuple):
    value: str | Phrase
    start: int


class _Parser:
    """NOT binds tightest, then AND, then OR. Neighbours are joined by AND, or by OR for --any."""

    def __init__(
        self, text: str, any_word: bool, analyzer: Analyzer, columns: Sequence[str]
    ) -> None:
        self._text, self._any_word = text.encode(errors="replace").decode(), any_word
        self._analyzer, self._columns = analyzer, columns
        self._tokens = [_Token("", len(text)), *reversed(list(self._scan()))]

    def query(self) -> Query:
        if not self._next:
            raise UsageError("The query has no words to search for.")
        query = self._either(0)
        if self._next:
            raise self._error(self._tokens[-1].start, "this closing parenthesis has no opening one")
        return query

    @property
    def _next(self) -> str | Phrase:
        return self._tokens[-1].value

    def _skip(self, operator: str) -> bool:
        return self._next == operator and bool(self._tokens.pop())

    def _either(self, depth: int) -> Query:
        choices, excluded = list[Query](), list[Query]()
        after_or = False
        while True:
            choice = self._all(depth)
            # With --any, `a b NOT c` still means that c must be absent.
            excludes = isinstance(choice, Not) and not after_or and self._next != "OR"
            (excluded if excludes else choices).append(choice)
            if self._next in ("", ")"):
                return All((Either(tuple(choices)), *excluded) if choices else tuple(excluded))
            after_or = self._skip("OR")

    def _all(self, depth: int) -> Query:
        operands = [self._operand(depth)]
        while self._skip("AND") or not (self._any_word or self._next in ("", ")", "OR")):
            operands.append(self._operand(depth))
        return operands[0] if len(operands) == 1 else All(tuple(operands))

    def _operand(self, depth: int) -> Query:
        value, start = self._tokens.pop()
        if isinstance(value, Phrase):
            return value
        if value not in ("NOT", "("):
            found = {"": "the query ends", ")": "a parenthesis closes"}.get(value)
            raise self._error(start, f"{found or f'{value} stands'} where a word is expected")
        if depth == DEEPEST_NESTING:
            raise self._error(start, f"it is nested past the limit of {DEEPEST_NESTING} levels")
        if value == "NOT":
            return Not(self._operand(depth + 1))
        if self._next:
            inner = self._either(depth + 1)
            if self._skip(")"):
                return inner
        raise self._error(start, "this parenthesis is never closed")

    def _scan(self) -> Iterator[_Token]:
        names = _any_of(self._columns)
        in_column = rf"(?:[-+]?(?P<name>{names}):(?=[^\W_]|[({_QUOTES}]))?"
        matches = list(re.finditer(f"{in_column}(?P<token>{_TOKEN})", self._text))
        words = self._analyzer.words([match["token"] for match in matches])
        for match, count in zip(matches, accumulate(map(len, words)), strict=True):
            if count > MOST_WORDS:
                problem = f"it is longer than the limit of {MOST_WORDS:,} words"
                raise self._error(match.start(), problem)
        within: list[int | None] = [None]  # the column of each open parenthesis
        for match, own in zip(matches, words, strict=True):
            token, start, name = match["token"], match.start("token"), match["name"]
            column = self._column(name) if name else within[-1]
            _warn_of_other_syntax(match, own)
            if not name and ":" in token and (loose := re.match(f"{names}:", token)):
                label = excerpt(loose[0])
                warn(f"{label} is read as a word. For the column, write {label}WORD, with no gap.")
            if token == "(":
                within.append(column)
            elif token == ")" and within[1:]:
                within.pop()
            if token == "(" or (token in _OPERATORS and not name):
                yield _Token(token, start)
            else:
                yield from self._phrases(token, start, own, column)

    def _column(self, written: str) -> int:
        """Letter case matters only if it alone tells two names apart."""
        name = written[1:-1] if written[0] in _QUOTES else written
        if name in self._columns:
            return self._columns.index(name)
        alike = re.compile(re.escape(name), re.IGNORECASE).fullmatch
        return next(number for number, own in enumerate(self._columns) if alike(own))

    def _phrases(
        self, token: str, start: int, words: list[str], column: int | None
    ) -> Iterator[_Token]:
        quoted = token[0] in _QUOTES
        if quoted and (len(token) == 1 or token[-1] not in _QUOTES):
            raise self._error(start, "this quote is never closed")
        ends, runs = [0], list[tuple[tuple[str, ...], int]]()
        for word in words:
            place = token.index(word, ends[-1])
            bound = runs and (quoted or _BINDS.fullmatch(token, ends[-1] - 1, place + 1))
            ends.append(place + len(word))
            runs.append(((*runs.pop()[0], word) if bound else (word,), ends[-1]))
        for star in re.finditer(r"\*+", token):
            is_last = bool(words) and star.start() == ends[-1]
            if not is_last and (not quoted or star.start() in ends):
                place = start + star.start()
                raise self._error(place, "a * can only end a word or phrase, as in whal*")
        for run, end in runs:
            yield _Token(Phrase(run, token.startswith("*", end), column), start)

    def _error(self, place: int, problem: str) -> UsageError:
        from rich.cells import cell_len

        before = "..." * (place > 60) + printable(self._text[max(place - 60, 0) : place])
        after = printable(self._text[place : place + 30]) + "..." * (len(self._text) > place + 30)
        return UsageError(
            f"Can't read the query at character {place + 1}: {problem}.\n"
            f"  {before}{after}\n  {' ' * cell_len(before)}^"
        )


def _any_of(columns: Sequence[str]) -> str:
    """A name with a space or a parenthesis must be in quotes."""
    names = [(name, re.escape(name)) for name in sorted(columns, key=len, reverse=True)]
    choices = [f"[{_QUOTES}]{escaped}[{_QUOTES}]" for _, escaped in names]
    choices += [escaped for name, escaped in names if re.fullmatch(rf"[^\s(){_QUOTES}]+", name)]
    return f"(?i:{'|'.join(choices)})" if choices else "(?!)"


def warn_of_joined_columns(text: str, columns: Sequence[str]) -> None:
    if found := re.search(rf"(?<!\w)({_any_of(columns)}):", text):
        warn(
            f"{excerpt(found[1])}: is read as a word, since keyfold 0.1 joined this index's "
            "columns. To search one of them, build the index again."
        )


def _warn_of_other_syntax(match: re.Match[str], words: list[str]) -> None:
    """Other search engines have operators that are mere punctuation here."""
    text, token = match.string, match["token"]
    if _MINUS.match(text, match.start()) and not text[: match.start()][-1:].strip(" \t\n("):
        rest = excerpt(match[0][1:]) or ("(...)" if text[match.end()] == "(" else '"..."')
        sign = match[0][0]
        warn(
            f"{sign}{rest} is read as {rest}, since a {sign} is ignored. "
            f"To exclude it, write NOT {rest}."
        )
    if token == "||":
        warn("|| is ignored. For either of two words, write OR.")
    if token[0] not in _QUOTES and (found := _MODIFIER.search(text, match.start(), match.end())):
        how = f"is read as {excerpt(' '.join(words))}" if words else "is ignored"
        how += ", which is searched for too" * (len(words) == 1 and found.start() == match.start())
        lacking = "Words can't be weighted, so leave it out."
        if found[0][0] == "~":
            lacking = "There is no fuzzy or proximity search: use OR, AND or a prefix, as in whal*."
        warn(f"{excerpt(token)} {how}, since {found[0]} is no operator. {lacking}")
