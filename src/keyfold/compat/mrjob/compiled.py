"""The compiler, applied to a job's hooks once its `*_init` has set the job up."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from keyfold.compat.text import LineBatch
from keyfold.compiler import programs
from keyfold.compiler.ir import Refusal
from keyfold.compiler.programs import Program
from keyfold.compiler.purity import pure
from keyfold.compiler.source import Sources
from keyfold.formats.text import LINE
from keyfold.runtime.context import Context
from keyfold.types.views import ROW, Form, View
from keyfold.udf.blame import Records
from keyfold.udf.columnar import Objects, Pairs
from keyfold.udf.folding import Programs
from keyfold.udf.mapping import CompiledMapper, Input, Part

_LINES = Input([View(LINE, Form.WRITTEN)], "line", unparsed=True)


def mapped(
    mapper: Callable[..., Any], texts: Iterable[LineBatch], sources: Sources, context: Context
) -> Iterator[Pairs | Objects | Records]:
    """The texts are UTF-8. It raises `Refusal` before it takes any."""
    function = pure(mapper, sources)
    if len(function.signature.parameters) != 2:
        raise Refusal("it doesn't take a key and a line")
    key, line = function.signature.parameters.values()
    signature = inspect.Signature([line, key.replace(default=None, kind=key.KEYWORD_ONLY)])

    def on_a_line(line: str) -> Iterator[Any]:
        yield from mapper(None, line) or ()

    compiled = CompiledMapper(
        on_a_line, replace(function, signature=signature), _LINES, False, context
    )
    return compiled.batches(_part(text) for text in texts if text.data)


def folds(hook: Callable[..., Any], sources: Sources, regroups_floats: bool) -> Programs:
    @cache
    def program(pair: Any) -> Program | None:
        with suppress(Refusal):
            return programs.for_fold(pure(hook, sources), pair, False, regroups_floats)
        return None

    return program


def _part(text: LineBatch) -> Part:
    lines, name = text.lines, _LINES.views[0].name
    rows = pl.int_range(len(text), dtype=pl.UInt32, eager=True).to_frame(ROW)
    return Part(rows, text.locate, lambda some: [lines.take(some).alias(name)], lines.literal)
