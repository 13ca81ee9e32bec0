"""Fields and tokens of lines: the kernel against Python's `split`, alone and in compiled jobs."""

import gc
import random
import runpy
import textwrap
from collections import Counter
from contextlib import suppress
from itertools import chain, cycle
from pathlib import Path

import polars as pl
import pytest

import keyfold as kf
from keyfold.compiler import cutting
from keyfold.compiler.ir import Part
from keyfold.compiler.operations.characters import SPACES
from keyfold.formats.lines import Lines

pytestmark = pytest.mark.usefixtures("with_kernel")

WORDS = ["the", "The", "a", "it's", "end.", "(so)", "x-ray", "ÉTÉ", "猫", "あ、", "—", "©", "😀"]
WORDS += ["fifteen-letters", "sixteen--letters", "long" * 20, "\0", "a\0", '"', "\ufeff", "\u200b"]
NUMBERS = ["0", "7", "-12", "2.5", "-0.0", "1e3", "3.", "123456789.25", "007", "+5", " 4", "-0"]
NUMBERS += [str(2**53 + 1), "", "1.2.3"]


def lines_of(pick, cells, gaps, count):
    def line():
        return "".join(pick(gaps) + pick(cells) for _ in range(pick([0, 1, 2, 3, 4, 4, 4, 9])))[1:]

    return [line() for _ in range(count)]


def written(pick, lines):
    end = pick(["\n", "\r\n"])
    return (end.join(lines) + (pick([end, ""]) if lines[-1] else end)).encode()


def part_of(fields, form, index, text):
    if form == "count":
        return len(fields)
    field = fields[index] if -len(fields) <= index < len(fields) else None
    if form in ("has", "equals"):
        return field is not None if form == "has" else field == text
    with suppress(ValueError):
        return None if field is None else {"str": str, "int": int, "float": float}[form](field)
    return None


@pytest.mark.parametrize("seed", range(36))
def test_fields_are_pythons(seed):
    pick = random.Random(seed).choice
    separator = pick([*",\t |\0", None, None])
    gaps = separator or " \t\x1f\xa0\u3000"
    lines = lines_of(pick, WORDS + NUMBERS * 2, gaps, pick([1, 5, 1500]))
    lines.insert(0, pick([gaps[0], gaps[0] + "w"]) * pick([0, 63, 64, 20_000]))
    if seed % 3 == 0:  # most lines are of one width
        lines = [gaps[0].join(map(pick, [WORDS, NUMBERS] * 2)) for _ in range(2000)] + lines
    forms = ("count", "has", "equals", "str", "int", "float")
    parts = {Part(form, index, pick(["a", ""])) for form in forms for index in (0, 3, -1, -3)}
    found = cutting.cut_lines(written(pick, lines), separator, False, parts)
    split = [line.split(separator) for line in lines]
    for part in parts:
        assert repr(found(part).to_list()) == repr([part_of(fields, *part) for fields in split])


@pytest.mark.parametrize("seed", range(40))
def test_tokens_are_pythons(seed):
    pick = random.Random(seed).choice
    separator = pick([None, None, " "])
    gaps = [*SPACES.replace("\n", "").replace("\r", ""), *" " * 20]
    lines = lines_of(pick, WORDS, gaps, pick([1, 5, 1500]))
    lines.insert(0, "w" * pick([1, 62, 63, 64, 16_383, 16_384, 40_000]) + pick(gaps))
    tokens = cutting.tokens_of_lines(written(pick, lines), separator, False)
    expected = [line.split(separator) for line in lines]
    assert tokens.lengths.to_list() == list(map(len, expected))
    assert tokens.distinct.gather(tokens.numbers).to_list() == list(chain(*expected))
    assert [*zip(tokens.distinct, tokens.counts, strict=True)] == [
        *Counter(chain(*expected)).items()
    ]


@pytest.mark.parametrize("shift", range(4))
def test_lines_are_counted_across_a_character(shift):
    data = b"a" * shift + "😀\n😀😀".encode() * 3000
    lines = Lines(data + b"\r")
    assert (len(lines), lines.are_surely_utf_8, lines.data) == (3001, True, data + b"\n")
    assert not Lines(data[:16_380] + b"\x80" * 9 + data).are_surely_utf_8


