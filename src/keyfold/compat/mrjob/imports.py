"""Answers a process's imports of `mrjob`. One that is installed is neither read nor changed."""

import shlex
import sys
import urllib.parse
from types import ModuleType
from typing import Any

from keyfold.compat.mrjob import job, protocol, step, tools
from keyfold.errors import UsageError


def install() -> None:
    if not is_installed():
        package = sys.modules["mrjob"] = ModuleType("mrjob")
        vars(package).update(__path__=[], __version__="0.7.4", __keyfold__=True)
        for name, contents in _modules().items():
            module = sys.modules[f"mrjob.{name}"] = ModuleType(f"mrjob.{name}")
            vars(module).update(contents)
            setattr(package, name, module)


def is_installed() -> bool:
    return hasattr(sys.modules.get("mrjob"), "__keyfold__")


def _modules() -> dict[str, dict[str, Any]]:
    def of(module: ModuleType, names: str) -> dict[str, Any]:
        return {name: getattr(module, name) for name in names.split()}

    protocols = {name: value for name, value in vars(protocol).items() if name.endswith("Protocol")}
    steps = of(step, "MRStep SparkStep SparkJarStep SparkScriptStep JarStep StepFailedException")
    return {
        "job": of(job, "MRJob") | {"UsageError": UsageError} | steps | protocols,
        "step": steps | of(step, "INPUT OUTPUT GENERIC_ARGS"),
        "protocol": protocols,
        "compat": of(tools, "jobconf_from_env") | {"get_jobconf_value": tools.jobconf_from_env},
        "conf": of(tools, "combine_dicts"),
        "parse": of(tools, "parse_mr_job_stderr") | of(urllib.parse, "urlparse"),
        "py2": of(tools, "to_unicode")
        | of(urllib.parse, "urlparse")
        | {"PY2": False, "string_types": (str,), "integer_types": (int,)},
        "util": of(tools, "cmd_line file_ext log_to_null log_to_stream to_lines")
        | {"shlex_split": shlex.split},
    }
