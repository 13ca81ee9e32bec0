import gzip
import random
import re
from pathlib import Path

import pytest

import keyfold as kf
from keyfold.cli.main import main
from keyfold.formats import chunks, multiline

START = r"^\d+$|^ERROR"
LOG = "intro\n1\n  at a\nERROR é\n  at b\n\n  at c\n2\n"


def plain_records(text):
    """Each with the number of its first line."""
    records = []
    for number, line in enumerate(text.splitlines(), 1):
        if re.search(START, line) or not records:
            records.append((number, line))
        else:
            records[-1] = records[-1][0], f"{records[-1][1]}\n{line}"
    return records


def random_log(chance, ends):
    kinds = ["12", "ERROR é", "  at x" * chance.randint(1, 4), "", "12 more"]
    lines = chance.choices(kinds[chance.choice([0, 0, 0, 2]) :], k=chance.randint(0, 12))
    text = "".join(line + chance.choice(ends) for line in lines)
    return text.rstrip("\r\n") if chance.random() < 0.3 else text


def saved(chance, save, name, text):
    data = (chance.choice(["", "", "\ufeff"]) + text).encode()
    return save(name, gzip.compress(data) if chance.random() < 0.2 else data)


@pytest.mark.parametrize("seed", range(25))
def test_records_are_those_of_a_plain_loop(seed, save, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(multiline, "_FIRST_LOOK_AHEAD", chance.choice([1, 10, 4096]))
    texts = [random_log(chance, ["\n", "\r\n", "\r"]) for _ in range(chance.randint(1, 3))]
    names = [saved(chance, save, f"{n}.log", text) for n, text in enumerate(texts)]
    found = kf.read(names, record_start=START).collect(split_size=chance.choice([1, 7, 30, 999]))
    assert found["line"].to_list() == [r for text in texts for _, r in plain_records(text)]


@pytest.mark.parametrize("seed", range(12))
def test_grep_gives_whole_records_under_their_first_lines(seed, save, capfdbinary):
    chance = random.Random(seed)
    text = random_log(chance, [chance.choice(["\n", "\r\n"])])
    name, size = saved(chance, save, "a.log", text), chance.choice(["1", "20", "999"])
    main(["grep", "-n", r"\n  at|é$", name, "--record-start", START, "--split-size", size])
    wanted = [f"{n}:{r}\n" for n, r in plain_records(text) if re.search(r"\n  at|é\Z", r)]
    assert capfdbinary.readouterr().out.decode().replace("\r", "") == "".join(wanted)


def test_a_pattern_sees_the_whole_record(save):
    data = kf.read(
        save("a.csv", LOG),
        record_start=START,
        pattern=r"(?s)^(?P<head>\w+).*at (?P<last>\w)",
        bad_records="skip",
    )
    with pytest.warns(kf.KeyfoldWarning):
        assert data.collect().rows() == [("1", "a"), ("ERROR", "c")]


def words_and_lines(record):
    for word in record.split():
        yield word, len(record.split("\n"))


def test_a_mapper_compiles(save):
    job, stats = kf.read(save("a.log", LOG), record_start=START).map_reduce(words_and_lines), {}
    wanted = [pair for _, record in plain_records(LOG) for pair in words_and_lines(record)]
    assert job.collect(stats=stats).rows() == wanted
    assert stats["records_compiled"] == 4


@pytest.mark.parametrize("size", [1, 9, 999])
def test_errors_name_their_lines(size, save):
    data = kf.read(save("a.log", LOG), record_start=START, pattern=r"^(?P<head>[^2])")
    with pytest.raises(kf.KeyfoldError, match=r"a\.log, line 8: 2"):
        data.collect(split_size=size)
    save("b.log", b"1\n a\n2\n b\n \xff\n \xff\n3\n")
    with pytest.raises(kf.KeyfoldError, match=r"b\.log, line 5"):
        kf.read("b.log", record_start=START).collect(split_size=size)
    skipping = kf.read("b.log", record_start=START, bad_records="skip", rejects="bad.jsonl")
    with pytest.warns(kf.KeyfoldWarning):
        assert skipping.collect(split_size=size)["line"].to_list() == ["1\n a", "3"]
    assert len(Path("bad.jsonl").read_text().splitlines()) == 1


@pytest.mark.parametrize("size", [5, 40])
def test_a_record_has_a_limit(size, save, monkeypatch):
    for module in chunks, multiline:
        monkeypatch.setattr(module, "LONGEST_RECORD", 100)
    data = kf.read(save("a.log", "1\n2\n" + " at a\n" * 21 + "3\n"), record_start=START)
    with pytest.raises(kf.KeyfoldError, match=r"(?s)line 2.*--record-start"):
        data.collect(split_size=size)
