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
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def shell(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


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
        printed = shell(command.replace("\n> ", "\n")).stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
    session = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page, page, 0
    )
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed


@pytest.mark.parametrize("page", sorted(PAGES))
def test_a_pages_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    links = re.findall(r"\]\(([^)#:]+)[)#]", PAGES[page])
    assert [link for link in links if not (folder / link).exists()] == []


def test_the_manual_runs_every_example():
    assert [path.name for path in ROOT.glob("examples/*.py") if path.name not in MANUAL] == []


def test_the_command_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "commands.py"))["page"]()
    assert PAGES["commands.md"] == generated, "Run `make docs`."


def test_the_manual_names_every_function():
    names = [f"kf.{name}" for name in kf.__all__]
    names += [f".{name}(" for name in vars(kf.Dataset) if not name.startswith("_")]
    assert [name for name in names if name not in MANUAL] == []
