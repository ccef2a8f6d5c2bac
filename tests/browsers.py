"""The few things that the tests do to a page, in Chromium and in Firefox."""

import base64
import shutil
import socket
import time

import pytest


class Tab:
    def wait(self, condition):
        """Until a JavaScript expression is true, and returns it."""
        deadline = time.monotonic() + 60
        while not (value := self.value(condition)):
            assert time.monotonic() < deadline, condition
            time.sleep(0.03)
        return value

    def text(self, selector):
        return self.wait(f"{_visible(selector)}?.innerText")

    def shows(self, selector):
        return self.value(f"Boolean({_visible(selector)})")

    def click(self, selector):
        """A real pointer event, at once, whether or not the element is locked."""
        box = self.wait(
            f"(e => e && (e.scrollIntoView({{block: 'nearest'}}), e.getBoundingClientRect().toJSON()))"
            f"({_visible(selector)})"
        )
        self.click_at(int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2))


def _visible(selector):
    return f"[...document.querySelectorAll({selector!r})].find(e => e.checkVisibility())"


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page = page
        self.open, self.run = page.goto, page.evaluate
        self.back, self.value = page.go_back, page.evaluate
        self.click_at, self.press = page.mouse.click, page.keyboard.press

    def pdf(self, width, height):
        return self.page.pdf(width=f"{width}cm", height=f"{height}cm")


class FirefoxTab(Tab):
    """Through Marionette, as Playwright drives only its own patched Firefox."""

    def __init__(self, marionette):
        self.marionette, self.open = marionette, marionette.navigate
        self.back = marionette.go_back

    def run(self, expression):
        return self.marionette.execute_script("return window.eval(arguments[0])", [expression], sandbox=None)

    def value(self, expression):
        """Unlike `run`, this takes no statements, and works on pages that forbid eval."""
        return self.marionette.execute_script(f"return ({expression})", sandbox=None)

    def click_at(self, x, y):
        mouse = self.marionette.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(x, y).click().perform()

    def pdf(self, width, height):
        options = {"page": {"width": width, "height": height}}
        return base64.b64decode(self.marionette._send_message("WebDriver:Print", options, key="value"))

    def press(self, key):
        key = {"ArrowLeft": "\ue012", "ArrowRight": "\ue014", "End": "\ue010"}.get(key, key)
        self.marionette.actions.sequence("key", "keyboard").key_down(key).key_up(key).perform()


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    from marionette_driver.marionette import Marionette

    folder = tmp_path_factory.mktemp("firefox")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    marionette = Marionette(bin=program, port=port, headless=True, gecko_log=str(folder / "log"))
    marionette.start_session()
    yield marionette
    marionette.quit(in_app=True)
    marionette.instance.profile.cleanup()


@pytest.fixture
def chromium_tab(chromium):
    with chromium.new_context(viewport={"width": 360, "height": 640}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield ChromiumTab(page)
    assert not errors


@pytest.fixture
def firefox_tab(firefox):
    yield (tab := FirefoxTab(firefox))
    tab.value("localStorage.clear()")
    tab.open("about:blank")


@pytest.fixture(params=["chromium_tab", "firefox_tab"])
def tab(request):
    return request.getfixturevalue(request.param)
