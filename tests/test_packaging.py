import ast
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_works_outside_the_checkout_and_without_rust(save):
    left_out = shutil.ignore_patterns(".*", "*.so", "*.egg-info", "build", "data", "demo", "target")
    shutil.copytree(ROOT, "source", ignore=left_out)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "site"]
    subprocess.run([*install, "./source"], check=True, env=os.environ | {"CARGO": "false"})
    assert Path("site/keyfold/report/report.css").exists()
    env = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    version = subprocess.check_output(["site/bin/keyfold", "--version"], env=env, text=True)
    assert "install Rust" in version
    assert Path("site/keyfold/py.typed").exists()
    job = save("job.py", "import keyfold\ndef mapper(line):\n    yield line, keyfold.__file__\n")
    printed = subprocess.check_output(
        ["site/bin/keyfold", "run", job, save("in.txt", "a\nb\n"), "--split-size", "2"],
        env=env,
        text=True,
    )
    assert printed.count("site/keyfold/__init__.py") == 2


def test_no_two_classes_share_a_name():
    files = (ROOT / "src").rglob("*.py")
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
