import os
import subprocess
from pathlib import Path

import pytest
from servers import QUICK_JVM, server, wait_for


@pytest.fixture(scope="session")
def jars(java):
    return os.environ.get("HADOOP_JARS") or pytest.skip("`make test-hadoop` fetches Hadoop's jars")


@pytest.fixture(scope="session")
def hadoop(jars, tmp_path_factory):
    """Runs `hadoop fs` with these arguments, on a cluster with two nodes."""
    home = tmp_path_factory.mktemp("hadoop")
    start = ["java", *QUICK_JVM.split(), "-cp", f"{jars}/*"]
    opens = ["--add-opens", "java.base/java.lang=ALL-UNNAMED"]

    def shell(*arguments):
        command = [*start[:-1], f"{home}/conf:{jars}/*", "org.apache.hadoop.fs.FsShell", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    with (
        server([*start, *opens, Path(__file__).with_name("Cluster.java")], home) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        wait_for(lambda: (home / "conf").exists() or process.poll() is not None, "Hadoop")
        assert process.poll() is None, (home / "log").read_text()
        patch.setenv("HADOOP_CONF_DIR", str(home / "conf"))
        yield shell
