"""keyfold against Hadoop Streaming's local runner: the same status, and the same files.

Hadoop gives a key's values in no promised order, so no case depends on it.
"""

import bz2
import gzip
import random
import shlex
import subprocess
import tarfile
import zlib
from pathlib import Path

import pytest
from servers import QUICK_JVM

BY_FIELDS = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
COMPARED = (
    "-D mapreduce.job.output.key.comparator.class="
    "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
    " -D mapreduce.partition.keycomparator.options="
)
PARTED = "-D mapreduce.partition.keypartitioner.options="
THREE_FIELDS = "-D stream.num.map.output.key.fields=3"
COUNT = "-input words -mapper 'sh words.sh' -reducer 'awk -f add.awk'"
IGNORE_SUBDIRS = "-D mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs=true"
CAT = "-mapper cat -reducer cat"

CASES = {
    "word count": COUNT,
    "partitions": f"{COUNT} -numReduceTasks 7",
    "a combiner": f"{COUNT} -combiner 'awk -f add.awk' -numReduceTasks 3",
    "odd bytes and line ends": f"-input odd.txt {CAT} -numReduceTasks 2",
    "no reducer": "-input odd.txt -mapper cat",
    "map only": "-input words,odd.txt -input 'tabl*.{txt,c{s,z}v}' -mapper cat -reducer NONE",
    "splits": "-D fs.local.block.size=1500 -D mapreduce.job.maps=9"
    " -input table.txt -mapper 'wc -l' -numReduceTasks 0",
    "compressed input": f"-input table.gz -input table.bz2 -input table.deflate {CAT}",
    "without subfolders": f"{IGNORE_SUBDIRS} -input tree -input 'tree/*' {CAT}",
    "with subfolders": f"{IGNORE_SUBDIRS} -D mapred.input.dir.recursive=true -input tree {CAT}",
    "empty parts": "-input one.txt -mapper cat -reducer 'wc -l' -numReduceTasks 3",
    "lazy output": f"-input one.txt {CAT} -numReduceTasks 3 -lazyOutput",
    "secondary sort": f"{THREE_FIELDS} {PARTED}-k1,1 {COMPARED}'-k1,1r -k2,2n -k3'"
    f" -input table.txt {CAT} {BY_FIELDS} -numReduceTasks 3",
    "characters of fields": f"{THREE_FIELDS} {PARTED}'-k1.2,1.3 -k3' {COMPARED}'-nr -k 2.2,2 -k1r'"
    f" -input table.txt {CAT} {BY_FIELDS} -numReduceTasks 4",
    "fields without options": f"-input words -mapper 'sh words.sh' {BY_FIELDS} -numReduceTasks 4",
    "equal to the comparator": f"{THREE_FIELDS} {COMPARED}-k1,1 -input table.txt -mapper cat"
    " -reducer \"sh -c 'cut -f1 | uniq -c'\"",
    "old names and separators": "-D stream.map.output.field.separator=. -D mapred.reduce.tasks=2"
    " -D stream.num.map.output.key.fields=4 -D map.output.key.field.separator=."
    " -D mapred.text.key.partitioner.options=-k1,2 -D stream.reduce.input.field.separator=::"
    " -D stream.reduce.output.field.separator=. -D stream.num.reduce.output.key.fields=2"
    f" -D mapred.textoutputformat.separator=, -input addresses.txt {CAT} {BY_FIELDS}",
    "aggregates": "-input aggregates.txt -mapper cat -reducer aggregate"
    " -combiner aggregate -numReduceTasks 2",
    "environment": "-D my.own-setting=7 -input one.txt -mapper 'sh env.sh' -reducer 'sh env.sh'"
    " -cmdenv GREETING=hello",
    "shipped": "-files 'bin/tool#renamed' -archives 'pack.tgz#pack' -input one.txt"
    " -mapper 'sh renamed' -reducer 'cat - pack/words/a.txt'",
    "gzip": "-D mapreduce.output.fileoutputformat.compress=true -D mapred.output.compression.codec="
    f"org.apache.hadoop.io.compress.GzipCodec {COUNT}",
    "deflate": f"-D mapred.output.compress=true {COUNT}",
    "a failure": "-input one.txt -mapper false",
    "a failure that is none": "-D stream.non.zero.exit.is.failure=false -input one.txt"
    " -mapper 'grep x' -reducer cat",
    "a wrong flag": f"-input one.txt {CAT} -wrong",
}


