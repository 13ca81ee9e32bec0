"""What compiles and what doesn't. That it gives the same answers is for test_differential."""

import re
import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest

import keyfold as kf
from keyfold.compiler.operations.characters import SPACES
from keyfold.runtime.context import Context


def job_of(source, data):
    Path("job.py").write_text(f"import json, re\n{source}\n")
    defined = runpy.run_path("job.py")
    return data.map_reduce(
        *map(defined.get, ["mapper", "reducer"]), combiner=defined.get("combiner")
    )


def run(job, **options):
    """The rows and figures of a run, which must give what an interpreted one does."""
    stats = {}
    rows = job.collect(stats=stats, **options).rows()
    assert repr(rows) == repr(job.collect(**options | {"compile": False}).rows())
    return rows, stats


def total(key, values):
    yield key, sum(values)


@pytest.mark.parametrize(
    "source",
    [
        "mapper = lambda line: [(word, 1) for word in line.split()]",
        "def mapper(line):\n    a, b = line.split()\n    yield [a, [b, 1]]",
        "def mapper(line):\n    return ((w, len(w)) for w in re.findall(r'\\w+', line))",
        "def outer(n):\n    return lambda line: [(line[:n], n)]\nmapper = outer(2)",
        "def mapper(line):\n" + "    if 'a' in line: yield line, 1\n" * 20,
        """
class Job:
    least = 1
    def __init__(self):
        self.stop = {"a"}
    def keeps(self, word):
        return word not in self.stop and len(word) >= self.least
    def mapper(self, line):
        yield from ((word, 1) for word in line.split() if self.keeps(word))
mapper = Job().mapper""",
    ],
)
def test_these_compile(save, source):
    rows, stats = run(job_of(source, kf.read(save("in.txt", "a b\nc dd\n"))))
    assert rows
    assert stats["records_compiled"] == 2


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (
            "SEEN = set()\ndef mapper(l):\n    SEEN.add(l)\n    yield l, len(SEEN)",
            r"line 4: `\.add`",
        ),
        ("n = 0\ndef mapper(l):\n    global n\n    n += 1\n    yield l, n", "line 4: `global n`"),
        ("D = {}\ndef mapper(l):\n    D[l] = 1\n    yield l, len(D)", "line 4: it changes"),
        (
            "L = []\ndef mapper(l):\n    x = L\n    x += [l]\n    yield l, len(L)",
            "line 5: .* through `x`",
        ),
        ("len = id.__eq__\ndef mapper(l):\n    yield l, repr(len(l))", "line 4: `"),
        ("def mapper(l):\n    yield l, re.match('(?<=a)b', l)", "line 3: the regular expression"),
        ("def mapper(l):\n    yield l, list(set(l))", r"line 3: .*order of a set\. Use `sorted"),
        *(
            (
                f"def mapper(l):\n a = l.split()\n b = {same}\n a.append(1)\n yield l, b",
                "`a`",
            )
            for same in ["next(iter([]), a)", "max([], default=a)", "max(a, [])", "dict(x=a)"]
        ),
        ("def mapper(l):\n    yield hash(l), 1", "line 3: `hash`"),
        ("def mapper(l):\n    yield l, ~len(l)", "line 3: `~` isn't"),
        ("def mapper(l):\n    yield f'{l!a}', 1", "line 3: `!a` in an f-string isn't"),
        ("def mapper(l):\n    x = yield l, 1", "line 3: using the value of `yield` isn't"),
        ("def mapper(l):\n    try: yield l, 1\n    finally: pass", "line 3: `finally` isn't"),
        ("def mapper(l):\n    yield l, l.split() * len(l)", r"line 3: `\*` isn't"),
        ("def mapper(l):\n a = l.split()\n a[:1] = []\n yield l, a", "line 4: assigning into a"),
        ("exec('def mapper(l): yield l, 1')", "source of mapper"),
        (
            "SEEN = set()\ndef mapper(l):\n    try:\n        yield 1 / len(l), len(SEEN)\n"
            "    except OSError:\n        SEEN.add(l)",
            r"line 7: `\.add`",
        ),
    ],
)
def test_these_run_as_python_and_say_why(save, source, reason):
    job = job_of(source, kf.read(save("in.txt", "a b\nc dd\n")))
    assert re.search(f"runs as Python: .*{reason}", job.explain())
    assert run(job)[1]["records_compiled"] == 0


