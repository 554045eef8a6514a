"""The report, in a real browser."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from support import SMALL, pictures_and_labels

import manyway
from manyway.heads.state import ScoringState

MARKUP = '</script><img src=x onerror="window.ran=1">{{7*7}}'


@pytest.fixture
def visit(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("request", lambda r: r.is_navigation_request() or faults.append(r.url))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert not faults


def test_audit_page_shows_everything_and_labels_stay_text(visit, glyphs, tmp_path):
    paths, labels = pictures_and_labels(glyphs / "support")
    labels[:6] = [MARKUP] * 6
    model = manyway.Classifier(learners=SMALL).fit([*paths, paths[0]], [*labels, "x"])
    manyway.write_report(model.audit(), tmp_path / "r.html", title=MARKUP)
    page = visit(tmp_path / "r.html")
    expect(page.locator("h1")).to_have_text(MARKUP)
    for section in ("labels", "duplicates", "pairs", "classes"):
        expect(page.locator(f"section:has(#{section})")).to_contain_text(MARKUP)
    expect(page.locator("section:has(#learners)")).to_contain_text(SMALL)
    expect(page.locator("figure img")).to_have_count(2)
    assert page.evaluate("[...document.images].every(each => each.naturalWidth)")
    assert page.evaluate("window.ran") is None
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_evaluation_page_searches_sorts_and_opens(visit, cli, hundred, tmp_path):
    for each in (hundred / "support").iterdir():
        shutil.copytree(each, tmp_path / "support" / each.name[:5] / each.name)
    model = manyway.Classifier(learners=SMALL).fit(tmp_path / "support")
    model.save(tmp_path / "m.mw")
    for _ in range(2):
        cli(
            "evaluate",
            tmp_path / "m.mw",
            hundred / "query",
            "--report",
            tmp_path / "r.html",
        )
    page, accuracy = (
        visit(tmp_path / "r.html"),
        model.evaluate(hundred / "query").accuracy,
    )
    expect(page.locator(".figures")).to_contain_text(f"Accuracy{accuracy:.1%}")
    rows = page.locator("#table tbody tr")
    expect(rows).to_have_count(50)
    expect(rows.first.locator("td").nth(4)).to_have_text("0%")
    page.locator("#more").click()
    expect(rows).to_have_count(100)
    page.get_by_role("searchbox").fill("DIGIT-t")
    page.get_by_role("button", name="Class", exact=True).click()
    expect(rows.locator("td:nth-child(2)")).to_have_text(["digit-three", "digit-two"])
    page.locator("summary", has_text="digit").click()
    expect(page.locator("details[open] .leaf")).to_have_count(10)


def test_fifteen_thousand_classes_make_a_small_page(visit, model, glyphs, tmp_path):
    result, count = model.evaluate(glyphs / "query"), 15_000
    contents, random = result.outcomes.contents, np.random.default_rng(0)
    means = random.normal(size=(count, 16)).astype("f")
    contents = replace(
        contents,
        classes={f"item {at:05}": contents.enrolled[at % 12] for at in range(count)},
        state=ScoringState.plain([replace(contents.state.terms[0], means=means)]),
    )
    outcomes = replace(
        result.outcomes,
        contents=contents,
        pictures=result.outcomes.pictures * (count // 12),
        truth=np.arange(count),
        guess=np.arange(count) ^ (random.random(count) < 0.2),
        confidence=random.random(count),
    )
    manyway.write_report(replace(result, outcomes=outcomes), tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 6e6
    page = visit(tmp_path / "r.html")
    page.get_by_role("searchbox").fill("14999")
    expect(page.locator("#table tbody tr")).to_have_count(1)
    expect(page.locator("#found")).to_have_text("1 of 15,000")
    page.locator("summary").first.click()
    expect(page.locator("details[open] summary").nth(1)).to_be_visible()
    assert page.locator("*").count() < 2000
