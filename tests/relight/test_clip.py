"""Light over a clip. The networks are replaced by the truth about a drawn street, wherever the camera is."""

import itertools
from fractions import Fraction

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.images.clips import read_pixels, write_clip
from tests.relight.drawn import NOON, SKY, TOWN, WINDOWS, street
from ticl.editing.methods import load_editor
from ticl.editing.output import paint_photo
from ticl.editing.relight import clip
from ticl.editing.relight.perception import Perception
from ticl.editing.relight.settings import RelightSettings
from ticl.generators.relight.motion import Tracker, sample, thumbnail
from ticl.generators.relight.regions import Reading
from ticl.images.photo import Photo
from ticl.images.video import Frame
from ticl.sun import Light

WIDTH, NIGHT, CPU = 576, Light.at(22), torch.device("cpu")


def grain(height, width, seed=0):
    """Something for the motion to be seen by, in about -1..1."""
    noise = cv2.GaussianBlur(
        np.random.default_rng(seed).standard_normal((height, width), np.float32), (0, 0), 3
    )
    return noise / (3 * noise.std())


class Camera:
    """Frames of the street from `left` on, a multiple of its 24-pixel patches in a key frame."""

    def __init__(self, monkeypatch):
        self.picture, self.reading, self.parts = street()
        self.picture[..., 160:, :] *= 1 + 0.15 * torch.from_numpy(grain(320, 720))
        self.picture.clamp_(0, 1)
        self.lefts, self.analysed, self.read = {}, 0, 0
        self.editor = load_editor(RelightSettings(steps=0, device="cpu"))
        monkeypatch.setattr(clip, "perceive", lambda photos, guide: [self._perceive(*photos)])

    def _perceive(self, photo):
        self.analysed += 1
        left, upside_down = self.lefts[photo.pixels.tobytes()]

        def view(values):
            scale = values.shape[-1] / 720
            part = torch.as_tensor(values)[..., round(left * scale) : round((left + WIDTH) * scale)]
            return part.flip(-2) if upside_down else part.contiguous()

        whole = self.reading
        reading = Reading(
            view(whole.shares).numpy(), view(whole.sky).numpy(), view(whole.patches), whole.summary
        )
        return Perception(
            picture=view(self.picture), reading=reading, parts=view(self.parts), setting=TOWN, light=NOON
        )

    def frames(self, lefts, rate, upside_down=()):
        for index, left in enumerate(lefts):
            pixels = (255 * self.picture[0, :, :, left : left + WIDTH]).byte().permute(1, 2, 0).numpy()
            pixels = np.ascontiguousarray(pixels[::-1] if index in upside_down else pixels)
            self.lefts[pixels.tobytes()], self.read = (left, index in upside_down), index + 1
            yield Frame(Photo(pixels), Fraction(index, rate), Fraction(1, rate))

    def film(self, *arguments, **options):
        painters = self.editor.clip(self.frames(*arguments, **options), NIGHT)
        return [paint_photo(paint, frame.photo, CPU).pixels.astype(int) for frame, paint in painters]


@pytest.fixture
def camera(tiny_models, monkeypatch):
    return Camera(monkeypatch)


def lit_windows(pixels, left):
    planes = F.pad(torch.from_numpy(pixels).permute(2, 0, 1) / 255, (left, 0))
    return [float(planes[window].mean()) > 0.15 for window in WINDOWS]  # unlit, they are near black


def test_the_same_windows_stay_lit_as_the_camera_pans(camera):
    lefts = range(0, 97, 12)
    nights = camera.film(lefts, rate=4)
    assert len(nights) == len(lefts) and camera.analysed == 3
    chosen = lit_windows(nights[0], 0)
    assert 2 <= sum(chosen) < len(chosen) and nights[-1][SKY[1:]].mean() < 35
    assert [lit_windows(*pair) for pair in zip(nights, lefts, strict=True)] == [chosen] * len(lefts)
    for before, after in itertools.pairwise(nights):
        assert np.quantile(np.abs(before[:, 12:] - after[:, :-12]).max(axis=2), 0.995) <= 8


def test_a_cut_starts_afresh(camera):
    nights = camera.film([0, 24, 48, 48], rate=25, upside_down=[0, 1])
    np.testing.assert_array_equal(nights[2], camera.film([48], rate=25)[0])


def test_frames_are_given_out_while_the_clip_is_still_being_read(camera):
    endless = camera.editor.clip(camera.frames(itertools.repeat(0), rate=5), NIGHT)
    assert [frame.time for frame, _ in itertools.islice(endless, 3)] == [0, Fraction(1, 5), Fraction(2, 5)]
    assert camera.read == 6


def test_what_moves_in_front_is_followed_apart_from_the_background():
    def frame(index):
        grey = 0.5 + 0.3 * grain(200, 400)[:, 2 * index : 2 * index + 300]
        grey[70:130, 60 + 3 * index : 140 + 3 * index] = 0.5 + 0.4 * grain(60, 80, seed=1)
        return thumbnail(np.dstack([(255 * grey.clip(0, 1)).astype(np.uint8)] * 3))

    tracker = Tracker(frame(0))
    *_, link = (tracker.follow(frame(index)) for index in range(1, 9))
    assert link.shift[100, 125] == pytest.approx((-24, 0), abs=0.5)
    assert link.shift[30, 200] == pytest.approx((16, 0), abs=0.1)
    assert link.sky_drift == pytest.approx((0, -16 / 300), abs=1e-3)
    background, mover, uncovered, newly_in_view = link.trust[[30, 100, 100, 100], [200, 125, 65, 295]]
    assert background > 0.95 and mover > 0.5 > uncovered and newly_in_view == 0
    moved = sample(cv2.resize(frame(0), (600, 400)), link.places((200, 300), (400, 600)))
    assert np.abs(moved - frame(8))[:50, :270].max() < 0.02


@pytest.mark.parametrize("size", [(2, 2), (16, 900), (90, 120)])
def test_the_command_relights_blank_and_odd_clips(cli, tiny_models, tmp_path, size):
    levels = [0, 0, 255, 255, 128]
    write_clip(tmp_path / "clip.mp4", [np.full((*size, 3), level, np.uint8) for level in levels])
    done = cli("edit", "-t", "night", tmp_path / "clip.mp4", "--steps", "1")
    assert (done.code, done.err) == (0, "")
    assert [pixels.shape[:2] for pixels in read_pixels(tmp_path / "clip_night.mp4")] == [size] * len(levels)
