"""mrjob's command line, as far as it means something on one machine or on Spark."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from typing import Any

IGNORED = (  # noqa: SIM905
    "--cleanup --cleanup-on-failure --hadoop-bin --hadoop-streaming-jar --hadoop-version --label "
    "--libjars --owner --python-bin --sh-bin --step-output-dir --task-python-bin"
).split()  # fmt: skip
_WITHOUT_EFFECT = "bootstrap-mrjob check-input-paths read-logs strict-protocols"
_OPTPARSE_TYPES = {
    "int": int,
    "long": int,
    "float": float,
    "string": str,
    "str": str,
    "choice": str,
}


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument

    def add_list(flag: str, dest: str, help: str) -> None:
        add(
            flag,
            dest=dest,
            action="extend",
            type=lambda text: text.split(","),
            default=[],
            metavar="A,B",
            help=help,
        )

    add(
        "args",
        nargs="*",
        metavar="INPUT",
        help="files, folders or globs; by default standard input",
    )
    add("-h", "--help", action="store_true", help="show this help and exit")
    add("-o", "--output-dir", metavar="DIR", help="write parts there, and print nothing")
    add("--cat-output", action="store_true", default=None, help="print the output even so")
    add(
        "--no-cat-output",
        "--no-output",
        dest="cat_output",
        action="store_false",
        help="never print it",
    )
    add("-r", "--runner", type=_runner, help="local (every core), inline (one process) or spark")
    add(
        "-D",
        "--jobconf",
        action="append",
        type=_assignment,
        default=[],
        metavar="NAME=VALUE",
        help="a setting",
    )
    add(
        "--cmdenv",
        action="append",
        type=_assignment,
        default=[],
        metavar="NAME=VALUE",
        help="a variable for tasks",
    )
    add_list("--files", "upload_files", "files for each task's folder")
    add_list("--dirs", "upload_dirs", "folders for it")
    add_list("--archives", "upload_archives", "archives to unpack there")
    add_list("--py-files", "py_files", "modules, zip files or eggs for tasks to import")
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