@pytest.fixture(autouse=True)
def _inputs(save):
    pick = random.Random(3).choice
    words = ["a", "bb", "über", "日本語", "🙂", "Zed", "x" * 40, "10", "9", "-", "a.b"]
    for name, lines in ("a", 30), ("b", 200), ("_hidden", 5):
        text = (" ".join(pick(words) for _ in range(5)) + "\n" for _ in range(lines))
        save(f"words/{name}.txt", "".join(text))
    numbers = ["14", "9", "-3", "-20", "0.5", "1.25", "12x", "123"]
    table = "".join(f"{pick(words)}q\t{pick(numbers)}1\t{n}\tvalue {n}\n" for n in range(300))
    save("table.txt", table)
    save("table.gz", gzip.compress(b"one\t1\n") + gzip.compress(b"two\t2\n"))
    save("table.bz2", bz2.compress(b"three\t3\nfour"))
    save("table.deflate", zlib.compress(b"five\t5\n", 1) + zlib.compress(b"six\t6\n"))
    for name in "tree/a", "tree/b/c", "tree/b/d/e":
        save(name, f"{name}\n")
    save("odd.txt", b"\xef\xbb\xbfbom\r\ncaf\xe9\t\xff\rtab\t\t\n\n \t \nx^\0\n\xe2\x80\xa8 end")
    save("one.txt", "k\tv\n")
    save("addresses.txt", "".join(f"{n % 3}.{n % 5}.{n}.{n * 7}.x.y\n" for n in range(40)) + "1.2")
    kinds = "LongValueSum LongValueMax LongValueMin DoubleValueSum StringValueMax StringValueMin"
    kinds += " UniqValueCount ValueHistogram"
    lines = (f"{pick(kinds.split())}:{pick('abc')}\t{pick(range(-9, 9))}\n" for _ in range(400))
    more = "DoubleValueSum:big\t1.5e10\nDoubleValueSum:small\t0.0001\nValueHistogram:h\tx\t5\n"
    save("aggregates.txt", "".join(lines) + more)
    save("words.sh", "tr ' ' '\\n' | sed 's/$/\t1/'")
    save("add.awk", '{n[$1] += $2} END {for (w in n) print w "\\t" n[w] | "LC_ALL=C sort"}')
    names = "my_own_setting GREETING mapreduce_task_partition mapreduce_task_ismap map_input_file"
    names += " mapreduce_job_reduces mapreduce_map_input_file mapreduce_map_input_length"
    save("env.sh", "cat" + "".join(f'; echo "{name}=${name}"' for name in names.split()))
    save("bin/tool", "tr a-z A-Z")
    with tarfile.open("pack.tgz", "w:gz") as tar:
        tar.add("words")


def files_of(folder):
    unpack = {".gz": gzip.decompress, ".deflate": zlib.decompress}
    return {
        path.name: unpack.get(path.suffix, bytes)(path.read_bytes())
        for path in Path(folder).glob("[!.]*")
    }


@pytest.mark.parametrize("case", CASES)
def test_a_job_ends_as_on_hadoop(jars, keyfold, tmp_path, case):
    arguments = shlex.split(CASES[case])
    command = ["java", *QUICK_JVM.split(), "-cp", f"{jars}/*"]
    command += ["org.apache.hadoop.streaming.HadoopStreaming", f"-Dhadoop.tmp.dir={tmp_path}/tmp"]
    command += ["-Dmapreduce.client.completion.pollinterval=50"]
    command += [f"-Dmapreduce.jobtracker.staging.root.dir={tmp_path}/staging"]
    hadoop = subprocess.run([*command, *arguments, "-output", "theirs"], capture_output=True)
    print(hadoop.stderr.decode(errors="replace"))
    keyfold("streaming", *arguments, "-output", "ours", status=hadoop.returncode)
    assert files_of("ours") == files_of("theirs")
    assert bool(hadoop.returncode) == (case in ("a failure", "a wrong flag"))
