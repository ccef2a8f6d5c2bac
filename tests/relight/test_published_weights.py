import pytest
from sklearn.datasets import load_sample_image

import ticl
from ticl.clock import circular_gap

pytestmark = pytest.mark.weights


def test_the_demo_photo_turns_to_night():
    day = load_sample_image("china.jpg")
    night = ticl.edit(day, "22:00")
    assert night.shape == day.shape
    assert night[:100, 400:].mean() < 45  # the sky, white by day
    assert circular_gap(ticl.estimate(day).hours, 12) < 4
    assert circular_gap(ticl.estimate(night).hours, 0) < 4
