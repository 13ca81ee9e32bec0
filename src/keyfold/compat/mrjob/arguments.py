"""mrjob's command line, as far as it means something on one machine or on Spark."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from functools import partial
from typing import Any

IGNORED = (  # noqa: SIM905
    "--cleanup --cleanup-on-failure --hadoop-bin --hadoop-streaming-jar --hadoop-version --label "
    "--libjars --owner --python-bin --sh-bin --step-output-dir --task-python-bin"
).split()  # fmt: skip
_WITHOUT_EFFECT = "bootstrap-mrjob check-input-paths read-logs strict-protocols"
_OPTPARSE_TYPES: dict[str, type] = {"int": int, "long": int, "float": float}
_OPTPARSE_TYPES |= dict.fromkeys(["string", "str", "choice"], str)


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    listed = partial(add, action="extend", type=lambda text: text.split(","), metavar="A,B")
    assigned = partial(add, action="append", type=_assignment, metavar="NAME=VALUE")
    printed = partial(add, dest="cat_output", default=None)
    inputs = "files, folders or globs; by default standard input"
    add("args", nargs="*", metavar="INPUT", help=inputs)
    add("-h", "--help", action="store_true", help="show this help and exit")
    add("-o", "--output-dir", metavar="DIR", help="write parts there, and print nothing")
    printed("--cat-output", action="store_true", help="print the output even so")
    printed("--no-cat-output", "--no-output", action="store_false", help="never print it")
    add("-r", "--runner", type=_runner, help="local (every core), inline (one process) or spark")
    assigned("-D", "--jobconf", default=[], help="a setting")
    assigned("--cmdenv", default=[], help="a variable for tasks")
    listed("--files", dest="upload_files", default=[], help="files for each task's folder")
    listed("--dirs", dest="upload_dirs", default=[], help="folders for it")
    listed("--archives", dest="upload_archives", default=[], help="archives to unpack there")
    listed("--py-files", default=[], help="modules, zip files or eggs for tasks to import")
    add("--num-cores", metavar="N", help="tasks to run at once")
    add("--local-tmp-dir", metavar="DIR", help="where data goes that doesn't fit in memory")
    add("--spark-master", metavar="URL", help="for -r spark")
    add("-q", "--quiet", action="store_true", help="show no progress bar and no counters")
    add("-v", "--verbose", action="store_true", help="show the job's debugging log")
    for role in "mapper", "combiner", "reducer":
        add(f"--{role}", dest=f"run_{role}", action="store_true", help=f"run only a {role}")
    add("--step-num", type=int, default=0, metavar="N", help="that of this step, from 0")
    add("-c", "--conf-path", dest="conf_paths", action="append", help=SUPPRESS)
    add("--no-conf", dest="conf_paths", action="store_const", const=[], help=SUPPRESS)
    for flag in IGNORED:
        add(flag, dest=flag, help=SUPPRESS)
    for name in _WITHOUT_EFFECT.split():
        add(f"--{name}", f"--no-{name}", action="store_true", help=SUPPRESS)


def from_optparse(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords of an option as mrjob took them before 0.6, for argparse."""
    keywords = {name: value for name, value in keywords.items() if name != "opt_group"}
    if "type" in keywords:
        keywords["type"] = _OPTPARSE_TYPES.get(keywords["type"], keywords["type"])
    if "help" in keywords:
        keywords["help"] = keywords["help"].replace("%", "%%").replace("%%default", "%(default)s")
    return {"default": None} | keywords


def _runner(name: str) -> str:
    if name in ("hadoop", "emr", "dataproc"):
        raise ArgumentTypeError(
            f"keyfold has no {name} runner. On a machine of that cluster, use "
            "-r spark --spark-master yarn, with hdfs:// or s3:// for input and --output-dir"
        )
    if name not in ("inline", "local", "spark"):
        raise ArgumentTypeError("choose from inline, local, spark")
    return name


def _assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign):
        raise ArgumentTypeError("give NAME=VALUE")
    return name, value
