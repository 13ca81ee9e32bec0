"""SQL text to a tree.

Polars parses SQL, but it refuses 50 nested parentheses and takes a minute over 1,000 terms. So it
gets long SQL in short pieces, where a made-up column name stands for each piece already parsed.
We only find where a piece can be cut out without a change of meaning, and pick out the calls of
the functions that keyfold defines itself.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.expressions.functions import FUNCTIONS
from keyfold.plan.expressions.serialised import has_alias, too_large, tree_of
from keyfold.plan.expressions.tree import Tree
from keyfold.types.columns import Columns
from keyfold.wording import excerpt, first_line

_TOKEN = re.compile(
    r"""(?P<gap>(?:\s+|--[^\n]*|/\*.*?\*/)*+)(?:
        (?P<literal>[eE]'(?:[^'\\]|\\.|'')*+'|(?:'[^']*')+|\$\$.*?\$\$|\.?\d[\d.]*(?:[eE][-+]?\d+)?)
        |(?P<quoted>(?:"[^"]*")+|`[^`]*`)
        |(?P<word>[^\W\d][\w.]*+)(?P<called>(?=\s*\())?
        |\|\||::|//|->>?|[<>=!~]+\*?|\S)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "case": "end"}
_SEPARATORS = {",", "as", "from", "for", "when", "then", "else", "both", "leading", "trailing"}
_COMPARISONS = {"not", "is", "in", "between", "like", "ilike", "rlike", "regexp", "similar", "xor"}
_KEYWORDS = {*_CLOSERS, *_SEPARATORS, *_COMPARISONS, "or", "and", "end", ")", "]"}
_SUM, _PRODUCT = {"+", "-"}, {"*", "/", "//", "%", "||"}
_PRECEDENCE = ({"or"}, {"and"}, {*_COMPARISONS, "comparison", "and"}, _SUM, _PRODUCT)
_SHORT = 32
"""A piece of more names and operators than this is cut out."""
_MOST_UNCUT = 200
"""For a run that can't be cut, such as `a::int::int`."""
_MOST_PARTS = 25_000
"""Polars nests the parts of a `case` or an `in`, unless all are literals. Far more crash it."""
_ADVICE = (
    """Text goes in 'single quotes', and a column name with spaces in "double quotes". """
    "Write power(x, 2) for x ** 2, and x in (1, 2) for a list."
)
_LITERAL = re.compile(r"(?i)\s*(-?\d[\d.]*|null|(date|timestamp)?\s*('[^']*')+)")


class _Parsed(NamedTuple):
    """A token, or several that belong together."""

    sql: str
    size: int = 1
    operator: str = ""
    """In lower case. It is empty for an operand."""


def parse_sql(sql: str, columns: Columns) -> Tree:
    # SQL takes PM2.5 for a table and a column, and a column named `user` for a function.
    try:
        return _SqlParser().parse(
            _tokens(sql, lambda word: "." in word and bool(columns.match(word)))
        )
    except pl.exceptions.PolarsError as error:
        with suppress(pl.exceptions.PolarsError):
            return _SqlParser().parse(_tokens(sql, lambda word: bool(columns.match(word))))
        raise UsageError(
            f"Can't read the SQL expression {excerpt(sql)}: {first_line(error)}\n{_ADVICE}"
        ) from None


def _tokens(sql: str, needs_quotes: Callable[[str], bool]) -> list[_Parsed]:
    tokens, start = [], 0
    while found := _TOKEN.match(sql, start):
        start, own = found.end(), found[0].removeprefix(found["gap"]).lower()
        if found["word"] and found["called"] is None and needs_quotes(found["word"]):
            tokens.append(_Parsed(f'{found["gap"]}"{found["word"]}"'))
        elif own in _KEYWORDS or own in _SUM | _PRODUCT:
            tokens.append(_Parsed(found[0], int(own != ","), own))
        elif found["literal"] or found["word"] or found["quoted"] or own in ("::", "."):
            tokens.append(_Parsed(found[0], int(not found["literal"])))
        else:
            tokens.append(_Parsed(found[0], operator="comparison"))
    return tokens


class _SqlParser:
    def __init__(self) -> None:
        self._pieces: dict[str, Tree] = {}

    def parse(self, tokens: list[_Parsed]) -> Tree:
        groups: list[list[_Parsed]] = [[_Parsed("", 0, "start")]]
        for token in tokens:
            opener, last = groups[-1][0], groups[-1][-1]
            if token.operator in _CLOSERS:
                groups.append([token])
            elif token.operator == _CLOSERS.get(opener.operator) and (
                token.operator != "end" or not last.operator  # or else it is a column
            ):
                _, *inside = groups.pop()
                is_call = opener.operator == "(" and not groups[-1][-1].operator
                name = groups[-1].pop() if is_call else _Parsed("", 0)
                groups[-1].append(self._group(name, opener, inside, token))
            elif token.operator == "end" or (token.operator == "from" and _is(last, "distinct")):
                groups[-1].append(token._replace(operator="" if token.operator == "end" else "is"))
            else:
                groups[-1].append(token)
        if len(groups) > 1:
            missing = _CLOSERS[groups[-1][0].operator]
            raise pl.exceptions.SQLSyntaxError(f"a closing {missing!r} is missing")
        return self._tree(self._shortened(groups[0][1:]))

    def _group(
        self, name: _Parsed, opener: _Parsed, inside: list[_Parsed], closer: _Parsed
    ) -> _Parsed:
        """What is in parentheses, with the name before them if it is a call, or a whole `case`."""
        parts, separators = _split(
            inside, _SEPARATORS | {"in"} if _is(name, "position") else _SEPARATORS
        )
        texts = list(map(self._shortened, parts))
        if len(texts) > _MOST_PARTS and not all(_LITERAL.fullmatch(text.sql) for text in texts):
            raise too_large()
        function, arguments = _word(name).replace("substring", "substr"), texts
        if function in ("extract", "date_part", "date_trunc"):
            unit = _word(texts[0]).strip("'").removesuffix("s")
            function, arguments = f"{function.replace('date_part', 'extract')} {unit}", texts[1:]
        between = {separator.operator for separator in separators}
        plain = between <= {","} or (function != "trim" and between in ({"from"}, {"from", "for"}))
        if plain and function in FUNCTIONS and FUNCTIONS[function].takes(len(arguments)):
            return self._named(Tree(function, tuple(map(self._tree, arguments))))
        content = [self._cut_if_long(texts[0])]
        for separator, text in zip(separators, texts[1:], strict=True):
            content += [separator, self._cut_if_long(text)]
        whole = _joined([name, opener, *content, closer])
        if opener.operator == "[":  # a list, which some functions need as a literal
            return whole._replace(size=1)
        # Polars writes out nullif's first argument twice.
        return whole._replace(size=2 * whole.size) if function == "nullif" else whole

    def _shortened(self, texts: list[_Parsed], level: int = 0) -> _Parsed:
        """Cut the start off each long chain of operators. They all group from the left."""
        if level == len(_PRECEDENCE) or (whole := _joined(texts)).size <= _SHORT:
            if len(texts) > _MOST_UNCUT:
                raise too_large()
            return _joined(texts)
        parts, operators = _split(texts, _PRECEDENCE[level])
        is_chain = "comparison" not in _PRECEDENCE[level]
        if not is_chain and len(operators) > _MOST_UNCUT:
            raise too_large()
        whole = self._shortened(parts[0], level + 1)
        for operator, part in zip(operators, parts[1:], strict=True):
            whole = _joined([whole, operator, self._shortened(part, level + 1)])
            whole = self._cut_if_long(whole) if is_chain else whole
        return whole

    def _cut_if_long(self, text: _Parsed) -> _Parsed:
        return self._named(self._tree(text)) if text.size > _SHORT else text

    def _named(self, piece: Tree) -> _Parsed:
        self._pieces[name := f"…{len(self._pieces)}"] = piece
        return _Parsed(f' "{name}" ')

    def _tree(self, text: _Parsed) -> Tree:
        tree = tree_of(expr := pl.sql_expr(text.sql), self._pieces)
        if has_alias(expr):
            raise pl.exceptions.SQLSyntaxError("an operator is missing")
        return tree


def _split(texts: list[_Parsed], at: set[str]) -> tuple[list[list[_Parsed]], list[_Parsed]]:
    """The parts between these operators, and the operators. Signs and between's `and` stay."""
    parts: list[list[_Parsed]] = [[]]
    operators, in_between = [], False
    for text in texts:
        is_sign = text.operator in _SUM and (not parts[-1] or parts[-1][-1].operator)
        if text.operator in at and not is_sign and not (text.operator == "and" and in_between):
            parts.append([])
            operators.append(text)
        else:
            parts[-1].append(text)
        if text.operator in ("between", "and") and "between" not in at:
            in_between = text.operator == "between"
    return parts, operators


def _joined(texts: Sequence[_Parsed]) -> _Parsed:
    return _Parsed("".join(text.sql for text in texts), sum(text.size for text in texts))


def _word(text: _Parsed) -> str:
    return text.sql.strip().lower()


def _is(text: _Parsed, word: str) -> bool:
    return _word(text) == word
