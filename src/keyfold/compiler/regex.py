"""A regular expression of Python's, written again in the dialect of Polars."""

import re
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any

import polars as pl

from keyfold.compiler.refusals import Refusal

_parser = import_module("re._parser")  # the standard library has no public one

_NESTING = {"BRANCH", "SUBPATTERN", "MAX_REPEAT", "MIN_REPEAT"}
_ANCHORS = {"BEGINNING": "^", "END": "$", "BEGINNING_STRING": r"\A", "END_STRING": r"\z"}


@dataclass(frozen=True)
class Regex:
    source: str
    needs: frozenset[str]
    """What a text must be for both to agree: `ascii`, `one line`, or a property of characters."""
    may_be_empty: bool
    looks_around: bool
    """A match depends on more than its own text."""
    is_one_group: bool
    """But for anchors."""
    stays_in_a_word: bool
    """A match holds no white space, and doesn't depend on what lies beyond any."""


@lru_cache(maxsize=256)
def translated(pattern: re.Pattern[str], spaces: str) -> Regex:
    tree, writer = _parser.parse(pattern.pattern, pattern.flags), _Translator(spaces, pattern.flags)
    flags = "i" * bool(pattern.flags & re.IGNORECASE) + "s" * bool(pattern.flags & re.DOTALL)
    source = f"(?{flags}:{writer.sequence(tree, repeated=False)})"
    try:
        pl.Series([""]).str.contains(source)
    except pl.exceptions.PolarsError:
        raise Refusal("the regular expression is too large") from None
    may_be_empty = not tree.getwidth()[0]
    leaves = pl.Series([spaces]).str.contains(f"(?{flags}:{'|'.join(writer.atoms)})").item()
    needs, looks_around = frozenset(writer.needs), writer.looks_around
    return Regex(source, needs, may_be_empty, looks_around, _is_a_group(tree), not leaves)


def _is_a_group(items: Any) -> bool:
    parts = [(str(kind), value) for kind, value in items if str(kind) != "AT"]
    return len(parts) == 1 and parts[0][0] == "SUBPATTERN" and bool(parts[0][1][0])


def _takes_part(body: Any) -> bool:
    """It is one group with none inside, so each turn of a repeat sets it."""
    return len(body) == 1 and _is_a_group(body) and "SUBPATTERN" not in str(body[0][1][3])


class _Translator:
    def __init__(self, spaces: str, flags: int) -> None:
        self._spaces, self._flags = " \t\n\r\f\v" if flags & re.ASCII else spaces, flags
        self.needs = {"ascii"} if flags & (re.IGNORECASE | re.ASCII) else set()
        self.looks_around = False
        self.atoms: list[str] = []
        """Its characters and classes, and its anchors other than `\\b`."""

    def sequence(self, items: Any, repeated: bool) -> str:
        written = [(str(kind), self._item(str(kind), value, repeated)) for kind, value in items]
        self.atoms += [item for kind, item in written if kind not in _NESTING and item != r"\b"]
        return "".join(item for _, item in written)

    def _item(self, kind: str, value: Any, repeated: bool) -> str:
        match kind, value:
            case "LITERAL", code:
                return self._character(code)
            case "NOT_LITERAL", code:
                return f"[^{self._character(code)}]"
            case "RANGE", (first, last):
                return f"{self._character(first)}-{self._character(last)}"
            case "NEGATE", _:
                return "^"
            case "ANY", _:
                return "."
            case "IN", members:
                return f"[{''.join(self._item(str(k), v, repeated) for k, v in members)}]"
            case "CATEGORY", name:
                return self._category(str(name))
            case "BRANCH", (_, choices):
                return f"(?:{'|'.join(self.sequence(choice, repeated) for choice in choices)})"
            case "SUBPATTERN", (group, 0, 0, body) if not (group and repeated):
                return f"({'?:' * (not group)}{self.sequence(body, repeated)})"
            # The two differ on a repeat of what can be empty, and on the groups inside a repeat.
            case "MAX_REPEAT" | "MIN_REPEAT", (least, most, body) if body.getwidth()[0]:
                times = f"{{{least},{'' if most == _parser.MAXREPEAT else most}}}"
                inner = self.sequence(body, repeated or (most > 1 and not _takes_part(body)))
                return f"(?:{inner}){times}" + "?" * (kind == "MIN_REPEAT")
            case "AT", name if (where := str(name).removeprefix("AT_")) != "NON_BOUNDARY":
                return self._anchor(where)
        raise Refusal("the regular expression uses more than the compiler knows")

    def _character(self, code: int) -> str:
        if 0xD800 <= code < 0xE000 or (code > 0x7F and self._flags & re.IGNORECASE):
            raise Refusal("the regular expression has characters that may match differently")
        return rf"\x{{{code:x}}}"

    def _category(self, name: str) -> str:
        members, need = {
            "SPACE": (self._spaces, None),
            "DIGIT": (r"\d", "isdecimal"),
            "WORD": (r"\w", "word"),
        }[name.rpartition("_")[2]]
        self.needs.update(filter(None, [need]))
        return f"[{'^' * ('NOT' in name)}{members}]"

    def _anchor(self, where: str) -> str:
        self.looks_around = True
        if where == "BOUNDARY":
            self.needs.add("word")
            return r"\b"
        if where == "END" or self._flags & re.MULTILINE:
            self.needs.add("one line")
        return _ANCHORS[where]
