"""The three losses on the same seeds, under the independent judge. Prints a table and draws a sheet."""

import argparse
from pathlib import Path

import torch
from PIL import Image

from ticl.backbones.dino import load_dino
from ticl.editing.batching import edit_in_batches
from ticl.editing.editor import Request
from ticl.editing.output import to_pixels
from ticl.editing.stylegan.editor import load_editor
from ticl.editing.stylegan.settings import StyleGanSettings
from ticl.evals import judge
from ticl.evals.cameras import find_pairs
from ticl.features.datasets import read_dataset
from ticl.images.read import read_preview
from ticl.images.sheet import contact_sheet
from ticl.losses.perceptual import DinoDistance
from ticl.sun import Light

CPU = torch.device("cpu")
VARIANTS = {"--steps 0": {"steps": 0}} | {f"--loss {n}": {"loss": n} for n in ("clip", "directional", "ticl")}
PERIODS = ("noon", "sunset", "night")


def embed_files(paths):
    return judge.embed((torch.from_numpy(read_preview(path, 512).preview(512)) for path in paths), CPU)


@torch.no_grad()
def compare(generator, cameras, seeds, sheet):
    pairs = find_pairs(read_dataset(cameras).samples, per_camera=2)
    night = judge.night_direction(embed_files(p.day for p in pairs), embed_files(p.night for p in pairs))
    clip, dino = judge.load_clip(judge.VIT_B, CPU), DinoDistance(load_dino(CPU))
    texts = torch.nn.functional.normalize(clip.embed_texts([f"a photo taken at {p}." for p in PERIODS]))
    columns = {}
    print("| Target | Edit | Night shift | Chance of the target's caption | DINOv2 distance to the source |")
    print("|---|---|---|---|---|")
    for hours in (19, 22):
        light = Light.at(hours)
        for name, options in VARIANTS.items():
            editor = load_editor(StyleGanSettings(generator=generator, **options))
            edits = list(edit_in_batches(editor, [Request(seed, light) for seed in seeds]))
            sources = columns.setdefault("source", torch.cat([edit.source.cpu() for edit in edits]))
            results = columns[f"{hours} {name.split()[1]}"] = torch.cat([edit.result.cpu() for edit in edits])
            before, after = judge.embed([sources], CPU), judge.embed([results], CPU)
            chance = (100 * after @ texts.T).softmax(dim=1)[:, PERIODS.index(light.period)]
            scores = judge.shift(before, after, night), chance, dino(results, sources)
            cells = " | ".join(f"{score.mean():.2f} ± {score.std():.2f}" for score in scores)
            print(f"| {hours}:00 | `{name}` | {cells} |", flush=True)
            rows = [[to_pixels(column[i : i + 1]) for column in columns.values()] for i in range(len(seeds))]
            Image.fromarray(contact_sheet(rows, list(columns))).save(sheet)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator")
    parser.add_argument("cameras", type=Path, help="fixed cameras, as for `ticl judge`")
    parser.add_argument("sheet", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 2, 30])
    compare(**vars(parser.parse_args()))
