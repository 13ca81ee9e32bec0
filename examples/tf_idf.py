"""TF-IDF: the words that best tell each file from the others.

keyfold run examples/tf_idf.py demo/books --from file
"""

import re
from collections import Counter

import keyfold as kf


def frequencies(file):
    words = re.findall(r"\w+", file["content"].lower())
    for word, count in Counter(words).items():
        yield {"path": file["path"], "word": word, "tf": count / len(words)}


def pipeline(files):
    terms = files.flat_map(frequencies).cache()
    spread = terms.summarize(by="word", files_with_it=kf.count())
    spread = spread.join(files.summarize(files=kf.count()), how="cross")
    scored = terms.join(spread, on="word")
    scored = scored.with_columns(score="tf * (1 + ln(files / files_with_it))")
    return scored.top(2, by="score", per="path").select("path", "word", "score")
