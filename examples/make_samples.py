"""Write small sample files: `python examples/make_samples.py demo`.

All of it is generated from a fixed seed. No reading, person or text in it is real.
"""

import csv
import sys
from datetime import date, datetime, timedelta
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


def shop(folder, random):
    ages, products = ["18-29", "30-44", "45-64", "65+"], ["tea", "milk", "bread", "jam", "soap"]
    users = [(n, f"user{n}@example.com", pick(random, ages)) for n in range(1, 41)]
    write_csv(folder / "users.csv", ("user_id", "email", "age_group"), users)
    rows = []
    for order in range(1, 201):
        user, day = pick(random, users)[0], FIRST_DAY + timedelta(order // 3)
        for product in sorted({pick(random, products) for _ in range(3)}):
            rows.append((order, day, user, product, 2 + products.index(product)))
    write_csv(folder / "orders.csv", ("order_id", "date", "user_id", "product", "price"), rows)


def sensors(folder, random):
    """With a sensor's usual faults: gaps, error codes, spikes and repeats."""
    rows = []
    for minute in range(60):
        fault = pick(random, [None] * 4 + ["", "-999", "ERR", "850.0"])
        celsius = f"{18 + 4 * random.random():.1f}" if fault is None else fault
        rows += [(f"2025-01-06 09:{minute:02}", "007", celsius)] * (1 + (minute % 7 == 1))
    write_csv(folder / "sensors.csv", ("time", "sensor", "celsius"), rows)


def logs(folder, random):
    web, db = [], []
    for request in range(1, 30):
        start, failed = f"2025-01-06T09:{request:02}", request in (7, 19)
        web.append(f"{start}:00 INFO req={request} web GET /{pick(random, WORDS)}\n")
        db.append(f"{start}:01 {'ERROR' if failed else 'INFO'} req={request} db query\n")
        web.append(f"{start}:02 INFO req={request} web {500 if failed else 200}\n")
    (folder / "logs").mkdir(exist_ok=True)
    (folder / "logs" / "web.log").write_text("".join(web))
    (folder / "logs" / "db.log").write_text("".join(db))


def clicks(folder, random):
    """A web server's log, in which each of four addresses comes back a few times."""
    hits = []
    for host in range(1, 5):
        time = datetime(2025, 1, 6, 8)
        for _ in range(12):
            time += timedelta(seconds=int(random.random() * pick(random, [300] * 3 + [20_000])))
            hits.append((time, f"192.0.2.{host}", pick(random, WORDS)))
    lines = (f"{time.isoformat()} {host} GET /{page}\n" for time, host, page in sorted(hits))
    (folder / "access.log").write_text("".join(lines))


def links(folder, random):
    pages = WORDS[3:]
    rows = [(page, pick(random, pages)) for page in pages for _ in range(3)]
    write_csv(folder / "links.csv", ("page", "target"), dict.fromkeys(rows))


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    for write in air, books, shop, sensors, logs, clicks, links:
        write(target, Random(1))
    print(f"Generated sample data is in {target}/")
