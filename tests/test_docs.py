"""Runs the examples in the README, in docs/ and in examples/, on generated samples."""

import doctest
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import keyfold as kf

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page.read_text() for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())
WRONG_USAGE = ("Can't read the query",)
"""How the manual's messages start that are about the command, and not about a job that failed."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def shell(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", command],
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def documented_status(command, shown):
    """As running.md and grep.md have it."""
    is_grep = command.startswith("keyfold grep")
    if error := re.search(r"^keyfold: (?!warning: )(.*)", shown, re.MULTILINE):
        return 2 if is_grep or error[1].startswith(WRONG_USAGE) else 1
    return 1 if is_grep and not shown else 0


def check_example(command, shown):
    done = shell(command)
    assert doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS), done.stdout
    assert done.returncode == documented_status(command, shown), f"the exit status of {command}"


@pytest.fixture
def samples():
    Path("examples").symlink_to(ROOT / "examples")
    shell("python examples/make_samples.py demo").check_returncode()


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("page", sorted(PAGES))
def test_a_pages_examples_print_what_it_shows(page):
    for command, shown in re.findall(
        r"^\$ ((?:.*\\\n)*.*(?:\n> .*)*)\n((?:(?!\$ ).*\n)*)",
        "".join(blocks(page, "console")),
        re.MULTILINE,
    ):
        check_example(command.replace("\n> ", "\n"), shown)
    session = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page, page, 0
    )
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("echo fine; exit 1", "fine\n"),
        ("false; echo fine", "..."),
        ("false | echo fine", "fine\n"),
        ("echo keyfold: warning: Odd.; exit 1", "keyfold: warning: Odd.\n"),
        ("echo keyfold: It failed.", "keyfold: It failed.\n"),
        ("echo keyfold: It failed.; exit 2", "keyfold: It failed.\n"),
        ("keyfold grep x - <<< y || true", ""),
    ],
)
def test_an_example_with_the_right_output_and_the_wrong_status_is_caught(command, shown):
    with pytest.raises(AssertionError, match="the exit status of"):
        check_example(command, shown)


def test_grep_has_the_statuses_that_its_page_gives(save):
    save("in.txt", "x\n")
    check_example("keyfold grep x in.txt", "x\n")
    check_example("keyfold grep y in.txt", "")
    check_example("keyfold grep x absent.txt", "keyfold: ...")


@pytest.mark.parametrize("page", sorted(PAGES))
def test_a_pages_links_lead_somewhere(page):
    folder = ROOT if (ROOT / page).exists() else ROOT / "docs"
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", PAGES[page]):
        target = folder / (file or page)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], file


def test_the_manual_runs_every_example():
    assert [path.name for path in ROOT.glob("examples/*.py") if path.name not in MANUAL] == []


@pytest.mark.parametrize("name", ["commands", "python"])
def test_a_generated_reference_is_current(name):
    generated = runpy.run_path(str(ROOT / "docs" / f"{name}.py"))["page"]()
    assert PAGES[f"{name}.md"] == generated, "Run `make docs`."


def test_the_python_reference_has_an_example_of_every_call():
    names = {*kf.__all__, *(name for name in vars(kf.Dataset) if not name.startswith("_"))}
    entries = dict(re.findall(r"^### (\w+)\n((?:(?!##).*\n)*)", PAGES["python.md"], re.MULTILINE))
    assert [name for name in names - {"col"} if ">>> " not in entries.get(name, "")] == []
