"""All rows in order, on disk if need be. Equal rows keep their order, and missing values come last.

examples:
  keyfold sort air/ --by location --by pm25:desc
  keyfold sort air/ --by date -o sorted/ --partitions 4
"""

from argparse import ArgumentParser, Namespace

from keyfold.cli import shared

USAGE = "INPUT... --by COL[:desc]... [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    shared.add_inputs(parser)
    parser.add_argument(
        "--by",
        action="append",
        required=True,
        metavar="COL[:desc]",
        help="the least comes first, or with :desc the greatest; a later one settles ties",
    )
    shared.add_shared_flags(parser)


def run(given: Namespace) -> None:
    names, descending = zip(*map(_column_and_direction, given.by), strict=True)
    shared.deliver(shared.read(given).sort(names, descending=descending), given)


def _column_and_direction(text: str) -> tuple[str, bool]:
    name, colon, direction = text.rpartition(":")
    if colon and direction.lower() in ("asc", "desc"):
        return name, direction.lower() == "desc"
    return text, False
