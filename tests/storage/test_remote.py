"""S3, against moto's server. HDFS is for tests/hadoop."""

import gzip
import io
import json
import random
import zipfile
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
import s3fs
from servers import SECRET, free_port

import keyfold as kf
from keyfold.options import ReadOptions
from keyfold.storage import finding
from keyfold.storage.names import located
from keyfold.storage.s3 import S3Url


@pytest.fixture
def fetched(monkeypatch):
    """The size of each range that is asked for."""
    sizes, fetch = [], s3fs.S3File._fetch_range
    monkeypatch.setattr(
        s3fs.S3File, "_fetch_range", lambda f, a, b: sizes.append(b - a) or fetch(f, a, b)
    )
    return sizes


def values(name):
    return kf.read(name).collect()["a"].to_list()


def test_folders_and_globs_are_read_as_on_disk(bucket, save):
    files = {
        "b.csv": 2,
        "a/z [1]?#.csv": 1,
        "c.csv.gz": 3,
        "_x.csv": 8,
        ".y/d.csv": 9,
        "e+ f.csv": 4,
    }
    for name, value in files.items():
        content = f"a\n{value}\n".encode()
        content = gzip.compress(content) if name.endswith("gz") else content
        bucket.put(save(f"in/year=2020/{name}", content), content)
    bucket.put("in/", b"")
    bucket.put("in/empty/", b"")
    globs = "in/*/*.csv", "in/y*", "in/*/*/*.csv", "in/**/*.csv", "in/**", "in/*/*/", "in/*/**.csv"
    for name in "in", "in/", "in/year=2020/a/z [1]?#.csv", *globs:
        assert kf.read(f"{bucket.url}/{name}").collect().equals(kf.read(name).collect())
    assert values(bucket.url) == [1, 2, 3, 4]


def test_whole_files(bucket):
    contents = {"a": b"one\n", "b": b"two", "c": b"", "d.gz": gzip.compress(b"three")}
    names = [bucket.put(f"in/{key}", content) for key, content in contents.items()]
    found = kf.read(names, format="file").collect().rows()
    assert found == list(zip(names, ["one\n", "two", "", "three"], strict=True))


def test_odd_keys_lose_no_rows(bucket):
    for key in "both", "both/p.csv", "gap/a.csv", "gap//b.csv":
        bucket.put(key, b"a\n1\n" * key.endswith("csv"))
    for name in "both/", "both", "bot?", "b*/", "b*/*.csv":
        assert values(f"{bucket.url}/{name}") == [1]
    with pytest.raises(kf.KeyfoldError, match="two slashes"):
        values(f"{bucket.url}/gap")


def test_an_empty_object_hides_no_folder_at_any_depth(bucket):
    for key in "t", "t/y=1", "t/y=1/m=2", "t/y=2":
        bucket.put(key, b"")
    bucket.put("t/y=1/m=2/p.csv", b"a\n1\n")
    bucket.put("t/y=2/m=3/p.csv", b"a\n2\n")
    for name in "t", "t/*", "t/**", "t/y=?/m=?":
        table = kf.read(f"{bucket.url}/{name}")
        assert table.collect().rows() == [(1, 1, 2), (2, 2, 3)]


def test_an_object_with_rows_is_read_beside_the_folder_of_its_name(bucket):
    bucket.put("d/t.csv", b"a\n1\n")
    bucket.put("d/t.csv/p.csv", b"a\n2\n")
    found = [sorted(values(f"{bucket.url}/{name}")) for name in ("d", "d/t.csv", "d/t.csv/")]
    assert found == [[1, 2], [1], [2]]


def test_of_a_zip_only_the_members_in_use_are_fetched(bucket, fetched):
    pl.DataFrame({"a": [3]}).write_parquet(parquet := io.BytesIO())
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t/1.csv", "a\n1\n")
        archive.writestr("noise", random.Random(0).randbytes(4_000_000))
        archive.writestr("t/2.csv.gz", gzip.compress(b"a\n2\n"))
        archive.writestr("p.parquet", parquet.getvalue())
    name = bucket.put("in.zip", buffer.getvalue())
    assert values(f"{name}/t") + values(f"{name}/*.parquet") == [1, 2, 3]
    assert sum(fetched) < 2e6


def test_a_task_fetches_little_more_than_its_split(bucket, fetched):
    content = b"a,b\n" + b"".join(b"%d,some padding\n" % n for n in range(500_000))
    total = kf.read(bucket.put("in.csv", content)).summarize(a=kf.sum("a"))
    assert total.collect(split_size="2MB").item() == sum(range(500_000))
    assert max(fetched) < 3e6
    assert len(content) < sum(fetched) < 1.5 * len(content)


