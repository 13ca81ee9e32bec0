import re
from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

import keyfold as kf

ODD = "</td><script>alert(1)</script>"


def texts(page, selector):
    return [node.text(separator=" ") for node in page.css(selector)]


def test_a_report_shows_the_run_on_every_engine(save, engine):
    def mapper(row):
        kf.increment(ODD)
        yield row["k"], 1

    def add(key, values):
        yield key, sum(values)

    save("in.csv", "k,x\n" + f"{ODD},1\n" * 60 + "b,2\n" * 40 + f"{ODD}\n")
    job = kf.read("in.csv", bad_records="skip").map_reduce(mapper, add, combiner=add)
    with pytest.warns(kf.KeyfoldWarning):
        job.write("out.csv", report="run.html", split_size="1MB", partitions=2, check=False)
    page = LexborHTMLParser(Path("run.html").read_text())
    assert [edge.split()[0] for edge in texts(page, ".edge")] == ["100", "100", "2", "2"]
    assert [edge for edge in texts(page, ".edge") if edge.endswith(" 0 bytes")] == []
    assert texts(page, ".work") == ["map 1 task", "combine saves 98.0%", "shuffle, reduce 2 tasks"]
    rows = [[cell.text() for cell in row.css("td")] for row in page.css("tr")]
    assert [row for row in rows if row] == [
        [repr(ODD), "60", "60.0%"],
        ["'b'", "40", "40.0%"],
        [ODD, "100"],
        ["in.csv, line 102", "This row has 1 field, but the first has 2.", ODD],
    ]
    partitions, timeline = page.css("svg")
    assert len(partitions.css("rect")) == 2
    assert sum("reduce," in title for title in texts(timeline, "title")) == 2
    assert page.css("script, [src], [href]") == []


def test_a_large_input_shows_its_hot_key_by_name_even_if_it_is_shuffled_by_hash():
    left = kf.from_data({"k": [7 if n % 2 else n for n in range(20_000)]})
    left.join(kf.from_data({"k": [7]}), on="k", strategy="repartition").collect(report="run.html")
    key, count, _ = texts(LexborHTMLParser(Path("run.html").read_text()), "td")
    assert (key, int(count.replace(",", ""))) == ("7", pytest.approx(10_000, rel=0.05))


def test_a_report_replaces_only_a_report(save):
    data = kf.read(save("in.csv", "a\n1\n"))
    data.collect(report="run.html")
    data.collect(report="run.html")
    with pytest.raises(kf.KeyfoldError, match="other data"):
        data.collect(report="in.csv")


def test_a_notebook_gets_a_preview_from_the_start_of_the_input(save):
    save("in.jsonl", f'{{"k": "{ODD}"}}\n' * 50_000 + "broken")
    page = LexborHTMLParser(kf.read("in.jsonl").summarize(by="k", n=kf.count())._repr_html_())
    assert (texts(page, "th"), texts(page, "td")) == (["k", "n"], [ODD, "10000"])
    assert "first 10,000 records" in page.text()
    assert "&lt;absent&gt;" in kf.read("<absent>")._repr_html_()


@pytest.mark.parametrize("command", [["grep", "1"], ["filter", "--limit", "2"]])
def test_a_job_without_a_reducer_ends_in_what_it_wrote(keyfold, save, command):
    keyfold(*command, save("in.csv", "x\n1\n11\n2\n3\n"), "--report", "run.html")
    text = re.sub(r"(<[^>]*>)+", "|", Path("run.html").read_text())
    assert re.search(r"\|2 records\|[^|]*\|output\|", text)


def test_a_summary_of_no_rows_has_a_report():
    none = kf.from_data({"n": [1]}).filter("n > 5").summarize(rows=kf.count())
    assert none.collect(report="run.html").item() == 0
    assert "saves" not in Path("run.html").read_text()
