"""What needs no Hadoop. tests/hadoop compares with the real one."""

import html
import io
import json
import re
import shlex
import shutil
import tarfile
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

BY_FIELDS = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
COMPARED = (
    "-D mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
    " -D mapred.text.key.comparator.options="
)


@pytest.fixture
def streaming(command, save):
    """Gives the parts, and standard error."""

    def run(arguments, text="b\t1\na\t2\n", status=0):
        words = "-input", save("in.txt", text), "-output", "out", *shlex.split(arguments)
        _, err = command("streaming", *words, status=status)
        assert Path("out/_SUCCESS").exists() == (not status)
        return [part.read_bytes() for part in sorted(Path("out").glob("part-*"))], err

    return run


def test_a_job_runs_on_every_engine(streaming, save, engine):
    script = "#!/bin/sh\necho reporter:counter:tasks,map,1 >&2\ncat - extra\n"
    files = f"{save('bin/map', script)},{save('more.txt', 'x')}#extra"
    lines = [f"{n * n % 1009:04}" for n in range(40_000)]
    arguments = f"-files {files} -mapper bin/map -reducer 'uniq -c' --split-size 100KB"
    parts, err = streaming(f"{arguments} -numReduceTasks 2", "".join(f"{n}\n" for n in lines))
    counted = [line.split() for part in parts for line in part.decode().splitlines()]
    assert {word: int(n) for n, word in counted} == Counter([*lines, "x", "x"])
    assert (len(parts), err.splitlines()[-1]) == (2, "tasks,map: 2")
    assert not Path("bin/map").stat().st_mode & 0o111


def test_each_role_has_its_own_variables(streaming, monkeypatch):
    monkeypatch.setenv("OUTER", "o")
    settings = "-D mapreduce.map.env=A=1,B=2 -D mapreduce.map.env.B=x,y=$OUTER"
    settings += " -D mapreduce.reduce.env.A=3"
    commands = """-mapper 'printenv A B' -reducer "sh -c 'cat; echo $A$B'" """
    assert streaming(f"{settings} {commands}")[0] == [b"1\t\nx,y=o\t\n3\t\n"]


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("-input d", "a"),
        ("-input ./d/", "a"),
        ("-input d/*", "ab"),
        ("-input e", ""),
        ("-D mapred.input.dir.recursive=true -input d", "abc"),
    ],
)
def test_subfolders_can_be_ignored(command, save, given, read):
    for name in "d/a", "d/s/b", "d/s/t/c", "e/s/d":
        save(name, name[-1])
    flag = "-Dmapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs=true"
    command("streaming", flag, *given.split(), "-output", "out", "-mapper", "cat")
    assert Path("out/part-00000").read_text().split() == list(read)


def test_a_key_lands_where_javas_hash_puts_it(streaming):
    parts, _ = streaming("-mapper cat -numReduceTasks 5", "a\né\nb\n")
    # From 1: 31 + 97 = 128, 129, and (31 - 61) * 31 - 87 = -1017, or 2147482631 without its sign.
    assert parts == [b"", "é\t\n".encode(), b"", b"a\t\n", b"b\t\n"]


@pytest.mark.parametrize("memory", ["1GB", "2KB"])
def test_a_secondary_sort_holds_in_any_memory(streaming, memory):
    rows = [(f"k{n % 3}", n * 37 % 101 - 50) for n in range(101)]
    flags = f"-D stream.num.map.output.key.fields=2 {COMPARED}'-k1,1 -k2,2nr' {BY_FIELDS}"
    flags += " -D num.key.fields.for.partition=1 -mapper cat -numReduceTasks 2 --engine inline"
    parts, _ = streaming(f"{flags} --memory {memory}", "".join(f"{k}\t{n}\n" for k, n in rows))
    rows.sort(key=lambda row: (row[0], -row[1]))
    lines = [[f"{k}\t{n}\t\n" for k, n in rows if (k == "k1") == even] for even in (True, False)]
    assert parts == ["".join(part).encode() for part in lines]


