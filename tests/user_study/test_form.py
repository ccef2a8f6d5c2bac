"""The exported form in a real browser."""

import shutil
from pathlib import Path

import pytest

from ticl.user_study.collect import collect

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
SCORES = {"ticl": 5, "=1+1": 3, "<b>x": 1}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 360, "height": 640}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def on_show(page):
    expect(page.locator("#scale button").first).to_be_enabled()
    return Path(page.locator("#edit").get_attribute("src")).stem


def answer(page, key, trials, by_keyboard=True):
    for _ in range(trials):
        blind = on_show(page)
        score = SCORES[key.stimuli[blind].method] if blind in key.stimuli else key.checks.get(blind, 2)
        if by_keyboard:
            page.keyboard.press(str(score))
        else:
            page.click(f"#scale button[value='{score}']")


def assert_all_arrived(found, page):
    assert {(one["method"], one["mos"], one["n"]) for one in found["screened"]["methods"]} == {
        (method, score, 1) for method, score in SCORES.items()
    }
    (rater,) = found["raters"]
    assert rater["complete"] and rater["code"] == page.inner_text("#code")


def test_a_served_form_survives_a_reload_and_a_lost_connection(page, server, study):
    folder, key = study
    page.goto(server.url + "?PROLIFIC_PID=%3D1%2B1é")
    assert page.inner_text("#welcome h1") == "</script><b>x"
    page.click("#start")
    answer(page, key, 3)
    waiting = on_show(page)
    page.reload()
    assert on_show(page) == waiting
    page.route("**/votes", lambda route: route.abort())
    answer(page, key, 5)
    expect(page.locator("#outcome")).to_contain_text("could not be sent yet")
    page.unroute("**/votes")
    expect(page.locator("#outcome")).to_have_text("Your answers have been sent.")
    found = collect([folder])
    assert_all_arrived(found, page)
    assert found["raters"][0]["rater"] == "=1+1é"


def test_a_form_from_a_file_on_a_phone(page, study, tmp_path):
    folder, key = study
    page.goto((folder / "index.html").as_uri())
    page.click("#start")
    answer(page, key, 1, by_keyboard=False)
    mistaken = on_show(page)
    for part in ("#original", "#edit", "#scale"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert key.stimuli[mistaken].group == "lhq/" + page.inner_text("#question b")
    page.keyboard.press("4")
    on_show(page)
    page.reload()
    page.click("#back")
    assert on_show(page) == mistaken
    answer(page, key, 7, by_keyboard=False)
    expect(page.locator("#done")).to_be_visible()
    expect(page.locator("#next-rater")).to_be_hidden()  # it would leave the answers out of reach
    with page.expect_download() as download:
        page.click("#download")
    assert_all_arrived(collect([folder, shutil.copy(download.value.path(), tmp_path / "a.json")]), page)
    page.click("#next-rater")
    expect(page.locator("#start")).to_be_visible()


def test_the_paper_form_follows_the_survey_sheet(page, study):
    page.goto((study[0] / "print.html").as_uri() + "?list=2")
    rows = [line.split(",") for line in (study[0] / "survey.csv").read_text().splitlines()]
    assert page.locator("main small").all_inner_texts() == [row[2] for row in rows if row[0] == "2"]
