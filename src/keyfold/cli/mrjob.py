"""Run a script that was written for mrjob, as `python SCRIPT.py ARGS` would with mrjob installed.
keyfold's own options stand before the script. `keyfold mrjob SCRIPT.py --help` lists the script's.

example:
  keyfold mrjob word_count.py books/ --output-dir counts
"""

import re
from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import nullcontext

from keyfold.cli import shared
from keyfold.compat.mrjob import DRIVER_MODULE, WORKER_MODULE
from keyfold.engines.processes import starting_early
from keyfold.errors import UsageError
from keyfold.options import RunOptions

USAGE = "[OPTION]... SCRIPT.py [ARGUMENT]..."

_REFUSED = 2
"""The exit status of a script that doesn't accept its arguments."""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("script", metavar="SCRIPT.py", help="a job, or a script that runs jobs")
    parser.add_argument("arguments", nargs=REMAINDER, metavar="ARGUMENT", help="the script's own")
    parser.add_argument("-m", action="store_true", help="the script is a module, such as pytest")
    shared.add_engine_flags(parser, "compile", "checkpoint", "report")
    parser.add_argument(
        "--explain", action="store_true", help="show the steps on a few records, and stop"
    )


def run(given: Namespace) -> None:
    with starting_early(WORKER_MODULE) if shared.may_use_workers(given) else nullcontext():
        shared.start_polars(given, DRIVER_MODULE)
        from keyfold.compat.mrjob import script

        options = shared.keywords(given, RunOptions)
        try:
            script.run(
                given.script, given.arguments, options, is_module=given.m, explains=given.explain
            )
        except SystemExit as stop:
            if stop.code == _REFUSED and (flag := _own_flag_among(given.arguments)):
                raise UsageError(f"If {flag} is for keyfold, put it before the script.") from None
            raise


def _own_flag_among(words: list[str]) -> str | None:
    configure(parser := ArgumentParser(add_help=False))
    own = re.findall(r"--[\w-]+", parser.format_usage())
    return next((flag for word in words if (flag := word.partition("=")[0]) in own), None)
