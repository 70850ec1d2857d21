from pathlib import Path

import pytest

from seqlaws_reports.reference import refreshed

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("name", ["protocol.md", "laws.md", "conventions.md"])
def test_generated_pages_are_current(name):
    page = (DOCS / name).read_text(encoding="utf-8")
    assert "<!-- generated:" in page
    assert refreshed(page) == page, "run `nox -s docs`"
