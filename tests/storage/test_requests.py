"""Many small files on S3: how many requests they take, and that each still means what it says."""

import bz2
import gzip
import io
import warnings
import zipfile
from collections import Counter

import polars as pl
import pytest

import keyfold as kf
from keyfold.runtime.driver import Driver
from keyfold.storage import finding

FILES = 20


@pytest.fixture(autouse=True)
def _few_files_are_many(monkeypatch):
    monkeypatch.setattr(finding, "_WORTH_TASKS", 2)


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


CONTENTS = {
    "csv": lambda n: b"k,n\na,%d\n" % n,
    "csv.gz": lambda n: gzip.compress(b"k,n\na,%d\n" % n),
    "jsonl": lambda n: b'{"k": "a", "n": %d}\n' % n,
    "parquet": lambda n: parquet(k=["a"], n=[n]),
}


@pytest.mark.parametrize("suffix", CONTENTS)
def test_a_small_file_takes_at_most_three_requests(bucket, s3_requests, results_of, suffix):
    def made(run):
        s3_requests.clear()
        assert run() == sum(range(FILES))
        per_file = Counter(named["Key"] for _, named in s3_requests if named.get("Key") in keys)
        return max(per_file.values()), len(s3_requests) - per_file.total()

    keys = [f"in/day={n:02}/data.{suffix}" for n in range(FILES)]
    for n, key in enumerate(keys):
        bucket.put(key, CONTENTS[suffix](n))
    data, by_tasks = kf.read(f"{bucket.url}/in"), results_of(Driver, "in_tasks")
    matched = kf.read(f"{bucket.url}/in/*/*.{suffix}")
    for run, most in [
        (lambda: data.summarize(n=kf.sum("n")).collect().item(), 2),
        (lambda: matched.collect()["n"].sum(), 2),
        (lambda: sum(row["n"] for row in data), 3),
    ]:
        of_a_file, others = made(run)
        assert of_a_file <= most
        assert others <= 10  # whatever the number of folders
    assert len(by_tasks) == 3


def test_files_that_are_named_one_by_one_take_one_more(bucket, s3_requests):
    names = [bucket.put(f"in/{n}.csv", CONTENTS["csv"](n)) for n in range(FILES)]
    assert kf.read(names).collect()["n"].to_list() == list(range(FILES))
    assert len(s3_requests) <= 3 * FILES + 2


ODD_FILES = {
    "order.csv": b"n,k\n7,b\n",
    "columns.csv": b"k,m\nb,7\n",
    "semicolons.csv": b"k;n\nb;7,5\n",
    "mark.csv": b"\xef\xbb\xbfk,n\nb,7\n",
    "utf-16.csv": "k,n\nb,7\n".encode("utf-16"),
    "latin.csv": b"k,n\n\xe9,7\n",
    "packed.csv": bz2.compress(b"k,n\nb,7\n"),
    "cut.csv": gzip.compress(b"k,n\nb,7\n")[:15],
    "totals.csv": b"k,n\nb,7\nTotal,7\n",
    "empty.csv": b"",
    "notes.txt": b"words\n",
    "late.jsonl": b'{"n": 7, "k": "b"}\nbad\n',
    "damaged.parquet": b"PAR1",
    "unpacked.zip": zipped("p.parquet", parquet(k=["b"], n=[7])),
}


def result(name):
    """The rows or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", kf.KeyfoldWarning)
        try:
            found = kf.read(name).summarize(by="k", n=kf.sum("n")).collect().rows()
        except kf.KeyfoldError as error:
            found = str(error)
    return repr((found, [str(w.message) for w in said if w.category is kf.KeyfoldWarning]))


@pytest.mark.parametrize("odd", ODD_FILES)
def test_a_file_that_a_task_finds_to_differ_is_read_as_on_disk(bucket, save, odd):
    files = {f"{n}.csv": CONTENTS["csv"](n) for n in range(3)} | {odd: ODD_FILES[odd]}
    for name, content in files.items():
        bucket.put(save(f"in/{name}", content), content)
    assert result(f"{bucket.url}/in").replace(f"{bucket.url}/", "") == result("in")