def test_a_script_may_flood_standard_error_and_stop_reading(streaming):
    mapper = "sh -c 'yes noise | head -100000 >&2; head -1'"
    arguments = f'-mapper "{mapper}" -reducer "head -1" --split-size 500KB --engine inline'
    parts, err = streaming(arguments, "line\n" * 200_000)
    assert (parts, err) == ([b"line\t\n"], "noise\n" * 200_000)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (r"""-mapper "sh -c 'printf \033oops >&2; exit 3'" """, 1, ["status 3", "oops"]),
        ("""-mapper "sh -c 'sleep 20 & exit 3'" """, 1, ["status 3"]),
        ("-mapper 'cat | sort'", 1, ["sh -c"]),
        ("-mapper absent.py", 1, ["absent.py", "shipped"]),
        ("-mapper org.example.Mapper", 1, ["org.example.Mapper", "Java class"]),
        ("-partitioner org.example.Mine", 1, ["org.example.Mine"]),
        ("-inputformat SequenceFileInputFormat", 1, ["SequenceFileInputFormat"]),
        ("-io typedbytes", 1, ["typedbytes"]),
        ("-D textinputformat.record.delimiter=.", 1, ["textinputformat.record.delimiter"]),
        ("-D mapreduce.job.output.group.comparator.class=X", 1, ["group.comparator"]),
        (f"{COMPARED}-k1,x", 1, [",x"]),
        ("-numReduceTasks many", 1, ["many"]),
        ("-mapper cat -reducer aggregate", 1, ["LongValueSum", "`a`"]),
        ("-files absent.txt", 1, ["absent.txt"]),
        ("-archives in.txt", 1, ["in.txt"]),
        ("-wrong", 1, ["-wrong"]),
        ("-input absent", 2, ["absent"]),
        ("-output in.txt", 4, ["exists"]),
    ],
)
def test_a_failure_is_named_and_has_hadoops_status(streaming, arguments, status, words):
    _, err = streaming(arguments, status=status)
    assert [word for word in words if word not in err] == []
    assert "\033" not in err


def test_tuning_is_ignored_and_every_setting_reaches_the_script(streaming):
    settings = "-D mapreduce.map.memory.mb=9 -jobconf my.setting=a=b"
    parts, _ = streaming(f"{settings} -mapper 'printenv my_setting' -reducer NONE")
    assert parts == [b"a=b\t\n"]


def test_an_archive_is_unpacked_only_inside_its_folder(streaming, tmp_path):
    with tarfile.open("wrong.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../../../escaped"), io.BytesIO())
    _, err = streaming("-archives wrong.tar --tmp-dir a/b/c", status=1)
    assert "outside" in err
    assert not list(tmp_path.rglob("escaped"))


def test_a_python_that_cant_unpack_a_tar_safely_is_named(streaming, monkeypatch):
    tarfile.open("empty.tar", "w").close()
    monkeypatch.delattr(tarfile, "data_filter")
    assert "Python 3.11.4" in streaming("-archives empty.tar", status=1)[1]


SUM = """awk -F'\\t' '{n[$1] += $2} END {for (k in n) print k "\\t" n[k]}'"""
LETTERS = "a\t1\nb\t2\na\t3\na\t4\n"


@pytest.fixture
def summing(save):
    script = save("sum", f"#!/bin/sh\n{SUM} | sort\n")
    return f"-files {script} -mapper cat -combiner sum -reducer sum"


def explained(command, arguments):
    out, _ = command("streaming", "-output", "out", *shlex.split(arguments), "--explain")
    return [" ".join(line.split()) for line in out.decode().splitlines()]


def test_explain_follows_lines_through_every_command_and_writes_nothing(
    command, save, summing, tmp_path
):
    save("in/0-empty", ""), save("in/letters", LETTERS), save("out/part-00000", "kept")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    flags = "--checkpoint kept --report r.html --stats s.json"
    lines = explained(command, f"-input in {summing} {flags}")
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
    expected = [
        "mapper pipes its lines through `cat`",
        "combiner pipes its lines through `sum`",
        "reducer pipes its lines through `sum`, with keys sorted by their bytes",
        "read in/letters, line 3: a\\t3",
        "mapper 1 emits 'a' -> '1' | '3'",
        "combiner 1 gives 'a' -> '4'",
        "reducer 1 gets 'a' -> '4' | '4'",
        "result a\\t8",
    ]
    assert [line for line in lines if line in expected] == expected


def test_explain_names_key_fields_partitioner_and_comparator(command, save):
    flags = f"-D stream.num.map.output.key.fields=2 {COMPARED}'-k1,1 -k2,2nr' {BY_FIELDS}"
    flags += " -D num.key.fields.for.partition=1 -mapper cat"
    lines = explained(command, f"-input {save('in.txt', LETTERS.replace('b', 'a'))} {flags}")
    for words in "2 fields", "FieldBasedPartitioner -k1,1 ", "FieldBasedComparator -k1,1 -k2,2nr":
        assert words in "\n".join(lines)
    received = [line for line in lines if line.startswith("reducer 1 gets")]
    assert received == [f"reducer 1 gets 'a\\t{n}' -> ''" for n in (2, 1)]


