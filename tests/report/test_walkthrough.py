from pathlib import Path

import pytest

import keyfold as kf


@pytest.fixture
def rows(save):
    lines = (f"{n},site {n % 300},{n % 7}\n" for n in range(2000))
    return kf.read(save("in.csv", "id,site,x\n" + "".join(lines)))


def story(data, **options):
    text = data.explain(**options).partition("all the input\n")[2]
    return [" ".join(line.split()) for line in text.splitlines()]


def test_it_finds_records_that_pass_the_filter_and_share_a_key(rows):
    assert story(rows.filter("id > 40").summarize(by="site", total=kf.sum("x"))) == [
        "read in.csv, line 2: 0,site 0,0",
        "read in.csv, line 43: 41,site 41,6",
        "read in.csv, line 44: 42,site 42,0",
        "read in.csv, line 343: 341,site 41,5",
        "read in.csv, line 643: 641,site 41,4",
        "in summarize:",
        "mapper 1 emits site 41 -> x=6 | x=5",
        "mapper 1 emits site 42 -> x=0",
        "mapper 2 emits site 41 -> x=4",
        "combiner 1 gives site 41 -> sum(x)=11, count(x)=2",
        "combiner 1 gives site 42 -> sum(x)=0, count(x)=1",
        "combiner 2 gives site 41 -> sum(x)=4, count(x)=1",
        "reducer 1 gets site 41 -> sum(x)=11, count(x)=2 | sum(x)=4, count(x)=1",
        "reducer 2 gets site 42 -> sum(x)=0, count(x)=1",
        "reducer 1 gives site=site 41, total=15",
        "reducer 2 gives site=site 42, total=0",
        "result site=site 41, total=15",
        "result site=site 42, total=0",
    ]


@pytest.mark.parametrize("compile", [True, False])
def test_it_shows_a_python_jobs_own_pairs_and_nothing_that_it_prints(rows, capfd, compile):
    def mapper(row):
        yield row["site"], (row["id"], 1)

    def reducer(key, values):
        print("noise")
        yield key, [id for id, _ in values]

    told = story(rows.map_reduce(mapper, reducer, order_by=lambda v: -v[0]), compile=compile)
    assert "reducer 1 gets 'site 0' -> (600, 1) | (300, 1) | (0, 1)" in told
    assert "reducer 1 gives 'site 0' -> [600, 300, 0]" in told
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("strategy", ["replicated", "repartition", "semi"])
def test_it_finds_a_joins_partners(rows, strategy):
    names = kf.from_data({"id": [5000, 1234], "name": ["none", "some"]})
    told = story(rows.join(names, on="id", strategy=strategy))
    assert told[-1] == "result id=1234, site=site 34, x=2, name=some"


@pytest.mark.parametrize("text", ["", "a,b\n", "a,b\n1,\n"])
def test_it_follows_every_pattern_on_next_to_nothing(save, text):
    data = kf.read(save("in.csv", text))
    for job in (
        data,
        data.distinct().sample(0.5),
        data.top(1, by="b", per="a"),
        data.trace(id="a", having="b > 0"),
        data.summarize(n=kf.count()),
        data.map_reduce(lambda row: [(1, row)]).map_reduce(lambda p: [p], lambda k, v: [(k, 1)]),
    ):
        assert story(job)[-1].startswith("result")


def test_it_writes_nothing_and_data_stays_text(keyfold, save):
    save("in.csv", "k,x\n\x1b[2J,1\nshort\n")
    flags = "--explain", "-o", "out.csv", "--report", "run.html", "--plot", "plot.png"
    flags += "--stats", "stats.json", "--checkpoint", "kept"
    skipping = "--bad-records", "skip", "--rejects", "rejects.csv"
    done = keyfold("summarize", "in.csv", "--by", "k", "--count", *flags, *skipping)
    assert "result              k=\\x1b[2J, count=1" in done.out
    assert "\x1b" not in done.out
    assert keyfold("grep", "x", "in.csv", "--explain", "--stats", "stats.json").out
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_a_failure_still_leaves_the_plan(rows):
    text = rows.map_reduce(lambda row: [(1 / row["x"], 1)]).explain()
    assert text.startswith("Stage 1")
    assert "line 2: 0,site 0,0" in text
    assert "ZeroDivisionError" in text


@pytest.mark.parametrize("fraction", [0.5, 0.01])
def test_it_shows_the_rows_that_a_sample_really_keeps(rows, fraction):
    sample = rows.sample(fraction, seed=3).select("id")
    shown = [line for line in story(sample) if line.startswith("result")]
    assert shown
    assert shown == [f"result id={id}" for id in sample.collect()["id"][: len(shown)]]


def test_it_finds_a_thread_that_is_kept(rows):
    assert "result id=1500, site=site 0, x=2" in story(rows.trace(id="site", having="id = 1500"))


def test_equal_states_of_two_columns_are_both_shown():
    rows = kf.from_data({"a": [3], "b": [3]}).summarize(one=kf.max("a"), other=kf.max("b"))
    assert "reducer 1 gets all -> max(a)=3, max(b)=3" in story(rows)


def test_a_preview_leaves_out_what_the_job_would(save):
    data = kf.read(save("in.csv", "k,v\nkept,1\nlost,zz\n"), types={"v": "int"}, bad_records="skip")
    assert "kept" in data._repr_html_()
    assert "lost" not in data._repr_html_()


def test_a_step_that_is_used_twice_is_shown_once(save):
    data = kf.read(save("in.csv", "k,n\na,1\na,3\n")).filter("n > 0")
    text = data.join(data.summarize(by="k", mean=kf.mean("n")), on="k").explain()
    assert text.count("keeps the rows where n > 0") == 1
    assert "stored for the 2 steps that read it" in text
    assert text.count("the output of stage 1") == 2
