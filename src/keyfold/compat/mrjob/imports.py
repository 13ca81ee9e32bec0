"""Answers a process's imports of `mrjob`. One that is installed is neither read nor changed."""

import shlex
import sys
import urllib.parse
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from keyfold.compat.mrjob import protocol, step, tools
from keyfold.errors import UsageError


@dataclass
class ScriptRun:
    """What the jobs of one script share. The script stands between them and the command that
    started it, so the `mrjob` package that it imports is what carries this.
    """

    base: type
    """`MRJob`."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those that stood before the script's name."""
    explains: bool = False
    jobs: int = 0
    """How many it has launched."""
    history: str | None = ""
    """The fingerprint of those jobs and their input, if all have one."""


def install(run: ScriptRun) -> None:
    if not installed():
        package = _registered("mrjob", {"__path__": [], "__version__": "0.7.4"})
        for name, contents in _modules(run.base).items():
            setattr(package, name, _registered(f"mrjob.{name}", contents))
    vars(sys.modules["mrjob"])["__keyfold__"] = run


def installed() -> ScriptRun | None:
    return getattr(sys.modules.get("mrjob"), "__keyfold__", None)


def _registered(name: str, contents: dict[str, Any]) -> ModuleType:
    """It needs a `__spec__`, or Python 3.15 crashes while it formats an import error."""
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(contents, __spec__=ModuleSpec(name, loader=None))
    return module


def _modules(base: type) -> dict[str, dict[str, Any]]:
    def of(module: ModuleType, names: str) -> dict[str, Any]:
        return {name: getattr(module, name) for name in names.split()}

    protocols = {name: value for name, value in vars(protocol).items() if name.endswith("Protocol")}
    steps = of(step, "MRStep SparkStep SparkJarStep SparkScriptStep JarStep StepFailedException")
    return {
        "job": {"MRJob": base, "UsageError": UsageError} | steps | protocols,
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
