"""What the operations that look at several rows, as in a window, need of their operands."""

import re
from collections.abc import Sequence

from keyfold.plan.expressions.tree import Tree
from keyfold.types.views import NUMERIC, Form

_PICKS = re.compile(
    r"Shift|Reverse|Filter|Gather|GatherEvery|Slice|DropNulls|Over|Rolling|(Min|Max|Sort)By"
    r"|Agg\.(First|Last)\w*|FillNullWithStrategy\.(Forward|Backward)"
)
"""What gives some of its first operand's values, whatever they are."""
_PICKS_BY_RANK = re.compile(
    r"Cum(Min|Max)|Agg\.(Min|Max)|Sort|TopK|FillNullWithStrategy\.(Min|Max)"
)
_TAKES = {
    r"CumSum|CumProd|Product|Agg\.Sum|Rolling\.Sum(By)?": Form.COMPARED,
    r"Diff\..*|Interpolate.*|Rolling\.(Min|Max)(By)?": Form.MEASURE,
    r"Rank|Arg(Min|Max|Sort)|Peak(Min|Max)": Form.RANKED,
    r"Agg\.NUnique|RLEID|Boolean\.Is(FirstDistinct|LastDistinct|Unique|Duplicated)": Form.KEY,
    r"Agg\.(Mean|Median|Std|Var)|Quantile|Skew|Kurtosis|PctChange|Correlation|Ewm.*|Rolling\..*"
    r"|FillNullWithStrategy\.(Mean|Zero|One)": Form.NUMBER,
}
_SECOND_TAKES = {
    r"(Min|Max|Sort)By": Form.RANKED,
    r"Rolling|Rolling\.\w+By|Ewm\w+By|InterpolateBy": Form.MEASURE,
    r"Correlation|Rolling\.CorrCov": Form.NUMBER,
    r"Over": Form.KEY,
}


def forms_taken_by(name: str, wanted: Form) -> Sequence[Form]:
    """For the first operands, if the result is `wanted` in a form. Empty for other operations."""
    if _PICKS.fullmatch(name):
        first: Form | None = wanted
    elif _PICKS_BY_RANK.fullmatch(name):
        first = wanted if wanted in (*NUMERIC, Form.TIME, Form.MEASURE) else Form.RANKED
    else:
        first = _looked_up(name, _TAKES)
    return [first, _looked_up(name, _SECOND_TAKES) or Form.VALUE] if first else []


def source_of(node: Tree) -> Tree:
    """What its values are picked from: the column `t`, for `t.shift()` or `t.max()`."""
    while _PICKS.fullmatch(node.name) or _PICKS_BY_RANK.fullmatch(node.name):
        node = node.operands[0]
    return node


def _looked_up(name: str, forms: dict[str, Form]) -> Form | None:
    return next((form for names, form in forms.items() if re.fullmatch(names, name)), None)
