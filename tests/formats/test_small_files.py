"""Small files are parsed together, and must mean what each means by itself."""

import csv
import random

import pytest

import keyfold as kf
from keyfold.runtime import scan


def saved(save, bodies, header="k,x\n"):
    for number, body in enumerate(bodies):
        save(f"in/part={number}/data.csv", header + body)
    return kf.read("in", file_column="file")


def test_each_row_keeps_its_file_and_folder(save, results_of):
    draw, batches = random.Random(0), results_of(scan, "read_together")
    ends = [draw.choice(["\n", "\r\n", "\r"]) for _ in range(9)]
    bodies = [end.join(f'"{n},",{n}' for n in range(draw.randrange(4))) for end in ends]
    data = saved(save, [body + draw.choice(["", "\n"]) * bool(body) for body in bodies])
    expected = [
        (k, int(x), number, f"in/part={number}/data.csv")
        for number, body in enumerate(bodies)
        for k, x in csv.reader(body.splitlines())
    ]
    assert data.collect().rows() == expected
    assert data.filter("x > 0").collect().rows() == [row for row in expected if row[1] > 0]
    assert len(batches) == 2
    assert all(batches)


def test_an_open_quote_does_not_reach_the_next_file(save):
    with pytest.raises(kf.KeyfoldError, match=r"(?s)quotes.*part=0/data.csv, line 3"):
        saved(save, ['a,1\nb,"2\n', 'c,3"\n']).collect()


def test_a_bad_value_is_found_in_its_own_file(save):
    with pytest.raises(kf.KeyfoldError, match=r"part=2/data.csv, line 3: d,many"):
        saved(save, ["a,1\nb,2\n", "", "c,3\nd,many\n"]).summarize(s=kf.sum("x")).collect()


def test_a_warning_counts_each_line_once(save):
    with pytest.warns(kf.KeyfoldWarning, match="1 more line, in 2 files"):
        assert saved(save, ["a,1\nk,x\n", "k,x\nb,2\n"]).collect()["x"].to_list() == [1, 2]


def test_files_with_one_header_may_write_numbers_differently(save):
    data = saved(save, ["a;1,5\nb;1,250\n", "a;2.5\nb;1.250\n", "a;1\n"], header="k;x\n")
    assert data.summarize(by="k", s=kf.sum("x")).collect().rows() == [("a", 5.0), ("b", 2.5)]


@pytest.mark.parametrize(("header", "row"), [("k,x\n", "a,1"), ("x\n", "1")])
def test_empty_lines_at_the_end_are_counted(save, results_of, header, row):
    batches, stats = results_of(scan, "read_together"), {}
    bodies = [f"{row}\n\n", "\n", f"{row}\r\n\r\n\r\n", row]
    saved(save, bodies, header).write("out.csv", stats=stats)
    assert (stats["records_written"], stats["blank_rows"]) == (3, 4)
    assert [batch.frame.height for batch in batches] == [3]


def test_a_first_file_with_only_a_title_gives_no_other_its_header(save):
    with pytest.raises(kf.KeyfoldError, match="has no column 'Report'"):
        saved(save, ["", "\nk,x\na,1\n"], header="Report,\n").collect()


def test_an_empty_line_of_text_is_a_record(save, results_of):
    batches, bodies = results_of(scan, "read_together"), ["a\n\n", "\n", "\r\nb\r\n\r\n", "c"]
    for number, body in enumerate(bodies):
        save(f"in/{number}.txt", body)
    assert kf.read("in").collect()["line"].to_list() == "".join(bodies).splitlines()
    assert batches[0]
