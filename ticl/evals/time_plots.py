"""Pictures of one estimator's results: confusion matrix, calibration and t-SNE."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from ticl.clock import class_of
from ticl.evals.time_evaluation import Result
from ticl.evals.time_metrics import confusion, reliability
from ticl.files import atomic_path

_MOST_POINTS = 3000
_MOST_TICKS = 12


def write_plots(result: Result, path: Path, *, force: bool = False) -> None:
    """One figure, with the panels that this estimator and this many photos allow."""
    panels = [_confusion]
    if result.scores.calibration_error is not None:
        panels.append(_calibration)
    if len(np.unique(result.predictions.embeddings[:_MOST_POINTS], axis=0)) > 3:
        panels.append(_tsne)
    figure = Figure((5.4 * len(panels), 4.8), layout="constrained")
    figure.suptitle(f"{result.name}, {len(result.dataset.samples)} photos", parse_math=False)
    for panel, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        panel(axes, result)
    with atomic_path(path, force=force) as temporary:
        figure.savefig(temporary, dpi=110)


def _confusion(axes: Axes, result: Result) -> None:
    predictions, labels = result.predictions, result.predictions.labels
    if predictions.probabilities is None:
        assert predictions.hours is not None
        chosen = class_of(predictions.hours)
    else:
        chosen = predictions.probabilities.argmax(axis=1)
    counts = confusion(labels.targets(result.dataset), chosen, len(labels.names))
    image = axes.imshow(counts / counts.sum(axis=1, keepdims=True).clip(min=1), cmap="Blues")
    ticks = range(0, len(counts), max(1, len(counts) // _MOST_TICKS))
    names = [labels.names[tick] for tick in ticks]
    axes.set_xticks(ticks, names, rotation=90)
    axes.set_yticks(ticks, names)
    axes.set(title="Confusion", xlabel="likeliest class", ylabel="true class")
    axes.figure.colorbar(image, label="share of the true class")


def _calibration(axes: Axes, result: Result) -> None:
    probabilities = result.predictions.probabilities
    assert probabilities is not None
    correct = probabilities.argmax(axis=1) == result.predictions.labels.targets(result.dataset)
    claimed, achieved, shares = reliability(probabilities.max(axis=1), correct)
    axes.plot([0, 1], [0, 1], color="0.7")
    axes.scatter(claimed, achieved, s=10 + 400 * shares, clip_on=False)
    axes.set(
        title="Calibration (area: photos)", xlabel="confidence", ylabel="accuracy", xlim=(0, 1), ylim=(0, 1)
    )


def _tsne(axes: Axes, result: Result) -> None:
    chosen = np.random.default_rng(0).permutation(len(result.dataset.samples))[:_MOST_POINTS]
    tsne = TSNE(perplexity=min(30, (len(chosen) - 1) / 3), random_state=0)
    points = tsne.fit_transform(result.predictions.embeddings[chosen])
    dots = axes.scatter(
        points[:, 0],
        points[:, 1],
        c=result.dataset.hours[chosen],
        cmap="twilight_shifted",
        vmin=0,
        vmax=24,
        s=10,
    )
    axes.set(title="t-SNE of the embeddings", xticks=[], yticks=[], facecolor="#b8c4b8")
    axes.figure.colorbar(dots, label="true hour", ticks=range(0, 25, 6))
