"""Videos with their scenes."""

from pathlib import Path

from ticl.errors import TiclError
from ticl.images.find import NOT_THE_USERS
from ticl.images.formats import READ_VIDEO
from ticl.scenes.video import find_videos
from ticl.tables import read_table


def read_videos(path: Path) -> dict[Path, str]:
    """Each video's scene, from a folder with one subfolder per scene or a table of `file` and `scene`."""
    if path.is_dir():
        entries = [entry for entry in sorted(path.iterdir()) if not NOT_THE_USERS.fullmatch(entry.name)]
        if loose := [entry for entry in entries if entry.suffix.lower() in READ_VIDEO]:
            raise TiclError(f"{loose[0]} has no scene; put each video in a folder named after its scene")
        folders = [entry for entry in entries if entry.is_dir()]
        if not folders:
            raise TiclError(f"{path} needs one folder of videos per scene")
        return {file: folder.name.lower() for folder in folders for file in find_videos([folder])}
    videos: dict[Path, str] = {}
    for row in read_table(path, {"file": ["filename", "video", "path"], "scene": ["label", "class"]}):
        file, scene = row.path("file"), row["scene"].lower()
        if not file.is_file():
            raise row.error(f"{file} does not exist")
        if not scene:
            raise row.error("the scene is empty")
        if videos.setdefault(file, scene) != scene:
            raise row.error(f"{file} is already listed as {videos[file]!r}")
    return videos
