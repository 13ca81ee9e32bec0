"""From a line of JSON Lines to its record."""

import json
import re
from itertools import accumulate
from typing import Any

import msgspec

DEEPEST = 128
"""Whatever walks a record may recurse over it."""

_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]+')
_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")
_strictly = msgspec.json.Decoder(dict).decode

Record = dict[str, Any]


def all_records(lines: list[bytes]) -> list[Record] | None:
    """Quickly, or else None: some line is blank, bad or unusual."""
    if max(map(len, lines), default=0) > DEEPEST and any(map(_is_too_deep, lines)):
        return None
    try:
        return list(map(_strictly, lines))
    except (msgspec.DecodeError, UnicodeError):
        return None


def record_of(line: bytes) -> Record:
    """It raises a `ValueError` that says what is wrong."""
    if records := all_records([line]):
        return records[0]
    if _is_too_deep(line):
        raise ValueError(f"it is nested more than {DEEPEST} deep, which is the limit")
    # Python's `json` writes what the standard lacks: NaN, Infinity and half of a surrogate pair.
    text = json.dumps(json.loads(line.decode()), ensure_ascii=False)
    record = json.loads(_LONE_SURROGATE.sub("\ufffd", text), parse_constant=_constant)
    if not isinstance(record, dict):
        raise ValueError("it isn't enclosed in { }")
    return record


def _constant(text: str) -> float | None:
    return None if text == "NaN" else float(text)


def _is_too_deep(line: bytes) -> bool:
    if line.count(b"{") + line.count(b"[") <= DEEPEST:
        return False
    steps = (1 if bracket in b"[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", line))
    return any(depth > DEEPEST for depth in accumulate(steps))
