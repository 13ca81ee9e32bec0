"""What only a cluster can get wrong. `test_every_engine.py` has the jobs themselves."""

import functools
import gc
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from servers import ON_SPARK, QUICK_JVM

import keyfold as kf
from keyfold.engines.spark.shuffles import Shuffles
from keyfold.runtime.progress import Progress
from keyfold.runtime.shuffle_planning import ShufflePlanner

COUNT = 8_000
PADDING = "x" * 1000


@pytest.fixture
def numbers(save):
    return kf.read(save("numbers.txt", "".join(f"{n:05}\n" for n in range(COUNT))))


@pytest.fixture
def early(results_of):
    return results_of(ShufflePlanner, "_from_the_sample")


def run(data, **options):
    return data.collect(engine="spark", split_size=COUNT * 6 // 4, **options)


def first_to(what):
    """True for one caller. The tests' processes do share a disk."""
    try:
        os.mkdir(what)
    except FileExistsError:
        return False
    return True


def kill_executors(workers):
    """Both, so that blocks are surely lost, wherever they lay."""
    for executor in [child for pid in workers for child in psutil.Process(pid).children()]:
        executor.kill()
    os._exit(1)


@ON_SPARK
def test_killed_executors_change_neither_answer_nor_counters(spark, numbers, early, tmp_path):
    def mapper(line):
        kf.increment("mapped")
        if int(line) % (COUNT // 4) == COUNT // 8:
            (tmp_path / f"attempt-{os.urandom(4).hex()}").touch()
        yield int(line) % 50, line + PADDING

    def reducer(key, values):
        if key == 20 and first_to(tmp_path / "killed"):
            kill_executors(workers)
        kf.increment("reduced")
        yield key, sum(int(value[:5]) for value in values)

    stats, workers = {}, spark.workers
    numbers.map_reduce(mapper, reducer).write(
        "out/", engine="spark", split_size=COUNT * 6 // 12, stats=stats
    )
    assert early[0], "most map tasks partitioned their own output"
    assert kf.read("out").collect().rows() == [(k, sum(range(k, COUNT, 50))) for k in range(50)]
    assert stats["counters"] == {"mapped": COUNT, "reduced": 50}
    assert len(list(tmp_path.glob("attempt-*"))) > 4, "lost blocks were made again"


@ON_SPARK
@pytest.mark.usefixtures("spark")
def test_a_worker_keeps_a_cached_function_for_one_run(tmp_path):
    @functools.cache
    def model():
        return os.getpid(), os.urandom(8).hex()

    job = kf.from_data(range(8)).map_reduce(lambda n: [model()])
    first, second = (set(job.collect(engine="spark").rows()) for _ in range(2))
    assert len(first) == len(dict(first)), "one load for each process"
    assert not first & second


@ON_SPARK
def test_a_rerun_that_differs_is_an_error(spark, numbers, tmp_path):
    def mapper(line):
        if random.SystemRandom().random() < 0.9:
            yield int(line), line + PADDING

    def reducer(key, values):
        if first_to(tmp_path / "killed"):
            kill_executors(workers)
        yield key, 1

    workers = spark.workers
    with pytest.raises(kf.KeyfoldError, match="gave another when it ran again"):
        run(numbers.map_reduce(mapper, reducer))


@ON_SPARK
def test_a_speculative_attempt_leaves_one_part_and_counts_once(spark, numbers, tmp_path, bucket):
    def mapper(line):
        kf.increment("mapped")
        if line == "00100" and first_to(tmp_path / "straggled"):
            time.sleep(100)
            (tmp_path / "was waited for").touch()
        yield line, 1

    stats = {}
    numbers.map_reduce(mapper).write(
        f"{bucket.url}/out/", engine="spark", split_size=COUNT * 6 // 4, stats=stats
    )
    assert not Path("was waited for").exists()
    assert bucket.names() == ["out/_SUCCESS", *(f"out/part-0000{n}.csv" for n in range(4))]
    assert kf.read(f"{bucket.url}/out").collect().height == stats["counters"]["mapped"] == COUNT


@ON_SPARK
def test_a_speculative_map_task_is_shuffled_once(spark, numbers, early, tmp_path):
    def mapper(line):
        if line == "07900" and first_to(tmp_path / "straggled"):
            time.sleep(100)
            (tmp_path / "was waited for").touch()
        yield int(line) % 50, int(line)

    job = numbers.map_reduce(mapper, lambda key, values: [(key, list(values))])
    found = job.collect(engine="spark", split_size=COUNT * 6 // 12)
    assert found.rows() == [(key, list(range(key, COUNT, 50))) for key in range(50)]
    assert early[0]
    assert Path("straggled").exists()
    assert not Path("was waited for").exists()


@ON_SPARK
def test_output_of_map_tasks_that_ran_again_is_left_out(spark, save, early):
    """Their values get a wider type in one job, and their keys in the other."""
    for last in "7,0.5", "x,1":
        rows = [f"{n * 7 % 50},1" for n in range(1200)]
        data = kf.read(save("in.csv", "\n".join(["k,n", *rows, last])))
        summary = data.summarize(by="k", n=kf.sum("n"))
        found = summary.collect(engine="spark", split_size=480, partitions=3)
        assert early.pop()
        assert found["n"].sum() == 1200 + float(last[2:])
        assert found.equals(summary.collect())


@ON_SPARK
def test_a_mapper_that_ends_its_process_is_named_with_its_record(spark, save):
    job = kf.read(save("in.txt", "a\nb\n")).map_reduce(
        lambda line: os._exit(1) if line == "b" else []
    )
    with pytest.raises(kf.KeyfoldError, match=r"in\.txt, line 2"):
        job.collect(engine="spark")


@ON_SPARK
def test_modules_and_side_files_come_through_spark(spark, save, monkeypatch):
    def mapper(line):
        from own_package import inner

        side = kf.side_file("side.txt")
        yield (inner.VERSION, side.read_text()), [inner.__file__, str(side)]

    save("code/own_package/__init__.py", "")
    monkeypatch.syspath_prepend("code")
    for version in "first", "second":
        save("code/own_package/inner.py", f"VERSION = {version!r}")
        job = kf.read(save("in.txt", "a\n")).map_reduce(mapper, files=save("side.txt", version))
        ((key, paths),) = job.collect(engine="spark").rows()
        assert list(key) == [version, version]
        assert all(Path(path).is_relative_to(spark.home) for path in paths)


@ON_SPARK
@pytest.mark.parametrize("name", ["out/", "out.csv"])
def test_a_large_result_stays_off_the_driver(spark, numbers, name):
    """The session's `spark.driver.maxResultSize` is 8 MB."""
    job = numbers.map_reduce(lambda line: [(line, os.urandom(2000).hex())])
    job.write(name, engine="spark")
    assert kf.read(name).summarize(n=kf.distinct("key")).collect().item() == COUNT
    with pytest.raises(kf.KeyfoldError, match="maxResultSize"):
        job.collect(engine="spark")


@ON_SPARK
def test_a_hot_key_is_spread_over_partitions(spark, monkeypatch):
    moves, move = [], Shuffles.repartition
    monkeypatch.setattr(Shuffles, "repartition", lambda *a: moves.append(a[-1]) or move(*a))
    left = kf.from_data([{"k": 1, "v": f"{n}{PADDING}"} for n in range(40_000)])
    joined = left.join(kf.from_data([{"k": 1}]), on="k", strategy="repartition")
    assert joined.summarize(n=kf.distinct("v")).collect(engine="spark").item() == 40_000
    assert moves


@ON_SPARK
def test_polars_has_the_tasks_share_of_cores(spark):
    def mapper(_):
        import polars

        yield polars.thread_pool_size(), 0

    assert kf.from_data([1]).map_reduce(mapper).collect(engine="spark")["key"].item() == 1


@ON_SPARK
def test_progress_is_reported_and_ctrl_c_cancels_the_job(spark, numbers, monkeypatch):
    def mapper(line):
        time.sleep(100 * (int(line) == COUNT - 1))
        yield line, 1

    def interrupt(bar, task, done):
        assert done == task.split.size
        raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "report", interrupt)
    with pytest.raises(KeyboardInterrupt):
        numbers.map_reduce(mapper).write("out/", engine="spark", split_size=COUNT * 6 // 4)
    assert not spark.sparkContext.statusTracker().getActiveJobsIds()
    assert os.listdir() == ["numbers.txt"]


@ON_SPARK
def test_a_setting_cant_be_changed_in_a_running_session(spark, numbers):
    with pytest.raises(kf.KeyfoldError, match=r"running already, with another spark\.master"):
        run(numbers, master="local[1]")


ALONE = ["--engine", "spark", "--master", "local[1]", "--spark-conf", "spark.ui.enabled=false"]
ALONE += ["--spark-conf", f"spark.driver.extraJavaOptions={QUICK_JVM}"]


def test_an_executor_with_other_code_is_refused(java, keyfold, save):
    shutil.copytree(kf.__path__[0], "other/keyfold")
    save("other/keyfold/errors.py", "")
    elsewhere = f"spark.executorEnv.PYTHONPATH={Path('other').absolute()}"
    name = save("in.csv", "a\n1\n")
    done = keyfold("filter", name, *ALONE, "--spark-conf", elsewhere, status=1)
    assert "and the driver has keyfold" in done.err.splitlines()[-1]


def test_a_script_runs_under_spark_submit(java, save):
    save("helper.py", "def mapper(line):\n    yield line.upper(), 1\n")
    script = "import helper, keyfold as kf\n"
    script += "kf.read('in.txt').map_reduce(helper.mapper).write('out.csv', engine='spark')\n"
    save("in.txt", "a\n")
    flags = ["--master", "local[1]", "-c", "spark.ui.enabled=false"]
    flags += ["--driver-java-options", QUICK_JVM]
    subprocess.run([java / "bin" / "spark-submit", *flags, save("main.py", script)], check=True)
    assert Path("out.csv").read_text() == "key,value\nA,1\n"


def test_what_is_missing_is_named(keyfold, save):
    command = "filter", save("in.csv", "a\n1\n"), "--engine", "spark"
    assert "Java 17" in keyfold(*command, status=1, env={"JAVA_HOME": "/nowhere"}).err
    save("hidden/pyspark.py", "raise ImportError")
    assert '".[spark]"' in keyfold(*command, status=1, env={"PYTHONPATH": "hidden"}).err
    assert "Spark Connect" in keyfold(*command, "--master", "sc://127.0.0.1", status=2).err
    assert "--engine spark" in keyfold(*command[:2], "--master", "yarn", status=2).err


@ON_SPARK
def test_a_cache_stays_on_the_cluster_until_it_is_freed(spark, numbers):
    def persisted():
        return spark.sparkContext._jsc.getPersistentRDDs().size()

    rows = numbers.map(lambda line: {"n": int(line), "padding": line + PADDING})
    rows, before = rows.select("n", "padding").cache(), persisted()
    total = rows.join(rows.select("n"), on="n", strategy="repartition").summarize(n=kf.sum("n"))
    assert run(total).item() == sum(range(COUNT))
    os.remove("numbers.txt")
    assert persisted() == before + 1
    assert run(total).item() == total.collect(engine="local").item() == sum(range(COUNT))
    del rows, total
    gc.collect()
    assert persisted() == before


@ON_SPARK
@pytest.mark.usefixtures("spark")
def test_a_cache_on_the_drivers_disk_serves_a_run_on_spark(numbers):
    lines = numbers.cache()
    assert lines.collect(memory="1KB").equals(run(lines))