def test_of_parquet_only_the_columns_in_use_are_fetched(bucket, fetched):
    frame = pl.select(a=pl.int_range(400_000) % 7, b=pl.int_range(400_000).hash())
    frame.write_parquet(buffer := io.BytesIO(), row_group_size=150_000)
    total = kf.read(bucket.put("in.parquet", buffer.getvalue())).summarize(a=kf.sum("a"))
    assert total.collect(split_size="1MB").item() == frame["a"].sum()
    assert sum(fetched) < buffer.tell() / 3


@pytest.mark.parametrize("rows", [0, 2])
def test_parquet_has_the_types_that_it_has_on_disk(bucket, save, rows):
    row = {"d": date(2020, 1, 2), "t": datetime(2020, 1, 2), "x": Decimal("1.50"), "s": {"l": [1]}}
    frame = pl.DataFrame([row, {}]).with_columns(c=pl.lit("c", pl.Categorical), **{"s.l2": 1})
    frame.head(rows).write_parquet(buffer := io.BytesIO())
    name = save("in.parquet", buffer.getvalue())
    remote, local = (kf.read(n).collect() for n in (bucket.put(name, buffer.getvalue()), name))
    assert (remote.schema, remote.rows()) == (local.schema, local.rows())


def test_a_file_that_changes_is_not_read_in_two_versions(bucket):
    def mapper(row):
        import boto3

        boto3.client("s3").put_object(Bucket=name, Key="in.txt", Body=b"c\nd\n")
        yield row, 1

    name = bucket.name
    with pytest.raises(kf.KeyfoldError, match="changed while"):
        kf.read(bucket.put("in.txt", b"a\nb\n")).map_reduce(mapper).collect(engine="inline")


@pytest.mark.parametrize("size", [10, 800_000, 1_600_000])
def test_a_file_that_changes_between_two_requests_is_named(bucket, size):
    (file,) = finding.find([bucket.put("in.txt", b"a\n" * 800_000)], ReadOptions(), "text", None)
    with file.open() as stream:
        stream.read(10)
        bucket.put("in.txt", b"b\n" * size)
        with pytest.raises(kf.KeyfoldError, match=r"in\.txt.* changed while"):
            stream.read()


def test_output_replaces_only_its_own_kind_and_only_when_told(bucket):
    data, out = kf.from_data([{"a": n} for n in range(3)]), f"{bucket.url}/out [1]/"
    data.write(out, split_size=1)
    with pytest.raises(kf.KeyfoldError, match="--overwrite"):
        data.write(out)
    with pytest.raises(kf.KeyfoldError, match="ZeroDivisionError"):
        data.map_reduce(lambda row: [(1 / row["a"], 0)]).write(out, overwrite=True)
    assert values(out) == [0, 1, 2]
    data.filter("a = 1").write(out, overwrite=True)
    assert bucket.names() == ["out [1]/_SUCCESS", "out [1]/part-00000.csv"]
    bucket.put("out [1]/mine.txt", b"")
    with pytest.raises(kf.KeyfoldError, match="didn't write"):
        data.write(out, overwrite=True)


@pytest.mark.parametrize("step", range(7))
def test_a_commit_that_dies_leaves_nothing_that_looks_whole_and_isnt(bucket, monkeypatch, step):
    def dying(method):
        def call(*arguments):
            if next(steps) == step:
                raise SystemExit
            return method(*arguments)

        return call

    out, steps = f"{bucket.url}/out/", iter(range(99))
    old, new = (kf.from_data([{"a": n} for n in numbers]) for numbers in ([1, 2, 3], [8, 9]))
    old.write(out, split_size=1)
    with monkeypatch.context() as patch:
        for name in "write_bytes", "unlink", "publish", "remove_tree":
            patch.setattr(S3Url, name, dying(getattr(S3Url, name)))
        with pytest.raises(SystemExit):
            new.write(out, split_size=1, overwrite=True)
    parts = [bucket.get(name) for name in bucket.names() if name.startswith("out/part-")]
    if "out/_SUCCESS" in bucket.names():
        assert parts in ([b"a\n1\n", b"a\n2\n", b"a\n3\n"], [b"a\n8\n", b"a\n9\n"])
    if "out/_PENDING" in bucket.names():
        copies = json.loads(bucket.get("out/_PENDING"))["copies"]
        assert bucket.get(f"out/{copies['part-00001.csv']}") == b"a\n9\n"
        for name in out, f"{out}*", bucket.url, f"{bucket.url}/*/part-*":
            with pytest.raises(kf.KeyfoldError, match="incomplete"):
                values(name)
    else:
        assert values(out) == ([8, 9] if step else [1, 2, 3])
    new.write(out, overwrite=True)
    assert values(out) == [8, 9]


