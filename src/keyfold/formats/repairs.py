"""What stored values mean where Polars doesn't know, and how they become what they mean."""

from enum import Enum, auto

import polars as pl

from keyfold.types.nested import Change, with_fields


class Meaning(Enum):
    PLAIN = auto()
    UUID = auto()
    JSON = auto()
    INT96 = auto()
    INTERVAL = auto()
    SPARK_MONTHS = auto()
    SPARK_DURATION = auto()
    VARIANT = auto()
    ARROW_INTERVAL = auto()


def unchanged(column: pl.Series) -> pl.Series:
    return column


def _uuid_text(data: pl.Series) -> pl.Series:
    return data.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _json_text(data: pl.Series) -> pl.Series:
    return data.cast(pl.String)


def _interval(data: pl.Series) -> pl.Series:
    """A month has no fixed length, so this is no duration."""
    parts = data.bin.reinterpret(dtype=pl.Array(pl.UInt32, 3)).arr
    names = enumerate(("months", "days", "milliseconds"))
    return with_fields(data, [parts.get(n).cast(pl.Int64).alias(name) for n, name in names])


def _months(numbers: pl.Series) -> pl.Series:
    return with_fields(numbers, [numbers.cast(pl.Int64).alias("months")])


def _duration(microseconds: pl.Series) -> pl.Series:
    return microseconds.cast(pl.Duration("us"))


REPAIRS: dict[Meaning, Change] = {
    Meaning.UUID: _uuid_text,
    Meaning.JSON: _json_text,
    Meaning.INTERVAL: _interval,
    Meaning.SPARK_MONTHS: _months,
    Meaning.SPARK_DURATION: _duration,
}

UNREADABLE = {Meaning.VARIANT: "variants", Meaning.ARROW_INTERVAL: "Arrow's intervals"}
