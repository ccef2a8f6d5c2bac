import numpy as np
import torch

import ticl
from tests.images.drawn import phone_photo


class Nights(torch.utils.data.Dataset):
    def __init__(self, path):
        self.path = path

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return np.array(ticl.edit(self.path, "22:00", steps=0, device="cpu"))


def test_an_edit_in_a_forked_worker_equals_the_one_made_before_the_fork(tiny_models, tmp_path):
    nights = Nights(phone_photo(tmp_path / "day.jpg", place=(10.0, 40.0)))
    expected = nights[0]
    (batch,) = torch.utils.data.DataLoader(nights, num_workers=1, multiprocessing_context="fork", timeout=120)
    assert np.abs(batch[0].numpy().astype(int) - expected).max() <= 1
