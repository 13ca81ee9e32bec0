"""What a job declares, and mrjob's plain loop over standard input. `job` adds the launching."""

import inspect
import logging
import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from io import BufferedReader, BytesIO
from itertools import chain, starmap
from typing import Any, BinaryIO, ClassVar, NoReturn, Self

from keyfold.compat.mrjob import arguments, tools
from keyfold.compat.mrjob.protocol import JSONProtocol, RawValueProtocol
from keyfold.compat.mrjob.step import HOOKS, ROLES, MRStep, SparkStep, by_key, roles_in
from keyfold.errors import KeyfoldError
from keyfold.storage import compression

KeysAndValues = Iterable[tuple[Any, Any]]

_WHERE_OPTIONS_GO = "The options that `keyfold mrjob --help` lists go before the script."


def _undefined(self: object, *arguments: Any) -> Any:
    raise NotImplementedError


class JobDefinition:
    """Its helpers are functions outside the class, so that no job's method overrides one."""

    INPUT_PROTOCOL: ClassVar[Any] = RawValueProtocol
    INTERNAL_PROTOCOL: ClassVar[Any] = JSONProtocol
    OUTPUT_PROTOCOL: ClassVar[Any] = JSONProtocol
    FILES: ClassVar[Sequence[str]] = []
    DIRS: ClassVar[Sequence[str]] = []
    ARCHIVES: ClassVar[Sequence[str]] = []
    JOBCONF: ClassVar[dict[str, Any]] = {}
    SORT_VALUES: ClassVar[bool | None] = None
    HADOOP_INPUT_FORMAT = HADOOP_OUTPUT_FORMAT = PARTITIONER = LIBJARS = None

    mapper = mapper_init = mapper_final = mapper_cmd = mapper_pre_filter = _undefined
    combiner = combiner_init = combiner_final = combiner_cmd = combiner_pre_filter = _undefined
    reducer = reducer_init = reducer_final = reducer_cmd = reducer_pre_filter = _undefined
    mapper_raw = spark = _undefined

    _stdin = _stdout = _stderr = None
    _shipped_as: Mapping[str, str] | None = None
    """Only in a task: for each file argument, its name in the task's folder."""

    def __init__(self, args: Sequence[str] | None = None) -> None:
        self._cl_args = list(sys.argv[1:] if args is None else args)
        self._file_arg_dests: list[str] = []
        self.arg_parser = self.option_parser = ArgumentParser(
            usage="%(prog)s [OPTION]... [INPUT]...", add_help=False
        )
        if args is not None:
            self.arg_parser.error = _raise_value_error  # type: ignore[method-assign]
        self.configure_args()
        self.load_args(self._cl_args)

    # What the job does

    def steps(self) -> list[MRStep]:
        defined = {
            name: hook
            for name in (*HOOKS, "spark")
            if getattr(hook := getattr(self, name), "__func__", None) is not _undefined
        }
        for name in defined:
            if name.endswith(("_cmd", "_pre_filter")):
                defined[name] = defined[name]()
        return [SparkStep() if "spark" in defined else MRStep(**defined)] if defined else []

    def input_protocol(self) -> Any:
        return self.INPUT_PROTOCOL()

    def internal_protocol(self) -> Any:
        return self.INTERNAL_PROTOCOL()

    def output_protocol(self) -> Any:
        return self.OUTPUT_PROTOCOL()

    def pick_protocols(
        self, step_num: int, step_type: str
    ) -> tuple[Callable[..., Any], Callable[..., bytes]]:
        reading, writing = _protocols(self, step_num, step_type)
        return reading.read, writing.write

    def jobconf(self) -> dict[str, Any]:
        return dict(self.JOBCONF)

    def sort_values(self) -> bool | None:
        return self.SORT_VALUES

    def files(self) -> list[str]:
        return _beside_the_script(self, "FILES")

    def dirs(self) -> list[str]:
        return _beside_the_script(self, "DIRS")

    def archives(self) -> list[str]:
        return _beside_the_script(self, "ARCHIVES")

    def hadoop_input_format(self) -> str | None:
        return self.HADOOP_INPUT_FORMAT

    def hadoop_output_format(self) -> str | None:
        return self.HADOOP_OUTPUT_FORMAT

    def partitioner(self) -> str | None:
        return self.PARTITIONER

    @classmethod
    def mr_job_script(cls) -> str | None:
        with suppress(TypeError, OSError):
            return inspect.getsourcefile(cls)
        return None

    # Its arguments. Tasks get them all, so none needs to be passed through.

    def configure_args(self) -> None:
        arguments.add_to(self.arg_parser)
        self.configure_options()

    def load_args(self, args: Sequence[str]) -> None:
        self.load_options(args)

    def add_passthru_arg(self, *flags: str, **keywords: Any) -> None:
        self.arg_parser.add_argument(*flags, **keywords)

    def add_file_arg(self, *flags: str, **keywords: Any) -> None:
        if names := self._shipped_as:
            keywords["type"] = lambda path: names.get(path, path)
        self._file_arg_dests.append(self.arg_parser.add_argument(*flags, **keywords).dest)

    def pass_arg_through(self, opt_str: str) -> None:
        pass

    # What its hooks can call

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        if not isinstance(amount, int):
            raise TypeError("A counter's amount must be an integer")
        name = f"{group}".replace(",", ";") + "," + f"{counter}".replace(",", ";")
        self._count_by_name(name, amount)

    increment_counter.compiles = True  # type: ignore[attr-defined]

    def _count_by_name(self, name: str, amount: int) -> None:
        """In a task, `ShippedJob.new_job` replaces this method with keyfold's own counter."""
        self._tell_hadoop(f"counter:{name},{amount:d}")

    def set_status(self, msg: Any) -> None:
        self._tell_hadoop(f"status:{msg}")

    set_status.prints = True  # type: ignore[attr-defined]

    def _tell_hadoop(self, report: str) -> None:
        if self._shipped_as is None:
            self.stderr.write(f"reporter:{report}\n".encode())
            self.stderr.flush()

    def is_task(self) -> bool:
        return any(getattr(self.options, f"run_{role}") for role in ROLES)

    @property
    def stdin(self) -> BinaryIO:
        return self._stdin or _binary(sys.stdin)

    @property
    def stdout(self) -> BinaryIO:
        return self._stdout or _binary(sys.stdout)

    @property
    def stderr(self) -> BinaryIO:
        return self._stderr or _binary(sys.stderr)

    # Running it

    @classmethod
    def run(cls) -> None:
        try:
            cls().execute()
        except KeyfoldError as error:
            sys.exit(f"keyfold: {error}")

    def execute(self) -> None:
        role = next((role for role in ROLES if getattr(self.options, f"run_{role}")), None)
        getattr(self, f"run_{role}")(self.options.step_num) if role else self.run_job()

    def run_job(self) -> None:
        raise NotImplementedError

    def parse_output(self, chunks: Iterable[bytes]) -> Iterator[tuple[Any, Any]]:
        return map(self.output_protocol().read, tools.to_lines(chunks))

    def sandbox(self, stdin: Any = None, stdout: Any = None, stderr: Any = None) -> Self:
        self._stdin, self._stdout, self._stderr = (
            stream or BytesIO() for stream in (stdin, stdout, stderr)
        )
        return self

    @classmethod
    def set_up_logging(cls, quiet: bool = False, verbose: bool = False, stream: Any = None) -> None:
        if quiet:
            tools.log_to_null("__main__")
        elif not logging.getLogger("__main__").handlers:
            tools.log_to_stream("__main__", stream, debug=verbose)

    def run_mapper(self, step_num: int = 0) -> None:
        _run(self, step_num, "mapper", self.map_pairs)

    def run_combiner(self, step_num: int = 0) -> None:
        _run(self, step_num, "combiner", self.combine_pairs)

    def run_reducer(self, step_num: int = 0) -> None:
        _run(self, step_num, "reducer", self.reduce_pairs)

    def map_pairs(self, pairs: KeysAndValues, step_num: int = 0) -> KeysAndValues:
        return _processed(self, step_num, "mapper", pairs)

    def combine_pairs(self, pairs: KeysAndValues, step_num: int = 0) -> KeysAndValues:
        return _processed(self, step_num, "combiner", pairs)

    def reduce_pairs(self, pairs: KeysAndValues, step_num: int = 0) -> KeysAndValues:
        return _processed(self, step_num, "reducer", pairs)

    # Names that mrjob has removed

    @classmethod
    def mr(cls, mapper: Any = None, reducer: Any = None, **hooks: Any) -> MRStep:
        return MRStep(mapper=mapper, reducer=reducer, **hooks)

    def configure_options(self) -> None:
        pass

    def load_options(self, args: Sequence[str]) -> None:
        self.options, unknown = self.arg_parser.parse_known_intermixed_args(args)
        if unknown:
            self.arg_parser.error(
                f"unrecognized arguments: {' '.join(unknown)}\n{_WHERE_OPTIONS_GO}"
            )
        self.args = self.options.args
        if self.options.help:
            self.arg_parser.print_help()
            sys.exit(0)

    def add_passthrough_option(self, *flags: str, **keywords: Any) -> None:
        self.add_passthru_arg(*flags, **arguments.from_optparse(keywords))

    def add_file_option(self, *flags: str, **keywords: Any) -> None:
        self.add_file_arg(*flags, **arguments.from_optparse(keywords))

    def parse_output_line(self, line: bytes) -> Any:
        return self.output_protocol().read(line)

    pass_through_option, is_mapper_or_reducer = pass_arg_through, is_task


