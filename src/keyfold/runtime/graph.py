"""Walking a graph without recursion, since a program's loop can chain any number of steps."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def inputs_first(root: T, inputs_of: Callable[[T], Sequence[T]]) -> Iterator[T]:
    """Each object that the root leads to, once, after its inputs and from left to right."""
    seen, stack = {id(root)}, [(root, iter(inputs_of(root)))]
    while stack:
        for each in stack[-1][1]:
            if id(each) not in seen:
                seen.add(id(each))
                stack.append((each, iter(inputs_of(each))))
                break
        else:
            yield stack.pop()[0]
