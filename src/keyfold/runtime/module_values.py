"""What the user's own modules hold. Their files don't tell: an import may read a setting."""

import os
import pickle
import random
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any, cast

from keyfold.pickling import dump
from keyfold.runtime import modules
from keyfold.runtime.fingerprint import CodeFingerprint, Digest, Variables
from keyfold.runtime.task_api import loading

_DIFFER_IN_EVERY_RUN = (type(os.environ), random.Random)

ByModule = dict[str, CodeFingerprint]


def of_imported(known: ByModule) -> ByModule:
    """A fingerprint for each such module that this process has. Those `known` are taken over."""
    own = modules.own()
    return {name: known.get(name) or _of(sys.modules[name], set(own)) for name in own}


def in_new_process(names: list[str], job_file: Any, side_files: Mapping[str, Path]) -> ByModule:
    """Of a process that has run the job file, and imported those of these modules that it could."""
    start = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _answer; _answer()"
    asked = dump((names, job_file, dict(side_files), sys.argv))
    command = [sys.executable, "-c", start, *map(str, sys.path)]
    done = subprocess.run(command, input=asked, capture_output=True, check=False)
    return {} if done.returncode else cast(ByModule, pickle.loads(done.stdout))


def _answer() -> None:
    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what the modules print is no part of it
        names, job_file, side_files, sys.argv[:] = pickle.load(sys.stdin.buffer)
        if job_file:
            job_file.run(side_files)
        for name in names:
            with suppress(Exception, SystemExit), loading(side_files):
                import_module(name)
        pickle.dump(of_imported({}), answer)
    os._exit(0)  # a module may have started a thread


def _of(module: ModuleType, own: set[str]) -> CodeFingerprint:
    code = None  # for the names of environment variables in it
    with suppress(Exception):
        code = module.__spec__.loader.get_code(module.__name__)  # type: ignore[union-attr]
    return _ValueDigest(own).of_code((code, _variables(module)))


class _ValueDigest(Digest):
    """Looks into the user's functions and classes, and passes over what can't be pickled."""

    forgets = False  # or objects that refer to one another would be walked along every path

    def __init__(self, own: set[str], is_a_member: bool = False) -> None:
        super().__init__({})
        self._own, self._is_a_member = own, is_a_member

    def _add(self, value: Any) -> None:
        if type(value) is str or isinstance(value, PurePath):
            value = modules.without_the_archive(str(value))
        super()._add(value)

    def _parts(self, value: Any) -> Any:
        try:
            if isinstance(value, _DIFFER_IN_EVERY_RUN):
                return []
            if isinstance(value, type) and value.__module__ in self._own:
                return [value.__qualname__, value.__bases__, _variables(value)]
            if isinstance(value, FunctionType) and value.__module__ in self._own:
                defaults = value.__defaults__, value.__kwdefaults__
                return [value.__code__, defaults, value.__closure__, vars(value)]
            if self._is_a_member and type(value) in (set, frozenset):  # it may lead back here
                return sorted(value, key=repr)
            # `functools.cache` pickles as its name. Asking makes the `__dict__` of an object such
            # as a `StringIO`, which changes its pickle, so that comes first.
            wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
            return [*super()._parts(value), wrapped]
        except Exception:  # a lock, a connection
            return []

    def _member_digest(self) -> Digest:
        return _ValueDigest(self._own, is_a_member=True)


def _variables(owner: ModuleType | type) -> Variables:
    """Python and libraries keep their notes under special names."""
    return Variables(
        (name, value)
        for name, value in vars(owner).copy().items()
        if isinstance(value, FunctionType) or not name.endswith(("__", "_abc_impl"))
    )
