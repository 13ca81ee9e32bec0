"""Build an inverted index, of a folder of documents or web pages, or of a table's rows.

examples:
  keyfold index books/ -o books.index --language english
  keyfold index reviews.csv --id review_id --text title --text body -o reviews.index
"""

from argparse import ArgumentParser, Namespace

from keyfold.cli import shared
from keyfold.errors import UsageError
from keyfold.options import RunOptions, WriteOptions

USAGE = "INPUT... -o DIR [--id COL --text COL] [--language NAME] [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    shared.add_inputs(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", help="the index's folder")
    add("--id", metavar="COL", help="what identifies a row; by default its number")
    add("--text", action="append", metavar="COL", help="a column to index")
    add("--language", metavar="NAME", help="stem the words, as for english")
    shared.add_options(parser, WriteOptions, only=["overwrite"])
    shared.add_read_flags(parser)
    shared.add_run_flags(parser)


def run(given: Namespace) -> None:
    data, options = shared.read(given), shared.keywords(given, RunOptions)
    if given.explain:
        from keyfold.dataset import explain_index

        print(explain_index(data, given.id, given.text or [], given.language, options), end="")
    elif given.output:
        overwrite = bool(shared.keywords(given, WriteOptions)["overwrite"])
        contents = {"id": given.id, "text": given.text, "language": given.language}
        data.index(given.output, overwrite=overwrite, **contents, **options)
    else:
        raise UsageError("Name the index's folder with -o.")
