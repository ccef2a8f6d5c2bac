"""CLIPTime's scores on growth runs that it has not seen, and its three plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ticl.cliptime.data import Frame
from ticl.cliptime.model import ClipTime, predict
from ticl.errors import TiclError, require
from ticl.evals.time_metrics import confusion
from ticl.features.cache import OnProgress
from ticl.files import atomic_path


@dataclass(frozen=True)
class GrowthEvaluation:
    """Each array has one value per frame. Stages are positions in `stages`."""

    stages: list[str]
    true_stages: NDArray
    predicted_stages: NDArray
    true_hours: NDArray
    predicted_hours: NDArray
    range_hours: float  # of the training times
    runs: int
    left_out: int  # frames of runs that the model was trained on

    @property
    def confusion(self) -> NDArray[np.int64]:
        return confusion(self.true_stages, self.predicted_stages, len(self.stages))

    def scores(self) -> dict[str, Any]:
        errors = np.abs(self.predicted_hours - self.true_hours)
        return {
            "frames": len(errors),
            "runs": self.runs,
            "left_out": self.left_out,
            "stage_accuracy": float(np.mean(self.true_stages == self.predicted_stages)),
            "error_hours": float(errors.mean()),
            "error_share": float(errors.mean() / self.range_hours),
            "range_hours": self.range_hours,
            "error_hours_by_stage": {
                self.stages[stage]: float(errors[self.true_stages == stage].mean())
                for stage in np.unique(self.true_stages)
            },
            "stages": self.stages,
            "confusion": self.confusion.tolist(),
        }


def evaluate(
    model: ClipTime, frames: Sequence[Frame], device: str | None = None, on_progress: OnProgress | None = None
) -> GrowthEvaluation:
    seen = set(model.runs)
    unseen = [frame for frame in frames if frame.run not in seen]
    if not unseen:
        raise TiclError("the model was trained on all of these runs; evaluate it on others, such as test.csv")
    if unknown := sorted({frame.stage for frame in unseen} - set(model.stages)):
        raise TiclError(f"the model has no stage {unknown[0]!r}; it knows {', '.join(model.stages)}")
    texts = [frame.description for frame in unseen] if model.uses_text else None
    predictions = predict(model, [frame.file for frame in unseen], texts, device, on_progress)
    return GrowthEvaluation(
        stages=model.stages,
        true_stages=np.array([model.stages.index(frame.stage) for frame in unseen]),
        predicted_stages=np.array([model.stages.index(prediction.stage) for prediction in predictions]),
        true_hours=np.array([frame.hours for frame in unseen]),
        predicted_hours=np.array([prediction.hours for prediction in predictions]),
        range_hours=model.span[1] - model.span[0],
        runs=len({frame.run for frame in unseen}),
        left_out=len(frames) - len(unseen),
    )


def plot_paths(folder: Path) -> list[Path]:
    """The confusion matrix, true against predicted time, and the error per stage."""
    return [folder / f"{name}.png" for name in ("confusion", "time", "error")]


def write_plots(result: GrowthEvaluation, folder: Path, *, force: bool = False) -> None:
    require("research", "matplotlib")
    from matplotlib.figure import Figure
    from sklearn.metrics import ConfusionMatrixDisplay

    figures = {path: Figure((5, 4.2), layout="constrained") for path in plot_paths(folder)}
    matrix, time, error = (figure.subplots() for figure in figures.values())
    names = [stage.replace("$", r"\$") for stage in result.stages]  # or matplotlib reads them as formulas
    display = ConfusionMatrixDisplay(result.confusion, display_labels=names)
    display.plot(ax=matrix, cmap="Blues", colorbar=False, values_format="d")
    matrix.set(xlabel="Predicted stage", ylabel="True stage")

    members = [result.true_stages == stage for stage in range(len(names))]
    for name, member in zip(names, members, strict=True):
        time.scatter(result.true_hours[member], result.predicted_hours[member], s=8, label=name)
    time.axline((result.true_hours.min(),) * 2, slope=1, color="grey", linewidth=0.8)
    time.set(xlabel="True time (h)", ylabel="Predicted time (h)")
    time.legend()

    errors = np.abs(result.predicted_hours - result.true_hours)
    error.boxplot([errors[member] for member in members], tick_labels=names, showmeans=True)
    error.set(ylabel="Absolute time error (h)")
    for path, figure in figures.items():
        with atomic_path(path, force=force) as temporary:
            figure.savefig(temporary, dpi=130)
