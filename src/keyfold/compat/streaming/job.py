"""A Streaming job, as its commands and settings describe it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

from keyfold.compat.commands import Command
from keyfold.compat.settings import REDUCES, JobConf
from keyfold.compat.streaming.keys import KeyFields, hash_of_text
from keyfold.errors import UsageError, printable
from keyfold.storage.compression import DEFLATE, Compression, by_name

T = TypeVar("T")

PARTITIONER, LAZY = "mapred.partitioner.class", "mapreduce.output.lazyoutputformat"
INPUT_FORMAT, OUTPUT_FORMAT = "mapred.input.format.class", "mapred.output.format.class"
_COMPARATOR = "mapreduce.job.output.key.comparator.class"
_CODEC = "mapreduce.output.fileoutputformat.compress.codec"

_LIB, _NEW_LIB = "org.apache.hadoop.mapred.lib.", "org.apache.hadoop.mapreduce.lib."
_COMPRESS = "org.apache.hadoop.io.compress."
_CODECS = {"DefaultCodec": DEFLATE, "GzipCodec": by_name(".gz"), "BZip2Codec": by_name(".bz2")}
_JAVA_CLASS = re.compile(r"(org|com|net|edu|io)(\.[a-z]\w*)+\.[A-Z][\w$]*")
_WORD = re.compile(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""")

_CHANGES_THE_RESULT = re.compile(
    r"""
    mapred(uce)?\..*(class|\.groupfn|maxpercent|failures\.percent|skip\..*max.*)
    | stream\.(map|reduce)\.(input|output)(\.(writer|reader)\.class|\.ignoreKey)?
    | stream\.(.*\.streamprocessor|.*\.class|recordreader\..*|stderr\.reporter\.prefix)
    | textinputformat\.record\.delimiter | .*(line\.maxlength|linerecordreader\.maxlength)
    | .*\.marksuccessfuljobs | .*aggregate\.max\.num\.unique\.values
    | mapreduce\.job\.cache\.(files|archives) | mapreduce\.input\.fileinputformat\.inputdir
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Fields:
    """How a program's lines are cut into key and value."""

    separator: str
    in_key: int


@dataclass(frozen=True)
class Job:
    """A missing command is the identity. Separators are text as `compat.text` has it."""

    mapper: Command | None
    combiner: Command | None
    reducer: Command | None
    aggregates: bool
    partitions: int
    hash: Callable[[bytes], int]
    order: Callable[[bytes], bytes] | None
    mapped: Fields
    reduced: Fields
    reducer_separator: str
    output_separator: str
    compression: Compression | None
    lazy: bool

    @classmethod
    def of(
        cls, mapper: str | None, combiner: str | None, reducer: str | None, given: JobConf
    ) -> Self:
        _refuse_what_is_unknown(given)
        _choice(given, INPUT_FORMAT, "org.apache.hadoop.mapred.", {"TextInputFormat": None})
        _choice(given, OUTPUT_FORMAT, "org.apache.hadoop.mapred.", {"TextOutputFormat": None})
        may_fail = not given.is_on("stream.non.zero.exit.is.failure", True)
        compresses = given.is_on("mapreduce.output.fileoutputformat.compress", False)
        return cls(
            _command("mapper", mapper, may_fail),
            _command("combiner", None if combiner == "aggregate" else combiner, may_fail),
            _command("reducer", None if reducer in ("NONE", "aggregate") else reducer, may_fail),
            aggregates=reducer == "aggregate",
            partitions=0 if reducer == "NONE" else given.number(REDUCES, 1),
            hash=_partitioner(given),
            order=_comparator(given),
            mapped=_fields(given, "map"),
            reduced=_fields(given, "reduce"),
            reducer_separator=_separator(
                given, "stream.reduce.input.field.separator", may_be_empty=True
            ),
            output_separator=_separator(
                given, "mapreduce.output.textoutputformat.separator", may_be_empty=True
            ),
            compression=_choice(given, _CODEC, _COMPRESS, _CODECS) if compresses else None,
            lazy=LAZY in given,
        )

    @property
    def commands(self) -> list[Command]:
        return [command for command in (self.mapper, self.combiner, self.reducer) if command]


def _refuse_what_is_unknown(given: JobConf) -> None:
    known = {PARTITIONER, INPUT_FORMAT, OUTPUT_FORMAT, _COMPARATOR}
    for name in given.keys() - known:
        if _CHANGES_THE_RESULT.fullmatch(name):
            raise UsageError(f"The setting {printable(name)} isn't supported.")


def _command(role: str, text: str | None, may_fail: bool) -> Command | None:
    identity = "IdentityMapper" if role == "mapper" else "IdentityReducer"
    if text is None or text.removeprefix(_LIB) == identity:
        return None
    if _JAVA_CLASS.fullmatch(text) and not os.path.exists(text):
        raise UsageError(f"The {role} {text} is a Java class. keyfold runs only programs.")
    if not (words := [word for parts in _WORD.findall(text) if (word := "".join(parts))]):
        raise UsageError(f"-{role} needs a command.")
    return Command(role, words, may_fail)


def _choice(given: JobConf, name: str, package: str, classes: dict[str, T]) -> T:
    """The first class is the default."""
    chosen = given.get(name, next(iter(classes))).strip()
    if chosen.removeprefix(package) not in classes:
        known = ", ".join(package + each for each in classes)
        raise UsageError(f"The Java class {printable(chosen)} isn't supported. These are: {known}.")
    return classes[chosen.removeprefix(package)]


def _partitioner(given: JobConf) -> Callable[[bytes], int]:
    classes = {"HashPartitioner": False, "KeyFieldBasedPartitioner": True}
    if not _choice(given, PARTITIONER, _LIB, classes):
        return hash_of_text
    options = given.get("mapreduce.partition.keypartitioner.options", "")
    if count := given.number("num.key.fields.for.partition", 0):
        options = f"-k1,{count}"
    return _key_fields(given, options).hash


def _comparator(given: JobConf) -> Callable[[bytes], bytes] | None:
    if _COMPARATOR not in given:
        return None
    package = f"{_NEW_LIB}partition." if _NEW_LIB in given[_COMPARATOR] else _LIB
    _choice(given, _COMPARATOR, package, {"KeyFieldBasedComparator": None})
    fields = _key_fields(given, given.get("mapreduce.partition.keycomparator.options", ""))
    return fields.order if fields.spans else None


def _key_fields(given: JobConf, options: str) -> KeyFields:
    separator = _separator(given, "mapreduce.map.output.key.field.separator")
    return KeyFields.parse(options, separator.encode("latin-1"))


def _fields(given: JobConf, phase: str) -> Fields:
    separator = _separator(given, f"stream.{phase}.output.field.separator")
    return Fields(separator, max(given.number(f"stream.num.{phase}.output.key.fields", 1), 1))


def _separator(given: JobConf, name: str, may_be_empty: bool = False) -> str:
    if not (may_be_empty or given.get(name, "\t")):
        raise UsageError(f"{name} can't be empty.")
    return os.fsencode(given.get(name, "\t")).decode("latin-1")
