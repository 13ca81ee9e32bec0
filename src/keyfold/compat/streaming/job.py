"""A Streaming job, as its commands and settings describe it."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, TypeVar

from keyfold.compat.commands import Command
from keyfold.compat.settings import REDUCES, JobConf
from keyfold.compat.streaming.keys import KeyFields, shown_separator
from keyfold.errors import UsageError
from keyfold.storage.compression import DEFLATE, Compression, by_name
from keyfold.wording import printable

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
class KeyValueFormat:
    """How a program's lines are cut into key and value."""

    separator: str
    key_fields: int

    def __str__(self) -> str:
        fields = "field" if self.key_fields == 1 else f"{self.key_fields} fields"
        cuts = shown_separator(self.separator.encode("latin-1"))
        return f"key: the first {fields} of a line, cut at {cuts}; value: the rest"


@dataclass(frozen=True)
class StreamingJob:
    """A separator has a Latin-1 character for each of its bytes, as the shuffle's lines do."""

    commands: Mapping[str, Command]
    """By role. A missing one is the identity."""
    aggregates: bool
    partitions: int
    partitioner: KeyFields | None
    comparator: KeyFields | None
    mapped: KeyValueFormat
    reduced: KeyValueFormat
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
        texts = {
            "mapper": mapper,
            "combiner": None if combiner == "aggregate" else combiner,
            "reducer": None if reducer in ("NONE", "aggregate") else reducer,
        }
        return cls(
            {
                role: Command(role, w, may_fail)
                for role in texts
                if (w := _words(role, texts[role]))
            },
            aggregates=reducer == "aggregate",
            partitions=0 if reducer == "NONE" else given.number(REDUCES, 1),
            partitioner=_partitioner(given),
            comparator=_comparator(given),
            mapped=_format(given, "map"),
            reduced=_format(given, "reduce"),
            reducer_separator=_separator(given, "stream.reduce.input.field.separator"),
            output_separator=_separator(given, "mapreduce.output.textoutputformat.separator"),
            compression=_choice(given, _CODEC, _COMPRESS, _CODECS) if compresses else None,
            lazy=LAZY in given,
        )

    @property
    def shuffle_separator(self) -> str:
        """Lines go through the shuffle as the next program, or else the output, will get them."""
        return self.reducer_separator if "reducer" in self.commands else self.output_separator

    def describe(self, role: str) -> str:
        if command := self.commands.get(role):
            return f"pipes its lines through `{shlex.join(command.words)}`"
        if role == "reducer" and self.aggregates:
            return "is Hadoop's aggregate, which folds values as each key's Type: says"
        return "passes each line on"


def _refuse_what_is_unknown(given: JobConf) -> None:
    known = {PARTITIONER, INPUT_FORMAT, OUTPUT_FORMAT, _COMPARATOR}
    for name in given.keys() - known:
        if _CHANGES_THE_RESULT.fullmatch(name):
            raise UsageError(f"The setting {printable(name)} isn't supported.")


def _words(role: str, text: str | None) -> list[str]:
    """A command cut at spaces and quotes, as Hadoop does. The identity has no words."""
    identity = "IdentityMapper" if role == "mapper" else "IdentityReducer"
    if text is None or text.removeprefix(_LIB) == identity:
        return []
    if _JAVA_CLASS.fullmatch(text) and not os.path.exists(text):
        raise UsageError(f"The {role} {text} is a Java class. keyfold runs only programs.")
    if not (words := [word for parts in _WORD.findall(text) if (word := "".join(parts))]):
        raise UsageError(f"-{role} needs a command.")
    return words


def _choice(given: JobConf, name: str, package: str, classes: dict[str, T]) -> T:
    """The first class is the default."""
    chosen = given.get(name, next(iter(classes))).strip()
    if chosen.removeprefix(package) not in classes:
        known = ", ".join(package + each for each in classes)
        raise UsageError(f"The Java class {printable(chosen)} isn't supported. These are: {known}.")
    return classes[chosen.removeprefix(package)]


def _partitioner(given: JobConf) -> KeyFields | None:
    classes = {"HashPartitioner": False, "KeyFieldBasedPartitioner": True}
    if not _choice(given, PARTITIONER, _LIB, classes):
        return None
    options = given.get("mapreduce.partition.keypartitioner.options", "")
    count = given.number("num.key.fields.for.partition", 0)
    return _key_fields(given, f"-k1,{count}" if count else options)


def _comparator(given: JobConf) -> KeyFields | None:
    if _COMPARATOR not in given:
        return None
    package = f"{_NEW_LIB}partition." if _NEW_LIB in given[_COMPARATOR] else _LIB
    _choice(given, _COMPARATOR, package, {"KeyFieldBasedComparator": None})
    fields = _key_fields(given, given.get("mapreduce.partition.keycomparator.options", ""))
    return fields if fields.specs else None


def _key_fields(given: JobConf, options: str) -> KeyFields:
    separator = _field_separator(given, "mapreduce.map.output.key.field.separator")
    return KeyFields.parse(options, separator.encode("latin-1"))


def _format(given: JobConf, phase: str) -> KeyValueFormat:
    separator = _field_separator(given, f"stream.{phase}.output.field.separator")
    return KeyValueFormat(separator, given.number(f"stream.num.{phase}.output.key.fields", 1) or 1)


def _field_separator(given: JobConf, name: str) -> str:
    if given.get(name) == "":
        raise UsageError(f"{name} can't be empty.")
    return _separator(given, name)


def _separator(given: JobConf, name: str) -> str:
    return os.fsencode(given.get(name, "\t")).decode("latin-1")
