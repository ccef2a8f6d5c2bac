"""What the command does to a video file, around a stand-in editor."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest

import ticl
from tests.images.clips import (
    COLOURS,
    bars,
    colours_of_bars,
    read_frames,
    read_pixels,
    read_sound,
    write_clip,
)

pytestmark = pytest.mark.usefixtures("editor")

NIGHT_GAIN = 0.2
HELSINKI = {"location": "+60.1712+024.9413/", "creation_time": "2022-06-21T09:00:00Z"}


def edit(source, output=None, target="noon", **options):
    """The stand-in changes nothing at noon."""
    (outcome,) = ticl.edit_files(source, target, output, **options)
    assert outcome.status == "edited", outcome.error
    return outcome


def test_a_video_is_edited_beside_its_source_and_a_rerun_skips_it(cli, editor):
    write_clip("clip.mp4")
    done = cli("edit", "-t", "22:00", "clip.mp4")
    assert (done.code, done.err) == (0, "")
    assert "saved clip_2200.mp4" in done.out and "frames 4" in done.out
    frames = read_pixels("clip_2200.mp4")
    assert len(frames) == 4
    assert np.abs(colours_of_bars(frames[-1]) - NIGHT_GAIN * COLOURS).max() <= 4
    again = cli("edit", "-t", "22:00", "*.mp4", "--json")
    assert [json.loads(line)["status"] for line in again.out.splitlines()] == ["skipped"]


def test_nothing_is_overwritten(cli, tmp_path):
    before = write_clip(tmp_path / "clip.mp4").read_bytes()
    (tmp_path / "taken.mp4").write_text("mine")
    assert "is an input" in cli("edit", "-t", "22:00", "clip.mp4", "-o", "clip.mp4", "--force").err
    assert "already exists" in cli("edit", "-t", "22:00", "clip.mp4", "-o", "taken.mp4").err
    assert (tmp_path / "clip.mp4").read_bytes() == before and (tmp_path / "taken.mp4").read_text() == "mine"
    assert cli("edit", "-t", "22:00", "clip.mp4", "-o", "taken.mp4", "--force").code == 0
    assert "other settings" in cli("edit", "-t", "22:00", "clip.mp4", "-o", "taken.mp4", "--seed", "1").err


@pytest.mark.parametrize("ticks", [[0, 1001, 2002, 3003, 4004], [0, 500, 3000, 3300, 9000]])
def test_frames_keep_their_times(ticks):
    write_clip("clip.mp4", [bars()] * 5, ticks=ticks, encoder={"bf": "0"})
    edit("clip.mp4", "out.mp4")
    assert [frame.time for frame in read_frames("out.mp4")] == [
        frame.time for frame in read_frames("clip.mp4")
    ]
    with av.open("clip.mp4") as before, av.open("out.mp4") as after:
        assert after.duration == before.duration
        assert after.streams.video[0].average_rate == before.streams.video[0].average_rate


@pytest.mark.parametrize(
    ("rotation", "mirror", "shown"),
    [
        (90, False, np.rot90),
        (-90, False, lambda a: np.rot90(a, -1)),
        (180, False, lambda a: np.rot90(a, 2)),
        (0, True, np.fliplr),
    ],
)
def test_the_editor_sees_frames_upright_and_the_file_keeps_its_rotation(editor, rotation, mirror, shown):
    write_clip("clip.mov", rotation=rotation, mirror=mirror)
    edit("clip.mov", "out.mov")
    assert np.abs(editor.frames[0].photo.pixels.astype(int) - shown(bars())).mean() < 5
    matrices = [bytes(read_frames(name)[0].side_data["DISPLAYMATRIX"]) for name in ("clip.mov", "out.mov")]
    assert matrices[0] == matrices[1]
    assert np.abs(colours_of_bars(read_pixels("out.mov")[0]) - COLOURS).max() <= 4


@pytest.mark.parametrize(("name", "sound"), [("a.mp4", "aac"), ("a.mov", "pcm_s16le"), ("a.mkv", "libopus")])
def test_sound_is_copied(name, sound):
    write_clip(name, sound=sound)
    (codec, start, samples), copy = read_sound(name), read_sound(edit(name).output)
    assert copy[:2] == (codec, start)
    np.testing.assert_array_equal(copy[2], samples)


def test_sound_that_the_container_cannot_hold_becomes_aac():
    write_clip("old.wmv", codec="wmv2", sound="wmav2", encoder={"b": "500k"})
    output = edit("old.wmv").output
    codec, _, samples = read_sound(output)
    assert (output.name, codec) == ("old_noon.mp4", "aac")
    assert np.abs(np.fft.rfft(samples, 48_000)).argmax() == pytest.approx(440, abs=2)
    assert len(samples) == pytest.approx(24_000, abs=3000)


def test_a_sound_track_of_an_unknown_codec_is_left_out(tmp_path):
    path = write_clip(tmp_path / "phone.mov", sound="pcm_s16le")
    path.write_bytes(path.read_bytes().replace(b"sowt", b"what"))
    outcome = edit(path)
    assert "left out" in str(outcome) and len(read_frames(outcome.output)) == 4


def test_a_transport_stream_starts_at_zero_with_its_sound_in_step():
    write_clip("tv.ts", sound="mp2", options={"output_ts_offset": "100"})
    output = edit("tv.ts").output
    lead = [read_frames(name)[0].time - read_sound(name)[1] for name in ("tv.ts", output)]
    assert read_frames(output)[0].time < 0.1
    assert lead[1] == pytest.approx(lead[0], abs=0.002)


@pytest.mark.parametrize(
    "coding",
    [
        {"matrix": "ITU601"},
        {"matrix": "ITU709"},
        {"matrix": "ITU709", "full_range": True},
        {"matrix": "ITU601", "tagged": {"colorspace": 2}},
        {"matrix": "ITU709", "tagged": {"colorspace": 2}, "pictures": [bars(720, 1278)]},
        {"matrix": "ITU709", "pix_fmt": "yuv422p10le"},
        {"matrix": "ITU709", "pix_fmt": "yuv420p10le"},
        {"matrix": "BT2020", "pix_fmt": "yuv420p10le", "full_range": True},
        {"pix_fmt": "yuv444p", "pictures": [bars(63, 93)]},
    ],
    ids=lambda coding: "-".join(str(value) for name, value in coding.items() if name != "pictures"),
)
def test_colours_and_size_survive(editor, coding):
    write_clip("clip.mp4", **coding)
    edit("clip.mp4", "out.mp4")
    seen, (before, *_), (after, *_) = editor.frames[0].photo, read_frames("clip.mp4"), read_frames("out.mp4")
    assert np.abs(colours_of_bars(seen.eight_bit().pixels) - COLOURS).max() <= 2
    assert np.abs(colours_of_bars(read_pixels("out.mp4")[0]) - COLOURS).max() <= 4
    assert (after.colorspace, after.color_range, after.width, after.height) == (
        1,
        1,
        before.width,
        before.height,
    )


def test_ten_bits_stay_ten_bits():
    ramp = np.linspace(20_000, 24_000, 256).astype(np.uint16)[None, :, None].repeat(64, 0).repeat(3, 2)
    write_clip("clip.mp4", [ramp], pix_fmt="yuv420p10le", encoder={"qp": "0"})
    (frame,) = read_frames(edit("clip.mp4").output)
    assert len(np.unique(frame.to_ndarray(format="gray10le")[32])) > 30  # 8 bits have 14 levels here


@pytest.mark.parametrize(("curve", "signal"), [(18, 0.38), (16, 0.38)], ids=["HLG", "PQ"])
def test_hdr_is_mapped_to_standard_range(curve, signal):
    """BT.2408 puts an 18% grey card at this signal, and at 26 cd/m² where white is 203."""
    card = np.full((64, 96, 3), round(65535 * signal), np.uint16)
    hdr = {"color_trc": curve, "color_primaries": 9}
    write_clip("hdr.mov", [card], pix_fmt="yuv420p10le", matrix="BT2020", tagged=hdr)
    outcome = edit("hdr.mov")
    (frame,) = read_frames(outcome.output)
    assert "HDR" in str(outcome)
    assert (frame.color_trc, frame.color_primaries) == (1, 1)
    assert read_pixels(outcome.output)[0].mean() == pytest.approx(100, abs=1.5)


def test_wide_pixels_stay_wide():
    write_clip("dv.mp4", tagged={"sample_aspect_ratio": Fraction(4, 3)})
    with av.open(edit("dv.mp4").output) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def test_interlaced_video_loses_its_combs_but_no_frames():
    pictures = [np.zeros((64, 96, 3), np.uint8) for _ in range(5)]
    for index, pixels in enumerate(pictures):
        pixels[0::2, : 16 * index + 8] = pixels[1::2, : 16 * index + 16] = 255
    write_clip("camcorder.mp4", pictures, encoder={"crf": "5", "x264-params": "tff=1"})
    output = edit("camcorder.mp4").output
    assert [one.time for one in read_frames(output)] == [one.time for one in read_frames("camcorder.mp4")]
    assert np.abs(np.diff(read_pixels(output)[2].astype(int), axis=0)).mean() < 2


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mov", "clip.mkv"])
def test_the_position_sets_the_sun_and_is_dropped(tmp_path, name):
    write_clip(name, tags=HELSINKI | {"title": "at 60.1712, 24.9413", "copyright": "Studio"})
    outcome = edit(name, target="22:00")
    assert outcome.light.elevation > 0 and "60.2, 24.9" in outcome.assumption
    with av.open(outcome.output) as container:
        tags = {key.lower(): text for key, text in container.metadata.items()}
    assert "60.17" not in str(tags)
    assert tags["copyright"] == "Studio" and tags["creation_time"].startswith("2022-06-21")
    with av.open(edit(name, f"kept-{name}", keep_gps=True).output) as container:
        assert "+60.171" in str(container.metadata)


def test_size_strength_protect_and_label_apply_to_every_frame():
    write_clip("clip.mp4", [np.full((400, 600, 3), 200, np.uint8)] * 2)
    left = np.zeros((40, 60), np.uint8)
    left[:, :30] = 255
    edit("clip.mp4", "out.mp4", "night", size=301, strength=0.5, protect=left, label="Edited")
    for pixels in read_pixels("out.mp4"):
        assert pixels.shape == (200, 300, 3)
        assert (pixels[:100, :100].mean(), pixels[:100, 200:].mean()) == pytest.approx((200, 120), abs=2)
        assert pixels[150:, :100].min() < 100


def test_photos_and_videos_share_a_run(cli, photo, tmp_path):
    photo("a.png")
    write_clip("a.mp4")
    assert cli("edit", "-t", "night", "a.mp4", "a.png", "-o", "out", "--format", "jpg", "--compare").code == 0
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["a_night.jpg", "a_night.mp4", "a_night_compare.jpg"]


def truncated(path):
    noise = list(np.random.default_rng(0).integers(0, 255, (12, 64, 96, 3), np.uint8))
    whole = write_clip(path, noise, options={"movflags": "faststart"} if path.suffix == ".mp4" else {})
    path.write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])


def playlist(path):
    write_clip(path.with_name("other.ts"))
    path.write_text("ffconcat version 1.0\nfile other.ts\n")


def sound_only(path):
    with av.open(path, "w") as container:
        track, silence = container.add_stream("aac", 48_000), av.AudioFrame("fltp", "stereo", 1024)
        silence.sample_rate = 48_000
        for plane in silence.planes:
            plane.update(bytes(plane.buffer_size))
        container.mux([*track.encode(silence), *track.encode()])


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("bad.mp4", lambda path: None, "No such file"),
        ("bad.mp4", lambda path: path.touch(), "is empty"),
        ("bad.mp4", lambda path: path.write_text("not a video"), "cannot be read as a video"),
        ("bad.mp4", truncated, "truncated"),
        ("bad.mkv", truncated, "truncated"),
        ("bad.mp4", playlist, "cannot be read as a video"),
        ("bad.mp4", sound_only, "no video track"),
    ],
)
def test_a_bad_video_gets_one_line_before_any_model_loads(cli, editor, tmp_path, name, make, words):
    make(tmp_path / name)
    done = cli("edit", "-t", "night", name)
    assert done.code == 1 and done.err.count("\n") == 1
    assert name in done.err and words in done.err
    assert not editor.loads and not list(tmp_path.glob("*night*"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "out.jpg"], "cannot write a video to out.jpg"),
        (["--compare"], "--compare has no effect on a video"),
        (["--quality", "50"], "--quality has no effect on a video"),
        (["--method", "diffusion"], "a video is for --method relight"),
    ],
)
def test_options_that_cannot_serve_a_video_are_refused(cli, arguments, words):
    write_clip("clip.mp4")
    done = cli("edit", "-t", "night", "clip.mp4", *arguments)
    assert done.code == 1 and words in done.err
