"""An output's limit stops the reading, whatever the output."""

import gzip

import pytest

import keyfold as kf


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("o.csv", {}),
        ("o.jsonl", {}),
        ("o.parquet", {}),
        ("o.arrow", {}),
        ("o/", {}),
        ("o/", {"partition_by": "k"}),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_bad_record_past_the_limit_is_never_reached(save, name, options, packed):
    text = b"s,k\nx,a\ny,a\nz,b\n" + b"w,c\n" * 500 + b"too,many,fields\n"
    data = kf.read(save("in.csv.gz", gzip.compress(text)) if packed else save("in.csv", text))
    data.write(name, limit=3, split_size=100, stats=(stats := {}), **options)
    assert kf.read(name).collect().rows() == [("x", "a"), ("y", "a"), ("z", "b")]
    assert stats["records_written"] == 3
    assert packed or stats["records_read"] < 50


def test_a_function_is_not_called_for_records_past_the_limit():
    numbers = kf.from_data([1, 2, *[0] * 50])
    for job in numbers.map(lambda n: {"a": 2 // n}), numbers.map_reduce(lambda n: [(2 // n, n)]):
        job.write("o.csv", limit=2, overwrite=True, engine="inline")
        assert kf.read("o.csv").collect().to_series().to_list() == [2, 1]
