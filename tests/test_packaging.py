import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_works_outside_the_checkout(save):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "site"]
    subprocess.run([*install, ROOT], check=True)
    assert Path("site/keyfold/py.typed").exists()
    job = save("job.py", "import keyfold\ndef mapper(line):\n    yield line, keyfold.__file__\n")
    printed = subprocess.check_output(
        ["site/bin/keyfold", "run", job, save("in.txt", "a\nb\n"), "--split-size", "2"],
        env=os.environ | {"PYTHONPATH": str(Path("site").resolve())},
        text=True,
    )
    assert printed.count("site/keyfold/__init__.py") == 2
