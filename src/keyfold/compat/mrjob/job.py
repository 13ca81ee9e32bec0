"""The class that mrjob's jobs derive from."""

import sys
from typing import TYPE_CHECKING

from keyfold.compat.mrjob.definition import JobDefinition

if TYPE_CHECKING:  # it loads Polars, which a job that is only imported or piped doesn't need
    from keyfold.compat.mrjob.runner import MRJobRunner


class MRJob(JobDefinition):
    """Define `mapper`, `combiner` and `reducer`, or `steps`, as mrjob 0.7.4 documents them."""

    def make_runner(self) -> "MRJobRunner":
        from keyfold.compat.mrjob.runner import MRJobRunner

        return MRJobRunner(self)

    def run_job(self) -> None:
        options = self.options
        self.set_up_logging(options.quiet, options.verbose)
        with self.make_runner() as runner:
            runner.run()
            if not options.quiet:
                self.stderr.write(runner.report().encode())
            if options.cat_output or (options.cat_output is None and not options.output_dir):
                sys.stdout.flush()
                self.stdout.writelines(runner.cat_output())
                self.stdout.flush()
