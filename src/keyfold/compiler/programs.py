"""From a pure mapper, combiner or reducer to a program that emits its pairs."""

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import polars as pl

from keyfold.compiler import ir, layout
from keyfold.compiler.folds import Leaf, Values
from keyfold.compiler.ir import FLOAT, Column, Refusal, holding, items_of, kind_of
from keyfold.compiler.paths import Compilation, LeftToPython, Path, explore
from keyfold.compiler.purity import Function
from keyfold.compiler.statements import Call
from keyfold.compiler.tallies import with_tallies
from keyfold.formats.text import LINE

FOLDED_KEY = "key"
"""The input of a fold's program, beside the folds."""
RECORD = "chained record"
"""The input of a mapper that follows another function."""


@dataclass(frozen=True)
class PairProgram:
    block: ir.Block
    """It emits structs of a key and a value."""
    folds: frozenset[ir.Fold]
    is_whole: bool
    """Python has no way through the function that the program lacks, even past a failed guard."""
    has_sampled: bool
    """It was written for the records at hand."""


def input_of(column: str) -> str:
    return f"row {column}"


def for_mapper(
    mapper: Function,
    takes: pl.DataType | Mapping[str, pl.DataType],
    sampler: Callable[[], str],
    keyed: bool,
    guards: Mapping[str, Iterable[ir.Kernel]] | None = None,
) -> PairProgram:
    """It takes single values, or rows whose fields pass their `guards`.

    Pairs are `keyed` if a shuffle follows.
    """

    def write(path: Path) -> None:
        if isinstance(takes, Mapping):
            row = {name: Column(input_of(name), dtype, True) for name, dtype in takes.items()}
            for name, own in (guards or {}).items():
                for guard in own:
                    path.guard(guard, row[name])
            record = holding({name: _admitted(path, column) for name, column in row.items()})
        else:
            record = _admitted(path, Column(LINE, takes))
        _call(Call(path, {}, True, mapper, partial(_emit, keyed), merges=True), record)

    return _program(write, Compilation(sampler))


def for_chained_mapper(
    mapper: Function, takes: pl.DataType, sampler: Callable[[], str], keyed: bool
) -> PairProgram:
    """It takes what another program emitted, as in `layout`, with only finite floats."""

    def write(path: Path) -> None:
        record = path.unpacked(Column(RECORD, takes, optional=not takes.is_nested()))
        _call(Call(path, {}, True, mapper, partial(_emit, keyed), merges=True), record)

    return _program(write, Compilation(sampler))


def for_fold(function: Function, pair: Any, keyed: bool, regroups_floats: bool) -> PairProgram:
    key, value = (field.dtype for field in pair.fields)
    if "List(" in str(pair) or "'|'" in str(pair):
        raise Refusal("its pairs hold lists, or values of several types")

    def write(path: Path) -> None:
        values = Values(_leaves(value, count()), path, regroups_floats)
        first = path.unpacked(Column(FOLDED_KEY, key, optional=True))
        _call(Call(path, {}, False, function, partial(_emit, keyed)), first, values)

    return _program(write, Compilation())


def _program(write: Any, compilation: Compilation) -> PairProgram:
    try:
        block = explore(write, compilation)
        for column in ir.columns_read(block):
            if isinstance(column, ir.CutPart):
                compilation.parts[column.cut.name].add(column.part)
        block = with_tallies(block, {})
    except (RecursionError, TypeError, UnicodeError) as error:
        raise Refusal(f"compiling it raised {type(error).__name__}") from None
    finally:
        compilation.sampler = str  # cycles outlive this call, and would keep the input's chunk
    if not ir.emitted_types(block):
        raise compilation.left or Refusal("it yields nothing")
    is_whole = not (compilation.left or compilation.catches)
    return PairProgram(block, frozenset(compilation.folds), is_whole, compilation.has_sampled)


def _admitted(path: Path, column: Column) -> Column | ir.Opaque:
    if column.dtype == FLOAT:
        path.guard(lambda x: x.is_finite().fill_null(True), column)
    return column if column.dtype in ir.DTYPES.values() else ir.Opaque()


def _leaves(dtype: Any, numbers: "count[int]") -> Any:
    if not isinstance(dtype, pl.Struct):
        return Leaf(next(numbers), dtype)
    parts = [_leaves(field.dtype, numbers) for field in dtype.fields]
    return holding(layout.container_of([field.name for field in dtype.fields], parts))


def _call(call: Call, *arguments: Any) -> None:
    call.returns_pairs = not call.function.is_generator
    returned = call.result(arguments, {})
    if call.returns_pairs and returned is not None:
        if kind_of(returned) is not list:
            raise LeftToPython
        call.give_all(returned)


def _emit(keyed: bool, path: Path, pair: Any) -> None:
    """What is no pair, or has no key, is left to Python for its message."""
    if isinstance(pair, Column) and pair.kind is list:
        raise Refusal("a pair must be written as `key, value`")
    if kind_of(pair) not in (tuple, list) or len(items_of(pair)) != 2:
        raise LeftToPython
    key, value = map(path.packed, items_of(pair))
    if keyed and not layout.is_hashable(key.dtype):
        raise LeftToPython
    path.add(ir.Emit(path.packed((key, value))))


def columns_read(mapper: Function) -> dict[str, bool] | None:
    """If it uses its row only as `row["name"]` and `row.get("name")`, those names.

    Each comes with whether some `get` has a default for it.
    """
    row = next(iter(mapper.signature.parameters))
    nodes = [node for statement in mapper.body for node in ast.walk(statement)]
    reads = []
    for node in nodes:
        match node:
            case ast.Subscript(ast.Name(owner), ast.Constant(str(name))) if owner == row:
                reads.append((name, False))
            case ast.Call(
                ast.Attribute(ast.Name(owner), "get"), [ast.Constant(str(name)), *default]
            ) if owner == row:
                reads.append((name, bool(default)))
    uses = sum(isinstance(node, ast.Name) and node.id == row for node in nodes)
    return dict(sorted(reads)) if uses == len(reads) else None
