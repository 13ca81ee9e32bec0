"""Code as textbooks write it must compile, and give what a plain loop over it gives."""

import runpy
from collections import defaultdict
from pathlib import Path
from textwrap import indent

import pytest

import keyfold as kf
from keyfold.udf.reducing import ReduceRunner

TOP = """
import csv, hashlib, heapq, itertools, json, math, re
from collections import Counter, defaultdict, namedtuple
from datetime import date, datetime, timedelta
CENTRES = [(0.0, 1.0), (4.0, 4.0), (9.0, 2.5)]
Sale = namedtuple("Sale", "day note count price")
"""
WORDS = ["to be or not to be", "né là", "that is the question is it", "be"]
NUMBERS = ["1 2", "7 3.5", "4 4", "9 0.25"]
SALES = ['2024-02-29,"tea, green",3,1.5', "2023-12-31,jam,1,2.25", '2024-01-07,"a ""b""",2,0.1']
JSON = ['{"id": 1, "tags": ["a", "b"], "items": [{"n": 2}]}', '{"id": 2, "tags": [], "items": []}']

MAPPERS = {
    "words = line.split()": (
        WORDS,
        "last = None\nfor w in words:\n    if last:\n        yield (last, w), 1\n    last = w",
        "for i in range(len(words) - 1):\n    yield tuple(words[i : i + 2]), i ** 2",
        "for i, (a, b) in enumerate(zip(words, words[1:]), 1):\n    yield a + b, i",
        "for pair in itertools.combinations(sorted(set(words)), 2):\n    yield pair, 1",
        "yield from Counter(words).most_common(2)",
        "seen = {}\nfor w in words:\n    seen[w] = seen.get(w, 0) + 1\nyield line, seen",
        "yield max(words, key=len), sorted(words, key=lambda w: (-len(w), w))[::2]",
        "n = 0\nwhile n < len(words) and words[n] != 'or':\n    n += 1\nyield line[::-1], n",
        "for w in words:\n    if 'e' in w:\n        found = w\n    else:\n        found = 0\n"
        "yield w, found",
        "yield hashlib.md5(line.encode()).hexdigest(), min(len(w) * 31 % 7 for w in set(words))",
    ),
    "point = [float(x) for x in line.split()]": (
        NUMBERS,
        "best, least = -1, math.inf\nfor i, c in enumerate(CENTRES):\n"
        "    d = math.sqrt(sum((x - y) ** 2 for x, y in zip(point, c)))\n"
        "    if d < least:\n        best, least = i, d\nyield best, (point, 1)",
        "yield min(CENTRES, key=lambda c: abs(c[0] - point[0])), {'sum': sum(point)}",
    ),
    "sale = Sale(*next(csv.reader([line])))": (
        SALES,
        "yield sale.note, int(sale.count) * float(sale.price)",
        "yield datetime.strptime(sale.day, '%Y-%m-%d').strftime('%b %Y'), 1",
        "day = date.fromisoformat(sale.day)\n"
        "yield str(day + timedelta(days=1)), (day - date(2000, 1, 1)).days",
    ),
    "record = json.loads(line)": (
        JSON,
        "yield record['id'], (record['tags'], sum(item['n'] for item in record['items']))",
    ),
}
REDUCERS = [
    "total = 0\nfor n, x, _ in values:\n    if n > 1:\n        total += x\nyield key, total",
    "yield key, sum(x for _, x, _ in values)",
    "yield key, max(values)",
    "yield key, heapq.nlargest(2, values, key=lambda value: value[1])",
    "yield key, ','.join(sorted({word for _, _, word in values}))",
    "best = None\nfor value in values:\n    if best is None or value[1] > best[1]:\n"
    "        best = value\nyield key, best",
    "totals = {'n': 0, 'x': 0}\nfor n, x, _ in values:\n    totals['n'] += n\n"
    "    totals['x'] += x\nyield key, totals",
    "by_word = defaultdict(list)\nfor n, _, word in values:\n    by_word[word].append(n)\n"
    "for word, own in by_word.items():\n    yield (key, word), own",
]


def defined(signature, body):
    Path("job.py").write_text(f"{TOP}def {signature}:\n{indent(body, '    ')}\n")
    return runpy.run_path("job.py")[signature.partition("(")[0]]


@pytest.mark.parametrize(
    ("lines", "body"),
    [(own[0], f"{first}\n{rest}") for first, own in MAPPERS.items() for rest in own[1:]],
)
def test_a_mapper_compiles(save, lines, body):
    mapper, stats = defined("mapper(line)", body), {}
    job = kf.read(save("in.txt", "\n".join(lines))).map_reduce(mapper)
    job.write("out.jsonl", stats=stats)
    assert stats["records_compiled"] == len(lines)
    assert repr(list(job)) == repr([pair for line in lines for pair in mapper(line)])


def measured(line):
    for word in line.split():
        yield word[0], (len(word), len(line) / 7, word)


@pytest.mark.parametrize("body", REDUCERS)
def test_a_reducer_compiles(save, results_of, body):
    reducer, groups = defined("reducer(key, values)", body), defaultdict(list)
    for key, value in (pair for line in WORDS for pair in measured(line)):
        groups[key].append(value)
    in_python = results_of(ReduceRunner, "on_groups")
    found = list(kf.read(save("in.txt", "\n".join(WORDS))).map_reduce(measured, reducer))
    assert repr(found) == repr([p for k in sorted(groups) for p in reducer(k, iter(groups[k]))])
    assert not in_python
