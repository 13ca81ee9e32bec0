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


WITHOUT_EXTENSIONS = """
import sys
sys.modules.update(dict.fromkeys(["Stemmer", "selectolax"]))
import keyfold as kf
kf.read("a.txt").map_reduce(lambda line: [(line, 1)]).collect()
assert "snowballstemmer" not in sys.modules
kf.read("a.txt").index("index", language="english")
try:
    kf.read("a.html").index("pages")
except kf.KeyfoldError as error:
    print(error)
"""


def test_stemming_needs_no_extension_and_web_pages_name_theirs(keyfold, save):
    save("a.txt", "Generously running")
    save("a.html", "<p>a")
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTENSIONS], text=True)
    assert "`html` extra" in said
    assert "a.txt" in keyfold("search", "index", "generous runs").out