def test_a_large_vocabulary_is_counted():
    pick = random.Random(0).choices
    vocabulary = [f"{n:x}" * (1 + n % 7) for n in range(9000)]
    words = pick(vocabulary, [1 / (n + 1) for n in range(9000)], k=100_000)
    tokens = cutting.tokens_of_lines(" ".join(words).encode(), None, False)
    assert [*zip(tokens.distinct, tokens.counts, strict=True)] == [*Counter(words).items()]


def test_no_other_character_is_a_space():
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    tokens = cutting.tokens_of_lines(every.encode(), None, False)
    assert tokens.distinct.gather(tokens.numbers).to_list() == every.split()


@pytest.mark.parametrize("texts", [["a\nb,c", ""], ["a\r", "c"], ["", ""], ["a", "b\r\nc d"]])
def test_a_line_end_inside_a_text_ends_nothing(texts):
    if lines := cutting.as_lines(pl.Series(texts), at_spaces=False):
        found = cutting.cut_lines(lines, ",", False, {Part("str")})(Part("str"))
        assert found.to_list() == [text.split(",")[0] for text in texts]
    assert bool(lines) == (texts == ["", ""])
    lines = cutting.as_lines(pl.Series(texts), at_spaces=True)
    lengths = cutting.tokens_of_lines(lines, None, False).lengths
    assert lengths.to_list() == [len(text.split()) for text in texts]


def test_it_declines_what_is_unusual():
    parts, unique = {Part("str")}, " ".join(map(str, range(40_000))).encode()
    for data in b"a,\xff\n", b"a\rb\n", b"a\r":
        assert cutting.cut_lines(data, ",", False, parts) is None
    for data in b"a\n b\n", "a\u3000\r\n".encode():
        assert cutting.cut_lines(data, ",", True, parts) is None
    assert cutting.tokens_of_lines(b"a \xff", None, False) is None
    assert cutting.tokens_of_lines(unique, None, False) is None


LOOPS = [
    "for w in line.split():\n    yield w.lower(), 1",
    "for w in line.strip().lower().split():\n    if w not in STOP:\n        yield w, 1",
    "for w in line.strip().split(' '):\n    yield w.strip(string.punctuation), len(w)",
    'return [(w[0], len(w)) for w in re.findall(r"[\\w\']+", line.lower())]',
    "ws = [w.upper() for w in line.split() if w.isalpha()]\nws = [w for w in ws if len(w) > 1]\n"
    "for w in ws:\n    yield len(w) % 2, len(w)",
    "yield 'a', -1\nfor w in words(line):\n    kf.increment(w[:1], 2)\n    yield 'a', len(w)\n"
    "    for part in w.split('-'):\n        yield 'a', len(part) * 10\nyield 'a', -2",
    "if line.startswith('the'):\n    return\nfor sentence in line.split('.'):\n"
    "    for w in re.sub(r'[^\\w\\s]', '', sentence).replace('x', ' ').split():\n"
    "        yield w[:1], len(w)",
    "for w in line.split():\n    if w == 'ΟΔΟΣ':\n        raise OSError\n"
    "    kf.increment('words')\n    yield w[0], len(w)",
]
OTHERS = [
    "for w in line.split():\n    if w == 'the':\n        break\n    yield w, 1",
    "ws = [w for w in line.split()]\nfor w in ws:\n    yield w, len(ws)",
    "for w in line.split():\n    yield w, len(line)",
    "for w in re.findall(r'^\\w+|a\\s\\w|[^a-z]+', line):\n    yield w, 1",
    "for w in line.replace('a t', '').split():\n    yield w, 1",
    "ws = [1 // (len(w) - 4) for w in line.split()]\nif 'a' in line:\n"
    "    for w in ws:\n        yield w, 1",
]
CASES = [*zip(LOOPS + OTHERS, cycle(["sum(vs)", "(len(vs), max(vs))"])), *zip(LOOPS, cycle(["vs"]))]


