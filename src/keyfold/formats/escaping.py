"""Any bytes as text, and back.

Polars searches only valid text. So each stray byte stands in as a private-use character, and so
do the bytes of any real such character, which makes the way back exact.
"""

import re

from keyfold.wording import printable

_STAND_INS = 0x10FF00
_THEIR_START = chr(_STAND_INS).encode()[:2]
LEAD_BYTE = _THEIR_START[:1]
"""Valid UTF-8 without it needs no escaping."""
_NEEDS_ONE = re.compile("[\udc80-\udcff\U0010ff00-\U0010ffff]")
_IS_ONE = re.compile("[\U0010ff00-\U0010ffff]")


def escaped(data: bytes) -> str:
    def stand_ins(found: re.Match[str]) -> str:
        return "".join(chr(_STAND_INS + byte) for byte in found[0].encode(errors="surrogateescape"))

    return _NEEDS_ONE.sub(stand_ins, data.decode(errors="surrogateescape"))


def restored(data: bytes) -> bytes:
    if _THEIR_START not in data:
        return data
    text = _IS_ONE.sub(lambda found: chr(0xDC00 + ord(found[0]) - _STAND_INS), data.decode())
    return text.encode(errors="surrogateescape")


def for_terminal(data: bytes) -> bytes:
    """Lines whose control characters and stray bytes are spelled out."""
    text = data.decode(errors="backslashreplace").replace("\r\n", "\n")
    return re.sub(r"[^\t\n]+", lambda found: printable(found[0]), text).encode()
