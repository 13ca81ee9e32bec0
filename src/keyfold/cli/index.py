"""Build an inverted index, of a folder of documents or web pages, or of a table's rows.

examples:
  keyfold index books/ -o books.index --language english
  keyfold index reviews.csv --id review_id --text title --text body -o reviews.index
  keyfold index new_reviews.csv -o reviews.index --update
  keyfold index -o reviews.index --delete 17 --delete 42
"""

from argparse import ArgumentParser, Namespace

from keyfold.cli import shared
from keyfold.errors import UsageError
from keyfold.options import RunOptions, WriteOptions

USAGE = "INPUT... -o DIR [--id COL --text COL] [--update] [--delete ID] [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    shared.add_inputs(parser, nargs="*")
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", help="the index's folder")
    add("--id", metavar="COL", help="what identifies a row; by default its number")
    add("--text", action="append", metavar="COL", help="a column to index")
    add("--language", metavar="NAME", help="stem the words, as for english")
    add("--fold-accents", action="store_const", const=True, help="take é for e, and so on")
    add("--update", action="store_true", help="add to the index, in place of the same ids")
    add("--delete", action="append", metavar="ID", help="remove a document; needs no INPUT")
    shared.add_options(parser, WriteOptions, only=["overwrite"])
    shared.add_read_flags(parser)
    shared.add_run_flags(parser)


def run(given: Namespace) -> None:
    if not (given.inputs or given.delete):
        raise UsageError("Name at least one input, or an id to --delete.")
    if not given.output and (given.update or given.delete or not given.explain):
        raise UsageError("Name the index's folder with -o.")
    shared.start_polars(given)
    from keyfold.actions import explain_index
    from keyfold.arguments import index_request
    from keyfold.dataset import from_data

    data = shared.read(given) if given.inputs else from_data([])
    names = "id", "text", "language", "fold_accents", "update", "delete"
    asked = {name: getattr(given, name) for name in names}
    asked["overwrite"] = bool(shared.keywords(given, WriteOptions)["overwrite"])
    options = shared.keywords(given, RunOptions)
    if given.explain:
        request = index_request(given.output or ".", **asked)
        print(explain_index(data._plan, request, RunOptions.of(options)), end="")
    else:
        data.index(given.output, **asked, **options)
