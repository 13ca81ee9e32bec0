"""From a line of JSON Lines to its record."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

DEEPEST = 128
"""Whatever walks a record may recurse over it."""

_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_ALL_BUT_MARKS = bytes(byte for byte in range(256) if byte not in b'{}[]"')
_TEXT_OR_CONSTANT = re.compile(rb'"(?:[^"\\]++|\\.)*+"|NaN|Infinity')
_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")

Record = dict[str, Any]

_decode: Callable[[bytes], Record] = msgspec.json.Decoder(dict).decode


def all_records(lines: list[bytes]) -> list[Record] | None:
    """Quickly, or else None: some line is blank, bad or unusual."""
    if max(map(len, lines), default=0) > DEEPEST and any(map(_is_too_deep, lines)):
        return None
    try:
        return list(map(_decode, lines))
    except (msgspec.DecodeError, UnicodeError):
        return None


def python_records(lines: list[bytes]) -> list[Record]:
    """Of lines that are known to be valid."""
    return all_records(lines) or list(map(record_of, lines))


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


def as_standard(line: bytes) -> bytes:
    """A valid line, with what only Python's `json` writes spelled as any reader takes it."""
    return _TEXT_OR_CONSTANT.sub(_respelled, line)


def _respelled(found: re.Match[bytes]) -> bytes:
    if found[0].startswith(b'"'):
        is_plain = b"\\ud" not in found[0].lower()
        return found[0] if is_plain else msgspec.json.encode(record_of(b'{"":%s}' % found[0])[""])
    return b"null" if found[0] == b"NaN" else b"1e999"


def _constant(text: str) -> float | None:
    return None if text == "NaN" else float(text)


def _is_too_deep(line: bytes) -> bool:
    if line.count(b"{") + line.count(b"[") <= DEEPEST:
        return False
    if b"\\" in line:
        line = line.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = line.translate(_AS_SQUARE, _ALL_BUT_MARKS).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(DEEPEST):  # each round takes out the innermost pairs
        if b"[]" not in brackets:
            return brackets.count(b"[") > DEEPEST
        brackets = brackets.replace(b"[]", b"")
    return b"[" in brackets
