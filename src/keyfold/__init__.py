"""MapReduce for Python at the speed of a columnar engine."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polars import col

    from keyfold.dataset import Dataset, from_data, read
    from keyfold.errors import KeyfoldError, KeyfoldWarning
    from keyfold.patterns.aggregates import (
        count,
        distinct,
        first,
        last,
        max,
        mean,
        median,
        min,
        quantile,
        stddev,
        sum,
        values,
        variance,
    )
    from keyfold.patterns.sketches import approx_distinct, approx_quantile
    from keyfold.plan.aggregate import Aggregate
    from keyfold.plan.grouping import day, hour, month, week, year
    from keyfold.runtime.task_api import increment, side_file
    from keyfold.search.index import Index, search

__all__ = [
    "Aggregate",
    "Dataset",
    "Index",
    "KeyfoldError",
    "KeyfoldWarning",
    "approx_distinct",
    "approx_quantile",
    "col",
    "count",
    "day",
    "distinct",
    "first",
    "from_data",
    "hour",
    "increment",
    "last",
    "max",
    "mean",
    "median",
    "min",
    "month",
    "quantile",
    "read",
    "search",
    "side_file",
    "stddev",
    "sum",
    "values",
    "variance",
    "week",
    "year",
]

# Searched in this order on a name's first use, so that `keyfold --help` doesn't load Polars.
_HOMES = (
    "keyfold.errors",
    "keyfold.runtime.task_api",
    "keyfold.patterns.aggregates",
    "keyfold.plan.grouping",
    "keyfold.search.index",
    "keyfold.dataset",
    "polars",
    "keyfold.patterns.sketches",
)

if not TYPE_CHECKING:
    # Python binds a subpackage's name here when it is first imported. `search` is the function.
    import_module("keyfold.search")
    del globals()["search"]

    def __getattr__(name):
        if name not in __all__:
            advice = ". kf.read takes files of every format." * name.startswith(("read_", "scan_"))
            raise AttributeError(f"module 'keyfold' has no attribute {name!r}{advice}")
        home = next(module for module in map(import_module, _HOMES) if name in vars(module))
        globals()[name] = vars(home)[name]
        return globals()[name]

    def __dir__():
        return __all__
