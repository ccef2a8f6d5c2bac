import subprocess
import sys

import pytest

# A program of its own, as spawned workers import the data set's module, and with threads to lose in a fork.
PROGRAM = """
import sys, cv2, torch, ticl

class Nights(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        day = torch.rand(3, 300, 400, generator=torch.Generator().manual_seed(index))
        return ticl.edit(day, "22:00", steps=1, device="cpu")

if __name__ == "__main__":
    torch.set_num_threads(2)
    cv2.setNumThreads(2)
    expected = Nights()[0]
    (batch,) = torch.utils.data.DataLoader(Nights(), num_workers=1, multiprocessing_context=sys.argv[1])
    torch.testing.assert_close(batch[0], expected, atol=0.01, rtol=0)
"""


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_an_edit_in_a_worker_equals_the_one_that_its_parent_made_before(tiny_models, tmp_path, start):
    (tmp_path / "nights.py").write_text(PROGRAM)
    subprocess.run([sys.executable, tmp_path / "nights.py", start], check=True, timeout=300)
