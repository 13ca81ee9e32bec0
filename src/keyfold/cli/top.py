"""The k best rows, after their rank. The earlier row wins a tie, and missing values are skipped.

examples:
  keyfold top air/ --by pm25
  keyfold top air/ --by pm25 -k 3 --per location --smallest
"""

from argparse import ArgumentParser, Namespace

from keyfold.cli import shared

USAGE = "INPUT... --by COL [-k 10] [--per COL] [--smallest] [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    shared.add_inputs(parser)
    add = parser.add_argument
    add("--by", action="append", required=True, metavar="COL", help="a later one settles ties")
    add("-k", type=int, default=10, metavar="N", help="how many; by default 10")
    add("--per", action="append", metavar="COL", help="rank within each group")
    add("--smallest", action="store_true", help="the least comes first")
    shared.add_shared_flags(parser, plots=True)


def run(given: Namespace) -> None:
    best = shared.read(given).top(given.k, by=given.by, per=given.per, smallest=given.smallest)
    shared.deliver(best, given)