def test_explain_shows_what_a_map_only_job_writes(command, save):
    lines = explained(command, f"-input {save('in.txt', LETTERS)} -mapper 'grep b' -reducer NONE")
    assert lines[-2:] == ["read in.txt, line 2: b\\t2", "result b\\t2"]


def test_the_report_counts_lines_and_finds_the_hottest_key(streaming, summing):
    parts, _ = streaming(f"{summing} --report r.html", LETTERS)
    page = " ".join(html.unescape(re.sub("<[^>]*>", " ", Path("r.html").read_text())).split())
    assert parts == [b"a\t8\nb\t2\n"]
    assert re.findall(r"(\d+) records \d+ bytes", page) == ["4", "4", "2", "2"]
    assert "'a' 3 75.0%" in page


def test_braces_in_an_input_may_nest(command, save):
    for name in "a", "b1", "b2", "b3", "c":
        save(f"{name}.txt", f"{name}\n")
    words = "-input {a,b{1,2}}.txt,c.txt -output out -mapper cat -reducer cat"
    command("streaming", *words.split())
    assert Path("out/part-00000").read_text().split() == ["a", "b1", "b2", "c"]


@pytest.fixture
def resuming(command, save):
    """Each run has an output of its own. Gives that, and how many tasks were reused."""
    save("in/1.txt", "a\n"), save("in/2.txt", "b\nb\n")
    outputs = (f"out-{number}" for number in count())

    def run(arguments, status=0):
        flags = "--checkpoint kept --stats stats.json --engine inline"
        words = shlex.split(f"-input in -output {(output := next(outputs))} {flags} {arguments}")
        command("streaming", *words, status=status)
        parts = {part.name: part.read_text() for part in Path(output).glob("part-*")}
        return parts, status or json.loads(Path("stats.json").read_text())["tasks_reused"]

    return run


@pytest.mark.parametrize(
    ("reducer", "parts", "tasks"),
    [
        ("-reducer uniq -numReduceTasks 3", ["b\t\n", "", "a\t\n"], 5),
        ("-reducer NONE", ["b\t\nb\t\n", "a\t\n"], 2),
    ],
)
def test_a_checkpoint_reuses_every_finished_task(resuming, save, reducer, parts, tasks):
    arguments = f"-files {save('map', 'cat')} -mapper map {reducer}"
    expected = {f"part-{number:05}": part for number, part in enumerate(parts)}
    assert resuming(arguments) == (expected, 0)
    assert resuming(arguments) == (expected, tasks)


def test_a_failed_job_goes_on_from_its_checkpoint(resuming, save, tmp_path):
    reducer = save("reduce", f"cat; test -e {tmp_path}/mended")
    arguments = f"-files {reducer} -mapper cat -reducer reduce"
    resuming(arguments, status=1)
    save("mended", "")
    assert resuming(arguments) == ({"part-00000": "a\t\nb\t\nb\t\n"}, 2)


def test_only_the_changed_input_is_mapped_again(resuming, save):
    resuming("-mapper cat")
    save("in/1.txt", "c\n")
    assert resuming("-mapper cat") == ({"part-00000": "b\t\nb\t\nc\t\n"}, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        "-mapper 'echo {word}'",
        "-mapper cat -combiner 'echo {word}'",
        "-mapper cat -reducer 'echo {word}'",
        "-mapper 'printenv WORD' -cmdenv WORD={word}",
        "-mapper 'printenv my_word' -D my.word={word}",
        "-mapper say -files bin/say",
        "-mapper 'sh bin/say' -files bin",
        "-mapper 'sh packed/say' -archives bin.tar#packed",
        "-mapper bin/say",
        "-mapper 'sh bin/relay'",
        "-mapper {here}/bin/say",
        """-mapper "sh -c 'sh {here}/bin/say | cat'" """,
        "-mapper say -cmdenv PATH={here}/bin:/bin",
        "-mapper 'sh -c say' -D mapreduce.map.env=PATH={here}/bin:/bin",
    ],
)
def test_no_task_is_reused_once_what_it_ran_has_changed(resuming, save, tmp_path, arguments):
    save("bin/relay", "sh bin/say")
    for word in "old", "new":
        if "{word}" not in arguments:
            Path(save("bin/say", f"#!/bin/sh\necho {word}\n")).chmod(0o755)
            shutil.make_archive("bin", "tar", "bin")
        given = arguments.format(word=word, here=tmp_path)
        parts, reused = resuming(given)
        assert (set(parts["part-00000"].split()), reused) == ({word}, 0)
        assert resuming(given) == (parts, 3)
