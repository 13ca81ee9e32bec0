"""How a file of any size that S3 allows gets there, in requests that S3 allows.

An upload has at most 10,000 parts, each of which is held in memory, and a task can't know how much
it will write. So a large attempt is several objects, its segments. The commit has to copy it
anyway, and has the store join them, in parts that take no memory here.
"""

from collections.abc import Sequence
from typing import NamedTuple

from keyfold.options import GB, MB
from keyfold.wording import in_units


class CopiedPart(NamedTuple):
    segment: int
    start: int
    stop: int


class Limits(NamedTuple):
    most_parts: int = 10_000
    largest_part: int = 5 * GB
    """And the largest object that one request can copy."""
    uploaded_part: int = 16 * MB
    least_copied_part: int = 160 * MB
    """Smaller parts are copied sooner, many at once. Doubling it leads to the largest."""

    @property
    def segment(self) -> int:
        """A multiple of each size of copied parts, so that only the very last is short."""
        return self.most_parts * self.uploaded_part // self.largest_part * self.largest_part

    def require_allowed(self, size: int) -> None:
        if size > (most := self.most_parts * self.largest_part):
            raise ObjectTooLarge(
                f"an object can have at most {in_units(most)}. Write a folder of parts"
            )

    def copied_parts(self, segments: Sequence[int]) -> list[CopiedPart]:
        """For segments of these sizes."""
        self.require_allowed(total := sum(segments))
        size = self.least_copied_part
        while size * self.most_parts < total:
            size *= 2
        return [
            CopiedPart(number, start, min(start + size, length))
            for number, length in enumerate(segments)
            for start in range(0, length, size)
        ]


class ObjectTooLarge(Exception):
    """Unlike a server's, its message holds no secrets, so it is shown as it is."""


def segment_name(name: str, number: int) -> str:
    return f"{name}.{number}" if number else name
