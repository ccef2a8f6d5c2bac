"""The exported form in real browsers."""

import io
import itertools
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from ticl.user_study.collect import collect
from ticl.user_study.export import StudyOptions, export

SCORES = {"ticl": 5, "=1+1": 3, "<b>x": 1}
SENT = "document.getElementById('outcome').innerText === 'Your answers have been sent.'"
PICTURES_FIT = """[...document.querySelectorAll('#pair img')].map(e => e.getBoundingClientRect()).every(box =>
    box.left >= 0 && box.right <= innerWidth && box.bottom <= document.getElementById('scale').offsetTop)"""
# The test moves the page's clock, so a busy machine cannot stretch the gap between two presses.
STOP_THE_CLOCK = "window.clock = Math.ceil(performance.now()); performance.now = () => window.clock; 0"


def start(tab, address, button="#start"):
    tab.open(address)
    tab.run(STOP_THE_CLOCK)
    tab.click(button)


def on_show(tab, look=2000):
    """The trial's id, after looking at it for that many milliseconds."""
    tab.wait("window.eval('shownAt !== null')")  # Firefox hides a page's `let` from other scripts
    tab.run(f"window.clock += {look}")
    return Path(tab.run("document.querySelector('#pair figure:last-child img').src")).stem


def answer(tab, key, trials, by_keyboard=True, look=2000):
    for _ in range(trials):
        blind = on_show(tab, look)
        score = SCORES[key.stimuli[blind].method] if blind in key.stimuli else key.checks.get(blind, 2)
        if by_keyboard:
            tab.press(str(score))
        else:
            tab.click(f"#scale button[value='{score}']")


def stored_votes(tab):
    (session,) = tab.run("Object.values(localStorage)")
    return list(json.loads(session)["votes"].values())


def assert_all_arrived(found, tab):
    assert {(one["method"], one["mos"], one["n"]) for one in found["screened"]["methods"]} == {
        (method, score, 1) for method, score in SCORES.items()
    }
    (rater,) = found["raters"]
    assert rater["complete"] and rater["code"] == tab.text("#code")


def test_a_served_form_survives_a_reload_and_a_lost_connection(tab, server, study):
    folder, key = study
    address = server.url + "?PROLIFIC_PID=%3D1%2B1é"
    tab.open(address)
    assert tab.text("#welcome h1") == "</script><b>x"
    start(tab, address)
    answer(tab, key, 3)
    waiting = on_show(tab)
    start(tab, address, "#sessions button")
    assert on_show(tab) == waiting
    tab.run("window.online = fetch; window.fetch = () => Promise.reject(new TypeError()); 0")
    answer(tab, key, 5)
    assert "could not be sent yet" in tab.text("#outcome")
    tab.run("window.fetch = window.online; 0")
    tab.wait(SENT)
    found = collect([folder])
    assert_all_arrived(found, tab)
    assert found["raters"][0]["rater"] == "=1+1é"


@pytest.mark.parametrize("link", ["", "?rater=ann"])
def test_a_second_person_in_the_same_browser_is_a_second_rater(tab, server, study, link):
    folder, key = study
    start(tab, server.url + link)
    answer(tab, key, 3)
    tab.open(server.url + link)
    assert "Continue: 3 of 8" in tab.text("#sessions") and "start afresh" in tab.text("#start")
    start(tab, server.url + link)
    answer(tab, key, 8)
    tab.wait(SENT)
    assert sorted(rater["complete"] for rater in collect([folder])["raters"]) == [False, True]
    start(tab, server.url + link, "#sessions button:last-child")  # the first person returns
    assert tab.text("#count") == "3 of 7"


def test_a_double_press_is_one_vote(tab, study):
    start(tab, (study[0] / "index.html").as_uri())
    presses = [lambda: tab.press("4"), lambda: tab.click("#scale [value='4']")]
    for count, (gap, press) in enumerate(itertools.product((200, 400), presses), 1):
        on_show(tab)
        press()
        for _ in range(2):  # a third press is as far from the second
            on_show(tab, gap)
            press()
        assert len(stored_votes(tab)) == count
    on_show(tab)
    tab.run("window.clock += 5000; document.getElementById('retry').click()")  # as if it had loaded slowly
    on_show(tab, 100)
    tab.press("4")
    assert len(stored_votes(tab)) == 4


def test_a_correction_far_back_keeps_the_other_votes_and_all_viewing_times(tab, server, study):
    folder, key = study
    start(tab, server.url)
    answer(tab, key, 1)
    mistaken = on_show(tab, 0)
    on_show(tab)
    tab.press("4")
    answer(tab, key, 5)
    waiting = on_show(tab, 0)
    assert not tab.shows("#forward")
    tab.press("ArrowRight")
    assert on_show(tab, 0) == waiting
    for _ in range(7):
        tab.press("ArrowLeft")
    tab.click("#forward")
    assert on_show(tab, 0) == mistaken and tab.text("#scale [aria-pressed='true'] b") == "4"
    answer(tab, key, 1, look=600)
    on_show(tab, 0)
    tab.click("#catch-up")
    assert on_show(tab, 0) == waiting
    answer(tab, key, 1)
    tab.wait(SENT)
    assert sorted(vote["milliseconds"] for vote in stored_votes(tab)) == [2000] * 7 + [2600]
    found = collect([folder])
    assert_all_arrived(found, tab)
    assert (found["corrections"], found["duplicates"], found["rejected"]) == (1, 0, [])


