"""Run a Hadoop Streaming job. It takes the arguments of `hadoop jar hadoop-streaming.jar`.

example:
  keyfold streaming -files map.py,add.py -input books -output counts -mapper map.py -reducer add.py
"""

import re
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from functools import partial

from keyfold.cli import shared
from keyfold.errors import NoSuchInput, UsageError
from keyfold.options import RunOptions
from keyfold.wording import printable

USAGE = "-input PATH -output DIR [-mapper COMMAND] [-reducer COMMAND] [OPTION]..."
MISUSED = 1

_NO_INPUT, _OUTPUT_EXISTS = 2, 4


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    several: Callable[..., object] = partial(add, action="extend", nargs="+", default=[])
    several("-input", metavar="PATH", help="files, folders or globs", required=True)
    add("-output", metavar="DIR", help="a folder that doesn't exist yet", required=True)
    add("-mapper", metavar="COMMAND", help="by default the identity")
    add("-combiner", metavar="COMMAND", help="it may run any number of times")
    add("-reducer", metavar="COMMAND", help="or NONE, or aggregate; by default the identity")
    add("-numReduceTasks", metavar="N", help="the number of part files; 0 for no shuffle")
    add("-partitioner", metavar="CLASS", help="KeyFieldBasedPartitioner or HashPartitioner")
    repeated = partial(add, action="append", default=[])
    repeated("-D", "-jobconf", dest="settings", metavar="NAME=VALUE", help="a setting")
    several("-cmdenv", metavar="NAME=VALUE", help="a variable for the commands")
    several("-files", "-file", "-cacheFile", metavar="A,B", help="files for each task's folder")
    several("-archives", "-cacheArchive", metavar="A,B", help="archives to unpack there")
    add("-lazyOutput", action="store_true", help="write no empty part")
    for flag in "-inputformat", "-outputformat", "-inputreader", "-io", "-conf", "-fs":
        add(flag, help=SUPPRESS)
    for ignored in "-libjars", "-jt", "-mapdebug", "-reducedebug":
        add(ignored, help=SUPPRESS)
    add("-verbose", "-background", action="store_true", help=SUPPRESS)
    add("-help", "-info", action="help", help=SUPPRESS)
    shared.add_engine_flags(parser, "checkpoint", "report")
    add("--explain", action="store_true", help="show the stage on a few lines, and stop")


def run(given: Namespace) -> int:
    _refuse_java(given)
    shared.start_polars(given)
    from keyfold.compat.settings import REDUCES, JobConf
    from keyfold.compat.streaming import job, running

    flags = {
        REDUCES: given.numReduceTasks,
        job.PARTITIONER: given.partitioner,
        job.INPUT_FORMAT: given.inputformat,
        job.OUTPUT_FORMAT: given.outputformat,
        job.LAZY: given.lazyOutput and "true",
    }
    settings = JobConf(
        _assigned(given.settings), {name: flag for name, flag in flags.items() if flag}
    )
    asked = job.StreamingJob.of(given.mapper, given.combiner, given.reducer, settings)
    shipped, variables = (_listed(given.files), _listed(given.archives)), _assigned(given.cmdenv)
    prepared = running.StreamingRun(asked, given.input, given.output, settings, variables, *shipped)
    options = RunOptions.of(shared.keywords(given, RunOptions))
    try:
        if given.explain:
            print(prepared.explain(options), end="")
            return 0
        counters = prepared.run(options)
    except (NoSuchInput, running.OutputExists) as error:
        print(f"keyfold: {error}", file=sys.stderr)
        return _NO_INPUT if isinstance(error, NoSuchInput) else _OUTPUT_EXISTS
    if not options.quiet:
        shared.show_counters(dict(sorted(counters.items())))
    return 0


def _refuse_java(given: Namespace) -> None:
    for flag, usual in {"inputreader": "", "io": "text", "conf": "", "fs": "local|file:/*"}.items():
        if (value := getattr(given, flag)) and not re.fullmatch(usual, value):
            raise UsageError(f"-{flag} {printable(value)} isn't supported.")


def _assigned(texts: Iterable[str]) -> dict[str, str]:
    assigned = {}
    for name, sign, value in (text.partition("=") for text in texts):
        if not (name and sign):
            raise UsageError(
                f"A setting or variable is given as NAME=VALUE, not {printable(name)}."
            )
        assigned[name] = value
    return assigned


def _listed(texts: Iterable[str]) -> list[str]:
    return [name for text in texts for name in text.split(",") if name]
