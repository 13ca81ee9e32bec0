"""From a pure mapper, combiner or reducer to a program that emits its pairs."""

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count
from typing import Any, Literal

import polars as pl

from keyfold.compiler import ir, layout, totals
from keyfold.compiler.operations import apply
from keyfold.compiler.operations.folds import Leaf, Values
from keyfold.compiler.operations.sequences import unpacked_into
from keyfold.compiler.packing import packed, unpacked
from keyfold.compiler.paths import Compilation, Path
from keyfold.compiler.purity import pure
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal, guarded
from keyfold.compiler.source import Sources
from keyfold.compiler.statements import Call
from keyfold.compiler.symbols import (
    DTYPES,
    FLOAT,
    Column,
    Function,
    Once,
    Opaque,
    holding,
    items_of,
    kind_of,
)
from keyfold.compiler.tallies import with_tallies
from keyfold.formats.text import LINE

KEY, VALUES = "key", "values"
"""The inputs of a reducer's program. That of a fold has the folds in place of the values."""
RECORD = "chained record"
"""The input of a mapper that follows another function."""


@dataclass(frozen=True)
class Use:
    """What becomes of the pairs that a function emits."""

    needs_hashes: bool = False
    is_grouped: bool = False
    is_json: bool = False


@dataclass(frozen=True)
class PairProgram:
    block: ir.Block
    """It emits structs of a key and a value."""
    folds: frozenset[ir.Fold] = frozenset()
    is_whole: bool = False
    """Python has no way through the function that the program lacks, even past a failed guard."""
    has_sampled: bool = False
    """It was written for the records at hand."""
    totals: Mapping[str, tuple[object, str]] = field(default_factory=dict)
    emitted_type: Any = None
    """None if it emits no pairs."""

    @property
    def takes_turns(self) -> bool:
        """Whether a loop carries variables from one item to the next."""
        machines = (each for each in ir.within(self.block) if isinstance(each, ir.Machine))
        return any(state.body is not None for each in machines for state in each.states)

    @property
    def refusal(self) -> Refusal | None:
        """Why some way through the function is left to Python."""
        reasons = (each.reason for each in ir.within(self.block) if isinstance(each, ir.Leave))
        return next((reason for reason in reasons if isinstance(reason, Refusal)), None)


def input_of(column: str) -> str:
    return f"row {column}"


def for_mapper(
    mapper: Function,
    takes: pl.DataType | Mapping[str, pl.DataType],
    sampler: Callable[[], str],
    use: Use,
    guards: Mapping[str, Iterable[ir.Kernel]] | None = None,
    arguments: Callable[[Any], Any] | None = None,
) -> PairProgram:
    """It takes single values, or rows whose fields pass their `guards`.

    `arguments` is a Python function that makes those of the mapper from the record.
    """

    def given(path: Path) -> Any:
        if isinstance(takes, Mapping):
            row = {name: Column(input_of(name), dtype, True) for name, dtype in takes.items()}
            for name, own in (guards or {}).items():
                for guard in own:
                    path.guard(guard, row[name], why=f"`{name}` is absent, null or a whole number")
            record = holding({name: _admitted(path, name, column) for name, column in row.items()})
        else:
            record = _admitted(path, "the input", Column(LINE, takes))
        return items_of(path.call(arguments, record)) if arguments else [record]

    return _program(mapper, given, use, Compilation(_call, sampler))


def for_chained_mapper(
    mapper: Function,
    takes: pl.DataType,
    sampler: Callable[[], str],
    use: Use,
    arguments: Callable[[Any], Any] | None = None,
) -> PairProgram:
    """It takes what another function emitted, as in `layout`, with only finite floats."""

    def given(path: Path) -> Any:
        record = _unpacked(path, RECORD, takes)
        return items_of(path.call(arguments, record)) if arguments else [record]

    return _program(mapper, given, use, Compilation(_call, sampler))


def for_fold(function: Function, pair: Any, use: Use, regroups_floats: bool) -> PairProgram:
    """For a function that only counts, adds or compares its values."""
    key, value = (field.dtype for field in pair.fields)
    values = Once(Values(_leaves(value, count()), regroups_floats))
    compilation = Compilation(_call, is_strict=True)
    return _program(function, lambda path: (_unpacked(path, KEY, key), values), use, compilation)


def for_groups(function: Function, pair: Any, use: Use) -> PairProgram:
    """For one that gets the list of each key's values."""
    key, value = (field.dtype for field in pair.fields)

    def given(path: Path) -> Any:
        path.assume(apply(path, bool, values := Column(VALUES, pl.List(value))))
        return _unpacked(path, KEY, key), Once(values)

    return _program(function, given, use, Compilation(_call))