def _protocols(job: JobDefinition, number: int, role: str) -> tuple[Any, Any]:
    """The protocols that a phase reads and writes with. A command has none.

    The first phase in Python reads the input protocol, and the last writes the output protocol.
    """
    steps = job.steps()
    in_python = [(n, r) for n, r in roles_in(steps) if r != "combiner" and not steps[n][f"{r}_cmd"]]
    if role == "combiner":
        has_python = (number, "mapper") in in_python
        mapped = _protocols(job, number, "mapper")[1] if has_python else RawValueProtocol()
        return mapped, mapped
    if (number, role) not in in_python:
        raise ValueError(f"Step {number} has no {role} that is written in Python")
    return (
        job.input_protocol() if (number, role) == in_python[0] else job.internal_protocol(),
        job.output_protocol() if (number, role) == in_python[-1] else job.internal_protocol(),
    )


def _run(job: JobDefinition, number: int, role: str, process: Callable[..., KeysAndValues]) -> None:
    read, write = job.pick_protocols(number, role)
    for key, value in process((read(line.rstrip(b"\r\n")) for line in _lines(job)), number):
        job.stdout.write(write(key, value) + b"\n")


def _processed(job: JobDefinition, number: int, role: str, pairs: KeysAndValues) -> KeysAndValues:
    steps = job.steps()
    if not (0 <= number < len(steps) and steps[number][role]):
        raise ValueError(f"The job has no step {number} with a {role}")
    init, hook, final = steps[number].emitters(role)
    if role != "mapper":
        pairs = by_key(pairs)
    elif steps[number]["mapper_raw"]:
        path, uri = job.options.args
        pairs = [(path, uri)]
    yield from init()
    yield from chain.from_iterable(starmap(hook, pairs))
    yield from final()


def _lines(job: JobDefinition) -> Iterator[bytes]:
    for name in job.options.args or ["-"]:
        with nullcontext(job.stdin) if name == "-" else open(name, "rb") as file:
            codec = compression.by_name(name)
            yield from BufferedReader(codec.open(file)) if codec else file


def _raise_value_error(message: str) -> NoReturn:
    raise ValueError(message)


def _binary(stream: Any) -> BinaryIO:
    binary: BinaryIO = getattr(stream, "buffer", stream)
    return binary


def _beside_the_script(job: JobDefinition, attribute: str) -> list[str]:
    if isinstance(paths := getattr(job, attribute), str):
        raise TypeError(f"{attribute} must be a list")
    folder = os.path.dirname(job.mr_job_script() or "")
    expanded = (os.path.expanduser(os.path.expandvars(path)) for path in paths)
    return [path if "://" in path else os.path.join(folder, path) for path in expanded]
