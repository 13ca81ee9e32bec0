"""Statistics for each key, in one pass. With none named, an overview of the numeric columns.

examples:
  keyfold summarize air/ --by location --max pm25
  keyfold summarize air/ --by week:date --mean aqi
  keyfold summarize air/ --where 'pm25 > 150' --distinct location
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from functools import partial
from itertools import pairwise

import keyfold
from keyfold.cli import shared
from keyfold.errors import NoSuchInput

USAGE = "INPUT... [--by COL]... [STATISTIC]... [OPTION]..."

_STATISTICS = {
    "sum": "the total",
    "min": "the least value",
    "max": "the greatest value",
    "mean": "the mean",
    "median": "the exact median",
    "stddev": "the sample standard deviation",
    "variance": "the sample variance",
    "distinct": "the number of different values",
    "approx_distinct": "about that number, from a small sketch",
    "first": "the first value, in input order",
    "last": "the last value",
    "values": "a list of all values",
}


_Statistic = tuple[str, str, tuple[str | float, ...]]
"""Its column's name, the function of `keyfold` that makes it, and that function's arguments."""


def configure(parser: ArgumentParser) -> None:
    shared.add_inputs(parser)
    parser.add_argument(
        "--by",
        action="append",
        metavar="COL",
        help="group by a column, or by hour:COL, day:COL, week:COL, month:COL or year:COL",
    )
    add = partial(parser.add_argument_group("statistics").add_argument, dest="requests")
    add("--count", action="append_const", const=("count", "count", ()), help="the number of rows")
    for name, help in _STATISTICS.items():
        flag = f"--{name.replace('_', '-')}"
        add(flag, action="append", type=partial(_of_column, name), metavar="COL", help=help)
    add_quantile = partial(add, action="append", metavar="Q:COL")
    add_quantile("--quantile", type=partial(_quantile, ""), help="such as 0.95:pm25")
    add_quantile(
        "--approx-quantile",
        type=partial(_quantile, "approx_"),
        help="within a hundredth of that value, from a small sketch",
    )
    shared.add_shared_flags(parser, plots=True)


def run(given: Namespace) -> None:
    data = shared.read(given)
    named = {
        name: getattr(keyfold, function)(*arguments)
        for name, function, arguments in given.requests or ()
    }
    try:
        shared.deliver(data.summarize(by=given.by, **named), given)
    except NoSuchInput as error:
        after = (word for flag, word in pairwise(given.command_line) if flag == "--count")
        if not any(str(error).endswith(f"matches {word}.") for word in after):
            raise
        advice = "--count counts rows, and takes no column. --distinct COL counts different values."
        raise NoSuchInput(f"{error}\n{advice}") from None


def _of_column(function: str, column: str) -> _Statistic:
    return f"{function}_{column}", function, (column,)


def _quantile(prefix: str, text: str) -> _Statistic:
    fraction, _, column = text.partition(":")
    with suppress(ValueError):
        if column:
            name = f"{prefix}p{float(fraction) * 100:.12g}_{column}"
            return name, f"{prefix}quantile", (column, float(fraction))
    raise ArgumentTypeError("give a fraction and a column, such as 0.95:pm25")