def job_of(mapper, fold, combines=False):
    Path("job.py").write_text(
        "import re, string\nimport keyfold as kf\nSTOP = {'the', 'a'}\n"
        "def words(text):\n    for w in text.lower().split():\n        yield w\n"
        f"def mapper(line):\n{textwrap.indent(mapper, '    ')}\n"
        f"def reducer(key, values):\n    vs = list(values)\n    yield key, {fold}\n"
    )
    defined = runpy.run_path("job.py")
    combiner = defined["reducer"] if combines else None
    data = kf.read("in.txt", bad_records="skip")
    return data.map_reduce(defined["mapper"], defined["reducer"], combiner=combiner)


def compare(job, same_without_kernel, **options):
    """With the plain path, and with plain Python."""
    options, seen = {"engine": "inline", "check": False, **options}, []
    for compile in True, False:
        rows = job.collect(stats=(stats := {}), compile=compile, **options).rows()
        seen.append((repr(rows), stats["counters"], stats["stages"][0]["records_mapped"]))
    assert seen[0] == seen[1]
    same_without_kernel(job, **options)


@pytest.mark.filterwarnings("ignore::keyfold.KeyfoldWarning")
@pytest.mark.parametrize(("mapper", "fold"), CASES)
def test_a_loop_over_words_gives_what_python_does(mapper, fold, same_without_kernel, results_of):
    pick = random.Random(mapper + fold).choice
    lines = lines_of(pick, [*WORDS * 3, "ΟΔΟΣ", "e\u0301"], [*"     \t\xa0\u2028"], 120)
    Path("in.txt").write_bytes(written(pick, lines))
    counted = results_of(cutting, "tokens_of_lines")
    job = job_of(mapper, fold, combines=fold == "sum(vs)" and pick([True, False]))
    compare(job, same_without_kernel, split_size=pick([None, 2500]))
    assert any(counted) or mapper in OTHERS


@pytest.mark.parametrize("combines", [True, False])
def test_a_word_count_makes_no_column_of_lines_or_words(combines, monkeypatch):
    Path("in.txt").write_text("Été à\u2003Paris, à\n" * 500)
    monkeypatch.delattr("keyfold.formats.lines.Lines.take")
    monkeypatch.setattr("keyfold.compiler.lists.MOST_ELEMENTS", 100)
    found = job_of(LOOPS[3], "sum(vs)", combines).collect(check=False, stats=(stats := {}))
    assert (found.rows(), stats["records_compiled"]) == (
        [("p", 2500), ("à", 1000), ("é", 1500)],
        500,
    )


def test_compiling_leaves_no_cycle_that_holds_the_input():
    Path("in.txt").write_text("not kept\n")
    gc.disable()
    try:
        job_of(LOOPS[0], "sum(vs)").collect(engine="inline")
        kept = [each for each in gc.get_objects() if type(each) is Lines]
    finally:
        gc.enable()
    assert b"not kept\n" not in [lines.data for lines in kept]


@pytest.mark.filterwarnings("ignore::keyfold.KeyfoldWarning")
@pytest.mark.parametrize(
    "mapper",
    [
        "f = line.split(',')\nif f[0] != 'the':\n    yield f[1], float(f[-1])",
        "a, b, c, d = line.strip().split(',')\nyield a, int(d)",
        "if f := line.replace(',', ' ').split():\n    yield f[-1], len(f) + int(f[1])",
        "f = line.lower().split(',')\ntry:\n    yield len(f), int(f[2])\n"
        "except (ValueError, IndexError):\n    kf.increment('bad')",
    ],
)
def test_fields_give_what_python_does(mapper, same_without_kernel, results_of):
    pick = random.Random(mapper).choice
    Path("in.txt").write_bytes(written(pick, lines_of(pick, WORDS + NUMBERS * 5, [","], 90)))
    cut = results_of(cutting, "cut_lines")
    compare(job_of(mapper, "vs"), same_without_kernel, split_size=700)
    assert any(cut)