def test_a_shadowed_built_in_is_the_users_own(save):
    source = "def len(x):\n    return 7\ndef mapper(line):\n    yield line, len(line)"
    assert run(job_of(source, kf.read(save("in.txt", "a\n"))))[0] == [("a", 7)]


def test_source_that_has_changed_is_not_believed(save):
    job = job_of("def mapper(line):\n    yield line, 1", kf.read(save("in.txt", "a\n")))
    save("job.py", Path("job.py").read_text().replace("1", "22"))
    assert run(job)[0] == [("a", 1)]


def test_two_lambdas_on_a_line_are_told_apart(save):
    data = kf.read(save("in.txt", "a\n"))
    jobs = data.map_reduce(lambda x: [(x, 1)]), data.map_reduce(lambda x: [(x, 2)])
    found = [(rows, stats["records_compiled"]) for rows, stats in map(run, jobs)]
    assert found == [([("a", 1)], 1), ([("a", 2)], 1)]


@pytest.mark.parametrize(("odd", "compiled"), [(10, 27_000), (2, 0)])
def test_a_task_stops_trying_if_many_records_fail_the_guards(save, odd, compiled):
    data = kf.read(
        save("in.txt", "".join("1_0\n" if n % odd == 0 else "7\n" for n in range(30_000)))
    )
    assert (
        run(data.map_reduce(lambda line: [(int(line), 1)], total))[1]["records_compiled"]
        == compiled
    )


@pytest.mark.parametrize("split_size", [50, None])
@pytest.mark.parametrize(
    ("reducer", "shuffled"),
    [
        ("yield key, sum(n for n, x in values)", 20),
        ("values = list(values); yield key, (max(x for n, x in values), len(values))", 20),
        ("yield key, sum(x for n, x in values)", 100),
    ],
)
def test_a_combiner_is_derived_only_where_it_is_exact(save, reducer, shuffled, split_size):
    source = f"""
def mapper(line):
    yield int(line) % 2, (int(line), int(line) / 10)
def reducer(key, values):
    {reducer}"""
    job = job_of(source, kf.read(save("in.txt", "".join(f"{n}\n" for n in range(100)))))
    found = run(job, split_size=split_size)[1]["records_shuffled"]
    assert found <= 20 if shuffled == 20 else found == 100


@pytest.mark.parametrize("engine", ["local", "inline"])
def test_one_float_among_integers_takes_the_derived_combiner_back(save, engine):
    def mapper(line):
        for word in line.split():
            if word == "start":
                break
            yield "k", int(word)
            return
        yield "k", 2.0**53

    def reducer(key, values):
        yield key, sum(values)

    data = kf.read(save("in.txt", "start\n" + "1\n" * 40))
    assert run(data.map_reduce(mapper, reducer), split_size=10, engine=engine)[0] == [
        ("k", sum([2.0**53, *[1] * 40]))  # which depends on Python's version
    ]


def test_a_row_mapper_reads_only_its_columns_but_fails_as_it_would_have(save):
    def mapper(row):
        yield row["a"], (row.get("b"), row.get("absent"))

    name = save("in.csv", "a,b,c\n1,2,x\n")
    assert "reads only a, b" in kf.read(name).map_reduce(mapper).explain()
    with pytest.raises(kf.KeyfoldError, match="'x' in 'c'"):
        kf.read(name, types={"c": int}).map_reduce(mapper).collect()
    with pytest.raises(kf.KeyfoldError, match="no column 'c'"):
        kf.read([name, save("more.csv", "a,b\n1,2\n")]).map_reduce(mapper).collect()


def test_small_files_that_are_taken_together_keep_their_places(save):
    for n, content in enumerate([b"1\n2\n", b"3\nx\n", b"\xff\n"]):
        save(f"d/{n}.txt", content)
    with pytest.raises(kf.KeyfoldError, match=r"d/1\.txt, line 2: x"):
        kf.read("d").map_reduce(lambda line: [(int(line), 1)]).collect()


def test_a_batch_that_loops_would_blow_up_is_halved(save, monkeypatch):
    monkeypatch.setattr("keyfold.compiler.lists.MOST_ELEMENTS", 100)
    data = kf.read(save("in.txt", "a b c\n" * 50))
    job = data.map_reduce(lambda l: [(a + b, 1) for a in l.split() for b in l.split()], total)  # noqa: E741
    rows, stats = run(job)
    assert (Counter(n for _, n in rows), stats["records_compiled"]) == ({50: 9}, 50)


def test_the_spaces_are_pythons():
    assert "".join(filter(str.isspace, map(chr, range(sys.maxunicode)))) == SPACES


