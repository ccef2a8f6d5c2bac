import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

import ticl


def test_a_folder_of_frames_crosses_midnight_and_is_not_overwritten(cli, editor, photo):
    pixels = photo("a.png")
    command = ("edit", "--sweep", "18:00-06:00", "a.png", "-o", "day", "--frames", 3, "--format", "png")
    assert cli(*command, "--strength", 0.5).code == 0
    assert sorted(path.name for path in Path("day").iterdir()) == [
        "0000_1800.png",
        "0001_0000.png",
        "0002_0600.png",
    ]
    assert np.abs(Image.open("day/0001_0000.png") - pixels * 0.6).max() < 1.1
    assert "--force" in cli(*command).err
    assert cli(*command, "--force").code == 0


def test_a_video_keeps_its_colours_and_darkens(editor):
    av = pytest.importorskip("av")
    Image.new("RGB", (65, 49), (220, 60, 30)).save("a.png")
    ticl.sweep("a.png", "noon-night", "day.mp4", frames=100, fps=50)
    with av.open("day.mp4") as video:
        seconds = video.duration / av.time_base
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert (len(frames), frames[0].shape, seconds) == (100, (50, 66, 3), 2)
    assert frames[0].mean(axis=(0, 1)) == pytest.approx((220, 60, 30), abs=4)
    assert frames[-1].mean(axis=(0, 1)) == pytest.approx((44, 12, 6), abs=4)
    assert np.abs(np.diff([frame[..., 0].mean() for frame in frames])).max() < 10  # unfaded, it is 17


def test_a_gif_lingers_in_twilight(editor, photo):
    photo("a.png")
    sweep = ticl.sweep("a.png", "12:00-23:00", "day.gif", frames=22, size=32)
    assert sum("18:00" <= time <= "20:00" for time in sweep.times) >= 8  # even steps would give 4
    frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open("day.gif"))]
    assert frames[0].shape == (24, 32, 3)
    assert (frames[0].mean(), frames[-1].mean()) == pytest.approx((200, 40), abs=3)


def test_the_page_works_in_chromium(editor, photo):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    photo(name := "<img src=x onerror=alert(1)>.png")
    ticl.sweep(name, "12:00-01:00", "day.html", frames=8)
    with playwright.sync_playwright() as tools:
        page = tools.chromium.launch(executable_path=chromium).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith("http") and problems.append(request.url))
        page.goto(Path("day.html").absolute().as_uri())
        view = page.locator("#view")

        def brightness():
            """At a tenth and at six tenths of the width."""
            shot = np.asarray(Image.open(io.BytesIO(view.screenshot())).convert("L"))
            return [shot[100:200, int(shot.shape[1] * share) :][:, :50].mean() for share in (0.1, 0.6)]

        assert name in page.inner_text("p")
        assert brightness() == pytest.approx([200, 200], abs=12)
        page.locator("#clock").press("End")
        assert page.inner_text("output") == "01:00"
        assert brightness() == pytest.approx([200, 40], abs=12)
        view.click(position={"x": view.bounding_box()["width"] * 0.9, "y": 50})
        assert brightness() == pytest.approx([200, 200], abs=12)
        page.click("#play")
        playwright.expect(page.locator("output")).not_to_have_text("01:00")
    assert problems == []
