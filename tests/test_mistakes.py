"""What a newcomer gets back for the usual mistakes."""

import io
import time
import traceback

import pytest

import keyfold as kf
from keyfold.runtime import progress

SKIP = "--bad-records skip"


@pytest.fixture
def air(save):
    return kf.read(save("air.csv", "site,pm25,day\na,1,2025-01-01\nb,2,2025-01-02\n"))


def complaint(data):
    with pytest.raises(kf.KeyfoldError) as caught:
        data.collect()
    return str(caught.value)


def by_city(row):
    yield row["city"], row["pm25"]


@pytest.mark.parametrize(
    ("mapper", "advice"),
    [
        (by_city, "There is no column 'city'. The columns are: site, pm25, day"),
        (lambda row: [(row["Site"], 1)], "Did you mean 'site'?"),
        (lambda row: [(row[0], 1)], "as in row['site']"),
        (lambda row: [(row.pm25, 1)], "as in row['pm25']"),
        (lambda line: [(line.split(), 1)], "add --from text"),
    ],
)
def test_a_mapper_that_misreads_its_row_is_not_told_to_skip_records(air, mapper, advice):
    said = complaint(air.map_reduce(mapper))
    assert advice in said
    assert SKIP not in said


def test_a_key_that_another_dict_lacks_is_the_records_fault(air):
    names = {"a": "Airport"}
    said = complaint(air.map_reduce(lambda row: [(names[row["site"]], 1)]))
    assert SKIP in said
    assert "no column" not in said


def test_an_index_that_comes_from_the_record_is_the_records_fault(air):
    def mapper(row):
        column = row["site"]
        yield column, row[column]

    assert SKIP in complaint(air.map_reduce(mapper))


def test_a_line_or_a_pair_is_not_a_row(air, save):
    lines = kf.read(save("in.txt", "a\n"))
    assert "gets a line of text" in complaint(lines.map(lambda row: row["site"]))
    pairs = air.map_reduce(lambda row: [(row["site"], 1)])
    assert "(key, value) pair" in complaint(pairs.map(lambda row: row["key"]))


@pytest.mark.parametrize("use", [len, lambda values: values[0]])
def test_a_reducer_learns_that_its_values_are_an_iterator(air, use):
    job = air.map_reduce(lambda row: [(row["site"], 1)], lambda k, values: [(k, use(values))])
    assert "values = list(values)" in complaint(job)


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (lambda data: data.sort("pm25:desc"), "descending=True"),
        (lambda data: data.summarize(by="site,day"), "repeat the flag"),
        (lambda data: data.summarize(by="weekday:day"), "week:, month:"),
        (lambda data: data.filter("site = north"), "'single quotes'"),
        (lambda data: data.summarize(by="site", site=kf.count()), "--with NEW=KEY"),
        (lambda data: data.filter(kf.col("site").str.contains("(")), "unclosed group"),
    ],
)
def test_a_wrong_name_or_expression_gets_a_remedy(air, step, advice):
    assert advice in complaint(step(air))


def test_polars_complaints_show_no_private_names(air):
    pairs = air.map_reduce(lambda row: [(row["site"], (1, "x"))])
    said = complaint(pairs.with_columns(n=kf.col("value").list.first()))
    assert "got: Python objects" in said
    assert "value_columns" in said
    assert "compared:" not in complaint(air.with_columns(x="upper(pm25 + 1)"))


def test_pythons_traceback_gives_the_keyword_for_a_flag(air):
    with pytest.raises(kf.KeyfoldError) as caught:
        air.write("air.csv")
    shown = "".join(traceback.format_exception_only(caught.value))
    assert shown.endswith("In Python, --overwrite is .write(overwrite=True).\n")


def test_habits_from_pandas_and_the_shell_are_caught(air):
    with pytest.warns(kf.KeyfoldWarning, match="header=None takes the first row for a header"):
        kf.read("air.csv", header=None)
    with pytest.raises(kf.KeyfoldError, match=r"takes a list: \['x', 'y'\]"):
        air.map_reduce(by_city, value_columns="x,y")
    with pytest.raises(kf.KeyfoldError, match="These exist: format, overwrite"):
        air.write("out.csv", mode="overwrite")
    with open("air.csv") as file, pytest.raises(kf.KeyfoldError, match="not as open files"):
        kf.read(file)


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("pm25 = null", "`is null`"),
        ("day > 2025-01-30", "a date in quotes"),
        ("pm25 > 1 & pm25 < 5", "`and` and `or`"),
        ("pm25 ** 2 > 1", "power(x, 2)"),
        ("'pm25 now' > 3", '"double quotes"'),
        ("mean_pm25 > 1", "pipe it to keyfold filter"),
    ],
)
def test_a_slip_in_sql_gets_its_own_remedy(air, condition, advice):
    assert advice in complaint(air.filter(condition))


def test_a_name_from_pandas_or_pyspark_leads_to_ours(air):
    with pytest.raises(AttributeError, match=r"'groupBy'\. Try \.summarize"):
        air.groupBy("site")
    with pytest.raises(AttributeError, match=r"kf\.read takes"):
        kf.read_csv("air.csv")


def test_prices_are_told_to_drop_their_unit(save):
    prices = kf.read(save("in.csv", "price\n$9.00\n$100.00\n"))
    assert "replace(COLUMN, '$', '')" in complaint(prices.summarize(most=kf.max("price")))


def test_a_table_or_a_statistic_in_the_wrong_call(air):
    with pytest.raises(kf.KeyfoldError, match="from_data"):
        kf.read(air.collect())
    with pytest.raises(kf.KeyfoldError, match="for summarize"):
        air.with_columns(mean=kf.mean("pm25"))


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("def mapper(row): yield 1, 1", "keyfold run"),
        ("from mrjob.job import MRJob\nclass Count(MRJob): pass", "MyJob.run()"),
    ],
)
def test_a_script_for_mrjob_that_starts_nothing_says_so(keyfold, save, air, source, advice):
    assert advice in keyfold("mrjob", save("job.py", source), "air.csv").err


def test_run_names_the_right_command_and_order(keyfold, save, air):
    save("job.py", "from keyfold.mrjob import MRJob\n")
    assert "keyfold mrjob" in keyfold("run", "job.py", "air.csv", status=1).err
    assert "job.py is the job" in keyfold("run", "air.csv", "job.py", status=2).err
    assert "job.py is the job" in keyfold("run", save("a.log", "a b"), "job.py", status=2).err
    save("job.txt", "def mapper(line):\n    yield len(line.split()), 1\n")
    assert keyfold("run", "job.txt", "job.py", "--from", "text").out == "key,value\n4,1\n"


def test_progress_counts_bytes_only_where_it_has_a_total(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal := io.StringIO())

    def shown_once(text):
        for _ in range(600):
            if text in terminal.getvalue():
                break
            time.sleep(0.05)
        return terminal.getvalue()

    bar = progress.Progress(visible=True)
    bar.begin("open files")
    early = shown_once("open files")
    bar.begin("map", 700)
    late = shown_once("0/700 bytes")
    bar.close()
    assert "open files" in early
    assert "bytes" not in early
    assert "0/700 bytes" in late


def test_standard_output_may_take_only_text_as_in_a_notebook(air, monkeypatch):
    monkeypatch.setattr("sys.stdout", cell := io.StringIO())
    air.select("site").write("-")
    assert cell.getvalue() == "site\na\nb\n"
