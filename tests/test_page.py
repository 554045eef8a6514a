"""The server's page, in a real browser."""

import re
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from playwright.sync_api import expect
from serving import picture, picture_id, serving
from support import by_class, digest, enrolled

from manyway.heads.state import Projection, ScoringState, Term
from manyway.store.model_file import ModelFile
from manyway.store.reading import read_model

MARKUP = '<img src=x onerror="window.ran=1">/../#?&'
# Fires a drop or a paste that carries one file.
HAND_OVER = """([kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "given.png"));
  dispatchEvent(kind === "drop"
    ? new DragEvent(kind, {dataTransfer: data})
    : new ClipboardEvent(kind, {clipboardData: data}));
}"""

expect.set_options(timeout=30_000)


@pytest.fixture
def page(browser, server):
    """As narrow as a phone. It fails on a script error or a breach of the policy."""
    size, faults = {"width": 360, "height": 740}, []
    with browser.new_page(base_url=server.url, viewport=size) as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said))
        page.goto("/")
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("window.ran") is None
    assert not faults


def button(within, name):
    return within.get_by_role("button", name=name).first


def upload(page, opener, content):
    with page.expect_file_chooser() as chooser:
        button(page, opener).press("Enter")
    chooser.value.set_files({"name": "a.jpg", "mimeType": "", "buffer": content})


def enter(page, text):
    expect(page.locator("dialog input")).to_be_focused()
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("it => it === document.activeElement"):
            return
    pytest.fail("the keyboard cannot reach it")


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_a_picture_gets_its_classes_and_their_photos(page, server, glyphs, kind):
    (query,) = by_class(glyphs / "query")["digit-two"]
    (answer,) = server.predict(query, evidence=1).json()
    page.get_by_role("link", name="Classes").click()
    with page.expect_request(f"**/pictures/{answer['evidence'][0]['id']}*"):
        page.evaluate(HAND_OVER, [kind, list(query.read_bytes())])
    expect(page.locator(".guess a")).to_have_text([g["label"] for g in answer["top"]])
    expect(page.locator(".verdict h2")).to_have_text("digit-two")
    expect(page.locator(".guess img[src]")).to_have_count(20)
    assert page.locator(".guess img").first.evaluate("it => it.decode()") is None


def test_a_late_list_of_classes_leaves_the_address_alone(page):
    held = []
    page.route("**/api/classes?*", lambda route: held.append(route))
    with page.expect_request("**/api/classes?*"):
        page.get_by_role("link", name="Classes").click()
    # Stay in the moment between a new address and its view.
    page.evaluate("history.replaceState(null, '', '#identify')")
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.get_by_role("heading", name="Classes")).to_be_visible()
    assert page.url.endswith("#identify")


def test_one_click_corrects_an_answer_and_another_undoes_it(page, server, glyphs):
    before, (query,) = enrolled(server.model), by_class(glyphs / "query")["digit-two"]
    upload(page, "Choose pictures", query.read_bytes())
    second = page.locator(".guess").nth(1)
    label = second.locator("a").inner_text()
    button(second, "this").click()
    expect(page.locator(".verdict")).to_contain_text("has learnt")
    assert enrolled(server.model) == before | {label: before[label] | {digest(query)}}
    button(page, "Undo").click()
    expect(page.locator(".verdict")).not_to_contain_text("has learnt")
    assert enrolled(server.model) == before


def test_an_unknown_is_shown_plainly_and_taught_by_keyboard(page, server):
    upload(page, "Choose pictures", picture(1))
    expect(page.locator(".verdict h2")).to_have_text("Unknown")
    tab_to(page, button(page, "Teach a new class"))
    page.keyboard.press("Enter")
    enter(page, MARKUP)
    expect(page.locator(".guess a").first).to_have_text(MARKUP)
    expect(page.locator("#size")).to_have_text("13 classes · 61 photos")
    tab_to(page, page.locator(".verdict a"))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert enrolled(server.model)[MARKUP] == {digest(picture(1))}


def test_the_camera_gives_a_picture_and_a_bad_file_gives_its_cause(page):
    button(page, "Take a photo").click()
    button(page, "Take it").click()
    expect(page.locator(".answer")).to_contain_text(re.compile("camera.jpg.*Unknown"))
    upload(page, "Choose pictures", b"words")
    expect(page.locator(".answer").first).to_contain_text("a.jpg: not a picture")


def test_a_class_is_changed_in_place(page, server, glyphs):
    before, notice = enrolled(server.model), page.locator("#notice")
    first, _, *rest = by_class(glyphs / "support")["digit-one"]
    page.goto("/#class?label=digit-one")
    upload(page, "Add photos", picture(1))
    expect(page.locator(".support")).to_have_count(6)
    button(page, "Move…").click()
    enter(page, "two")
    expect(page.locator(".support")).to_have_count(5)
    button(page.locator(".support"), "Remove").click()
    button(page.locator("dialog"), "Remove").click()
    expect(page.locator(".support")).to_have_count(4)
    for name in ("digit-two", ".."):
        button(page, "Rename").click()
        enter(page, name)
        expect(notice).to_contain_text("already has a class")
    expect(page.locator("h1")).to_have_text("..")
    after = enrolled(server.model)
    assert after[".."] == set(map(digest, [*rest, picture(1)]))
    assert after["digit-two"] == before["digit-two"] | {digest(first)}

    button(page, "Merge").click()
    enter(page, "zero")
    button(page.locator("dialog"), "Merge").click()
    expect(page.locator(".support")).to_have_count(9)
    button(page, "Remove class").click()
    button(page.locator("dialog"), "Remove").click()
    expect(page.locator(".tile")).to_have_count(10)
    assert before.keys() - enrolled(server.model) == {"digit-zero", "digit-one"}


