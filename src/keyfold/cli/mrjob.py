"""Run a script that was written for mrjob, as `python SCRIPT.py ARGS` would with mrjob installed.
keyfold's own options stand before the script. `keyfold mrjob SCRIPT.py --help` lists the script's.

example:
  keyfold mrjob word_count.py books/ --output-dir counts
"""

from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import nullcontext

from keyfold.cli import shared
from keyfold.compat.mrjob import DRIVER_MODULE, WORKER_MODULE
from keyfold.engines.processes import starting_early
from keyfold.options import RunOptions

USAGE = "[OPTION]... SCRIPT.py [ARGUMENT]..."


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
        script.run(
            given.script, given.arguments, options, is_module=given.m, explains=given.explain
        )
