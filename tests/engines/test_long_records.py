"""Tasks with very long records take turns."""

import os
import time

import pytest

import keyfold as kf
from keyfold.storage.long_records import allocator_settings

SIZE = 3 * 2**20
RUN = {"memory": "64MB", "workers": 2, "split_size": "512KB"}


def test_no_two_of_them_run_at_once(save):
    def mapper(line):
        os.mkdir("busy")
        time.sleep(0.3)
        os.rmdir("busy")
        yield line[0], len(line)

    name = save("in.txt", "".join(letter * SIZE + "\n" for letter in "abc"))
    rows = kf.read(name).map_reduce(mapper).collect(**RUN).rows()
    assert rows == [(letter, SIZE) for letter in "abc"]


@pytest.fixture
def table(save):
    """The last row has the tasks run again, for another type."""
    return kf.read(save("in.csv", "k,v\n" + "".join(f"{k},{'x' * SIZE}\n" for k in (1, 2, 1, "a"))))


def test_the_driver_keeps_no_task_waiting_that_it_needs(table):
    assert table.distinct().collect(**RUN)["k"].to_list() == ["1", "2", "a"]
    table.write("out.csv", limit=1, **RUN)
    assert os.path.getsize("out.csv") == len("k,v\n1,\n") + SIZE


def test_nor_does_it_wait_for_itself_to_find_a_bad_record(table):
    with pytest.raises(kf.KeyfoldError, match=r"in\.csv, line 5"):
        table.distinct().summarize(total=kf.sum("k")).collect(**RUN)


def test_only_a_file_of_long_lines_changes_the_allocator(save):
    short, long = save("short.txt", "a\n" * 3_000_000), save("long.txt", "a" * 6_000_000)
    assert not allocator_settings(["filter", short, "."])
    assert "oversize_threshold" in allocator_settings(["filter", short, long])["_RJEM_MALLOC_CONF"]
