"""Write small sample files: `python examples/make_samples.py demo`.

All of it is generated from a fixed seed. No reading, person or text in it is real.
"""

import csv
import sys
from datetime import date, timedelta
from pathlib import Path
from random import Random

FIRST_DAY = date(2025, 1, 6)
LOCATIONS = {"Airport": 60, "Harbour": 85, "Hillside": 20, "Old Town": 45, "Ring Road": 110}
WORDS = "the a of river wind city smoke morning rain bridge harbour light clear grey over".split()  # noqa: SIM905


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def pick(random, choices):
    """Only `random()` is promised to give the same numbers in every version of Python."""
    return choices[int(random.random() ** 2 * len(choices))]


def air(folder, random):
    rows = []
    for day in range(28):
        for location, typical in LOCATIONS.items():
            pm25 = round(typical * (0.3 + 1.6 * random.random()), 1)
            reading = (pm25, int(20 + 1.2 * pm25)) if random.random() > 0.03 else ("NA", "")
            rows.append((FIRST_DAY + timedelta(day), location, *reading))
    write_csv(folder / "air.csv", ("date", "location", "pm25", "aqi"), rows)


def books(folder, random):
    (folder / "books").mkdir(exist_ok=True)
    for number in range(1, 4):
        lines = (" ".join(pick(random, WORDS) for _ in range(8)) for _ in range(40))
        text = "".join(f"{line.capitalize()}.\n" for line in lines)
        (folder / "books" / f"book-{number}.txt").write_text(text)
    (folder / "stop_words.txt").write_text("a\nof\nover\nthe\n")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    for write in air, books:
        write(target, Random(1))
    print(f"Generated sample data is in {target}/")
