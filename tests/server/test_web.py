"""The web chat, in headless Chromium."""

import json

import pytest
from playwright.sync_api import expect

import lalia


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context(viewport={"width": 360, "height": 640}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def visit(page, url):
    page.goto(url)
    expect(page.get_by_role("heading", name="Say something in Greek")).to_be_visible()
    page.get_by_label("Replies").select_option("Written")


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".assistant .text").last).to_have_text(text)
    expect(page.get_by_role("button", name="Send")).to_be_visible()


def test_a_corrected_conversation_downloads_as_training_data(page, serve, tmp_path):
    url, requests = serve(), []
    page.on("request", lambda request: requests.append(request.url))
    visit(page, url)
    say(page, "Καλημέρα 🙂")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("Καλώς τον")
    page.keyboard.press("Enter")
    say(page, "<b>Τι</b> νέα;")
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    (dialogue,) = lalia.read(file)
    assert (dialogue.turns, dialogue.lang) == (["Καλημέρα 🙂", "Καλώς τον", "<b>Τι</b> νέα;", "<b>Τι</b> νέα;"], "el")
    assert all(address.startswith(url) for address in requests)


def test_each_bot_has_its_own_conversation(page, serve):
    visit(page, serve())
    say(page, "Γεια")
    page.get_by_label("Bot").select_option("greek")
    expect(page.locator("article")).to_have_count(0)
    page.get_by_label("Bot").select_option("parrot")
    expect(page.locator("article")).to_have_count(2)


def test_right_to_left_text_and_long_words_fit_a_phone(page, serve):
    visit(page, serve())
    say(page, "α" * 120)
    say(page, "مرحبا بالعالم")
    assert page.locator(".text").last.evaluate("text => getComputedStyle(text).direction") == "rtl"
    assert page.evaluate("[...document.querySelectorAll('body *')].every(e => e.getBoundingClientRect().right <= 360)")


def test_escape_stops_a_reply_and_gives_the_message_back(page, serve, parrot):
    visit(page, serve())
    parrot.generator.runtime.open.clear()
    page.get_by_label("Message").fill("Γεια")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_label("Message")).to_have_value("Γεια")
    expect(page.locator("article")).to_have_count(0)


def test_styles_are_sent_and_sources_are_shown(page, serve, parrot):
    parrot.styles, sent = {"formal": None}, []
    chunk = {"choices": [{"delta": {"content": "Ναι"}}], "sources": [{"document": "a.md", "text": "<i>Ανοιχτά</i>"}]}

    def answer(route):
        sent.append(route.request.post_data_json)
        route.fulfill(body=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")

    page.route("**/completions", answer)
    visit(page, serve())
    page.get_by_label("Style").select_option("formal")
    say(page, "Ναι")
    page.get_by_text("1 source").click()
    expect(page.locator("blockquote")).to_have_text("<i>Ανοιχτά</i>a.md")
    assert (sent[0]["style"], sent[0]["mode"]) == ("formal", "generate")


def test_the_key_is_asked_for(page, serve):
    page.goto(serve(api_key="sesame"))
    page.get_by_role("textbox", name="API key").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Bot")).to_have_value("parrot")
