import csv
import json
import math
import warnings
from functools import reduce
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from strategies import maybe

import keyfold as kf
from keyfold.formats import json_samples
from keyfold.formats.json_decoding import all_records
from keyfold.patterns import json_fields

records = st.fixed_dictionaries(
    {"id": st.integers(-(2**70), 2**70)},
    optional={
        "name": maybe(st.text(max_size=4)),
        "score": maybe(st.integers(-99, 99).map(lambda n: n / 4)),
        "tags": maybe(st.lists(st.integers(0, 9), max_size=2)),
        "ok": maybe(st.booleans()),
    },
)


@given(rows=st.lists(records, min_size=1, max_size=8), split_size=st.sampled_from([10, 70, None]))
def test_records_equal_the_json_modules(save, rows, split_size):
    name = save("in.jsonl", "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    fields = dict.fromkeys(field for row in rows for field in row)
    found = kf.read(name).collect(split_size=split_size).to_dicts()
    assert found == [fields | row for row in rows]


def test_nested_fields_have_dotted_names(save):
    name = save("in.jsonl", '{"user": {"city": "Oslo"}}\n\n{"user": null}\r\n{"user": {"age": 3}}')
    found = kf.read(name).summarize(by="user.city", n=kf.count()).collect(split_size=5)
    assert found.rows() == [("Oslo", 1), (None, 2)]


def test_a_field_of_mixed_types_loses_nothing(save):
    name = save("in.jsonl", '{"v": 1}\n{"v": "x"}\n{"v": [2]}\n{"v": true}\n')
    assert kf.read(name).collect()["v"].to_list() == ["1", "x", "[2]", "true"]


@pytest.mark.parametrize("line", ['{"a": 1', "[1]", '{"a": 1} {"a": 2}', "7"])
def test_a_broken_line_is_named(save, line):
    name = save("in.jsonl", '{"a": 1}\n' * 5 + line + '\n{"a": 1}\n')
    for split_size in 12, None:
        with pytest.raises(kf.KeyfoldError, match=r"in\.jsonl, line 6"):
            kf.read(name).summarize(s=kf.sum("a")).collect(split_size=split_size)


@pytest.mark.parametrize("split_size", [5, None])
def test_numbers_among_words_are_typed_as_in_csv(save, split_size):
    name = save("in.jsonl", '{"n": 10, "s": "1"}\n{"n": "NA", "s": "2"}\n\n{"n": Infinity}\n')
    stats = {}
    found = kf.read(name).collect(split_size=split_size, stats=stats).rows()
    assert (found, stats["blank_rows"]) == ([(10, "1"), (None, "2"), (float("inf"), None)], 1)


def jsonl(save, rows, name="in.jsonl"):
    return save(name, "".join(json.dumps(row) + "\n" for row in rows))


def written(data, **options):
    data.write("out.jsonl", overwrite=True, **options)
    return Path("out.jsonl").read_text().splitlines()


keys = st.sampled_from(["a", "b", "c", "é", 'q"'])
scalars = st.none() | st.booleans() | st.sampled_from([0, 1, 1.0, 2.5, 2**70, "x", "é\n"])
values = st.recursive(
    scalars, lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v, max_size=3), max_leaves=6
)
documents = st.lists(st.dictionaries(keys, values, max_size=4), min_size=1, max_size=6)
split_sizes = st.sampled_from([10, 70, None])


def numbered(rows):
    return [{"id": n} | row for n, row in enumerate(rows)]


@given(rows=documents.map(numbered))
def test_python_gets_each_record_as_the_json_module_does(save, rows):
    assert repr(list(kf.read(jsonl(save, rows)))) == repr(rows)


@given(rows=documents.map(numbered), split_size=split_sizes)
def test_records_pass_through_any_step_unchanged(save, rows, split_size):
    data, lines = kf.read(jsonl(save, rows)), list(map(json.dumps, rows))
    assert written(data.filter("id >= 0").distinct(), split_size=split_size) == lines
    ranked = data.with_columns(twice="id * 2").top(9, by="id", smallest=True)
    expected = [{"rank": row["id"] + 1} | row | {"twice": row["id"] * 2} for row in rows]
    assert repr(list(map(json.loads, written(ranked, split_size=split_size)))) == repr(expected)


