"""The app in Chromium, and its server."""

import base64
import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.relight.drawn import SIZE, SKY, WINDOWS
from ticl.app.server import Server, listen
from ticl.workflow.shoot import Choices, Shoot

SCREENS = {"laptop": (1366, 768), "phone": (360, 740)}
PATIENCE = 120_000  # milliseconds
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.querySelector(".well").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture
def address(photos, tmp_path, monkeypatch):
    """Of an app without photos. Its process may connect to nothing else."""
    with listen(0) as listening, mock.patch.dict(os.environ, GRADIO_ANALYTICS_ENABLED="True"):
        own, others = listening.getsockname(), []

        def only_own(call, place_of):
            def checked(*arguments, **options):
                if tuple(place_of(arguments)) != own:
                    others.append(arguments)
                    raise OSError("not the app's own address")
                return call(*arguments, **options)

            return checked

        monkeypatch.setattr(socket, "getaddrinfo", only_own(socket.getaddrinfo, lambda given: given[:2]))
        monkeypatch.setattr(socket.socket, "connect", only_own(socket.socket.connect, lambda given: given[1]))
        server = Server(Shoot(Path("out"), copies=tmp_path / "copies"), Choices.of("twilight", {}))
        (thread := threading.Thread(target=server.run, args=[[listening]])).start()
        yield "http://{}:{}/".format(*own)
        server.should_exit = True
        thread.join()
    assert own[0] == "127.0.0.1" and not others


class Visit:
    def __init__(self, page):
        self.page = page

    def after(self, action, command="ticl-edit"):
        """The finished preview that follows the action, once the command has that pattern."""
        turn = self.page.get_attribute(".stage", "data-turn")
        action()
        self.command_has(command)
        self.page.wait_for_selector(f".stage:not(.busy, .failed):not([data-turn='{turn}'])")
        encoded = self.page.get_attribute(".picture", "src").partition(",")[2]
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))), float)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def drop(self, name, contents):
        self.page.evaluate(DROP, [name, list(contents)])

    def drag(self, *points):
        """Through points given in the drawn street's pixels."""
        box = self.page.locator(".frame").bounding_box()
        for index, (x, y) in enumerate(points):
            self.page.mouse.move(
                box["x"] + box["width"] * x / SIZE[1], box["y"] + box["height"] * y / SIZE[0]
            )
            if index == 0:
                self.page.mouse.down()
        self.page.mouse.up()

    def command_has(self, text):
        expect(self.page.locator("#command textarea")).to_have_value(re.compile(text), timeout=PATIENCE)
        return self.page.input_value("#command textarea")