@pytest.mark.parametrize("zeros", [[0.0, -0.0], [-0.0, 0.0]])
def test_the_first_zero_keeps_its_sign(zeros):
    def extremes(key, values):
        values = list(values)
        yield key, (min(values), max(values))

    for mapper in (lambda x: [((1, (x,)), 1.0)], lambda x: [("k", x)]):
        assert run(kf.from_data(zeros * 20).map_reduce(mapper, extremes))[1]["records_compiled"]


def test_a_program_too_long_to_run_is_left_to_python(save):
    source = """
def mapper(line):
    for n in range(90):
        line = line.replace(str(n), " ").replace("x", "").replace("  ", " ").strip()
    yield line, 1"""
    assert run(job_of(source, kf.read(save("in.txt", "a1x b\n"))))[0] == [("a b", 1)]


def test_a_long_chain_of_elifs_gives_the_answer(save):
    source = "def mapper(line):\n    if line == 'x': pass\n"
    source += "".join(f"    elif int(line) == {n}: yield {n}, {-n}\n" for n in range(250))
    assert run(job_of(source, kf.read(save("in.txt", "0\n249\n250\n"))))[0] == [(0, 0), (249, -249)]


def test_a_fault_of_the_compiler_means_python(save, monkeypatch):
    monkeypatch.setattr("keyfold.compiler.programs.with_tallies", None)
    job = job_of("mapper = lambda line: [(line, 1)]", kf.read(save("in.txt", "a\n")))
    assert "runs as Python: compiling it raised TypeError" in job.explain()
    assert run(job)[0] == [("a", 1)]


def test_a_run_names_the_guard_that_most_records_fail(save):
    source = "def mapper(line):\n    yield int(line), 1"
    job = job_of(source, kf.read(save("in.txt", "1_0\n" * 200)))
    with pytest.warns(kf.KeyfoldWarning, match="job.py, line 3: `int` gets text that is no plain"):
        assert job.collect().rows() == [(10, 1)] * 200


def test_a_record_that_leaves_in_a_loop_does_not_take_the_others_along(save):
    source = "def mapper(line):\n    yield line, max(line.split(), key=lambda w: int(w) % 5)"
    rows, stats = run(job_of(source, kf.read(save("in.txt", "3 4\n1_0\n9 1\n"))))
    assert (rows, stats["records_compiled"]) == ([("3 4", "4"), ("1_0", "1_0"), ("9 1", "9")], 2)


@pytest.mark.filterwarnings("ignore:The mapper compiles")
@pytest.mark.parametrize(
    ("value", "start"),
    [
        ("NEVER if n % 3 else timedelta(n)", "timedelta(9)"),
        ("timedelta(n)", "NEVER"),
        ("timedelta(n * 10**5)", "NEVER"),
        ("min(timedelta(n), NEVER)", "timedelta.max"),
    ],
)
def test_a_span_that_no_column_holds_stays_a_python_value(save, value, start):
    source = f"""
from datetime import timedelta
NEVER = timedelta.max
def mapper(line):
    n = int(line)
    yield n % 1000, {value}
def reducer(key, spans):
    least = {start}
    for span in spans:
        least = min(least, span)
    yield key, least
"""
    lines = list(map(str, range(3000)))
    job = job_of(source, kf.read(save("in.txt", "\n".join(lines))))
    plain = runpy.run_path("job.py")
    pairs = [pair for line in lines for pair in plain["mapper"](line)]
    groups = {key: [span for _, span in pairs[key::1000]] for key in range(1000)}
    assert run(job)[0] == [next(plain["reducer"](*group)) for group in groups.items()]


@pytest.mark.parametrize(("lines", "asks"), [(1000, False), (100_000, True)])
def test_without_the_kernel_much_json_asks_for_a_worker(save, monkeypatch, results_of, lines, asks):
    monkeypatch.setenv("KEYFOLD_KERNEL", "0")
    asked, stats = results_of(Context, "require_process"), {}
    source = """
def mapper(line):
    for tag in json.loads(line)["tags"]:
        yield tag, 1
def reducer(tag, ones):
    yield tag, sum(ones)
"""
    job = job_of(source, kf.read(save("in.txt", '{"tags": ["a", "b"]}\n' * lines)))
    assert job.collect(engine="inline", stats=stats).rows() == [("a", lines), ("b", lines)]
    assert (stats["records_compiled"], bool(asked)) == (lines, asks)