@given(rows=documents.map(numbered), split_size=split_sizes)
def test_lists_and_objects_are_cells_of_their_own_json(save, rows, split_size):
    kf.read(jsonl(save, rows)).write("out.csv", overwrite=True, split_size=split_size)
    with open("out.csv", newline="") as file:
        for row, cells in zip(rows, csv.DictReader(file), strict=True):
            nested = {key: value for key, value in row.items() if isinstance(value, list | dict)}
            assert repr({key: json.loads(cells[key]) for key in nested}) == repr(nested)


@given(rows=documents.map(numbered))
def test_any_records_make_one_table_whatever_the_splits(save, rows):
    data = kf.read(jsonl(save, rows))
    assert data.collect(split_size=10).rows() == data.collect().rows()
    data.write("out.parquet", overwrite=True, split_size=10)
    assert pl.read_parquet("out.parquet")["id"].to_list() == list(range(len(rows)))


def test_numbers_keep_their_spelling_when_some_fields_are_selected(save):
    long = "0.12345678901234567890123"
    name = save(
        "in.jsonl", f'{{"a":1.10,"z":0,"u":{{"n":{long}}}}}\n{{"b":1e3,"u":{{"n":null}}}}\n'
    )
    assert written(kf.read(name).select("u.n", "b", "a")) == [
        f'{{"u.n":{long},"a":1.10}}',
        '{"u.n":null,"b":1e3}',
    ]


@pytest.mark.parametrize("how", ["inner", "left", "right", "full"])
@pytest.mark.parametrize("strategy", ["replicated", "repartition"])
def test_each_side_of_a_join_keeps_its_own_keys(save, how, strategy):
    left = kf.read(
        jsonl(save, [{"k": 1, "v": 1}, {"k": 2, "w": 2.5}, {"k": 3, "v": 0.5}], "l.jsonl")
    )
    right = kf.read(jsonl(save, [{"k": 1, "x": [1, "a"]}, {"v": 7, "k": 2}, {"k": 4}], "r.jsonl"))
    expected = [{"k": 1, "v": 1, "x": [1, "a"]}, {"k": 2, "w": 2.5, "v_right": 7}]
    expected += [{"k": 3, "v": 0.5, "x": None, "v_right": None}] * (how in ("left", "full"))
    expected += [{"k": 4, "v": None, "w": None}] * (how in ("right", "full"))
    joined = left.join(right, on="k", how=how, strategy=strategy)
    for rows in list(joined), map(json.loads, written(joined)):
        assert repr(sorted(rows, key=lambda row: row["k"])) == repr(expected)


def test_a_dataset_joined_with_itself_has_two_records_in_a_row(save):
    people = kf.read(jsonl(save, [{"id": 1, "boss": 2, "a": 1}, {"id": 2, "b": 2}]))
    assert list(people.join(people, on={"boss": "id"})) == [
        {"id": 1, "boss": 2, "a": 1, "b_right": 2}
    ]


def test_a_field_that_only_other_records_have_is_none_even_in_the_reducer(save):
    name = jsonl(save, [{"a": {"x": 1}, "l": [{"p": 1}]}, {"a": {"y": 2}, "b": 3, "l": [{"q": 1}]}])

    def reducer(key, rows):
        for row in rows:
            yield key, (row["b"], row.copy()["a"]["y"], row["l"][0]["q"], row.pop("b"), len(row))

    job = kf.read(name).map_reduce(lambda row: [(0, row)], reducer)
    assert [value for _, value in job] == [(None, None, None, None, 2), (3, 2, 1, 3, 2)]


@pytest.mark.parametrize("mapper", [lambda r: [(r["typo"], 1)], lambda r: [(r["a"]["typo"], 1)]])
def test_a_field_that_no_record_has_is_an_error(save, mapper):
    name = jsonl(save, [{"a": {"x": 1}}, {"a": {"y": 2}, "b": 3}])
    with pytest.raises(kf.KeyfoldError, match="KeyError"):
        kf.read(name).map_reduce(mapper).collect()


def test_a_compiled_mapper_tells_absent_from_null_and_whole_from_real(save):
    rows = [{"k": "a", "n": n + 0.5, "d": n} for n in range(50)]
    rows += [{"k": "a", "n": 1, "d": 1}, {"n": 2.0, "d": None}, {"k": "b", "n": 0.5}]

    def mapper(row):
        yield row["k"], (row["n"], row.get("d", -1))

    stats = {}
    job = kf.read(jsonl(save, rows)).map_reduce(mapper)
    job.collect(stats=stats)
    assert stats["records_compiled"] == 50
    assert repr(list(job)) == repr([(r.get("k"), (r["n"], r.get("d", -1))) for r in rows])


