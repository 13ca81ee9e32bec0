"""The class that mrjob's jobs derive from."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

from keyfold.compat.mrjob import DRIVER_MODULE, WORKER_MODULE
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.engines.processes import import_without_gc, starting_early

if TYPE_CHECKING:  # it loads Polars, which a job that is only imported or piped doesn't need
    from keyfold.compat.mrjob.runner import MRJobRunner


class MRJob(JobDefinition):
    """Define `mapper`, `combiner` and `reducer`, or `steps`, as mrjob 0.7.4 documents them."""

    def make_runner(self) -> "MRJobRunner":
        from keyfold.compat.mrjob.runner import MRJobRunner

        return MRJobRunner(self)

    def run_job(self) -> None:
        with starting_early(WORKER_MODULE) if self.options.runner == "local" else nullcontext():
            import_without_gc(DRIVER_MODULE)
            _run_and_print(self)


def _run_and_print(job: MRJob) -> None:
    options = job.options
    job.set_up_logging(options.quiet, options.verbose)
    with job.make_runner() as runner:
        runner.run()
        if not options.quiet:
            job.stderr.write(runner.report().encode())
        if options.cat_output or (options.cat_output is None and not options.output_dir):
            sys.stdout.flush()
            job.stdout.writelines(runner.cat_output())
            job.stdout.flush()
