import io
import re
import shlex
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence
from playwright.sync_api import expect

import ticl


@contextmanager
def files_limited_to(size):
    """Real failed writes, as on a full disk, without needing one."""
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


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


def test_the_page_works_in_chromium(editor, photo, chromium):
    photo(name := "<img src=x onerror=alert(1)>.png")
    ticl.sweep(name, "12:00-01:00", "day.html", frames=8)
    with chromium.new_context() as context:
        page = context.new_page()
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
        expect(page.locator("output")).not_to_have_text("01:00")
    assert problems == []


@pytest.mark.parametrize("output", ["day.html", "day.gif"])
def test_nothing_in_a_sweep_tells_two_places_in_one_town_apart(editor, located, output):
    pixels, written = located("a.png", 60.1712, 24.9411), []
    for place in ((60.1712, 24.9411), (60.2301, 24.8702), (60.3, 24.9)):
        located("tags.jpg", *place)
        Image.fromarray(pixels).save("a.png", exif=Image.open("tags.jpg").info["exif"])
        ticl.sweep("a.png", "05:00-23:00", output, frames=12, force=True)
        written.append(Path(output).read_bytes())
    assert written[0] == written[1] != written[2]


@pytest.mark.parametrize("output", ["day.html", "day.gif", "day.mp4", "day/"])
def test_a_full_disk_is_one_line(cli, editor, photo, output):
    photo("a.png", (200, 300, 3))
    ticl.edit("a.png", "noon")  # loading writes files of its own
    with files_limited_to(4000):
        done = cli("edit", "--sweep", "5-23", "a.png", "-o", output, "--frames", 4)
    assert done.code == 1 and re.fullmatch(r"error: could not write day\S*: File too large\n", done.err)
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["a.png"]


SHOWN_GREY = """(canvas => {
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  return pixels.reduce((sum, level, index) => sum + (index % 4 < 3) * level, 0) / (pixels.length * 0.75);
})(document.querySelector("canvas"))"""
CLOCK = "document.querySelector('#clock')"


def stop_at(tab, minute):
    tab.wait(SHOWN_GREY)
    tab.value(f"{CLOCK}.value = {minute}, {CLOCK}.dispatchEvent(new Event('input'))")


@pytest.mark.parametrize(
    ("span", "options"),
    [
        ("sunset-sunrise", {}),
        ("18:00-02:00", {"strength": 0.8, "place": (40.4168, -3.7038), "lights": False}),
    ],
)
def test_the_pages_command_gives_the_moment_shown_at_full_size(
    cli, editor, located, tab, monkeypatch, span, options
):
    located(name := "12 Oak Street/-it's $HOME.jpg", 60.17, 24.94)
    ticl.sweep(name, span, "day.html", size=32, **options)
    assert not re.search(
        "Oak Street|40.41|60.1", re.sub(r"base64,[^\"]*|const minutes.*", "", Path("day.html").read_text())
    )
    tab.open(Path("day.html").absolute().as_uri())
    monkeypatch.chdir(Path(name).parent)
    for minute in (20 * 60, 21 * 60 + 40, 25 * 60):
        stop_at(tab, minute)
        program, *arguments = shlex.split(tab.text("code"))
        assert (program, cli("edit", *arguments, "-o", f"{minute}.png").code) == ("ticl-edit", 0)
        picture = np.asarray(Image.open(f"{minute}.png"))
        assert picture.shape == (48, 64, 3) and picture.mean() == pytest.approx(tab.value(SHOWN_GREY), abs=2)
    tab.click("#copy")
    assert (tab.text("#copy"), tab.value("getSelection().toString()")) == ("Copied", tab.text("code"))


def test_thumb_clock_and_picture_agree_after_back(editor, photo, tab):
    photo("a.png")
    ticl.sweep("a.png", "12:00-23:00", "day.html", frames=8)
    Path("other.html").write_text("<p>elsewhere")
    tab.open(Path("day.html").absolute().as_uri())
    tab.wait(SHOWN_GREY)
    tab.click("#clock")
    tab.press("End")
    tab.click("#view")
    assert tab.text("output") == "23:00"
    tab.open(Path("other.html").absolute().as_uri())
    tab.back()
    grey = tab.wait(SHOWN_GREY)
    shown = tab.value(f"{CLOCK}.valueAsNumber"), tab.text("output"), round(grey / 40)
    assert shown in [(12 * 60, "12:00", 5), (23 * 60, "23:00", 1)]  # reloaded, or kept whole
    wipe = tab.value("document.querySelector('#view').style.getPropertyValue('--wipe')")
    assert wipe == tab.value("document.querySelector('#wipe').value") + "%"
