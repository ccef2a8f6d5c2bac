"""How quickly `ticl app` answers, with the published weights: `python benchmarks/app.py [PHOTO] [--browser]`.

Without a photo it uses the demo's. `--browser` also times the clock in Chromium, up to the picture's load.
"""

import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

import ticl
from ticl.app.page import jpeg
from ticl.app.server import Server, listen
from ticl.editing.corrections import brushed, with_window_added
from ticl.editing.relight.editor import STEPS
from ticl.workflow.shoot import Choices, Shoot

TWILIGHT = Choices.of("twilight", {})
MOVE_SLIDER = """async (hours) => {
    const slider = document.querySelector("#clock input[type=range]"), began = performance.now();
    slider.value = hours;
    slider.dispatchEvent(new Event("input", {bubbles: true}));
    const picture = document.querySelector(".picture");
    await new Promise((shown) => picture.addEventListener("load", shown, {once: true}));
    return (performance.now() - began) / 1000;
}"""


@contextmanager
def timing(times: list[tuple[float, float]]) -> Iterator[None]:
    began = time.perf_counter(), time.process_time()
    yield
    times.append((time.perf_counter() - began[0], time.process_time() - began[1]))


def row(name: str, *columns: list[tuple[float, float]]) -> None:
    medians = (map(statistics.median, zip(*column, strict=True)) for column in columns)
    print(f"| {name} |", *("{:.2f} ({:.2f}) |".format(*pair) for pair in medians), flush=True)


def opened(photo: Path, megapixels: float, folder: Path) -> Shoot:
    with Image.open(photo) as image:
        scale = (megapixels * 1e6 / image.width / image.height) ** 0.5
        image.convert("RGB").resize([round(side * scale) for side in image.size]).save(
            path := folder / f"{megapixels}.jpg", quality=92
        )
    shoot = Shoot(folder / "out", copies=folder / "copies")
    shoot.add([path])
    return shoot


def show(shoot: Shoot, choices: Choices, draft: bool) -> None:
    jpeg(shoot.picture(shoot.shots[0], choices, draft=draft))


def time_controls(shoot: Shoot) -> None:
    def corrected(kind, change):
        shoot.correct(shoot.shots[0], TWILIGHT, kind, change)
        return TWILIGHT

    moves = {
        "Clock": lambda turn: Choices.of(f"{19 + turn}:40", {"look": "twilight"}),
        "Exposure": lambda turn: Choices.of("twilight", {"exposure": turn / 5}),
        "Clock, each photo tuned": lambda turn: Choices.of(
            f"{19 + turn}:40", {"look": "twilight", "steps": STEPS}
        ),
        "A window": lambda turn: corrected(
            "windows", lambda mask: with_window_added(mask, (turn / 9, 0.6), (turn / 9 + 0.03, 0.7))
        ),
        "The sky brush": lambda turn: corrected(
            "sky", lambda mask: brushed(mask, [(turn / 9, 0.2)], 0.05, 0)
        ),
    }
    print("| Control, 12 MP | Draft | Finished |\n|---|---|---|")
    for name, move in moves.items():
        drafts, finishes = [], []
        for turn in range(5):
            with timing(drafts):
                show(shoot, choices := move(turn), True)
            with timing(finishes):
                show(shoot, choices, False)
        row(name, drafts, finishes)


def time_browser(shoot: Shoot) -> None:
    from playwright.sync_api import sync_playwright

    with listen(0) as socket, sync_playwright() as driver:
        server = Server(shoot, TWILIGHT)
        (thread := threading.Thread(target=server.run, args=[[socket]], daemon=True)).start()
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto("http://{}:{}/".format(*socket.getsockname()))
        seconds = []
        for turn in range(9):
            page.wait_for_selector(".stage:not(.busy) .original[src]", timeout=120_000)
            seconds.append(page.evaluate(MOVE_SLIDER, 20 + turn / 4))
        page.close()
        server.should_exit = True
        thread.join()
    print(f"\nClock to draft in Chromium: {statistics.median(seconds):.2f} s (quickest {min(seconds):.2f})")


def main() -> None:
    photo = next((Path(word) for word in sys.argv[1:] if word != "--browser"), None) or ticl.demo_photo()
    with tempfile.TemporaryDirectory() as name:
        shoot = opened(photo, 12, folder := Path(name))
        show(shoot, TWILIGHT, False)
        print("Seconds, with CPU seconds in brackets.\n")
        time_controls(shoot)
        print("\n| Photo | Opening, to the draft | Finishing | Saving |\n|---|---|---|---|")
        for megapixels in (0.3, 12, 24, 100):
            shoot = opened(photo, megapixels, folder)
            steps = []
            for draft in (True, False):
                with timing(steps):
                    show(shoot, TWILIGHT, draft)
            with timing(steps):
                assert shoot.save(shoot.shots[0], TWILIGHT).status == "edited"
            row(f"{megapixels} MP", *([step] for step in steps))
        if "--browser" in sys.argv:
            time_browser(opened(photo, 12, folder))


if __name__ == "__main__":
    main()
