"""The manual's examples and links."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_page_runs(glyphs, tmp_path, monkeypatch):
    (tmp_path / "manyway-demo").symlink_to(glyphs)
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / "python.md").read_text("utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.S)), {})
    assert "digit-one" in (tmp_path / "letters.html").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", each).lower() for each in headings]
            assert anchor in [slug.replace(" ", "-") for slug in slugs]
