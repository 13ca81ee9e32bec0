"""Join inputs on a key, left to right. As in SQL, --with and --where see the joined rows. But a
--with that makes a key comes before the join, and a semi or anti join's --where can also narrow
the right side.

examples:
  keyfold join orders.csv users.csv --on user_id --how left
  keyfold join users.csv orders/ --on id=user_id --where "date >= '2025-01-01'" --how anti
  keyfold join sizes.csv colours.csv --how cross
"""

from argparse import ArgumentParser, Namespace

from keyfold.cli import shared
from keyfold.errors import UsageError
from keyfold.options import JOINS, STRATEGIES

USAGE = "LEFT RIGHT [MORE...] [--on COL[,COL]] [--how HOW] [--strategy NAME] [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="each a file, a folder, a quoted glob or -")
    key = "the key's columns, each COL or LEFTCOL=RIGHTCOL"
    add("--on", action="extend", type=shared.names, metavar="COL,COL", help=key)
    add("--how", choices=JOINS, default="inner", help="which rows to give; by default inner")
    add("--strategy", choices=STRATEGIES, default="auto", help="how to find them; by default auto")
    shared.add_shared_flags(parser)


def run(given: Namespace) -> None:
    if given.how == "cross" and given.on:
        raise UsageError("A cross join pairs every row with every other, so it takes no --on.")
    if given.how != "cross" and not given.on:
        raise UsageError("Name the key with --on. To pair all rows, use --how cross.")
    pairs = [text.partition("=") for text in given.on or ()]
    on = {left: right or left for left, _, right in pairs}
    if len(on) < len(pairs):
        raise UsageError("--on names a column twice.")
    shared.start_polars(given)
    from keyfold.cli.join_inputs import joined

    shared.deliver(joined(given, on), given)
