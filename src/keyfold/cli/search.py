"""Search an index, best first. A query has words, "phrases", prefix*, NOT, AND, OR and ( ).

examples:
  keyfold search books.index 'whale NOT harpoon'
  keyfold search books.index '"white whale" OR leviath*' --all -o hits.csv
  keyfold search reviews.index 'title:battery' -k 20 --offset 20
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import keyfold
from keyfold.cli import shared
from keyfold.options import WriteOptions
from keyfold.wording import printable

if TYPE_CHECKING:
    import polars as pl

    from keyfold.search.snippets import Snippet

USAGE = "DIR QUERY [-k 10 | --all] [--offset N] [--any] [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("index", metavar="DIR", help="a folder that `keyfold index` wrote")
    parser.add_argument("query", nargs="+", metavar="QUERY", help="what to look for")
    how_many = parser.add_mutually_exclusive_group()
    how_many.add_argument("-k", type=int, metavar="N", help="how many documents; by default 10")
    how_many.add_argument("--all", action="store_true", help="every document that matches")
    parser.add_argument("--offset", type=int, default=0, metavar="N", help="skip the best N")
    parser.add_argument("--any", action="store_true", help="one of the words is enough")
    shared.add_write_flags(parser)
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")


def run(given: Namespace) -> None:
    writing = shared.keywords(given, WriteOptions)
    limit = WriteOptions.of(writing).limit
    k = None if given.all else 10 if given.k is None else given.k
    shared.start_polars(given)
    index, query = keyfold.Index(given.index), " ".join(given.query)
    if given.output or writing["format"] or writing.get("partition_by") or not sys.stdout.isatty():
        hits = keyfold.from_data(index.search(query, k=k, any=given.any, offset=given.offset))
        hits.write(given.output or "-", **writing, engine="local", quiet=given.quiet)
    else:
        best, snippets = index._hits(query, k, given.any, given.offset)
        _show(best[:limit], snippets[:limit])


def _show(best: pl.DataFrame, snippets: list[Snippet]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    for (id, score), snippet in zip(best.rows(), snippets, strict=True):
        pieces = ((printable(text), "bold red" * is_match) for text, is_match in snippet)
        console.print(Text.assemble((printable(str(id)), "bold"), (f"  {score:.4g}", "dim")))
        console.print(Text.assemble("    ", *pieces))
    if not snippets:
        print("No document matches.", file=sys.stderr)
