"""The lazy Dataset that users chain. Its methods build a plan, and a few of them run it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import polars as pl

from keyfold import actions
from keyfold.arguments import (
    Condition,
    Ids,
    Name,
    Names,
    a_condition,
    a_ranking,
    column_names,
    file_names,
    index_request,
    no_such_method,
    one_of,
    require,
    several,
)
from keyfold.errors import UsageError
from keyfold.formats.fields import Fields
from keyfold.formats.tables import FrameReader
from keyfold.options import JOINS, STRATEGIES, ReadOptions, RunOptions, WriteOptions, require_known
from keyfold.plan import nodes
from keyfold.plan.aggregate import Aggregate
from keyfold.plan.arranging import Limit, Sort, Union
from keyfold.plan.cache import Cache
from keyfold.plan.computations import Formula, NoneMissing
from keyfold.plan.explode import Explode
from keyfold.plan.grouping import Period
from keyfold.plan.join import Join
from keyfold.plan.node import Node
from keyfold.plan.python_nodes import Map, MapBatches, MapReduce, PairsToRows, Tabulate
from keyfold.plan.secondary_sort import Trace, Window
from keyfold.plan.source import Source
from keyfold.warning import warn

Reducer = Callable[[Any, Iterator[Any]], Iterable[Any] | None]


class Dataset:
    """Records and the steps to apply to them. Get one from `read` or `from_data`.

    >>> for record in kf.from_data({"n": [1, 2]}).filter("n > 1"):  # a loop runs it too
    ...     print(record)
    {'n': 2}

    Methods that start work take the run options as keywords: `engine`, `master`, `spark_conf`,
    `workers`, `memory`, `split_size`, `partitions`, `tmp_dir`, `checkpoint`, `combine`, `check`,
    `compile`, `files`, `stats`, `report`, `plot` and `quiet`.
    """

    def __init__(self, plan: Node) -> None:
        self._plan = plan

    def __repr__(self) -> str:
        """The plan, with a line for each step. Nothing is read."""
        return repr(self._plan)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise AttributeError(no_such_method(name), name=name, obj=self)

    def _then(self, node: Callable[..., Node], *settings: Any) -> "Dataset":
        return Dataset(node((self._plan,), *settings))

    def with_columns(self, /, **named: str | pl.Expr) -> "Dataset":
        """Add or replace columns, each from SQL text or a Polars expression, one after another.

        >>> list(kf.from_data({"n": [2]}).with_columns(twice="n * 2", more=kf.col("twice") + 1))
        [{'n': 2, 'twice': 4, 'more': 5}]
        """
        data = self
        for name, value in named.items():
            require(value, str | pl.Expr, "with_columns takes SQL text or Polars expressions")
            data = data._then(nodes.WithColumn, name, Formula(value))
        return data

    def filter(self, condition: Condition) -> "Dataset":
        """Keep the records that meet a condition, in their order.

        >>> list(kf.from_data({"n": [1, 2, 3]}).filter("n > 1").filter(lambda row: row["n"] % 2))
        [{'n': 3}]

        A condition is SQL text, a Polars expression, or a function of a record.
        """
        if callable(condition) and type(self._plan) is Tabulate:
            return self._mapped("filter", condition)
        return self._then(nodes.Filter, a_condition(condition))

    def map(self, function: Callable[[Any], Any]) -> "Dataset":
        """One record for each record, in order: what the function returns. Dicts are rows.

        >>> list(kf.from_data(["a b", "c"]).map(lambda line: {"words": len(line.split())}))
        [{'words': 2}, {'words': 1}]

        A step that needs columns waits for all records, which are stored on disk if need be.
        """
        return self._mapped("map", function)

    def flat_map(self, function: Callable[[Any], Iterable[Any] | None]) -> "Dataset":
        """Like `map`, but the function yields any number of records, or returns a list of them.

        >>> list(kf.from_data(["a b", "c"]).flat_map(str.split))
        ['a', 'b', 'c']
        """
        return self._mapped("flat_map", function)

    def _mapped(self, method: Any, function: Callable[[Any], Any]) -> "Dataset":
        from keyfold.udf.transforms import require_suitable

        require_suitable(node := Map((self._pairs_or_rows,), function, method=method))
        return Dataset(Tabulate((node,)))

    def map_batches(self, function: Callable[[pl.DataFrame], Any]) -> "Dataset":
        """Call a function on Polars frames of the rows. It returns a Polars, pandas or Arrow table.

        >>> list(kf.from_data({"n": [1, 2]}).map_batches(lambda frame: frame * 10))
        [{'n': 10}, {'n': 20}]

        Each row is in one batch, and no batch is empty. Where batches end is not promised.
        """
        from keyfold.udf.job import require_function

        require_function("map_batches function", function, "frame")
        return Dataset(MapBatches((self._plan,), function=function))

    def select(self, *columns: str) -> "Dataset":
        """Keep only these columns, in this order.

        >>> list(kf.from_data([{"a": 1, "b": 2, "c": 3}]).select("c", "a"))
        [{'c': 3, 'a': 1}]
        """
        return self._then(nodes.Select, column_names(columns, "select", required=True))

    def drop_missing(self, *columns: str) -> "Dataset":
        """Drop the rows that lack a value in any of these columns, or in any at all.

        >>> list(kf.from_data({"n": [1, None]}).drop_missing("n"))
        [{'n': 1}]
        """
        return self._then(nodes.Filter, NoneMissing(column_names(columns, "drop_missing")))

    def distinct(self) -> "Dataset":
        """Keep the first of each set of equal rows, in their order. This takes a shuffle.

        >>> list(kf.from_data(["b", "a", "b"]).distinct())
        ['b', 'a']
        """
        return self._then(nodes.Distinct)

    def sample(self, fraction: float, *, seed: int = 0) -> "Dataset":
        """Keep each record with this chance. A seed picks the same ones, however the job is run.

        >>> half = kf.from_data(range(100)).sample(0.5, seed=7)
        >>> 30 < len(list(half)) < 70, list(half) == list(half)
        (True, True)
        """
        if not (isinstance(fraction, Real) and 0 <= fraction <= 1):
            raise UsageError(f"A sample's fraction lies between 0 and 1, not {fraction!r}.")
        require(seed, Integral, "A seed is a whole number")
        return self._then(nodes.Sample, float(fraction), int(seed))

    def grep(
        self,
        pattern: str,
        *,
        fixed: bool = False,
        ignore_case: bool = False,
        word: bool = False,
        invert: bool = False,
    ) -> "Dataset":
        """Keep the lines that match a regular expression, or the rows in which any value does.

        >>> list(kf.from_data(["ok", "Error 42"]).grep("error [0-9]+", ignore_case=True))
        ['Error 42']
        """
        from keyfold.patterns import grep

        require(pattern, str, "A pattern is text")
        how = {"fixed": fixed, "ignore_case": ignore_case, "word": word, "invert": invert}
        search = grep.Search.of([pattern], whole_line=False, **how)
        return self._then(nodes.Filter, grep.InAnyColumn(search))

    def top(
        self,
        k: int = 10,
        *,
        by: Names | Callable[[Any], Any],
        per: Names | None = None,
        smallest: bool = False,
    ) -> "Dataset":
        """The k best records, overall or for each group, after their `rank`. Memory grows with k.

        >>> list(kf.from_data({"n": [5, 9, 7]}).top(2, by="n"))
        [{'rank': 1, 'n': 9}, {'rank': 2, 'n': 7}]

        `by` is one or more columns, or a function of a record. The earlier record wins a tie.
        """
        if not isinstance(k, Integral) or k < 1:
            raise UsageError(f"k must be a whole number, 1 or more, not {k!r}.")
        ranking, groups = a_ranking(by), column_names(per, "`per`")
        return self._then(nodes.Top, min(int(k), 2**62), ranking, groups, smallest)

    def sort(self, by: Names, *, descending: bool | Sequence[bool] = False) -> "Dataset":
        """All rows in order, on disk if need be. Equal ones stay as they came.

        >>> list(kf.from_data({"n": [2, None, 10]}).sort("n", descending=True))
        [{'n': 10}, {'n': 2}, {'n': None}]

        `descending` is for all columns, or a list with one for each. Missing values come last.
        """
        names = column_names(by, "`by`", required=True)
        ways = several(descending, bool, "`descending` takes True or False")
        ways *= len(names) if isinstance(descending, bool) else 1
        if len(ways) != len(names):
            raise UsageError("Give `descending` once, or once for each column of `by`.")
        return self._then(Sort, names, tuple(ways))

    def union(self, *others: "Dataset") -> "Dataset":
        """These rows, and then those of each other. Columns are matched by name.

        >>> list(kf.from_data({"n": [1]}).union(kf.from_data({"n": [2.5]})))
        [{'n': 1.0}, {'n': 2.5}]
        """
        for other in others:
            require(other, Dataset, "union takes Datasets, as from kf.read or kf.from_data")
        if not others:
            return self
        plans = [data._plan for data in (self, *others)]
        if all(type(plan) is Tabulate for plan in plans):  # as if one function gave them all
            return Dataset(Tabulate((_united([plan.inputs[0] for plan in plans]),)))
        return Dataset(_united(plans))

    def limit(self, n: int) -> "Dataset":
        """The first n records. Reading stops once there are enough.

        >>> list(kf.from_data(["a", "b", "c"]).limit(2))
        ['a', 'b']

        Where the types of a CSV file's columns are needed, one pass over it still finds them.
        """
        if not isinstance(n, Integral) or n < 0:
            raise UsageError(f"A limit must be a whole number, 0 or more, not {n!r}.")
        count, source = min(int(n), 2**62), self._pairs_or_rows
        if isinstance(source, MapReduce) and source.reducer:
            source = self._plan  # all of its input is read anyway
        is_a_table = source is self._plan
        if is_a_table and isinstance(source, Union):
            source = replace(source, limit=count)  # so that its later inputs may stay unread
        limit = Limit((source,), count)
        return Dataset(limit if is_a_table else self._plan.with_inputs((limit,)))

    def explode(self, column: str) -> "Dataset":
        """A row for each item of the column's lists, in order. An empty list gives no row.

        >>> list(kf.from_data([{"tags": ["a", "b"]}, {"tags": []}]).explode("tags"))
        [{'tags': 'a'}, {'tags': 'b'}]
        """
        require(column, str, "explode takes a column's name")
        return self._then(Explode, column)

    def window(
        self, /, *, per: Names | None = None, order_by: Names | None = None, **named: pl.Expr
    ) -> "Dataset":
        """Add columns from Polars expressions over each key's rows in order.

        >>> sales = kf.from_data({"shop": ["a", "b", "a"], "n": [1, 5, 2]})
        >>> sales.window(per="shop", so_far=kf.col("n").cum_sum()).collect().rows()
        [('a', 1, 1), ('a', 2, 3), ('b', 5, 5)]

        Rows come by key, and then in that order. Each key's rows must fit in memory.
        """
        for name, value in named.items():
            if not isinstance(value, pl.Expr):
                hint = " A window's order is always ascending." * (name == "descending")
                raise UsageError(f"{name}= must be an expression such as kf.col('n').sum().{hint}")
        keys, order = column_names(per, "`per`"), column_names(order_by, "`order_by`")
        return self._then(Window, keys, order, named)

    def trace(self, *, id: Names, having: Condition, order_by: Names | None = None) -> "Dataset":
        """All records of each id that has a record which meets the condition, grouped by id.

        >>> log = kf.from_data({"request": [1, 2, 1], "status": [100, 200, 500]})
        >>> log.trace(id="request", having="status >= 500").collect().rows()
        [(1, 100), (1, 500)]
        """
        ids, order = column_names(id, "`id`", required=True), column_names(order_by, "`order_by`")
        return self._then(Trace, ids, a_condition(having), order)

    def join(
        self,
        *others: "Dataset",
        on: Names | Mapping[str, str] = (),
        how: str = "inner",
        strategy: str = "auto",
    ) -> "Dataset":
        """Join with other datasets, left to right. `on` may map this one's names to theirs.

        >>> users = kf.from_data({"id": [1, 2], "name": ["Ann", "Bo"]})
        >>> list(kf.from_data({"user": [2], "price": [5]}).join(users, on={"user": "id"}))
        [{'user': 2, 'price': 5, 'name': 'Bo'}]

        `how` is inner, left, right, full, semi, anti, or cross, which takes no `on`. `strategy` is
        auto, replicated, repartition or semi, and all give the same rows, in no promised order.
        """
        for other in others:
            require(other, Dataset, "join takes Datasets, as from kf.read or kf.from_data")
        if not others:
            raise UsageError("A join takes at least two inputs.")
        lefts = column_names(list(on) if isinstance(on, Mapping) else on, "`on`", how != "cross")
        if lefts and how == "cross":
            raise UsageError("A cross join pairs every row with every other, so it takes no key.")
        rights = column_names(list(on.values()), "`on`") if isinstance(on, Mapping) else lefts
        key = dict(zip(lefts, rights, strict=True))
        how, strategy = one_of(how, JOINS, "`how`"), one_of(strategy, STRATEGIES, "`strategy`")
        return Dataset(Join(tuple(data._plan for data in (self, *others)), key, how, strategy))

    def summarize(
        self, /, *, by: str | Period | Sequence[str | Period] | None = None, **named: Aggregate
    ) -> "Dataset":
        """Statistics for each key, in key order. Each keyword names a column of the result.

        >>> air = kf.from_data({"site": ["b", "a", "b"], "pm25": [30, 10, 50]})
        >>> list(air.summarize(by="site", worst=kf.max("pm25")))
        [{'site': 'a', 'worst': 10}, {'site': 'b', 'worst': 50}]

        With no statistic named, it gives the count and an overview of every numeric column.
        """
        keys = several(by, str | Period, "`by` takes column names, and periods such as kf.week")
        for name, aggregate in named.items():
            require(aggregate, Aggregate, f"{name}= must be an aggregate such as kf.mean(column)")
        return self._then(nodes.Summarize, tuple(keys), named)

    def map_reduce(
        self,
        mapper: Callable[[Any], Iterable[Any] | None],
        reducer: Reducer | None = None,
        *,
        combiner: Reducer | None = None,
        order_by: Callable[[Any], Any] | None = None,
        files: Name | Iterable[Name] = (),
        key_columns: Names | None = None,
        value_columns: Names | None = None,
    ) -> "Dataset":
        """Run Python functions that yield (key, value) pairs. Only a reducer needs a shuffle.

        >>> def mapper(line):
        ...     for word in line.split():
        ...         yield word, 1
        >>> def add(word, counts):
        ...     yield word, sum(counts)
        >>> list(kf.from_data(["to be", "to do"]).map_reduce(mapper, add, combiner=add))
        [('be', 1), ('do', 1), ('to', 2)]

        The mapper gets a `str` for a line, a `dict` for a row, and a pair after another job.
        With `order_by`, a reducer gets its values sorted by what that function gives for each.
        Tasks find each of `files` with `kf.side_file`.

        `key_columns` and `value_columns` make rows of the pairs. They name a key or value, the
        parts of a tuple, or fields of a dict: `value_columns=["hours", "worst"]`.
        """
        from keyfold.udf.job import Job

        Job(mapper, combiner, reducer, order_by)  # which checks the functions
        source, side_files = self._pairs_or_rows, tuple(file_names(files))
        job = MapReduce((source,), mapper, combiner, reducer, order_by, side_files)
        return named_columns(Dataset(PairsToRows((job,))), key_columns, value_columns)

    def cache(self) -> "Dataset":
        """The same records, which the first run that needs them keeps for later ones.

        >>> squares = kf.from_data([1, 2]).map(lambda n: n * n).cache()
        >>> list(squares), list(squares)  # the function was called twice, not four times
        ([1, 4], [1, 4])

        They are held in memory within the budget, and then on disk, until the Dataset is freed.
        """
        cache = Cache((source := self._pairs_or_rows,))
        return Dataset(cache if source is self._plan else self._plan.with_inputs((cache,)))

    @property
    def _pairs_or_rows(self) -> Node:
        """Python code that follows a job or a `map` gets the very objects that it gave."""
        plan = self._plan
        has_pairs = isinstance(plan, PairsToRows) and not plan.is_named
        return plan.inputs[0] if has_pairs or type(plan) is Tabulate else plan

    def collect(self, **options: Any) -> pl.DataFrame:
        """Run, and hold the whole result in memory, as a Polars DataFrame.

        >>> kf.from_data({"n": [1, 2]}).collect(memory="256MB")["n"].to_list()
        [1, 2]
        """
        return actions.collect(self._plan, RunOptions.of(options))

    def write(self, path: Name, **options: Any) -> None:
        """Run, and write a file, a folder of parts (`"out/"`) or standard output (`"-"`).

        >>> kf.from_data({"n": [1, 2]}).write("numbers.csv")
        >>> open("numbers.csv").read().split()
        ['n', '1', '2']

        Beside the run options it takes `format`, `overwrite`, `limit`, `partition_by` and
        `escape_formulas`.
        """
        require(path, str | os.PathLike, "write takes the name of a file or folder")
        require_known(options, WriteOptions, RunOptions)
        own = {name: options.pop(name) for name in WriteOptions.flags() if name in options}
        writing, name = WriteOptions.of(own), os.path.expanduser(path)
        plan = for_the_first(self, writing.limit)._plan
        actions.write(plan, name, writing, RunOptions.of(options))

    def index(
        self,
        path: Name,
        *,
        id: str | None = None,
        text: Names | None = None,
        language: str | None = None,
        fold_accents: bool | None = None,
        overwrite: bool = False,
        update: bool = False,
        delete: Ids | None = None,
        **options: Any,
    ) -> None:
        """Run, and write an inverted index for `kf.search`. `language` turns stemming on.

        >>> kf.from_data({"n": [7], "note": ["Red fox"]}).index("animals", id="n", text="note")
        >>> kf.from_data({"n": [8], "note": ["Red kite"]}).index("animals", update=True)

        Each text file or web page is a document. For a table, name its `text` and `id` columns.
        With `update`, the documents are added to an index, in place of those with the same ids.
        `delete` takes ids to remove from it.
        """
        request = index_request(path, id, text, language, fold_accents, overwrite, update, delete)
        actions.index(self._plan, request, RunOptions.of(options))

    def explain(self, **options: Any) -> str:
        """The stages in words, and what becomes of a few real records in each.

        >>> print(kf.from_data({"n": [1, 2]}).top(1, by="n").explain())
        Stage 1: top
        ...
        """
        writing = WriteOptions.of({"partition_by": options.pop("partition_by", None)})
        return actions.explain(self._plan, writing, RunOptions.of(options))

    def check(self, **options: Any) -> str:
        """Try every combiner and every aggregate of your own on the start of the input.

        >>> def largest(key, values):
        ...     yield key, max(values)
        >>> job = kf.from_data([3, 4]).map_reduce(lambda n: [(0, n)], largest, combiner=largest)
        >>> print(job.check(), end="")
        The combiner kept the answer for 1 key with 2 values.

        It raises `KeyfoldError` if one changes the answer, and else says what it tried.
        """
        return actions.check(self._plan, RunOptions.of(options))

    def _repr_html_(self) -> str:
        return actions.preview(self._plan)

    def __iter__(self) -> Iterator[Any]:
        """Run, and yield the records as a mapper would get them: a job's pairs are unchanged."""
        return actions.records(self._pairs_or_rows)


