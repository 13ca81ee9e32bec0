"""The `keyfold` command: picks a subcommand, and turns failures into messages and exit statuses."""

import argparse
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from keyfold import kernel
from keyfold.errors import KeyfoldError, KeyfoldWarning, UsageError
from keyfold.runtime.signals import STOPPING

COMMANDS = {
    "summarize": "statistics by key or by period of time",
    "run": "run a mapper, combiner and reducer that are written in Python",
    "check": "test that a job's combiner doesn't change its answer",
    "filter": "keep some rows and columns, distinct rows, or a sample",
    "grep": "search text, as grep does",
    "trace": "follow the threads of events in which something happened",
    "top": "the k best rows, overall or for each group",
    "sort": "put all rows in order, by one or more columns",
    "join": "join two or more inputs on a key, or pair all their rows",
    "index": "build an inverted index of documents, web pages or rows",
    "search": "search an index, best first",
    "mrjob": "run a script that was written for mrjob",
    "streaming": "run a Hadoop Streaming job",
    "completion": "print the code that sets up completion in a shell",
}


def main(arguments: Sequence[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:  # a shell is asking, and the process ends with the answer
        import_module("argcomplete").autocomplete(_overview(with_flags=True))
    arguments = sys.argv[1:] if arguments is None else arguments
    if (name := arguments[0] if arguments else "--help") not in COMMANDS:
        name = _overview().parse_args([name]).command  # which prints something, and exits
    command = import_module(f"keyfold.cli.{name}")
    failed, misused = getattr(command, "FAILED", 1), getattr(command, "MISUSED", 2)
    try:
        given = _parse(
            command_parser(name), getattr(command, "rewrite_arguments", list)(arguments[1:])
        )
    except SystemExit as stop:
        return misused if stop.code else 0
    try:
        with warnings.catch_warnings(), _stopping_on_signals():
            _show_warnings_plainly()
            return int(command.run(given) or 0)
    except KeyfoldError as error:
        return _fail(str(error), misused if isinstance(error, UsageError) else failed)
    except BrokenPipeError:
        # The reader has all it wants. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(str(error), failed)
    except KeyboardInterrupt as stop:
        number = next((n for n in stop.args if isinstance(n, int)), signal.SIGINT)
        return _fail("Interrupted.", 128 + number)


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Flags may stand between inputs, unless `--` or a script ends them: argparse can't do both."""
    in_order = "--" in words or "SCRIPT.py" in (parser.usage or "")
    parse = parser.parse_args if in_order else parser.parse_intermixed_args
    return parse(words, argparse.Namespace(command_line=words))


def command_parser(name: str) -> argparse.ArgumentParser:
    command = import_module(f"keyfold.cli.{name}")
    parser = argparse.ArgumentParser(
        f"keyfold {name}",
        usage=f"keyfold {name} {command.USAGE}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # a later flag would break scripts that rely on an abbreviation
        conflict_handler="resolve",
    )
    # Before Python 3.14, argparse takes -200,0 and -1e3 for flags.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    command.configure(parser)
    return parser


def _overview(with_flags: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "keyfold",
        description="MapReduce for Python at the speed of a columnar engine.",
        epilog="example: keyfold summarize air.csv --by location --max pm25",
    )
    parser.add_argument(
        "--version", action=_PrintVersion, nargs=0, help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        parents = [command_parser(name)] if with_flags else []
        commands.add_parser(name, help=summary, parents=parents, add_help=not with_flags)
    return parser


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        version = import_module("importlib.metadata").version("keyfold")
        print(f"keyfold {version} ({kernel.status()})")
        parser.exit()


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Unwind once, which ends the workers and removes unfinished files."""
    earlier = {n: handler for n in STOPPING if (handler := signal.getsignal(n)) != signal.SIG_IGN}
    has_stopped = False

    def stop(number: int, frame: object) -> None:
        nonlocal has_stopped
        if not has_stopped:
            has_stopped = True
            raise KeyboardInterrupt(number)

    for number in earlier:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _show_warnings_plainly() -> None:
    others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if category is KeyfoldWarning:
            print(f"keyfold: warning: {message}", file=sys.stderr)
        else:
            others(message, category, *where)

    warnings.showwarning = show  # type: ignore[assignment]


def _fail(message: str, status: int) -> int:
    print(f"keyfold: {message}", file=sys.stderr)
    return status
