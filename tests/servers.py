"""Real servers, on loopback, that the tests start and stop: S3, and Spark with two workers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

SECRET = "a-dummy-secret-that-no-message-may-show"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited too long for {what}"
        time.sleep(0.1)


def answers(port):
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


@contextmanager
def server(command, folder, **env):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | {name: str(value) for name, value in env.items()},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def java():
    """Where Spark is installed. CI sets REQUIRE_JAVA, so that nothing is skipped there."""
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        (pytest.fail if os.environ.get("REQUIRE_JAVA") else pytest.skip)("Spark needs Java 17")
    import pyspark

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_HOME", pyspark.__path__[0])
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        yield Path(pyspark.__path__[0])


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A client of moto's server that isn't keyfold's."""
    import boto3

    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        with server(command, folder):
            wait_for(lambda: answers(port), "the S3 server")
            yield boto3.client("s3")


class Bucket:
    def __init__(self, client):
        self.client, self.name = client, f"test-{os.urandom(4).hex()}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def names(self):
        return [o["Key"] for o in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture
def s3_requests(monkeypatch):
    """Those that keyfold makes in this process, each as its operation and its arguments."""
    from aiobotocore.client import AioBaseClient

    made, call = [], AioBaseClient._make_api_call
    monkeypatch.setattr(
        AioBaseClient, "_make_api_call", lambda client, *own: made.append(own) or call(client, *own)
    )
    return made


@pytest.fixture(scope="session")
def spark(java, s3, tmp_path_factory):
    """A session on a standalone cluster. Its `workers` are process ids, with folders in `home`."""
    from pyspark.sql import SparkSession

    home, port, workers = tmp_path_factory.mktemp("spark"), free_port(), []
    start, master = java / "bin" / "spark-class", f"spark://127.0.0.1:{port}"
    daemon = {"SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JVM} -Dspark.master.rest.enabled=false"}
    with ExitStack() as stack:
        command = [start, "org.apache.spark.deploy.master.Master", "-h", "127.0.0.1", "-p", port]
        stack.enter_context(server([*command, "--webui-port", 0], home / "master", **daemon))
        wait_for(lambda: answers(port), "Spark's master")
        # Spark makes a speculative attempt only on a host of another name.
        for host in "127.0.0.1", "localhost":
            folder = home / f"worker-{host}"
            command = [start, "org.apache.spark.deploy.worker.Worker", master, "-h", host]
            command += ["-c", 1, "-m", "1g", "-d", folder / "work", "--webui-port", 0]
            worker = server(command, folder, SPARK_LOCAL_DIRS=folder, **daemon)
            workers.append(stack.enter_context(worker).pid)
        settings = {
            "spark.master": master,
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": QUICK_JVM,
            "spark.executor.extraJavaOptions": QUICK_JVM,
            "spark.driver.maxResultSize": "8m",
            "spark.locality.wait": "0",
            "spark.log.level": "FATAL",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.cores.max": "2",
            "spark.speculation": "true",
            "spark.speculation.quantile": "0.5",
            "spark.speculation.minTaskRuntime": "6s",
            "spark.speculation.efficiency.enabled": "false",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        session = stack.enter_context(SparkSession.builder.config(map=settings).getOrCreate())
        session.home, session.workers = home, workers
        yield session


# One pytest-xdist worker runs all that needs the cluster, so only one is started.
ON_SPARK = pytest.mark.xdist_group("spark")


def pytest_itemcollected(item):
    if ON_SPARK.mark in item.iter_markers() or "java" in item.fixturenames:
        item.add_marker("spark")


@pytest.fixture(params=["local", "inline", pytest.param("spark", marks=ON_SPARK)])
def engine(request, monkeypatch):
    """Each engine in turn is the default one."""
    if request.param == "spark":
        request.getfixturevalue("spark")
    monkeypatch.setenv("KEYFOLD_ENGINE", request.param)
    return request.param
