"""The options of reading, writing and running, declared once for Python and the command line."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self, cast

from keyfold import machine
from keyfold.errors import BadRecord, RecordError, UsageError

FORMATS = ("csv", "tsv", "jsonl", "parquet", "arrow", "text")
WHOLE_FILES = ("file", "binary")
"""The formats of input in which each file is one record."""
TYPES = ("int", "float", "text", "bool", "date", "datetime")
JOINS = ("inner", "left", "right", "full", "semi", "anti", "cross")
STRATEGIES = ("auto", "replicated", "repartition", "semi")
KB, MB, GB = 2**10, 2**20, 2**30


class Flag(NamedTuple):
    """How an option is spelled on the command line, and how a given value is checked."""

    name: str
    help: str
    parse: Callable[[Any], Any] = bool
    metavar: str | None = None
    """What the flag takes. A flag without one is a switch, which flips the default."""
    repeated: bool = False


def _option(default: Any, *flag: Any, repeated: bool = False) -> Any:
    return field(default=default, metadata={"flag": Flag(*flag, repeated=repeated)})  # type: ignore[misc]


def _one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return str(value)

    parse.choices = choices  # type: ignore[attr-defined]
    return parse


def _at_least(least: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not str(value).isdecimal() or int(value) < least:
            raise ValueError(f"give a whole number, {least} or more")
        return int(value)

    return parse


def _size(value: Any) -> int:
    match = re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT])I?)?B?", str(value).upper())
    size = int(float(match[1]) * KB ** " KMGT".index(match[2] or " ")) if match else 0
    if size < 1:
        raise ValueError("give a size such as 512MB, 4KB or 100")
    return size


def _delimiter(value: Any) -> str:
    character = "\t" if value in ("tab", r"\t") else str(value)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise ValueError("give one ASCII character, or tab")
    return character


def _character(value: Any) -> str:
    if len(str(value).encode()) != 1 or str(value) in "\r\n":
        raise ValueError("give one ASCII character")
    return str(value)


def _quote(value: Any) -> str:
    return "" if value in ("none", "", False) else _character(value)


def _encoding(value: Any) -> str | None:
    name = codecs.lookup(value).name
    "".encode(name)  # refuses codecs such as hex, which are no text encodings
    return None if name in ("utf-8", "utf-8-sig") else name


def _texts(value: Any) -> tuple[str, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(str, value if several else [value]))


def _names(value: Any) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else value
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise ValueError("give a column's name, or a list of them")
    return tuple(names)


def _assignments(value: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(value, Mapping):
        return tuple(value.items())
    parts = [text.rpartition("=") for text in _texts(value)]
    if not all(name for name, _, _ in parts):
        raise ValueError("give NAME=VALUE")
    return tuple((name, assigned) for name, _, assigned in parts)


def _types(value: Any) -> tuple[tuple[str, str], ...]:
    names = {kind: kind.__name__ for kind in (int, float, bool)} | {str: "text", "str": "text"}
    return tuple((col, _one_of(*TYPES)(names.get(kind, kind))) for col, kind in _assignments(value))


def _stats(value: Any) -> Any:
    return value if isinstance(value, dict) else os.fspath(value)


def _renames(value: Any) -> tuple[tuple[str, str], ...]:
    pairs = _assignments(value)
    if not all(isinstance(name, str) and name.strip() for pair in pairs for name in pair):
        raise ValueError("give OLD=NEW")
    return pairs


def _settings(value: Any) -> tuple[tuple[str, str], ...]:
    """Its message leaves the value out, since a setting may hold a password."""
    if isinstance(value, Mapping):
        return tuple((str(name), str(setting)) for name, setting in value.items())
    parts = [text.partition("=") for text in _texts(value)]
    if not all(name and sign for name, sign, _ in parts):
        raise UsageError("--spark-conf takes NAME=VALUE.")
    return tuple((name, setting) for name, _, setting in parts)


def _local_path(value: Any) -> str:
    if "://" in (path := _path(value)):
        raise UsageError("--tmp-dir and --file take paths on this machine, not URLs.")
    return path


def _local_paths(value: Any) -> tuple[str, ...]:
    return tuple(map(_local_path, _texts(value)))


def _path(value: Any) -> str:
    if not (path := os.path.expanduser(os.fsdecode(value))):
        raise ValueError("give a path")
    return path


def _picture(value: Any) -> str:
    if not (path := _path(value)).lower().endswith((".png", ".svg")):
        raise ValueError("end the name in .png or .svg")
    return path


# A run takes up to 1.5 times its budget, and each further worker some 100 MB.
_MEMORY = int(min(1 * GB, machine.memory() / 4))
_WORKERS = int(max(1, min(machine.cores(), machine.memory() / (384 * MB))))


class Options:
    """A group of options. Build one with `of`, which checks what it is given."""

    from_environment: ClassVar[tuple[str, ...]] = ()
    """The options that KEYFOLD_<NAME> sets when they aren't given."""

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        return {
            option.name: option.metadata["flag"]
            for option in fields(cast(Any, cls))
            if option.metadata
        }

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        require_known(given, cls)
        values = {}
        for name, flag in cls.flags().items():
            source, value = flag.name, given.get(name)
            if value is None and name in cls.from_environment:
                source = f"KEYFOLD_{name.upper()}"
                value = os.environ.get(source) or None
            if value is not None:
                try:
                    values[name] = flag.parse(value)
                except (ValueError, TypeError, LookupError) as error:
                    value = value[0] if isinstance(value, list) and len(value) == 1 else value
                    raise UsageError(f"{source} can't be {value!r}: {error}.") from None
        return cls(**values)


