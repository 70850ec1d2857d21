"""The docs are current, and their quick commands work. Slow ones are in `sh` blocks."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import DOCS, blocks

from seqlaws_reports.reference import refreshed

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.fixture(autouse=True)
def beside_the_examples(monkeypatch):
    shutil.copytree(DOCS.parent / "examples", "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("name", ["protocol.md", "laws.md", "conventions.md"])
def test_generated_pages_are_current(name):
    page = (DOCS / name).read_text(encoding="utf-8")
    assert "<!-- generated:" in page
    assert refreshed(page) == page, "run `nox -s docs`"


@pytest.mark.parametrize(
    "block", [one for page in PAGES for one in blocks(page, "console")], ids=lambda b: b[2:40]
)
def test_a_console_block_runs(block):
    for command, shown in re.findall(r"^\$ (.*)\n(?!\$)?(FAILED.*)?", block, re.MULTILINE):
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert (done.returncode, shown in done.stdout) == (bool(shown), True), done


def test_the_python_example_runs():
    (block,) = blocks(DOCS / "usage.md", "python")
    names = {}
    exec(block, names)
    assert names["report"].results


def test_the_example_of_a_system_trains_saves_and_decodes():
    (block,) = blocks(DOCS / "systems.md", "python")
    names = {}
    exec(block, names)
    assert names["score"] > -1


def test_the_example_configuration_passes_with_its_own_law(run, write):
    write("pyproject.toml", *blocks(DOCS / "ci.md", "toml"))
    code, out, _ = run("check", "--seed", 0, "--dtype", "float32", "--json", "out.json")
    assert (code, "Failed as expected" in out) == (0, True)
    assert "negated_values_negate_the_result" in Path("out.json").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / link if link else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
