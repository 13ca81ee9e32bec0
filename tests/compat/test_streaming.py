"""What needs no Hadoop. tests/hadoop compares with the real one."""

import io
import shlex
import tarfile
from collections import Counter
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
