import os

import pytest

from ticl.errors import TiclError
from ticl.images.find import find_images
from ticl.scenes.data import read_videos
from ticl.user_study.merge import merge


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_give_each_visible_image_once(tmp_path, caplog):
    touch(tmp_path, "b.JPG", "a.png", "sub/c.heic", "._b.JPG", ".cache/d.png", "notes/e.txt")
    found = find_images([tmp_path / "*.JPG", tmp_path, tmp_path / "missing.jpg"])
    assert [path.name for path in found] == ["b.JPG", "a.png", "c.heic", "missing.jpg"]
    assert not caplog.text
    with pytest.raises(TiclError, match="holds no images"):
        find_images([tmp_path / "notes"])


@pytest.mark.parametrize(
    "name", ["@eaDir", "@Recycle", "#recycle", "#snapshot", "$Recycle.Bin", "__MACOSX", "My Previews.lrdata"]
)
def test_system_folders_are_passed_over_unless_named(tmp_path, name):
    touch(tmp_path, "@home/a.jpg", f"trip/{name}/a.jpg/thumb.jpg")
    assert find_images([tmp_path]) == [tmp_path / "@home/a.jpg"]
    assert [path.name for path in find_images([tmp_path / "trip" / name])] == ["thumb.jpg"]


def test_links_are_followed_once_and_never_upwards(tmp_path):
    touch(tmp_path, "photos/real/a.jpg", "elsewhere/b.jpg", "private/c.jpg")
    photos = tmp_path / "photos"
    for name, target in {"alias": "real", "far": "../elsewhere", "far2": "../elsewhere", "up": ".."}.items():
        (photos / name).symlink_to(target)
    (photos / "real/loop").symlink_to(photos)
    os.mkfifo(photos / "pipe.jpg")
    assert find_images([photos]) == [photos / "far/b.jpg", photos / "real/a.jpg"]


def test_what_cannot_be_read_is_named(tmp_path, monkeypatch, caplog):
    touch(tmp_path, "a.jpg", "b.DNG", "c.jxl", "locked/d.jpg")
    (tmp_path / "unmounted").symlink_to("absent")
    (tmp_path / "circle").symlink_to("circle")

    def scandir(path, real=os.scandir):  # permissions do not stop root, who runs CI
        if path == tmp_path / "locked":
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert find_images([tmp_path]) == [tmp_path / "a.jpg"]
    for words in (
        "b.DNG: a camera raw",
        "c.jxl: in a format",
        "locked: a folder",
        "unmounted: a broken link",
    ):
        assert words in caplog.text


def test_videos_are_found_by_the_same_rules(tmp_path):
    touch(tmp_path, "set/city/a.mp4", "set/city/@eaDir/a.mp4/FILM.mp4", "set/#recycle/b.mp4", "far/c.MOV")
    (tmp_path / "set/city/more").symlink_to(tmp_path / "far")
    assert {file.name: scene for file, scene in read_videos(tmp_path / "set").items()} == {
        "a.mp4": "city",
        "c.MOV": "city",
    }


def test_votes_in_a_bin_or_a_hidden_folder_do_not_count(tmp_path):
    for rater, name in enumerate(["a.csv", "#recycle/b.csv", ".ipynb_checkpoints/c.csv"]):
        touch(tmp_path, name)
        (tmp_path / name).write_text(f"rater,stimulus,score\n{rater},x,3")
    assert [vote.rater for vote in merge([tmp_path]).votes] == ["0"]