def test_the_audit_is_worked_through(page, server, glyphs):
    before, support = enrolled(server.model), by_class(glyphs / "support")
    wrong = picture_id(support["digit-one"][0])
    server.http.patch(f"/api/pictures/{wrong}", json={"label": "digit-zero"})
    server.add("digit-two", support["digit-three"][0])
    server.http.post("/api/audit")
    page.get_by_role("link", name="Audit").click()
    button(page, "Move it there: digit-one").click()
    expect(button(page, "Check again")).to_be_visible()
    page.get_by_role("link", name="In two classes").click()
    expect(page.locator(".side a")).to_have_text(["digit-three", "digit-two"])
    button(page, "Remove the second").click()
    button(page.locator("dialog"), "Remove").click()
    expect(page.locator("main")).to_contain_text("Nothing is left")
    assert enrolled(server.model) == before
    button(page, "Check again").click()
    expect(page.locator("main")).to_contain_text("Up to date")
    page.get_by_role("link", name="Need photos").click()
    expect(page.locator(".finding")).to_have_count(10)


def test_15000_classes_are_paged_and_searched(page, server, model_file, tmp_path):
    small, rows = read_model(model_file), np.arange(15_000) % 12
    # One narrow term keeps the file small; nothing here is classified.
    term = small.state.terms[0]
    view, centre = replace(term.view, parts=((0, 4),)), np.zeros(4, np.float32)
    term = Term(
        view=view, projection=Projection.centring(centre), means=np.eye(12, 4)[rows]
    )
    # Past what JavaScript's numbers can tell apart.
    classes = {2**60 + at: small.enrolled[row] for at, row in enumerate(rows)}
    state = ScoringState.plain([term])
    large = replace(small, classes=classes, label_type="<i8", state=state)
    ModelFile.create(tmp_path / "large.mw", large)
    server.put_in_place(tmp_path / "large.mw")

    page.get_by_role("link", name="Classes").click()
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("96 of 15,000")
    expect(page.locator(".tile b")).to_have_text(list(map(str, classes))[48:96])
    last = str(2**60 + 14_999)
    page.get_by_label("Search").fill(last[-7:])
    expect(page.locator(".tile b")).to_have_text([last])
    page.locator(".tile").click()
    expect(page.locator("h1")).to_have_text(last)
    page.go_back()
    expect(page.locator(".tile b")).to_have_text([last])


def test_the_page_asks_for_the_token_once(page, model_file):
    with serving(model_file, "--token", "right") as guarded:
        page.goto(f"{guarded.url}/#classes")
        enter(page, "wrong")
        expect(page.locator("dialog")).to_contain_text("not accepted")
        enter(page, "right")
        expect(page.locator(".tile img[src]")).to_have_count(12)
        page.reload()
        expect(page.locator(".tile img[src]")).to_have_count(12)
    page.get_by_role("link", name="Audit").click()
    expect(page.locator("main")).to_contain_text("cannot be reached")


def test_the_reference_lists_every_operation_from_this_host(page, server):
    paths, asked = server.http.get("/openapi.json").json()["paths"], []
    page.on("request", lambda request: asked.append(request.url))
    page.get_by_role("link", name="API reference").click()
    expect(page.locator("summary b")).to_have_count(sum(map(len, paths.values())))
    page.locator("summary").first.click()
    expect(page.locator("details[open]")).to_contain_text("false_reject")
    assert all(url.startswith(server.url) for url in asked)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_another_site_gets_nothing(browser, server, glyphs, tmp_path, host):
    before, support = enrolled(server.model), by_class(glyphs / "support")
    attempts = """async ([url, id, bytes]) => {
      const body = new FormData();
      body.append("files", new File([new Uint8Array(bytes)], "a.jpg"));
      const image = Object.assign(new Image(), {src: `${url}/api/pictures/${id}`});
      const frame = Object.assign(document.createElement("iframe"), {src: url});
      document.body.append(frame);
      await new Promise((done) => (frame.onload = done));
      const outcomes = await Promise.allSettled([
        image.decode(),
        fetch(`${url}/api/classes`),
        fetch(`${url}/api/pictures?label=x`, {method: "POST", body, mode: "no-cors"}),
        fetch(`${url}/api/class?label=digit-one`, {method: "DELETE"}),
      ]);
      return outcomes.map((each) => each.status);
    }"""
    given = [server.url, picture_id(support["digit-one"][0]), list(picture(1))]
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as site,
        browser.new_page() as page,
    ):
        Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://{host}:{site.server_port}/")
        site.shutdown()
        assert page.evaluate(attempts, given) == ["rejected"] * 4
        assert not page.frames[1].url.startswith(server.url)
    assert enrolled(server.model) == before