def test_the_options_of_reading_reach_python_and_json_lines(save):
    name = jsonl(save, [{"n": "7", "m": -9, "old": 1}, {"m": 2.5, "f": [-9]}, {"n": "8", "m": 1}])
    data = kf.read(name, types={"n": int}, null="-9", rename={"old": "new"}, file_column="from")
    expected = [{"n": 7, "m": None, "new": 1}, {"m": 2.5, "f": [-9]}, {"n": 8, "m": 1}]
    expected = repr([row | {"from": name} for row in expected])
    assert repr(list(data)) == repr(list(map(json.loads, written(data)))) == expected


def test_python_gets_numbers_where_all_text_among_them_is_a_number_or_missing(save):
    rows = [{"n": 1, "w": 1}, {"n": "2", "w": "2"}, {"n": "NA", "w": "x"}, {}]
    assert list(kf.read(jsonl(save, rows))) == [
        rows[0],
        {"n": 2, "w": "2"},
        {"n": None, "w": "x"},
        {},
    ]


@pytest.mark.parametrize(
    "values", [[1, 2.5, [math.inf, [2, 3]], {"n": None}, True, None], [5, "7", "NA", "1.10"]]
)
def test_a_jobs_output_is_the_next_jobs_input(values):
    kf.from_data(range(len(values))).map_reduce(lambda n: [(n, values[n])]).write("mid.jsonl")
    assert repr([row["value"] for row in kf.read("mid.jsonl")]) == repr(values)


def test_a_dotted_name_means_every_way_to_spell_it(save):
    rows = [{"a": {"b": {"c": 1}}}, {"a.b": {"c": 2}}, {"a": {"b.c": 4}}, {"a.b.c": 8}, {"a": 16}]
    data = kf.read(jsonl(save, rows))
    assert data.summarize(total=kf.sum("a.b.c")).collect(split_size=10).item() == 15
    assert [row["a.b.c"] for row in data.select("a.b.c")] == [1, 2, 4, 8, None]
    assert list(data) == rows


def test_the_keys_of_a_map_are_no_columns_but_can_be_named(save):
    rows = [{"id": n, "seen": {f"user{n}": {"n": n}}} for n in range(1500)]
    data, ids = kf.read(jsonl(save, rows)), kf.from_data({"id": [5, 6]})
    assert data.collect(split_size="9KB")["seen"].to_list() == [row["seen"] for row in rows]
    assert data.summarize(n=kf.sum("seen.user1400.n")).collect().item() == 1400
    assert ids.join(data, on="id").summarize(n=kf.sum("seen.user6.n")).collect().item() == 6
    assert next(iter(data))["seen"]["user9"] is None
    with pytest.raises(kf.KeyfoldError, match=r"The columns are: id, seen, seen\.\*$"):
        data.select("typo").collect()


def test_distinct_takes_no_column_for_each_of_ever_new_keys(save):
    rows = [{"id": n % 3, f"k{n}": {"a": n, "b": None}} for n in range(7500)]
    rows += [{"n": 1.0, "q": 7}, {"n": 1.5}, {"t": True}, {"t": False}]
    twins = [{"k4": {"a": 4}, "id": 1, "k5": None}, {"q": "7", "n": 1}, {"t": True}]
    data = kf.read(jsonl(save, rows + twins))
    assert written(data.distinct(), split_size="99KB") == list(map(json.dumps, rows))
    with pytest.raises(kf.KeyfoldError, match=r"(?s)7,507 records .* 7,504 different .*--select"):
        data.write("out.csv")


@pytest.mark.parametrize("split_size", ["9KB", None])
def test_lists_of_wide_and_sparse_objects_are_stored_as_json(save, split_size):
    rows = [{"l": [{f"k{(n * 50 + i) % 900}": i} for i in range(50)]} for n in range(100)]
    kf.read(jsonl(save, rows)).write("out.parquet", split_size=split_size)
    assert list(map(json.loads, pl.read_parquet("out.parquet")["l"])) == [r["l"] for r in rows]


