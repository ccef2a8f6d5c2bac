"""Scoring time estimators on a data set, beside the baselines that need no picture."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from ticl.clock import circular_median, class_centres, class_of, format_clock
from ticl.errors import TiclError
from ticl.estimation.answer import answer
from ticl.estimation.head_file import Estimator
from ticl.estimation.predict import Predictions, labels_of, predict
from ticl.evals import time_metrics as metrics
from ticl.evals.time_metrics import TimeScores
from ticl.features.cache import OnProgress
from ticl.features.datasets import Dataset

_QUERIES_AT_ONCE = 512
BY_NEIGHBOUR = ", nearest neighbour"  # ends the name of an estimator's second result
_NEED_PROBABILITIES = ("median_error", "argmax_error", "month_top1", "calibration_error", "spread")


@dataclass(frozen=True)
class Result:
    name: str
    scores: TimeScores
    predictions: Predictions
    dataset: Dataset  # row for row with the predictions


@dataclass(frozen=True)
class Evaluation:
    results: list[Result]
    baselines: dict[str, TimeScores]
    problems: list[str]
    notes: list[str]

    @property
    def rows(self) -> list[tuple[str, TimeScores]]:
        return [*self.baselines.items(), *((result.name, result.scores) for result in self.results)]


def evaluate(
    dataset: Dataset,
    models: Mapping[str, Estimator],
    neighbours: Dataset | None = None,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> Evaluation:
    """All models are scored on the same photos. With `neighbours`, each also answers by its nearest one."""
    for model in models.values():
        dataset = labels_of(model).usable(dataset)
    notes = _overlap(dataset, neighbours) if neighbours else []
    results = []
    for name, model in models.items():
        dataset, predictions = _predict(model, dataset, device, on_progress)
        results.append(
            Result(name=name, scores=score(predictions, dataset), predictions=predictions, dataset=dataset)
        )
        if neighbours:
            known, theirs = _predict(model, predictions.labels.usable(neighbours), device, on_progress)
            nearest = _by_nearest(predictions, theirs, known)
            ranked = replace(score(nearest, dataset), **dict.fromkeys(_NEED_PROBABILITIES))
            results.append(
                Result(name=name + BY_NEIGHBOUR, scores=ranked, predictions=nearest, dataset=dataset)
            )
            neighbours = known
    problems = dataset.problems + (neighbours.problems if neighbours else [])
    return Evaluation(
        results=results,
        baselines=_baselines(dataset.hours, len(results[0].predictions.labels.names)),
        problems=problems,
        notes=notes,
    )


def score(predictions: Predictions, dataset: Dataset) -> TimeScores:
    labels, answers, probabilities = predictions.labels, predictions.hours, predictions.probabilities
    truth, targets = dataset.hours, labels.targets(dataset)
    found: dict[str, float] = {}
    if answers is not None:
        found |= {
            "error": metrics.circular_error(answers, truth),
            "within_hour": metrics.within_hour(answers, truth),
        }
        if probabilities is None:
            return TimeScores(**found, top1=float((class_of(answers) == targets).mean()))
    assert probabilities is not None
    found |= {f"top{k}": metrics.top_k(probabilities, targets, k) for k in metrics.TOP_K}
    correct = probabilities.argmax(axis=1) == targets
    found["calibration_error"] = metrics.calibration_error(probabilities.max(axis=1), correct)
    table = labels.by_period(probabilities)
    if len(labels.periods) > 1:
        found["month_top1"] = metrics.top_k(table.sum(axis=2), targets // labels.parts, 1)
    if answers is not None:
        by_part = table.sum(axis=1)
        found["argmax_error"] = metrics.circular_error(
            class_centres(labels.parts)[by_part.argmax(axis=1)], truth
        )
        found["spread"] = float(answer(by_part)[1].mean())
        found["median_error"] = metrics.circular_error(circular_median(by_part), truth)
    return TimeScores(**found)


def _predict(
    model: Estimator, dataset: Dataset, device: str | None, on_progress: OnProgress | None
) -> tuple[Dataset, Predictions]:
    predictions = predict(model, dataset.files, device, on_progress)
    return dataset.keep(predictions.kept, predictions.problems), predictions


def _by_nearest(queries: Predictions, references: Predictions, known: Dataset) -> Predictions:
    """The nearest reference's time. For top-k, classes rank by their own nearest member."""
    targets = torch.from_numpy(queries.labels.targets(known))
    library = F.normalize(torch.from_numpy(references.embeddings), dim=1)
    nearest, ranks = [], []
    for chunk in F.normalize(torch.from_numpy(queries.embeddings), dim=1).split(_QUERIES_AT_ONCE):
        similarity = chunk @ library.T
        nearest.append(similarity.argmax(dim=1))
        best = torch.zeros(len(chunk), len(queries.labels.names))
        ranks.append(
            best.scatter_reduce(1, targets.expand_as(similarity), similarity.add_(1).div_(2), "amax")
        )
    hours = None if queries.hours is None else known.hours[torch.cat(nearest).numpy()]
    return replace(queries, hours=hours, probabilities=torch.cat(ranks).numpy())


def _overlap(dataset: Dataset, neighbours: Dataset) -> list[str]:
    if shared := {file.resolve() for file in dataset.files} & {file.resolve() for file in neighbours.files}:
        raise TiclError(
            f"{len(shared)} photos, such as {min(shared)}, would be their own neighbours; "
            "split them with `ticl dataset check`"
        )
    first, second = (
        {sample.group_key for sample in one.samples if sample.group_key} for one in (dataset, neighbours)
    )
    if groups := first & second:
        return [f"{len(groups)} groups, such as {min(groups)}, are in both sets; scores will flatter"]
    return []


def _baselines(hours: NDArray, classes: int) -> dict[str, TimeScores]:
    """Photo collections are mostly daytime, so the best constant is harder to beat than chance."""
    constant = metrics.best_constant(hours)
    errors = dict.fromkeys(("error", "median_error", "argmax_error"), 360.0)
    ranks = {f"top{k}": min(1.0, k / classes) for k in metrics.TOP_K}
    return {
        "chance": TimeScores(**errors, **ranks, within_hour=1 / 12),
        f"always {format_clock(constant)}": TimeScores(
            metrics.circular_error(constant, hours), within_hour=metrics.within_hour(constant, hours)
        ),
    }
