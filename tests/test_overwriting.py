"""Every subcommand either writes nothing or leaves a user's file alone without --force."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

from tests.images.clips import write_clip
from ticl.cli.app import new_app
from ticl.cli.main import _MODULES

# Each writes below out/. The commands that an input is made with are in `inputs`.
WRITERS = {
    "edit": [
        "-t 22:00 photos/0.png -o out/ --steps 0 --compare --progress-strip",
        "-t 22:00 photos/0.png -o out/ --steps 0 --save-look out/look.toml --save-masks out/masks",
        "-t 22:00 clip.mp4 -o out/ --steps 0",
        "-t 22:00 photos/0.png -o out/ --method stylegan --generator generator.safetensors --recipe paper "
        "--steps 0 --perceptual dinov2 --inversion-steps 0 --save-latent out/latent.safetensors",
        *(
            f"--sweep 12-22 photos/0.png --frames 2 --steps 0 -o out/day{end}"
            for end in (".gif", ".mp4", ".html", "/")
        ),
    ],
    "index": ["photos -o out/index"],
    "search": ["index --time 12:00 --sheet out/sheet.jpg"],
    "dataset check": ["photos.csv -o out"],
    "train": ["photos.csv -o out/head.safetensors --epochs 1"],
    "evaluate": ["photos.csv --neighbours known.csv --plots out"],
    "scenes train": ["videos -o out/probe.safetensors --epochs 1 --frames 1"],
    "cliptime synthesize": ["out --runs 2 --frames 1"],
    "cliptime train": ["fungi/train.csv -o out/model.safetensors --epochs 1"],
    "cliptime evaluate": ["cliptime.safetensors fungi/test.csv --plots out"],
    "timespot labels": ["photos.csv -o out/labels.json"],
    "timespot pairs": ["labels.json -o out"],
    "timespot answer": ["photos/0.png -o out/answers.json"],
    "fid": ["photos --features dinov2 --save-stats out/stats.npz"],
    "job run": ["job.toml -o out"],
    "study export": ["results -o out/study --practice 0 --checks 0"],
    "study collect": ["votes.csv -o out"],
    "models convert": ["generator.safetensors out/converted.safetensors"],
}
# These train for a long time, so only their refusal is run.
TRAINERS = [
    f"rebuild {name}" for name in ("head", "parts", "glazing", "regions", "relighter", "guide", "setting")
]
# It saves from its page, with the same checks: see tests/app/test_shoot.py.
INTERACTIVE = ["app"]
# These print, or write only to ticl's cache or a temporary folder. `study serve` only adds votes.
OTHERS = [
    *("estimate", "recall", "dataset list", "judge", "bench", "doctor", "study serve"),
    *("scenes predict", "scenes evaluate", "scenes variance", "cliptime predict"),
    *("timespot score", "timespot prompt", "models list", "models fetch", "models where"),
]
JOB = """
folder = "photos"
targets = "night"
scores = { features = "dinov2", perceptual = "dinov2" }
methods = [{ name = "tint", method = "tint" }]
"""


def subcommands(command, words=()):
    if not hasattr(command, "commands"):
        yield " ".join(words), {name for parameter in command.params for name in parameter.opts}
    for name, child in getattr(command, "commands", {}).items():
        yield from subcommands(child, (*words, name))


def test_every_subcommand_is_listed():
    app = new_app()
    for module in set(_MODULES.values()):
        app.add_typer(importlib.import_module(f"ticl.cli.{module}").app)
    options = dict(subcommands(typer.main.get_command(app)))
    assert sorted(options) == sorted([*WRITERS, *TRAINERS, *INTERACTIVE, *OTHERS])
    assert not [
        name for name in OTHERS if options[name] & {"-o", "--output", "--force", "--plots", "--sheet"}
    ]


@pytest.fixture
def inputs(cli, tiny_models, random_resnet, tmp_path, monkeypatch):
    """`inputs(words)` makes the files that a command line names, in the current folder."""
    monkeypatch.chdir(tmp_path)
    random, rows = np.random.default_rng(0), ["file,local_time,date,latitude,longitude,group"]
    Path("photos").mkdir()
    for index in range(4):
        Image.fromarray(random.integers(0, 255, (32, 48, 3), np.uint8)).save(f"photos/{index}.png")
        rows.append(f"photos/{index}.png,{7 + 3 * index}:00,2024-06-21,45,9,camera{index // 2}")
    Path("photos.csv").write_text("\n".join(rows))
    Path("job.toml").write_text(JOB)
    votes = (
        f"{rater},{method}-x,{method},x,{score}" for rater in "ab" for method, score in (("p", 2), ("q", 4))
    )
    Path("votes.csv").write_text("\n".join(["rater,stimulus,method,scene,score", *votes]))

    def generator():
        from ticl.generators.stylegan.loading import save_stylegan
        from ticl.generators.stylegan.network import Architecture, StyleGan

        save_stylegan(StyleGan(Architecture((4, 4, 4), (8, 8))), Path("generator.safetensors"))

    def known():
        Image.new("RGB", (32, 32)).save("known.png")
        Path("known.csv").write_text("file,local_time\nknown.png,22:00")

    def videos():
        from tests.neighbours.test_scenes import COLOURS, film

        for scene, colour in COLOURS.items():
            film(Path("videos", scene, "0.mp4"), [colour] * 2)

    def fungi(*more):
        for line in ("synthesize fungi --runs 2 --frames 3", *more):
            cli("cliptime", *line.split())

    makers = {
        "generator.safetensors": generator,
        "videos": videos,
        "clip.mp4": lambda: write_clip(Path("clip.mp4")),
        "known.csv": known,
        "index": lambda: cli("index", "photos", "-o", "index"),
        "fungi/train.csv": fungi,
        "fungi/test.csv": lambda: fungi("train fungi/train.csv -o cliptime.safetensors --epochs 1"),
        "labels.json": lambda: cli("timespot", "labels", "photos.csv", "-o", "labels.json"),
        "results": lambda: cli("job", "run", "job.toml", "-o", "results"),
    }
    return lambda words: [makers[word]() for word in words if word in makers]


def is_kept(cli, words, path):
    shutil.rmtree("out", ignore_errors=True)
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    done = cli(*words)
    return done.code == 1 and "error: " in done.err and path.read_bytes() == b"mine", done.err


@pytest.mark.parametrize(("name", "arguments"), [(name, line) for name in WRITERS for line in WRITERS[name]])
def test_no_file_that_a_command_writes_replaces_a_users(cli, inputs, name, arguments):
    inputs(arguments.split())
    words = f"{name} {arguments}".split()
    done = cli(*words)
    # A job's work/ holds its own notes, under names made of hashes.
    written = [path for path in Path("out").rglob("*") if path.is_file() and "work" not in path.parts]
    assert done.code == 0 and written, done.err
    for path in written:
        kept, said = is_kept(cli, words, path)
        assert kept, f"{path}: {said}"


@pytest.mark.parametrize("name", TRAINERS)
def test_training_stops_at_once_if_its_output_exists(cli, inputs, name):
    path = Path("out/network.safetensors")
    kept, said = is_kept(cli, [*name.split(), "photos", "-o", path], path)
    assert kept and "exists" in said
