import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from keyfold import kernel
from keyfold.runtime import modules

pytest_plugins = ["servers"]

settings.register_profile(
    "quick",
    max_examples=24,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate] if os.environ.get("NOSHRINK") else list(Phase),
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=600)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("KEYFOLD_")]:
        if name != "KEYFOLD_KERNEL":
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _as_the_only_test_module(request, monkeypatch):
    """Hides other test modules, which a checkpoint would take seconds to check as user code."""
    own = modules.own

    def without_other_tests():
        mine = request.module.__name__
        return {k: v for k, v in own().items() if k == mine or not k.startswith("tests.")}

    monkeypatch.setattr(modules, "own", without_other_tests)


@pytest.fixture(scope="session")
def with_kernel():
    """For a test that holds the kernel to the plain path."""
    if not kernel.is_on():
        (pytest.fail if os.environ.get("REQUIRE_KERNEL") else pytest.skip)(kernel.status())


@pytest.fixture
def results_of(monkeypatch):
    """Gives a list that gathers what a method returns. Tasks must run in this process."""

    def watch(owner, name):
        results, method = [], getattr(owner, name)

        def watched(*arguments, **named):
            results.append(result := method(*arguments, **named))
            return result

        monkeypatch.setattr(owner, name, watched)
        return results

    return watch


@pytest.fixture
def save():
    """Write a file in the test's folder, and give back its name."""

    def write(name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def save_rows(save):
    def write(name, header, rows, **dialect):
        text = io.StringIO()
        csv.writer(text, **dialect).writerows([header, *rows])
        # A row of bare delimiters would be skipped as blank.
        bare = "," * (len(header) - 1)
        return save(
            name,
            "\r\n".join(
                f'""{bare}' if bare and line == bare else line
                for line in text.getvalue().split("\r\n")
            ),
        )

    return write


@pytest.fixture
def keyfold():
    """Run the real command, and check its exit status."""

    def run(*arguments, status=0, stdin=b"", env=None):
        done = subprocess.run(
            [sys.executable, "-m", "keyfold", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            env=os.environ | (env or {}),
            timeout=120,
        )
        done.out, done.err = (
            x.decode(errors="surrogateescape") for x in (done.stdout, done.stderr)
        )
        assert done.returncode == status, done.err
        assert "keyfold/" not in done.err, "a traceback shows keyfold's own frames"
        return done

    return run
