"""Shards, merging, JUnit and the HTML page."""

import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright
from samples import RIGHT_SOFTMAX

QUICK = ("--profile", "quick", "--jobs", "1")
HERE = Path(__file__).parent
MARKUP = "<img src=x onerror=alert(1)>&$x_$]]>"


def test_shards_merge_into_the_whole_run_and_a_missing_one_is_an_error(run, right_softmax):
    run("check", right_softmax, *QUICK, "--seed", 0, "--json", "whole.json")
    for index in (1, 2):
        run("check", right_softmax, *QUICK, "--shard", f"{index}/2", "--json", f"{index}.json")
    assert run("report", "1.json", "2.json", "--json", "merged.json")[0] == 0
    assert Path("merged.json").read_text() == Path("whole.json").read_text()

    run("check", right_softmax, *QUICK, "--shard", "2/2", "--seed", 1, "--json", "other.json")
    for files, message in [
        (["1.json"], "shard 2/2 is missing"),
        (["1.json", "1.json"], "shard 1/2 is given twice"),
        (["1.json", "other.json"], "must share their targets, options and seed"),
        (["--html", "1.json", "2.json"], "would overwrite 1.json"),
    ]:
        code, _, err = run("report", *files)
        assert (code, message in err) == (2, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1, "seed": 0, "resu', "truncated"),
        ("", "truncated"),
        ('{"format": 2}', "it has format 2"),
        ('{"format": 1}', "missing required field"),
        ("[]", "Expected `object`"),
    ],
)
def test_a_corrupt_or_newer_result_file_is_refused(run, write, text, message):
    code, _, err = run("report", write("bad.json", text))
    assert (code, message in err, "bad.json" in err) == (2, True, True)


def test_results_of_format_1_open_whole(run):
    code, out, _ = run("report", HERE / "results_format_1.json", "--json", "again.json")
    stored = json.loads((HERE / "results_format_1.json").read_text())["results"]
    assert (code, "got nan, expected 1" in out) == (1, True)
    for old, new in zip(stored, json.loads(Path("again.json").read_text())["results"], strict=True):
        assert (old.pop("failure") or {}).items() <= (new["failure"] or {}).items()
        assert old.items() <= new.items()


def test_junit_counts_a_missing_verdict_as_an_error(run, write):
    target = write("later.py", "def softmax(x):\n    raise NotImplementedError")
    assert run("check", target, *QUICK, "--junit", "out.xml")[0] == 2
    root = ElementTree.parse("out.xml").getroot()
    assert (root.get("errors"), root.get("failures")) == ("1", "0")


@pytest.fixture
def marked_up(run, write):
    """Reports on a target whose name and exception are markup."""
    source = f"""{RIGHT_SOFTMAX}
def embed(table, tokens):
    raise ValueError({MARKUP!r} + chr(0) + chr(0xD800))

def linear(x, weight, bias):
    return x @ weight.T + bias * (np.arange(len(bias)) < 8)
"""
    name = write(f"{MARKUP}.py", source)
    files = ("--junit", "out.xml", "--html", "out.html", "--json", "out.json")
    code, out, _ = run("check", name, *QUICK, "--dtype", "float32", "--seed", 0, *files)
    assert (code, f"ValueError: {MARKUP}" in out) == (1, True)
    return name


def test_markup_stays_text_in_junit(marked_up):
    root = ElementTree.parse("out.xml").getroot()
    assert root[0].get("name") == marked_up
    assert MARKUP in root.find(".//failure").text
    assert int(root.get("failures")) == len(root.findall(".//failure")) > 0


def test_the_page_works_offline_in_light_and_dark_and_keeps_markup_as_text(marked_up):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("out.html").resolve().as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.locator("img, script").count() == 0
        assert marked_up in page.locator(".matrix").inner_text()
        assert page.get_by_role("img", name="Where the output is wrong").is_visible()
        assert page.get_by_role("img", name="Allowance used").is_visible()

        assert page.locator(".laws:visible").count() == 0
        page.locator(".matrix .failed a").first.click()
        page.locator(".laws:visible .failed a").first.click()
        assert MARKUP in page.locator(".cause:target dl").inner_text()

        inks = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            inks.add(page.locator("svg text").first.evaluate("e => getComputedStyle(e).fill"))
        assert len(inks) == 2
