"""The node of `Dataset.cache`."""

from dataclasses import dataclass

from keyfold.options import BadRecordPolicy
from keyfold.plan.node import Node, derived
from keyfold.runtime.cached import CachedBlocks
from keyfold.runtime.verify import Verifier


@dataclass(frozen=True)
class CachedRecords:
    blocks: CachedBlocks
    size: int
    scans: list[Verifier]
    """The splits that their origins lead to."""
    policies: list[BadRecordPolicy]
    """Those of the inputs that they came from."""
    reparsed: frozenset[str]
    """The columns whose types follow from the text that is kept, and not from dropped rows."""

    def __fingerprint__(self) -> object:
        return None  # a task's key has the blocks that it reads


class Cache(Node):
    """It has an input until a run has kept that one's records, and none from then on."""

    records: CachedRecords | None = derived(None)
    drops_rows = True
    """So that numbers and dates are parsed after it, as a later run needs them."""

    def fill(self, records: CachedRecords, like: Node) -> None:
        """The one change that a node ever sees. It frees the plan before it, in every Dataset."""
        described = {"columns": like.columns, "shape": like.shape, "ordered": like.ordered}
        vars(self).update(described, records=records, holds_pairs=like.holds_pairs, inputs=())

    def resolved(self) -> Node:
        """A run on a sample fills no cache."""
        return self.inputs[0] if self.inputs else self
