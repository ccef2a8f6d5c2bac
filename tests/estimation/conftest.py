import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def timed(tmp_path_factory):
    """Pictures whose colour goes round a circle with the clock; train.csv and test.csv share no camera."""
    folder = tmp_path_factory.mktemp("timed")
    random = np.random.default_rng(0)
    for name, cameras in (("train", "abcd"), ("test", "e")):
        lines = ["file,local_time,date,latitude,longitude,group"]
        for camera in cameras:
            for hour in range(24):
                angle = (hour + 0.5) * np.pi / 12
                colour = 128 + 100 * np.array([np.cos(angle), np.sin(angle), 0])
                pixels = (colour + random.normal(0, 4, (24, 32, 3))).astype(np.uint8)
                Image.fromarray(pixels).save(folder / f"{camera}{hour}.png")
                lines.append(f"{camera}{hour}.png,{hour}:30,2020-{hour // 2 + 1}-15,45,9,{camera}")
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return folder