def read(inputs: Name | Iterable[Name], **options: Any) -> Dataset:
    """Files, folders or globs, as paths or URLs, in the order given. `"-"` is standard input.

    >>> next(iter(kf.read("demo/users.csv", types={"user_id": "text"})))
    {'user_id': '1', 'email': 'user1@example.com', 'age_group': '18-29'}

    The options are `format`, `pattern`, `record_start`, `delimiter`, `quote`, `escape`, `encoding`,
    `header`, `skip_rows`, `decimal_comma`, `decimal_point`, `rename`, `allow_missing_columns`,
    `file_column`, `null`, `types`, `date_format`, `bad_records`, `rejects` and `max_bad`.
    """
    if not isinstance(header := options.get("header", True), bool) and not header:
        first_row = "a header" if header is None else "data"
        warn(
            f"Unlike in pandas, header={header!r} takes the first row for {first_row}. "
            "Write True or False."
        )
    return read_inputs(file_names(inputs), ReadOptions.of(options), stream_format="csv")


def read_inputs(names: list[str], options: ReadOptions, stream_format: str) -> Dataset:
    if not names:
        raise UsageError("Name at least one input.")
    return Dataset(nodes.Read((), tuple(names), options, stream_format))


def _united(plans: list[Node]) -> Union:
    """A union stores its inputs, so a loop that adds one at a time mustn't nest them."""
    inputs = (plan.inputs if isinstance(plan, Union) else (plan,) for plan in plans)
    return Union(tuple(each for own in inputs for each in own))


