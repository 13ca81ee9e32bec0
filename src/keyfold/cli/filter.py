"""Keep some rows and columns. The steps come in the order of the options below, after --where.

examples:
  keyfold filter air/ --where 'pm25 > 150' --select date,location,pm25
  keyfold filter air/ --sample 0.01 --seed 7 -o sample.parquet
"""

from argparse import ArgumentParser, Namespace

from keyfold.cli import shared
from keyfold.errors import UsageError

USAGE = "INPUT... [--where SQL] [--select A,B] [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    shared.add_inputs(parser)
    add = parser.add_argument
    add("--drop-missing", action="append", metavar="COL", help="drop the rows that lack this value")
    add("--select", action="extend", type=shared.names, metavar="A,B", help="keep these columns")
    add("--distinct", action="store_true", help="keep the first of equal rows")
    add("--sample", type=float, metavar="FRACTION", help="keep each row with this chance")
    add("--seed", type=int, metavar="N", help="which sample; by default 0")
    shared.add_shared_flags(parser)


def run(given: Namespace) -> None:
    if given.seed is not None and given.sample is None:
        raise UsageError("--seed only serves --sample.")
    data = shared.read(given)
    if given.drop_missing:
        data = data.drop_missing(*given.drop_missing)
    if given.select:
        data = data.select(*given.select)
    if given.distinct:
        data = data.distinct()
    if given.sample is not None:
        data = data.sample(given.sample, seed=given.seed or 0)
    shared.deliver(data, given)