@pytest.mark.parametrize("depth", [129, 90_000])
def test_nesting_past_the_limit_is_a_bad_record(save, depth):
    def nested(depth):
        return '{"a":' * depth + '"{["' + "}" * depth + "\n"

    name = save("in.jsonl", nested(128) + nested(depth))
    with pytest.raises(kf.KeyfoldError, match=r"(?s)nested more than 128 deep.*line 2"):
        kf.read(name).summarize(n=kf.count()).collect()
    with pytest.warns(kf.KeyfoldWarning):
        assert list(kf.read(name, bad_records="skip")) == [json.loads(nested(128))]


@given(value=values, text=st.text('[]{}"\\a'), depth=st.integers(120, 130))
def test_the_depth_of_a_record_is_that_of_its_values(value, text, depth):
    def depth_of(value):
        inner = value.values() if isinstance(value, dict) else value
        return 1 + max(map(depth_of, inner), default=0) if isinstance(value, list | dict) else 0

    record = {text: reduce(lambda inner, _: [text, {}, inner], range(depth), value)}
    line = json.dumps(record).encode()
    assert all_records([line]) == ([record] if depth_of(record) <= 128 else None)


@pytest.fixture
def surveys(monkeypatch):
    """The jobs that had to survey their input, when the sample is only the first record."""
    started, survey = [], json_fields._survey
    monkeypatch.setattr(json_samples, "SAMPLE_SIZE", 1)
    monkeypatch.setattr(json_samples, "_LEAST_OF_A_FILE", 1)
    monkeypatch.setattr(json_fields, "_survey", lambda *args: started.append(1) or survey(*args))
    return started


later = st.sampled_from(
    [None, True, 3, 2**53 + 1, 2**70, 10**40, 1.0, 2.5, "7", "x", [1], {"a": 1}]
)


@given(
    first=st.sampled_from([1, 0.5, "5", False]),
    rest=st.lists(later, max_size=5),
    split_size=split_sizes,
)
def test_a_job_that_names_its_fields_needs_no_survey(save, surveys, first, rest, split_size):
    data = kf.read(jsonl(save, [{"u": {"v": value}, "n": 1} for value in [first, *rest]]))
    surveyed = data.filter(lambda row: True)
    for job in (lambda d: d.select("u.v"), lambda d: d.summarize(by="u.v", n=kf.sum("n"))):
        surveys.clear()
        found = job(data.filter("n > 0")).collect(split_size=split_size)
        assert not surveys
        assert_frame_equal(found, job(surveyed).collect())
        assert surveys


@pytest.mark.parametrize(
    ("name", "expected"), [("late", [None, 2]), ("name", [None, "b"]), ("tags", [None, [1]])]
)
def test_the_first_records_dont_decide_what_a_name_means(save, surveys, name, expected):
    rows = [{"Name": "a", "tags": None}, {"late": 2, "name": "b", "tags": [1]}]
    assert kf.read(jsonl(save, rows)).select(name).collect()[name].to_list() == expected
    assert bool(surveys) == (name != "late")


spellings = st.sampled_from(["v", "V", " v", "w"])
with_v = st.dictionaries(spellings, later, max_size=2)
sparse = with_v | st.dictionaries(st.sampled_from(["u", "U", "u.v"]), with_v | later, max_size=2)


@given(
    files=st.lists(st.lists(sparse, max_size=3), min_size=2, max_size=2),
    name=st.sampled_from(["v", "u.v"]),
    folder=st.sampled_from(["t", "v=7"]),
    split_size=split_sizes,
)
def test_a_sample_gives_the_answer_of_a_survey(save, surveys, files, name, folder, split_size):
    Path(folder).mkdir(exist_ok=True)
    names = [jsonl(save, [{"n": 1}, *rows], f"{folder}/{n}.jsonl") for n, rows in enumerate(files)]

    def answer(data):
        try:
            found = data.summarize(by=name, n=kf.count()).collect(split_size=split_size)
        except kf.KeyfoldError as error:
            return str(error)
        return found.schema, found.rows()

    data = kf.read(names)
    with warnings.catch_warnings(action="ignore"):
        assert answer(data) == answer(data.filter(lambda row: True))


@pytest.mark.parametrize("output", ["out.csv", "out/"])
def test_a_field_that_comes_late_or_in_some_files_needs_no_survey(save, surveys, output):
    Path("t/d=1").mkdir(parents=True)
    jsonl(save, [{"n": 1}] * 9, "t/d=1/a.jsonl")
    jsonl(save, [{"n": 1}, {"n": 2, "u": {"v": "x"}, "m": "4"}, {"n": 4}], "t/d=1/b.jsonl")
    data = kf.read("t", types={"m": int}).filter("u.v = 'x' or n = 1")
    data.summarize(by=["d", "u.v"], n=kf.sum("n"), m=kf.max("m")).write(output, split_size=20)
    assert not surveys
    assert kf.read(output).collect().rows() == [(1, "x", 2, 4), (1, None, 10, None)]