@pytest.mark.parametrize("screen", SCREENS)
def test_a_shoot_is_dropped_lit_corrected_and_saved(chromium, address, photos, by_command, screen):
    width, height = SCREENS[screen]
    with chromium.new_context(viewport={"width": width, "height": height}) as context:
        page, requested, faults = context.new_page(), [], []
        page.set_default_timeout(PATIENCE)
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.goto(address)
        page.wait_for_selector(".stage.empty[data-turn]")
        visit = Visit(page)

        visit.drop("<i>notes.jpg", b"no picture")
        page.get_by_text("notes.jpg is not an image").wait_for()
        visit.after(lambda: visit.drop("b.png", Path(photos[1]).read_bytes()))
        twilight = visit.after(
            lambda: visit.drop("it's a house.png", Path(photos[0]).read_bytes()), "house.png' -t twilight$"
        )

        page.get_by_text("notes.jpg is not an image").wait_for(state="hidden")  # it covers a phone's picture
        visit.drag((5, 240), (360, 240))
        assert 45 < float(page.input_value(".wipe")) < 55 and page.is_visible(".original")

        visit.press("Windows")
        switched = visit.after(lambda: visit.drag((222, 182)), "--masks")
        first, second = (window[1:] for window in WINDOWS[:2])
        assert switched[first].mean() < twilight[first].mean() / 2
        assert switched[second].mean() > 0.9 * twilight[second].mean()
        visit.press("Not sky")
        brushed = visit.after(lambda: visit.drag((60, 50), (200, 50)))
        assert (
            np.abs(brushed - switched)[45:55, 70:190].mean()
            > 10
            > np.abs(brushed - switched)[:90, 300:].mean()
        )

        page.locator("#clock input[type=range]").fill("22")
        page.locator("#look").get_by_text("moonlit").click()
        visit.command_has("-t 22:00 --look moonlit --masks")
        (exposure := page.get_by_label("number input for Exposure")).fill("7")
        expect(page.locator(".caption")).to_contain_text("from -3 to 3", timeout=PATIENCE)
        night = visit.after(lambda: exposure.fill("-0.5"), "--exposure -0.5")
        command = visit.command_has("-t 22:00 --exposure -0.5 --look moonlit --masks")
        assert night[SKY[1:]].mean() < twilight[SKY[1:]].mean() / 2

        visit.press("Save all")
        page.get_by_text("Saved 2 of 2").wait_for()
        page.get_by_text("Save first").wait_for(state="hidden")
        saved = Path("out/it's a house_2200.png")
        assert np.abs(np.asarray(Image.open(saved)) - night).mean() < 2 and Path("out/b_2200.png").is_file()
        shutil.copy(photos[0], ".")
        assert saved.read_bytes() == by_command(command)

        # With the lowest controls in view, the picture still is, and nothing sticks out sideways.
        box = page.locator(".frame").bounding_box()
        assert box["y"] >= 0 and box["y"] + box["height"] <= height and box["width"] > 0.6 * width
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        visit.after(
            page.locator(".strip button").first.click,
            "^ticl-edit b.png -t 22:00 --exposure -0.5 --look moonlit$",
        )

    assert not faults
    assert not [url for url in requested if not url.startswith((address, "data:", "blob:"))]


def test_the_server_gives_only_its_page_and_only_to_its_page(address, photos):
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
        assert client.get("/", headers={"Host": "other.invalid"}).status_code == 403
        upload = {"url": "/gradio_api/upload", "files": {"files": ("a.png", Path(photos[0]).read_bytes())}}
        assert client.post(**upload, headers={"Origin": "http://other.invalid"}).status_code == 403
        (copy,) = client.post(**upload).json()
        for name in (copy, Path(photos[0]).absolute(), address):
            assert client.get(f"/gradio_api/file={name}").status_code == 404
        assert client.get("/thumbnails/0").status_code == 404


def test_the_command_serves_until_interrupted_and_leaves_nothing(photos, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", "from ticl.cli.main import main; main()", "app", "shoot", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, **pipes) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            thumbnail = httpx.get(f"{url}thumbnails/1", trust_env=False, timeout=60)
            assert list(scratch.glob("ticl-app-*"))
            # As an open page does.
            with httpx.stream("GET", f"{url}gradio_api/heartbeat/page", trust_env=False, timeout=60) as beat:
                process.send_signal(signal.SIGINT)
                assert process.communicate(timeout=120) == ("", "") and beat.status_code == 200
        finally:
            process.kill()
    assert process.returncode == 0
    assert Image.open(io.BytesIO(thumbnail.content)).size == (160, 107)
    assert not list(scratch.glob("ticl-app-*")) and not Path("edited").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.jpg", "missing.jpg: No such file"),
        ("--look nope", "neither a file nor"),
        ("-t teatime", "teatime"),
        ("shoot --masks shoot", "holds no mask"),
        ("-o shoot/garden/b.png", "not a folder"),
        ("--port {taken}", "choose another --port"),
    ],
)
def test_mistakes_get_one_line(cli, photos, arguments, message):
    with listen(0) as taken:
        done = cli("app", "--no-browser", *arguments.format(taken=taken.getsockname()[1]).split())
    (line,) = done.err.splitlines()
    assert done.code == 1 and message in line