def test_partitioned_output_is_replaced_and_is_not_read_while_it_changes(bucket):
    def write(keys, **options):
        table = kf.from_data({"k": keys, "a": range(len(keys))})
        table.write(out, partition_by="k", overwrite=True, **options)

    out = f"{bucket.url}/out"
    write(["old", "b"])
    write(keys := ["../a b+é?", "b", None, "b"], format="parquet")
    folders = "..%2Fa b+é%3F", "__HIVE_DEFAULT_PARTITION__", "b"
    names = ["out/_SUCCESS", *(f"out/k={folder}/part-00000.parquet" for folder in folders)]
    assert bucket.names() == names
    assert kf.read(out).collect().sort("a").rows() == list(enumerate(keys))
    long = kf.from_data([dict.fromkeys("abcde", "x" * 250)])
    with pytest.raises(kf.KeyfoldError, match="1,024 bytes"):
        long.write(out, partition_by=list("abcd"), overwrite=True)
    assert bucket.names() == names
    bucket.put(names[1], b"damaged")
    assert kf.read(out).filter("k = 'b'").collect().rows() == [(1, "b"), (3, "b")]
    bucket.put("out/_PENDING", b"{}")
    for name in out, f"{out}/k=b", f"{out}/k=b/*.parquet":
        with pytest.raises(kf.KeyfoldError, match="incomplete"):
            values(name)


def test_an_index_can_be_built_and_searched_there(bucket):
    bucket.put("docs/a.txt", b"red fish")
    bucket.put("docs/b.txt", b"blue fish")
    kf.read(f"{bucket.url}/docs").index(f"{bucket.url}/index")
    assert kf.search(f"{bucket.url}/index", "blue")["id"].item() == f"{bucket.url}/docs/b.txt"


def test_an_index_can_be_updated_there_by_one_writer(bucket):
    index = f"{bucket.url}/index"
    kf.from_data(["red", "blue"]).index(index)
    opened = kf.Index(index)
    kf.from_data(["blue"]).index(index, update=True, delete=[1, 2])
    assert opened.search("red OR blue")["id"].to_list() == [3]
    with located(index).locked(), pytest.raises(kf.KeyfoldError, match=r"remove .*keyfold-lock"):
        kf.from_data(["green"]).index(index, update=True)
    kf.from_data(["green"]).index(index, overwrite=True)
    assert opened.search("green OR blue")["id"].to_list() == [1]


def test_a_failure_names_its_cause_and_no_credentials(bucket, keyfold):
    name, closed = bucket.put("in.csv", b"a\n1\n"), f"http://me:{SECRET}@127.0.0.1:{free_port()}"
    for arguments, env, status, cause in [
        ([f"{bucket.url}/none.csv"], {}, 1, "No file or folder matches"),
        ([name, "-o", "s3://no-such-bucket/out.csv"], {}, 1, "bucket"),
        ([f"s3://me:{SECRET}@{bucket.name}/in.csv"], {}, 2, "Leave credentials out"),
        ([f"S3://me:7/{SECRET}@{bucket.name}/in.csv"], {}, 2, "Leave credentials out"),
        ([f"{name}?X-Amz-Signature={SECRET}"], {}, 2, "Leave credentials out"),
        ([f"s3://me:a/{SECRET}@{bucket.name}/in.csv"], {}, 2, "Leave credentials out"),
        (
            [name],
            {"AWS_SECRET_ACCESS_KEY": "", "AWS_ACCESS_KEY_ID": ""},
            1,
            "no usable credentials",
        ),
        ([name], {"AWS_SESSION_TOKEN": f"{SECRET}\n!"}, 1, "the request failed"),
        ([name], {"AWS_ENDPOINT_URL": closed, "AWS_MAX_ATTEMPTS": "1"}, 1, "Can't reach"),
        ([name, "-o", "gs://bucket/out.csv"], {}, 2, "not gs://"),
    ]:
        message = keyfold("filter", *arguments, env=env, status=status).err
        assert cause in message
        assert SECRET not in message
