"""The few things that the tests do to a page, in Chromium and in Firefox."""

import base64
import time


class Tab:
    def wait(self, condition):
        """Until a JavaScript expression is true, and returns it."""
        deadline = time.monotonic() + 60
        while not (value := self.run(condition)):
            assert time.monotonic() < deadline, condition
            time.sleep(0.03)
        return value

    def text(self, selector):
        return self.wait(f"{_visible(selector)}?.innerText")

    def shows(self, selector):
        return self.run(f"Boolean({_visible(selector)})")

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
        self.click_at, self.press = page.mouse.click, page.keyboard.press

    def pdf(self, width, height):
        return self.page.pdf(width=f"{width}cm", height=f"{height}cm")


class FirefoxTab(Tab):
    """Through Marionette, as Playwright drives only its own patched Firefox."""

    def __init__(self, marionette):
        self.marionette, self.open = marionette, marionette.navigate

    def run(self, expression):
        return self.marionette.execute_script("return window.eval(arguments[0])", [expression], sandbox=None)

    def click_at(self, x, y):
        mouse = self.marionette.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(x, y).click().perform()

    def pdf(self, width, height):
        options = {"page": {"width": width, "height": height}}
        return base64.b64decode(self.marionette._send_message("WebDriver:Print", options, key="value"))

    def press(self, key):
        key = {"ArrowLeft": "\ue012", "ArrowRight": "\ue014", "End": "\ue010"}.get(key, key)
        self.marionette.actions.sequence("key", "keyboard").key_down(key).key_up(key).perform()
