"""`ticl scenes`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from ticl.cli.app import err, new_app, out
from ticl.cli.options import AsJson, Device, Force, HeadFile, ModelOutput, check_new_model, counting

app = new_app("Classify the scenes of videos.", "scenes")

Labelled = Annotated[
    Path, typer.Argument(exists=True, help="One folder of videos per scene, or a CSV of file and scene.")
]
Videos = Annotated[list[Path], typer.Argument(exists=True, help="Videos or folders.")]
ProbeFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `ticl scenes train`.")]
Frames = Annotated[int, typer.Option(min=1, max=64, help="Evenly spaced frames per video.")]


@app.command()
def train(
    videos: Labelled,
    output: ModelOutput,
    features: Annotated[
        Literal["both", "ticl", "clip"], typer.Option(case_sensitive=False, help="The frames' embeddings.")
    ] = "both",
    videomae: Annotated[
        str | None, typer.Option(metavar="NAME|FOLDER", help="Add VideoMAE's, e.g. MCG-NJU/videomae-base.")
    ] = None,
    frames: Frames = 16,
    epochs: Annotated[int, typer.Option(min=1)] = 20,
    lr: Annotated[float, typer.Option(help="The paper has 5e-5.")] = 1e-3,
    head: HeadFile = None,
    force: Force = False,
    device: Device = None,
) -> None:
    """Fit a linear probe."""
    check_new_model(output, force, head, videos)
    from ticl.scenes.data import read_videos

    labelled = read_videos(videos)
    from ticl.estimation.head_file import load_head
    from ticl.scenes.probe import train

    with counting("embedding") as on_progress:
        probe = train(
            labelled,
            load_head(head),
            features=features,
            videomae=videomae,
            frames=frames,
            epochs=epochs,
            learning_rate=lr,
            device=device,
            on_progress=on_progress,
        )
    probe.save(output, force=force)
    out.print(f"{output}: {len(probe.scenes)} scenes from {len(labelled)} videos")


@app.command()
def predict(probe: ProbeFile, videos: Videos, as_json: AsJson = False, device: Device = None) -> None:
    """Name each video's scene."""
    from ticl.scenes.probe import load_probe, predict
    from ticl.scenes.video import find_videos

    files = find_videos(videos)
    with counting("embedding") as on_progress:
        answers = predict(load_probe(probe), files, device, on_progress)
    for file, (scene, probability) in zip(files, answers, strict=True):
        record = {"file": str(file), "scene": scene, "probability": probability}
        out.print(json.dumps(record) if as_json else f"{file}: {scene} ({probability:.0%})")


@app.command()
def evaluate(probe: ProbeFile, videos: Labelled, as_json: AsJson = False, device: Device = None) -> None:
    """Accuracy on videos that the probe has not seen."""
    from ticl.scenes.data import read_videos

    labelled = read_videos(videos)
    from ticl.scenes.probe import evaluate, load_probe

    with counting("embedding") as on_progress:
        scores = evaluate(load_probe(probe), labelled, device, on_progress)
    if scores["left_out"]:
        err.print(f"note: left out {scores['left_out']} videos that the probe was trained on")
    lines = [f"accuracy {scores['accuracy']:.1%} on {scores['videos']} videos"]
    lines += [f"  {scene}: {accuracy:.1%}" for scene, accuracy in scores["accuracy_by_scene"].items()]
    out.print(json.dumps(scores) if as_json else "\n".join(lines))


@app.command()
def variance(
    videos: Videos, frames: Frames = 16, head: HeadFile = None, as_json: AsJson = False, device: Device = None
) -> None:
    """How much TICL and CLIP embeddings move within a video."""
    from ticl.estimation.head_file import load_head
    from ticl.scenes.features import within_video_variance
    from ticl.scenes.video import find_videos

    with counting("embedding") as on_progress:
        results = within_video_variance(find_videos(videos), load_head(head), frames, device, on_progress)
    for name, result in results.items():
        share = "" if result["share"] is None else f", {result['share']:.1%} of that over all frames"
        line = f"{name}: within-video variance {result['variance']:.4g}{share}"
        out.print(json.dumps({"features": name, **result}) if as_json else line)
