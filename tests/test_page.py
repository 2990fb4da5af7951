"""The web page and the report, in headless Chromium."""

import os
import shutil
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import toy_media
import uvicorn
from playwright.sync_api import expect, sync_playwright
from toy import TINY, reversal

import seqloom
from seqloom.serving.app import create_app

FIXTURES = Path(__file__).parent / "fixtures/format-1"
MARKUP = "<img src=x onerror=alert(1)><b>"
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE, chromium_sandbox=not root)


@contextmanager
def opened(browser, model, **options):
    """The page of a server. It must raise no error or dialog, and load nothing from elsewhere."""
    server, faults = uvicorn.Server(uvicorn.Config(create_app(model, **options), log_level="error", ws="none")), []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        page, home = browser.new_page(), f"http://127.0.0.1:{listener.getsockname()[1]}/"
        try:
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: faults.append(dialog))
            page.on("request", lambda r: r.url.startswith((home, "data:", "blob:")) or faults.append(r.url))
            page.goto(home)
            yield page
        finally:
            page.close()
            server.should_exit = True
            thread.join()
    assert faults == []


def ask(page, text):
    page.locator("textarea").fill(text)
    page.locator("textarea").press("Enter")


def test_typing(browser, model):
    with opened(browser, model) as page:
        ask(page, "abcd")
        expect(page.locator("#output")).to_have_text("D C B A")
        expect(page.locator("#remarks")).to_contain_text("chance of being exactly right")
        page.locator("#output span").nth(3).hover()
        weights = page.locator("#source span").evaluate_all(
            "all => all.map(s => +s.style.getPropertyValue('--weight'))"
        )
        wanted = model.explain("abcd").attention[3]
        assert weights == pytest.approx(wanted / wanted.max(), abs=0.02)
        page.locator("#alternatives button").nth(1).click()
        expect(page.locator("#output")).to_have_text(model.predict(["abcd"], nbest=5)[0].nbest[1].output)
        ask(page, "a" * 2000)
        expect(page.get_by_role("alert")).to_contain_text("longer than")


def test_markup_stays_text_and_a_token_is_asked_for(browser, model):
    with opened(browser, model, token="sesame", lexicon={MARKUP: MARKUP}) as page:
        page.locator("#token").fill("sesame")
        page.get_by_role("button", name="Open").click()
        ask(page, MARKUP)
        expect(page.locator("#output")).to_have_text(MARKUP)
        ask(page, MARKUP + "abc")
        expect(page.locator("#remarks")).to_contain_text("Never seen in training: < i m")
        assert page.locator("img, b").count() == 0


def test_chatting(browser):
    with opened(browser, seqloom.load(FIXTURES / "hred")) as page:
        for count, text in ((2, MARKUP), (4, "a b")):
            ask(page, text)
            expect(page.locator("#turns li")).to_have_count(count)
        expect(page.locator("#turns li").first).to_have_text(MARKUP)
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#turns li")).to_have_count(0)


def test_uploading(browser):
    model, content = seqloom.load(FIXTURES / "show-attend-tell"), toy_media.item("image", "abc").content
    with opened(browser, model) as page:
        page.locator("input[type=file]").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": content})
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("#result")).to_be_visible()
        expect(page.locator("#output")).to_have_text(model.predict([content], nbest=5)[0].output)


@pytest.mark.parametrize(
    ("recipe", "tag", "size"), [("text-to-speech", "audio", "duration"), ("handwriting", "img", "naturalWidth")]
)
def test_hearing_and_seeing(browser, recipe, tag, size):
    with opened(browser, seqloom.load(FIXTURES / recipe)) as page:
        ask(page, "abc")
        expect(page.locator(f"#output {tag}")).to_be_attached()
        assert page.locator(f"#output {tag}").evaluate(
            f"e => new Promise(done => setInterval(() => e.{size} > 0 && done(true), 20, setTimeout(done, 9000)))"
        )


def test_the_report_is_whole_and_its_text_stays_text(browser, tmp_path):
    seqloom.train(reversal(99), tmp_path, dev=[(MARKUP, MARKUP), ("ab", "B A")], steps=50, settings=TINY, quiet=True)
    page, loaded = browser.new_page(), []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    for text in ("dev exact_match", "99 examples", "learning_rate", "Worst dev examples", MARKUP):
        expect(page.locator("body")).to_contain_text(text)
    assert (len(loaded), page.locator("img, b").count(), page.locator("svg").first.locator("circle").count()) == (
        1,
        0,
        2,
    )
