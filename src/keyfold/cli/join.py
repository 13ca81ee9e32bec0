"""Join inputs on a key, left to right. --with and --where apply first, to each input that has
their columns; where no one input has them all, they apply to the result.

examples:
  keyfold join orders.csv users.csv --on user_id --how left
  keyfold join users.csv orders/ --on id=user_id --where "date >= '2025-01-01'" --how anti
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from keyfold.cli import shared
from keyfold.errors import UsageError
from keyfold.options import JOINS, STRATEGIES, ReadOptions

USAGE = "LEFT RIGHT [MORE...] --on COL[,COL] [--how HOW] [--strategy NAME] [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="each a file, a folder, a quoted glob or -")
    key = "the key's columns, each COL or LEFTCOL=RIGHTCOL"
    add("--on", action="extend", type=shared.names, required=True, metavar="COL,COL", help=key)
    add("--how", choices=JOINS, default="inner", help="which rows to give; by default inner")
    add("--strategy", choices=STRATEGIES, default="auto", help="how to find them; by default auto")
    shared.add_shared_flags(parser)


def run(given: Namespace) -> None:
    shared.limit_threads(given)
    from keyfold.dataset import join_inputs, read_inputs

    pairs = [text.partition("=") for text in given.on]
    on = {left: right or left for left, _, right in pairs}
    if len(on) < len(pairs):
        raise UsageError("--on names a column twice.")
    options = replace(ReadOptions.of(shared.keywords(given, ReadOptions)), one_of_several=True)
    inputs = [read_inputs([name], options, "csv") for name in given.inputs]
    steps, typed = list(shared.preparations(given)), dict(options.types)
    shared.deliver(join_inputs(inputs, on, given.how, given.strategy, steps, typed), given)
