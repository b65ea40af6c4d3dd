"""The whole flow, in headless Chromium."""

import pytest
from playwright.sync_api import expect

import lalia

FITS = "[...document.querySelectorAll('body *')].every(e => e.getBoundingClientRect().right <= innerWidth)"


@pytest.mark.parametrize(("width", "form"), [(340, "scales"), (1280, "scales"), (340, "pairs"), (1280, "pairs")])
def test_a_survey_is_taken_by_keyboard_with_a_break(browser, create, link, tmp_path, width, form):
    url, requests = link(survey := create(first="مرحبا" * 20, form=form, pages=2, checks=0, scale=10)), []
    with browser.new_context(viewport={"width": width, "height": 700}) as context:
        context.on("request", lambda request: requests.append(request.url))
        (page := context.new_page()).goto(url)
        page.get_by_label("Your age").select_option("35–44")
        page.get_by_role("button", name="I agree").click()
        for number in (1, 2):
            expect(page.get_by_role("heading", name=f"Page {number} of 2")).to_be_visible()
            assert page.evaluate(FITS)
            assert page.get_by_role("group", name="Fluency").count() == (3 if form == "scales" else 1)
            for _ in range(page.locator("fieldset").count()):
                page.keyboard.press("Tab")
                page.keyboard.press("ArrowRight")
            page.keyboard.press("Enter")
            expect(page.get_by_role("heading", name=f"Page {number} of 2")).to_be_hidden()
            page.close()
            (page := context.new_page()).goto(url)
        page.get_by_role("button", name="Start for another person").click()
        expect(page.get_by_role("button", name="I agree")).to_be_visible()
        assert all(address.startswith(url) for address in requests)

        findings = lalia.survey.report(survey, out=tmp_path / "report")
        assert {own.score for own in findings.collected.ratings} == {2 if form == "scales" else 0.5}
        page.goto((tmp_path / "report/report.html").as_uri())
        expect(page.get_by_text("35–44 (1)")).to_be_visible()
        assert page.locator("img").evaluate("image => image.naturalWidth") > 100
