"""Why a function, or some of its records, must run as Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self


class LeftToPython(Exception):
    """This way through a function is one that only Python can follow."""

    where = ""

    def __init__(self, problem: str = "only Python can go on from here", advice: str = "") -> None:
        self.problem, self.advice = problem, advice

    def __str__(self) -> str:
        advice = f". {self.advice}" * bool(self.advice)
        return f"{self.where}: " * bool(self.where) + self.problem + advice

    def at(self, where: str) -> Self:
        """The innermost place is the one to tell."""
        self.where = self.where or where
        return self


class Raised(LeftToPython):
    """The user's code raises an exception here, which a handler of theirs may catch."""

    def __init__(self, kind: type[BaseException]) -> None:
        super().__init__(f"it raises {kind.__name__}")
        self.kind = kind


class Refusal(LeftToPython):
    """The code is right, for all that is known, but the compiler lacks something for it."""


class TooComplex(Refusal):
    """It ends the compilation, and not just one way through the function."""

    def __init__(self) -> None:
        advice = "Look values up in a dict, in place of long chains of `if`."
        super().__init__("there are too many ways through the function", advice)


@contextmanager
def guarded() -> Iterator[None]:
    """Whatever goes wrong in the compiler, the function can still run."""
    try:
        yield
    except Refusal:
        raise
    except RecursionError:
        advice = "Look values up in a dict, in place of long chains of `elif`."
        raise Refusal("it is nested too deeply", advice) from None
    except Exception as error:
        raise Refusal(f"compiling it raised {type(error).__name__}") from error


def place(file: str, line: int) -> str:
    return f"{file}, line {line}"