def for_the_first(data: Dataset, limit: int | None) -> Dataset:
    """An output's own limit would come too late for a function: its table waits for all records."""
    return data if limit is None or data._pairs_or_rows is data._plan else data.limit(limit)


def named_columns(job: Dataset, keys: Names | None, values: Names | None) -> Dataset:
    """A job with other names for its keys' columns or its values', where those are given."""
    given = {"key_columns": keys, "value_columns": values}
    for side, own in given.items():
        if isinstance(own, str) and "," in own:
            raise UsageError(f"For several names, `{side}` takes a list: {own.split(',')!r}.")
    names: dict[str, Any] = {
        side: column_names(own, f"`{side}`") for side, own in given.items() if own is not None
    }
    if names and not isinstance(job._plan, PairsToRows):
        raise UsageError("--key-columns and --value-columns need a job that ends in map_reduce.")
    return Dataset(replace(job._plan, **names))


def from_data(data: Any) -> Dataset:
    """A Polars, pandas or Arrow table, or a list: of dicts (rows), pairs, or any other records.

    >>> list(kf.from_data({"site": ["a", "b"], "n": [1, 2]}))
    [{'site': 'a', 'n': 1}, {'site': 'b', 'n': 2}]
    """
    from keyfold.udf.records import tabulate

    frame, shape = tabulate(data)
    description = f"{frame.height:,} records in memory"
    fields = Fields(FrameReader(frame), None, ReadOptions(), of_rows=True)
    return Dataset(nodes.Scan((), Source([fields], ReadOptions(), description, shape)))