def test_answers_that_were_not_sent_bring_a_warning_and_stay_within_reach(tab, study):
    folder, key = study
    start(tab, (folder / "index.html").as_uri())
    answer(tab, key, 8, by_keyboard=False)
    code = tab.text("#code")
    tab.run("HTMLAnchorElement.prototype.click = () => {}; 0")  # the download fails without a sign
    tab.click("#download")
    tab.click("#next-rater")
    assert f"answers-{code}.json" in tab.text("#warning")
    tab.click("#leave")
    tab.click("#start")
    answer(tab, key, 1)
    start(tab, (folder / "index.html").as_uri(), "#sessions button:last-child")
    assert tab.text("#code") == code and tab.shows("#download")


def test_a_tap_enlarges_a_picture(tab, study):
    start(tab, (study[0] / "index.html").as_uri())
    blind = on_show(tab)
    small = tab.run("document.querySelector('#pair img').width")
    tab.click("#pair figure:last-child img")
    assert tab.run("document.getElementById('enlarged').width") >= 2 * small
    assert blind in tab.run("document.getElementById('enlarged').src")
    tab.press("4")
    tab.click("#switch button")
    assert tab.run("document.getElementById('enlarged').src === document.querySelector('#pair img').src")
    tab.click("#close")
    assert not tab.shows("#zoom") and on_show(tab) == blind and not stored_votes(tab)


def test_a_slow_phone_says_that_pictures_are_loading(chromium_tab, server):
    held = []
    chromium_tab.page.route("**/*.jpg", lambda route: held.append(route))
    start(chromium_tab, server.url)
    assert "Loading" in chromium_tab.text("#stage")
    chromium_tab.page.unroute_all()  # lets the held requests go on
    on_show(chromium_tab)
    assert not chromium_tab.shows("#loading")


def test_a_form_from_a_file_on_a_phone(chromium_tab, study, tmp_path):
    (folder, key), tab = study, chromium_tab
    start(tab, (folder / "index.html").as_uri())
    answer(tab, key, 2)
    on_show(tab)
    tab.click("#back")
    assert key.stimuli[on_show(tab)].group == "lhq/" + tab.text("#question b")
    for part in tab.page.locator("#trial :is(img, button):visible").all():
        expect(part).to_be_in_viewport(ratio=1)
    answer(tab, key, 7, by_keyboard=False)
    with tab.page.expect_download() as download:
        tab.click("#download")
    assert_all_arrived(collect([folder, shutil.copy(download.value.path(), tmp_path / "a.json")]), tab)


@pytest.mark.parametrize("task", ["choice"])
def test_choosing_the_brighter_edit_ranks_the_methods_by_their_greys(tab, server, study):
    folder, key = study
    start(tab, server.url)
    for number in range(8):
        blind = on_show(tab)
        files = tab.run("[...document.querySelectorAll('#pair img')].map(e => e.getAttribute('src'))")
        _, a, b = (Image.open(folder / file).getpixel((0, 0)) for file in files)
        assert tab.run(PICTURES_FIT)
        score = key.checks.get(blind, 1 if a > b else 2)
        tab.press("3")  # no such answer
        if number % 2:
            tab.press("ab"[score - 1])
        else:
            tab.click(f"#scale [value='{score}']")
    tab.wait(SENT)
    found = collect([folder])
    assert found["rejected"] == [] and found["raters"][0]["complete"]
    rates = {(row["method"], row["win_rate"]) for row in found["all"]["methods"]}
    assert rates == {("ticl", 1), ("=1+1", 0.5), ("<b>x", 0)}


@pytest.mark.parametrize("task", ["rating", "choice"])
def test_the_paper_form_follows_the_survey_sheet_and_numbers_its_pages(tab, results, task, tmp_path):
    export(results, tmp_path / "study", StudyOptions(task=task))
    tab.open((tmp_path / "study/print.html").as_uri() + "?list=2")
    rows = [line.split(",") for line in (tmp_path / "study/survey.csv").read_text().splitlines()]
    texts = "[...document.querySelectorAll('main {}')].map(e => e.innerText)".format
    assert tab.run(texts("small")) == [row[2] for row in rows if row[0] == "2"]
    sources = tab.run("[...document.querySelectorAll('main img')].map(e => e.getAttribute('src'))")
    assert sources == [url for row in rows if row[0] == "2" for url in row[4:-2]]
    assert tab.run(texts("header b")) == [f"List 2 · Page {page} of 8" for page in range(1, 9)]
    assert tab.run("document.querySelector('main').scrollWidth <= document.body.clientWidth")
    for paper in ((21.0, 29.7), (21.59, 27.94)):  # A4 and Letter
        assert len(PdfReader(io.BytesIO(tab.pdf(*paper))).pages) == 8