def require_known(given: Mapping[str, Any], *groups: type[Options]) -> None:
    known = [name for group in groups for name in group.flags()]
    if unknown := given.keys() - known:
        raise UsageError(f"Unknown option {min(unknown)!r}. These exist: {', '.join(known)}.")


# fmt: off
@dataclass(frozen=True, eq=False, repr=False)
class ReadOptions(Options):
    format: str | None = _option(
        None, "--from", f"{', '.join(FORMATS)}; by default the extension decides. "
        "With file or binary, each file is one row", _one_of(*FORMATS, *WHOLE_FILES), "FORMAT")
    pattern: str | None = _option(
        None, "--pattern", "named groups turn lines into columns; apache is built in", str, "REGEX")
    record_start: str | None = _option(
        None, "--record-start", "a record of text runs from a line that matches to the next", str,
        "REGEX")
    delimiter: str | None = _option(
        None, "--delimiter", "the character between fields, or tab", _delimiter, "CHAR")
    quote: str = _option(
        '"', "--quote", "the character around fields, or none if fields are never quoted", _quote,
        "CHAR|none")
    escape: str | None = _option(
        None, "--escape", "the character before a quote inside a field, such as \\", _character,
        "CHAR")
    encoding: str | None = _option(
        None, "--encoding", "the text encoding, if it isn't UTF-8", _encoding, "NAME")
    header: bool = _option(
        True, "--no-header", "the first row is data; columns are column_1, column_2...")
    skip_rows: int | None = _option(
        None, "--skip-rows", "the number of lines above the header", _at_least(0), "N")
    decimal_comma: bool = _option(
        False, "--decimal-comma", "numbers are written like 1.234,5")
    decimal_point: bool = _option(
        False, "--decimal-point", "numbers are written like 1,234.5")
    rename: tuple[tuple[str, str], ...] = _option(
        (), "--rename", "rename a column in the files that have it", _renames, "OLD=NEW",
        repeated=True)
    allow_missing_columns: bool = _option(
        False, "--allow-missing-columns", "a column that a file lacks is missing in its rows")
    file_column: str | None = _option(
        None, "--file-column", "add a column with the name of each record's file", str, "NAME")
    null: tuple[str, ...] = _option(
        (), "--null", "a value that means missing", _texts, "TEXT", repeated=True)
    types: tuple[tuple[str, str], ...] = _option(
        (), "--type", f"a column's type: {', '.join(TYPES)}", _types, "COL=TYPE", repeated=True)
    date_format: str | None = _option(
        None, "--date-format", "how dates are written, such as %d/%m/%Y", str, "FORMAT")
    bad_records: str = _option(
        "fail", "--bad-records", "fail, or skip them and say how many", _one_of("fail", "skip"),
        "fail|skip")
    rejects: str | None = _option(
        None, "--rejects", "keep the skipped records, with their places and reasons", _path, "FILE")
    max_bad: int | None = _option(
        None, "--max-bad", "fail once more than N records are skipped", _at_least(0), "N")
    one_of_several: bool = False
    """The options serve other inputs too, so those that name a column may not be for this one."""

    def __post_init__(self) -> None:
        if self.record_start is not None and self.format not in (None, "text"):
            raise UsageError(f"--record-start joins lines of text, so --from can't be "
                             f"{self.format}.")
        if self.format in WHOLE_FILES and self.skip_rows:
            raise UsageError(f"--from {self.format} reads whole files. Leave out --skip-rows.")
        if self.format == "binary" and self.encoding:
            raise UsageError("--from binary doesn't decode. With --encoding, use --from file.")
        if self.decimal_comma and self.decimal_point:
            raise UsageError("Give either --decimal-comma or --decimal-point.")
        if self.bad_records != "skip" and (self.rejects or self.max_bad is not None):
            raise UsageError("--rejects and --max-bad are about skipped records. "
                             "Add --bad-records skip.")


