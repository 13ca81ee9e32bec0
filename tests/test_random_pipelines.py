"""Random pipelines must do what the plain model does, whatever the rules and the run's options.

Each seed is one pipeline. A failure prints its program, and leaves that and the input in the test's
folder. HYPOTHESIS_PROFILE=thorough tries more seeds, and FIRST_SEED=N others.
"""

import csv
import json
import os
import re
import runpy
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pipeline_arranging  # noqa: F401
import pipeline_nesting  # noqa: F401
import polars as pl
import pytest
from hypothesis import settings
from pipeline_model import for_json, for_python, plain, text
from pipeline_steps import STEPS, Draw, Unsuitable, preview, script

import keyfold as kf
from keyfold.plan import rules

FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + 2 * settings().max_examples)
HIVE_DEFAULT = "__HIVE_DEFAULT_PARTITION__"
ENDINGS = []
"""Pairs of a method's name and a function that draws a way to get the result. That gives a function
of the Dataset and the run's options, and its model: a function of the last table."""

pytestmark = pytest.mark.filterwarnings("ignore::keyfold.KeyfoldWarning")


def ends(method, weight=1):
    def register(function):
        ENDINGS.extend([(method, function)] * weight)
        return function

    return register


def records(table, form=plain):
    found = table.read(*table.all_as(form))
    return [dict(zip(table.columns, values, strict=True)) for _, values in found]


def by_name(record):
    """A record of JSON Lines keeps the order of its own keys, which may not be the columns'."""
    return dict(sorted(record.items()))


@ends("collect", weight=4)
def collect(draw, table):
    return lambda data, options: data.collect(**options).to_dicts(), records


@ends("__iter__", weight=2)
def iterate(draw, table):
    def run(data, options):
        with pytest.MonkeyPatch.context() as patch:
            for name in options.keys() - {"stats", "combine", "compile"}:
                patch.setenv(f"KEYFOLD_{name.upper()}", str(options[name]))
            return [by_name(r) if isinstance(r, dict) else r for r in data]

    def model(table):
        return [
            tuple(r.values()) if table.pairs else by_name(r) for r in records(table, for_python)
        ]

    return run, model


@ends("write", weight=4)
def write_csv(draw, table):
    path = draw.choice(["out.csv", "out/"])

    def run(data, options):
        data.write(path, format="csv", overwrite=True, **options)
        parts = sorted(Path(path).glob("part-*")) or [Path(path)]
        rows = (row for part in parts for row in csv.DictReader(part.read_text().splitlines()))
        return [{name: value or None for name, value in row.items()} for row in rows]

    return run, lambda table: records(table, text)


@ends("write", weight=2)
def write_json_lines(draw, table):
    def run(data, options):
        data.write("out.jsonl", overwrite=True, **options)
        return [by_name(json.loads(line)) for line in Path("out.jsonl").read_text().splitlines()]

    def model(table):
        rows = list(map(by_name, records(table, for_json)))
        return json.loads(json.dumps(rows, default=lambda d: d.isoformat()))

    return run, model


@ends("write")
def write_parquet(draw, table):
    def run(data, options):
        data.write("out.parquet", overwrite=True, **options)
        return pl.read_parquet("out.parquet").to_dicts()

    return run, records


@ends("write", weight=2)
def write_partitioned(draw, table):
    """Each folder's rows are in order, and the folders' names give the key back."""
    name = draw.column(table, "key")
    if len(table.columns) == 1:
        raise Unsuitable

    def run(data, options):
        data.write("folders/", partition_by=name, overwrite=True, **options)
        rows = []
        for part in sorted(Path("folders").glob("*/part-*")):
            key = unquote(part.parent.name.partition("=")[2]).replace(HIVE_DEFAULT, "")
            rows += (row | {name: key} for row in csv.DictReader(part.read_text().splitlines()))
        return by_folder(rows)

    def by_folder(rows):
        rows = (by_name({name: value or "" for name, value in row.items()}) for row in rows)
        return sorted(rows, key=lambda row: row[name])

    return run, lambda table: by_folder(records(table, text))


@ends("index")
def index(draw, table):
    name = draw.column(table, "text")

    def run(data, options):
        data.index("out.index", text=name, overwrite=True, **options)
        return [len(kf.search("out.index", "red", k=100))]

    def model(table):
        documents = table.in_fixed_order().read((text, name))
        return [sum("red" in (words or "") for _, [words] in documents)]

    return run, model


