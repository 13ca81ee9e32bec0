"""The classic algorithms among the examples, each against a plain loop."""

import math
import random
import runpy
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import keyfold as kf

EXAMPLES = Path(__file__).parent.parent / "examples"
TEXTS = {"a.txt": "The wind, the rain.\nRain", "b.txt": "the sun the sun sky", "c.txt": "the wind"}


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_page_rank_reaches_the_fixed_point():
    links = [(0, 1), (0, 2), (1, 2), (2, 0), (3, 2), (1, 4), (2, 5), (0, 4)]
    data = kf.from_data([{"page": page, "target": target} for page, target in links])
    found = dict(example("page_rank")["page_rank"](data).collect().rows())
    ranks, out = dict.fromkeys(range(6), 1.0), Counter(page for page, _ in links)
    for _ in range(200):
        got = {n: sum(ranks[p] / out[p] for p, target in links if target == n) for n in ranks}
        ranks = {page: 0.15 + 0.85 * got[page] for page in ranks}
    assert found == pytest.approx(ranks, abs=1e-4)


def test_k_means_finds_the_clusters():
    draw = random.Random(1).uniform
    clusters = [[(x + draw(-1, 1), draw(-1, 1)) for _ in range(30)] for x in (0, 10, 30)]
    rows = [{"x": x, "y": y} for points in zip(*clusters, strict=True) for x, y in points]
    found = sorted(example("k_means")["k_means"](kf.from_data(rows), k=3))
    for centre, points in zip(found, clusters, strict=True):
        assert centre == pytest.approx([sum(axis) / 30 for axis in zip(*points, strict=True)])


def words_of(text):
    return text.lower().replace(",", "").replace(".", "").split()


def test_tf_idf(save):
    files = kf.read([save(name, text) for name, text in TEXTS.items()], format="file")
    found, expected = example("tf_idf")["pipeline"](files).collect().rows(), []
    for name, words in ((name, words_of(text)) for name, text in TEXTS.items()):
        spread = {word: sum(word in words_of(text) for text in TEXTS.values()) for word in words}
        scores = {w: words.count(w) / len(words) * (1 + math.log(3 / spread[w])) for w in words}
        best = sorted(scores, key=scores.get, reverse=True)[:2]
        expected += [(name, word, pytest.approx(scores[word])) for word in best]
    assert found == expected


def test_co_occurrence(save):
    job, expected = example("co_occurrence"), defaultdict(Counter)
    for words in (words_of(line) for text in TEXTS.values() for line in text.splitlines()):
        for at, word in enumerate(words):
            expected[word].update(words[max(at - 1, 0) : at] + words[at + 1 : at + 2])
    lines = kf.read([save(name, text) for name, text in TEXTS.items()])
    found = lines.map_reduce(job["mapper"], job["reducer"], combiner=job["combiner"])
    assert dict(found) == expected