@dataclass(frozen=True, eq=False, repr=False)
class WriteOptions(Options):
    format: str | None = _option(
        None, "--to", f"{', '.join(FORMATS)}; by default the extension decides",
        _one_of(*FORMATS), "FORMAT")
    overwrite: bool = _option(
        False, "--overwrite", "replace an existing output, once the new one is complete")
    limit: int | None = _option(
        None, "--limit", "write the first N records only", _at_least(0), "N")
    partition_by: tuple[str, ...] = _option(
        (), "--partition-by", "write a folder COL=VALUE for each of the column's values", _names,
        "COL", repeated=True)
    escape_formulas: bool = _option(
        False, "--escape-formulas", "put ' before a CSV cell that a spreadsheet would run")


@dataclass(frozen=True, eq=False, repr=False)
class RunOptions(Options):
    from_environment = ("engine", "master", "workers", "memory", "split_size", "partitions",
                        "tmp_dir", "checkpoint")

    engine: str = _option(
        "local", "--engine", "local (every core), inline (one process, for debugging) or spark",
        _one_of("local", "inline", "spark"), "NAME")
    master: str | None = _option(
        None, "--master", "Spark's master, such as yarn or spark://host:7077", str, "URL")
    spark_conf: tuple[tuple[str, str], ...] = _option(
        (), "--spark-conf", "a Spark setting", _settings, "NAME=VALUE", repeated=True)
    workers: int = _option(
        _WORKERS, "--workers", "tasks to run at once; by default one for each core",
        _at_least(1), "N")
    memory: int = _option(
        _MEMORY, "--memory", "the budget for data in memory; the rest goes to disk", _size, "SIZE")
    split_size: int | None = _option(
        None, "--split-size", "the input of one map task", _size, "SIZE")
    partitions: int | None = _option(
        None, "--partitions", "the number of reduce tasks", _at_least(1), "N")
    tmp_dir: str | None = _option(
        None, "--tmp-dir", "where data goes that doesn't fit in memory", _local_path, "DIR")
    checkpoint: str | None = _option(
        None, "--checkpoint", "keep finished tasks here, for the next run to reuse", _path, "DIR")
    combine: bool = _option(
        True, "--no-combiner", "shuffle the mapper's output as it is")
    check: bool = _option(
        True, "--no-check", "don't first try the combiner on a sample")
    compile: bool = _option(
        True, "--no-compile", "run Python functions as Python")
    files: tuple[str, ...] = _option(
        (), "--file", "a file for tasks to open with kf.side_file", _local_paths, "PATH",
        repeated=True)
    stats: str | dict[str, Any] | None = _option(
        None, "--stats", "write the run's figures and counters as JSON", _stats, "FILE")
    report: str | None = _option(
        None, "--report", "write a page that shows how the run went", _path, "FILE.html")
    plot: str | None = _option(
        None, "--plot", "draw a summary or a top-k, as .png or .svg", _picture, "FILE")
    quiet: bool = _option(
        False, "--quiet", "show no progress bar and no counters")
    explain: bool = False
    """The job is only to be described."""

    @property
    def shows_records(self) -> bool:
        return self.explain or bool(self.report)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        options = super().of(given)
        if options.engine != "spark" and (given.get("master") or options.spark_conf):
            raise UsageError("--master and --spark-conf are for Spark. Add --engine spark.")
        return options
# fmt: on


def keywords_for_flags_in(message: str) -> list[str]:
    """Such as "--null is kf.read(null=...)"."""
    calls = {"--with": ".with_columns(...)", "--where": ".filter(...)", "--on": ".join(on=...)"}
    for group, call in (
        (ReadOptions, "kf.read({})"),
        (WriteOptions, ".write({})"),
        (RunOptions, "{}"),
    ):
        for name, flag in group.flags().items():
            value = "..." if flag.metavar else not getattr(group, name)
            calls[flag.name] = call.format(f"{name}={value}")
    named = dict.fromkeys(re.findall(r"(?<!\S)--[a-z-]+", message))
    return [f"{flag} is {calls[flag]}" for flag in named if flag in calls]


class BadRecordPolicy(NamedTuple):
    """What becomes of an input's bad records."""

    skips: bool = False
    file: str | None = None
    most: int | None = None

    @classmethod
    def of(cls, options: ReadOptions) -> Self:
        return cls(options.bad_records == "skip", options.rejects, options.max_bad)

    def require_few(self, count: int, example: BadRecord) -> None:
        if self.most is not None and count > self.most:
            raise RecordError(
                f"There are more bad records than --max-bad {self.most:,} allows. "
                f"One of them:\n{example.problem}",
                example.place,
                example.advice,
            )
