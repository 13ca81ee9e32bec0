"""Values, records and amounts, as a message shows them."""

import math
import reprlib

QUOTABLE = 1000
"""More characters than any message quotes of a record or value."""
_LONGEST_QUOTE = 300


def printable(text: str) -> str:
    """Spell out control characters, so that users' data can't drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def excerpt(text: str) -> str:
    """The start of a record or value, fit for one line of a message."""
    return printable(text[:_LONGEST_QUOTE]) + "..." * (len(text) > _LONGEST_QUOTE)


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 200
        self.maxdict = self.maxlist = self.maxtuple = 30

    def repr_int(self, number: int, level: int) -> str:
        """Python refuses to spell a very long one."""
        if number.bit_length() < 2000:
            return super().repr_int(number, level)
        return f"<an integer of about {int(math.log10(abs(number))) + 1:,} digits>"


def shown(value: object) -> str:
    """A Python value, fit for one line of a message."""
    return excerpt(_Brief().repr(value))


def first_line(error: BaseException) -> str:
    """A library's complaint, without the query plan that Polars appends."""
    return excerpt(str(error).strip().partition("\n")[0])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_units(size: float) -> str:
    unit = next((n for n in (3, 2, 1) if size >= 1024**n), 0)
    return f"{size / 1024**unit:,.{min(unit, 1)}f} {('bytes', 'KB', 'MB', 'GB')[unit]}"
