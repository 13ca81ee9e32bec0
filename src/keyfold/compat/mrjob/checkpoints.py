"""What must be the same for a checkpoint to serve a job's tasks."""

import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from keyfold.compat.mrjob.imports import ScriptRun
from keyfold.compat.mrjob.plan import SubmittedJob
from keyfold.compat.mrjob.state import variables
from keyfold.runtime import modules
from keyfold.runtime.fingerprint import CodeFingerprint, Variables, code_fingerprint, fingerprint
from keyfold.runtime.side_files import stamps
from keyfold.storage.files import InputFile
from keyfold.warning import warn
from keyfold.wording import first_line


def identify(job: SubmittedJob, inputs: Sequence[InputFile], script: ScriptRun) -> bool:
    """Give the job its identity, and return whether a checkpoint may serve it."""
    history, script.history, why = script.history, None, job.shipped.needs_one_process
    if history is not None and not why:
        try:
            job.shipped.identity = _identity(job, inputs, history)
            script.history = fingerprint(job.shipped.identity)
        except Exception as error:
            why = f"a variable of its modules can't be pickled: {first_line(error)}"
    if history is not None and why:
        warn(f"The checkpoint serves neither this job nor later ones, since {why}.")
    return script.history is not None


def _identity(
    submission: SubmittedJob, inputs: Sequence[InputFile], history: str
) -> CodeFingerprint:
    """The script's code and variables as they are now, its arguments, and all that the job reads.

    A script that launches several jobs may pass results on in ways that can't be seen, such as a
    file that it rewrites. So the `history` of its earlier jobs counts too.
    """
    job, script = submission.job, getattr(sys.modules["__main__"], "__file__", None)
    sources = [*submission.shipped.sources.values()]
    sources += [Path(script).read_text(errors="replace")] if script else []
    words, argv = job._cl_args, sys.argv[1:]
    if not any("output_dir" in source for source in sources):
        words, argv = _without_the_output(words), _without_the_output(argv)
    named = stamps(Path(word.rpartition("=")[2]) for word in words)
    state = {name: Variables(variables(vars(sys.modules[name]))) for name in sorted(modules.own())}
    given = [(step.phase, step.environment) for step in submission.steps()]
    with submission.shipped.by_value():
        return code_fingerprint(
            history, sources, words, argv, named, inputs, given, type(job), state
        )


def _without_the_output(words: Sequence[str]) -> list[str]:
    return [
        word
        for before, word in pairwise(["", *words])
        if before not in ("-o", "--output-dir") and not word.startswith("--output-dir=")
    ]
