"""A Python job: the user's mapper, combiner and reducer."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from keyfold.compiler.programs import Use
from keyfold.errors import UsageError

Mapper = Callable[[Any], Iterable[Any] | None]
Reducer = Callable[[Any, Iterator[Any]], Iterable[Any] | None]


@dataclass(frozen=True)
class Job:
    mapper: Mapper
    combiner: Reducer | None
    reducer: Reducer | None
    order_by: Callable[[Any], Any] | None = None
    """Gives a value's place among those of its key."""
    role: str = "mapper"
    """What messages call the mapper."""

    def __post_init__(self) -> None:
        require_function("mapper", self.mapper, "record")
        for role, function in ("combiner", self.combiner), ("reducer", self.reducer):
            if function is not None:
                require_function(role, function, "key", "values")
        if self.order_by is not None:
            require_function("order_by", self.order_by, "value")
        if (self.combiner or self.order_by) and not self.reducer:
            raise UsageError("A combiner or order_by only serves a reducer, and this job has none.")

    @property
    def use(self) -> Use:
        """Of its mapper's pairs."""
        return Use(needs_hashes=bool(self.reducer), is_grouped=bool(self.reducer))


def name_of(function: Callable[..., Any]) -> str:
    return f"{getattr(function, '__name__', type(function).__name__)}()"


def require_function(role: str, function: Any, *parameters: str) -> None:
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        raise UsageError(f"The {role} must be a function of ({', '.join(parameters)}).") from None
    except ValueError:
        pass  # a built-in that doesn't tell its signature