def looking_first(method):
    """A look at a job must work if the job does, and leave no trace in the next run."""

    def look_and_collect(draw, table):
        if table.run.bad or table.run.unrankable:
            raise Unsuitable

        def run(data, options):
            assert getattr(data, method)(engine="inline").endswith("\n")
            return data.collect(**options).to_dicts()

        return run, records

    return look_and_collect


ends("explain")(looking_first("explain"))
ends("check")(looking_first("check"))


def draw_ending(draw, last):
    while True:
        with suppress(Unsuitable):
            ending = draw.choice(ENDINGS)[1]
            get_result, model = ending(draw, preview(last))
            run, table, expected = last.evaluate(model)
            return ending, get_result, run, expected, table.ordered


def draw_options(draw, program):
    """Worker processes take long to start, so Python functions mostly run inline."""
    options = {
        "engine": "local" if draw.chance(0.02 if "lambda" in program else 0.5) else "inline",
        "split_size": draw.choice([25, 80, 150, 150, 300, None, None]),
        "partitions": draw.choice([1, 2, 2, 5, None]),
        "memory": draw.choice([None, None, None, None if "'replicated'" in program else "2KB"]),
        "combine": draw.chance(0.7),
        "compile": draw.chance(0.7),
    }
    return {name: value for name, value in options.items() if value is not None}


def comparable(results, ordered):
    """As text, so that 1 is not 1.0 and columns keep their order. Floats lose their last digits."""

    def rounded(number):
        return repr(round(float(number[0]), 9) + 0.0)

    lines = [re.sub(r"-?\d+(\.\d{10,}(e-\d+)?|(\.\d+)?e-\d+)", rounded, repr(r)) for r in results]
    return lines if ordered else sorted(lines)


def assert_names_one_of(origins, error):
    """The model has no origin for a value that a step made, nor for a joined row as a whole."""
    assert re.search(r"is not a|can't be ranked|raised ValueError", str(error))
    if None not in origins:
        places = [rf"in {origin.file}, (line|row) {origin.line}: " for origin in origins]
        assert re.search("|".join(places), str(error)), f"It should name one of {set(origins)}."


def assert_each_is_kept_once(origins, stats, runs_once):
    rejects = list(map(json.loads, Path("rejects.jsonl").read_text().splitlines()))
    kept = Counter((reject["file"], reject["line"], reject["record"]) for reject in rejects)
    known, unknown = Counter(map(tuple, set(origins) - {None})), origins.count(None)
    assert stats.get("bad_records", len(rejects)) == len(rejects)
    if not runs_once:
        kept = Counter(set(kept))
    if unknown:
        assert kept >= known
        assert 1 <= kept.total() <= known.total() + unknown
    else:
        assert kept == known


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_pipeline_does_what_the_model_does(seed, monkeypatch):
    draw = Draw(seed)
    last = draw.pipeline(draw.randint(1, 5))
    ending, get_result, run, expected, ordered = draw_ending(draw, last)
    failures = run.unrankable + ([] if draw.skips else run.bad)
    Path("pipeline.py").write_text(program := script(last))
    print(program, f"# in {Path.cwd()}, ending in {ending.__name__}", sep="")

    every_rule = rules.RULES
    for active in every_rule, tuple(rule for rule in every_rule if draw.chance(0.5)):
        monkeypatch.setattr(rules, "RULES", active)
        data = runpy.run_path(os.path.abspath("pipeline.py"))["result"]  # with empty caches
        options, stats = draw_options(draw, program), {}
        print("#", options, [rule.__name__ for rule in active])
        if failures:
            with pytest.raises(kf.KeyfoldError) as caught:
                get_result(data, options)
            assert_names_one_of(failures, caught.value)
            continue
        result = get_result(data, options | {"stats": stats})
        assert comparable(result, ordered) == comparable(expected, ordered)
        # A cache is filled by itself, so a step that also leads past it runs twice.
        has_branches = len(re.findall(r"\bd\d+\b", program)) > 2 * program.count("\nd")
        runs_once = rules.share_nodes in active and not (has_branches and ".cache()" in program)
        if draw.skips:
            assert_each_is_kept_once(run.bad, stats, runs_once)
        if stats and runs_once:
            assert stats["counters"] == run.counters


def test_every_method_has_a_model():
    methods = {name for name in vars(kf.Dataset) if not name.startswith("_")} | {"__iter__"}
    assert methods == {method for method, _ in STEPS + ENDINGS}
