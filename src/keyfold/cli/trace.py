"""Every record of each id that has a record which meets a condition, grouped by id.

example:
  keyfold trace web.csv db.csv --id request --having "level = 'ERROR'" --order-by time
"""

from argparse import ArgumentParser, Namespace

from keyfold.cli import shared

USAGE = "INPUT... --id COL --having SQL [--order-by COL] [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    shared.add_inputs(parser)
    add = parser.add_argument
    add("--id", action="append", required=True, metavar="COL", help="what a thread's records share")
    add("--having", required=True, metavar="SQL", help="what one of them must meet")
    add("--order-by", action="append", metavar="COL", help="their order; by default the input's")
    shared.add_shared_flags(parser)


def run(given: Namespace) -> None:
    threads = shared.read(given).trace(id=given.id, having=given.having, order_by=given.order_by)
    shared.deliver(threads, given)