@pytest.mark.parametrize("output", ["out.csv", "out/"])
def test_a_job_that_starts_again_counts_and_writes_once(save, surveys, output):
    name, stats = save("in.jsonl", '{"n": 1}\nbad\n{"Late": 2}\n{"n": 3}\n'), {}
    data = kf.read(name, bad_records="skip", rejects="bad.jsonl").select("late")
    with pytest.warns(kf.KeyfoldWarning):
        data.with_columns(one="1").write(output, split_size=5, stats=stats)
    assert kf.read(output).collect()["Late"].to_list() == [None, 2, None]
    assert (stats["records_read"], len(Path("bad.jsonl").read_text().splitlines())) == (3, 1)


def test_files_may_spell_a_field_differently(save):
    jsonl(save, [{"Name": "a"}], "1.jsonl")
    jsonl(save, [{"NAME": "b"}], "2.jsonl")
    data = kf.read("*.jsonl")
    assert (
        data.select("Name").collect()["Name"].to_list()
        == [row["Name"] for row in data]
        == ["a", "b"]
    )


def test_a_file_that_spells_a_field_differently_may_have_it_late(save, surveys):
    jsonl(save, [{"v": 1}], "1.jsonl")
    jsonl(save, [{"other": 1}, {"V": 5}], "2.jsonl")
    assert kf.read("*.jsonl").summarize(total=kf.sum("v")).collect().item() == 6


def test_a_folder_gives_its_value_only_to_the_files_that_lack_the_field(save, surveys):
    for day in 1, 2:
        Path(f"t/d={day}").mkdir(parents=True)
    jsonl(save, [{"k": 1}, {"k": 2, "d": 9}], "t/d=1/a.jsonl")
    jsonl(save, [{"k": 3}], "t/d=2/a.jsonl")
    assert kf.read("t").select("k", "d").collect().rows() == [(1, None), (2, 9), (3, 2)]


@pytest.mark.parametrize("split_size", ["4KB", None])
def test_a_key_of_a_map_has_a_type_of_its_own(save, split_size):
    rows = [{"s": {f"k{n}": n}} for n in range(1200)] + [{"s": {"a": v}} for v in ("1.1", "1.10")]
    data = kf.read(jsonl(save, rows), rename={"s": "t"}).select("t.a", "t.k7")
    found = data.collect(split_size=split_size)
    assert [column.drop_nulls().to_list() for column in found] == [["1.1", "1.10"], [7]]
    assert found.dtypes == [pl.String, pl.Int64]


def test_a_whole_number_with_a_point_can_be_declared_an_integer(save):
    data = kf.read(jsonl(save, [{"v": 1}, {"v": 2.0}, {"v": "3"}]), types={"v": int})
    assert data.collect()["v"].to_list() == [1, 2, 3]


def test_what_only_python_writes_changes_no_other_field(save):
    name = save("in.jsonl", r'{"n":NaN,"q":1.10,"i":[-Infinity],"s":"NaN \ud800"}')
    assert written(kf.read(name).with_columns(x="1")) == [
        '{"n":null,"q":1.10,"i":[-1e999],"s":"NaN \ufffd","x":1}'
    ]


@pytest.mark.parametrize("split_size", [10, None])
def test_lists_and_objects_of_one_shape_become_typed_columns(save, split_size):
    shapes = [{"at": [12, 55.5], "l": [{"p": 1}, None, {"p": 2.5}], "m": [[], [2**70], None]}, None]
    shapes += [{"at": [], "l": None, "m": [[1, 2]]}, {"at": [None, 1], "l": [], "m": []}]
    data = kf.read(jsonl(save, [{"^a$": shape} for shape in shapes]))
    found = data.collect(split_size=split_size).to_series()
    assert (found.to_list(), found.dtype.fields[0].dtype) == (shapes, pl.List(pl.Float64))
    data.write("out.csv", split_size=split_size)
    assert [json.loads(cell or "null") for cell in pl.read_csv("out.csv").to_series()] == shapes