def _unpacked(path: Path, name: str, dtype: Any) -> Any:
    return unpacked(path, Column(name, dtype, optional=not dtype.is_nested()))


def _program(
    function: Function, given: Callable[[Path], Any], use: Use, compilation: Compilation
) -> PairProgram:
    def write(path: Path) -> None:
        path.has_effects = not compilation.is_strict
        call = Call(path, {}, function, partial(_emit, use))
        returned = call.result(given(path), {})
        if not function.is_generator and returned is not None:
            if kind_of(returned) is not list and not isinstance(returned, Once):
                raise LeftToPython("it returns something other than a list of pairs")
            call.give_all(returned)

    compilation.is_json, compilation.is_grouped = use.is_json, use.is_grouped
    for name, (owner, attribute) in function.totals.items():
        compilation.totals[name] = totals.as_a_symbol(name, getattr(owner, attribute))
    try:
        with guarded():
            block = Path(compilation).explore("", write).block()
            for column in ir.columns_read(block):
                if isinstance(column, ir.CutPart):
                    compilation.parts[column.cut.name].add(column.part)
            block = with_tallies(block, {})
            pairs = [each.value.dtype for each in ir.emits(block) if each.pair]
            emitted_type = layout.pair_type(pairs) if pairs else None
    finally:
        compilation.sampler = str  # cycles outlive this call, and would keep the input's chunk
    reasons = [each.reason for each in ir.within(block) if isinstance(each, ir.Leave)]
    is_whole = not compilation.catches and all(isinstance(each, Raised) for each in reasons)
    folds, has_sampled = frozenset(compilation.folds), compilation.has_sampled
    program = PairProgram(block, folds, is_whole, has_sampled, function.totals, emitted_type)
    channels = {each.channel for each in ir.emits(block)}
    if reasons and not channels:
        raise program.refusal or Refusal(reasons[-1].problem).at(reasons[-1].where)
    if len(channels) > len({channel and channel.variable for channel in channels}):
        raise Refusal("it changes one attribute in several ways", "Use an attribute for each.")
    return program


def _call(path: Path, function: Callable[..., Any], *arguments: Any) -> Any:
    own = _of_our_own(function)
    return Call(path, {}, own).called(own, arguments, {})


@cache
def _of_our_own(function: Callable[..., Any]) -> Function:
    return pure(function, Sources())


def _admitted(path: Path, name: str, column: Column) -> Column | Opaque:
    if column.dtype == FLOAT:
        path.guard(lambda x: x.is_finite().fill_null(True), column, why=f"{name} isn't finite")
    return column if column.dtype in DTYPES.values() else Opaque(name)


def _leaves(dtype: Any, numbers: "count[int]") -> Any:
    if not (mark := layout.mark_of(dtype)):
        return Leaf(next(numbers), dtype)
    parts = [_leaves(field.dtype, numbers) for field in dtype.fields]
    if mark in (layout.TAG, layout.ITEMS):
        return Leaf(-1, dtype)
    return holding(layout.container_of([field.name for field in dtype.fields], parts))


def _emit(use: Use, path: Path, pair: Any) -> None:
    """What is no pair, or has no key, is left to Python for its message."""
    if not issubclass(kind_of(pair), tuple | list):
        raise LeftToPython("it yields something other than a pair")
    with path.uncaught():
        given = unpacked_into(path, pair, 2)
    key, value = (packed(path, part, use.is_json) for part in given)
    if use.needs_hashes and not layout.is_hashable(key.dtype):
        raise LeftToPython("a key is a list or a dict")
    path.add(ir.Emit(packed(path, holding((key, value))), pair=(given[0], given[1])))


FieldUse = Literal["index", "get", "get with a default"]


def fields_read(mapper: Function) -> set[tuple[str, FieldUse]] | None:
    """If it uses its row only as `row["name"]` and `row.get("name")`, those names."""
    row = next(iter(mapper.signature.parameters))
    nodes = [node for statement in mapper.body for node in ast.walk(statement)]
    reads: list[tuple[str, FieldUse]] = []
    for node in nodes:
        match node:
            case ast.Subscript(ast.Name(owner), ast.Constant(str(name))) if owner == row:
                reads.append((name, "index"))
            case ast.Call(
                ast.Attribute(ast.Name(owner), "get"), [ast.Constant(str(name)), *default]
            ) if owner == row:
                reads.append((name, "get with a default" if default else "get"))
    uses = sum(isinstance(node, ast.Name) and node.id == row for node in nodes)
    return set(reads) if uses == len(reads) else None
