"""What all nodes of a plan have in common, and the ways to walk, rewrite and print a plan.

A plan is its last node. Nodes are told apart by identity: one that two others read is one piece of
work, and two that merely look alike are two. To compare plans, compare their fingerprints.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, fields, is_dataclass, replace
from threading import Lock
from typing import Any, ClassVar, Self, dataclass_transform

from keyfold.runtime.graph import inputs_first
from keyfold.types.columns import Columns, Shape
from keyfold.types.views import View
from keyfold.wording import excerpt

_DEFINING = Lock()
_EMPTY = ("()", "[]", "{}")


def derived(default: Any) -> Any:
    """A field that resolving the plan or a rule fills in, and that no caller gives."""
    return field(default=default, repr=False, kw_only=True)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Each subclass is a frozen dataclass, whose own fields are its settings."""

    inputs: tuple["Node", ...] = field(repr=False)
    columns: Columns = field(default=Columns(()), repr=False, kw_only=True)
    shape: Shape = field(default="row", repr=False, kw_only=True)
    """What a Python function gets for one of its records."""
    ordered: bool = field(default=True, repr=False, kw_only=True)
    """Whether the order of its rows is part of the answer."""
    views: frozenset[View] = field(default=frozenset(), repr=False, kw_only=True)
    """What its frames hold: the views that the nodes after it need."""
    holds_pairs: bool = field(default=False, repr=False, kw_only=True)
    """Whether it gives the pairs of a Python job, and not frames."""

    drops_rows: ClassVar[bool] = False
    """Whether a value of its input may be absent from its output."""
    row_by_row: ClassVar[bool] = False
    """Whether a step after it can still tell each row's file and line."""

    def __new__(cls, *settings: Any, **named: Any) -> Self:
        """A class becomes a dataclass when it is first used: all of them would slow each start."""
        with _DEFINING:
            for each in reversed(cls.__mro__):
                if issubclass(each, Node) and "__dataclass_fields__" not in vars(each):
                    dataclass(frozen=True, eq=False, repr=False)(each)
        return super().__new__(cls)

    def __repr__(self) -> str:
        """The plan that ends here, a line for each node: `2. Filter(condition=pm25 > 150) of 1`."""
        numbers = {node: str(number) for number, node in enumerate(walk(self), 1)}
        return "\n".join(
            f"{number}. {type(node).__name__}({excerpt(_settings(node))})"
            + f" of {', '.join(numbers[each] for each in node.inputs)}" * bool(node.inputs)
            for node, number in numbers.items()
        )

    def resolved(self) -> "Node":
        """The node with its columns known and its names checked, given resolved inputs."""
        return self.like_its_input()

    def like_its_input(self, **changes: Any) -> Self:
        source = self.inputs[0]
        same = replace(self, columns=source.columns, shape=source.shape, ordered=source.ordered)
        return replace(same, **changes)

    @property
    def uses(self) -> Set[View]:
        """The views of its input that it computes on."""
        return frozenset()

    @property
    def makes(self) -> Collection[str]:
        """The columns whose values start here. Its pattern gives them as written."""
        return ()

    def needs(self, views: Set[View]) -> Sequence[Set[View]]:
        """What it needs of each input, to give these views."""
        makes = set(self.makes)
        return [{view for view in views if view.column not in makes} | self.uses] * len(self.inputs)

    def has_effect(self, views: Set[View]) -> bool:
        """If not, its input can give these views in its place."""
        return True

    def with_inputs(self, inputs: tuple["Node", ...]) -> Self:
        return self if inputs == self.inputs else replace(self, inputs=inputs)

    def __fingerprint__(self) -> object:
        numbers = {node: number for number, node in enumerate(walk(self))}
        return [
            (type(node), vars(node) | {"inputs": [numbers[each] for each in node.inputs]})
            for node in numbers
        ]


def walk(plan: Node) -> Iterator[Node]:
    """Each node once, after its inputs."""
    return inputs_first(plan, lambda node: node.inputs)


def readers(plan: Node) -> Counter[Node]:
    """How many times each node is the input of another."""
    return Counter(each for node in walk(plan) for each in node.inputs)


def rewrite(plan: Node, change: Callable[[Node, tuple[Node, ...]], Node]) -> Node:
    """`change` gets each node and its rewritten inputs, and gives what takes the node's place."""
    new: dict[Node, Node] = {}
    for node in walk(plan):
        new[node] = change(node, tuple(new[each] for each in node.inputs))
    return new[plan]


def _settings(value: Any) -> str:
    """A dataclass's fields, but for those that have their defaults."""
    own = (f.name for f in fields(value) if f.repr and getattr(value, f.name) != f.default)
    shown = {name: _shown(getattr(value, name)) for name in own}
    return ", ".join(f"{name}={text}" for name, text in shown.items() if text not in _EMPTY)


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name}: {_shown(item)}" for name, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if is_dataclass(value) and not callable(value) and type(value).__str__ is object.__str__:
        return f"({_settings(value)})"
    return str(getattr(value, "__name__", value))
