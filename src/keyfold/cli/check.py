"""Try a job's combiners on the mapper's output for the start of the input. The answer must be the
same whether a combiner runs never, once or many times. A sample can find a fault, but can't prove
that there is none. The job may be one for mrjob; its own flags then follow `--`.

example:
  keyfold check mean.py readings.csv
"""

from argparse import ArgumentParser, Namespace

from keyfold.cli import shared
from keyfold.cli.run import loaded
from keyfold.options import RunOptions

USAGE = "JOB.py INPUT... [OPTION]..."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB.py", help="the job file")
    shared.add_inputs(parser)
    shared.add_read_flags(parser)
    running = (
        "engine",
        "workers",
        "memory",
        "split_size",
        "partitions",
        "tmp_dir",
        "files",
        "quiet",
    )
    shared.add_options(parser.add_argument_group("running"), RunOptions, only=running)


def run(given: Namespace) -> None:
    shared.start_polars(given)
    from keyfold.compat.mrjob import check, script

    if script.is_for_mrjob(given.job):
        print(check.run(given.job, given.inputs), end="")
        return
    with loaded(given) as job:
        print(job.check(**shared.keywords(given, RunOptions)), end="")
