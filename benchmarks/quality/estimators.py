"""Every estimator of `ticl train`, trained on one split of PHOTOS and scored on groups that it never saw.

    python benchmarks/quality/estimators.py PHOTOS WEBCAMS FOLDER

FOLDER keeps the split and the models, and a rerun reuses them.
"""

import sys
from pathlib import Path

import torch

from ticl.estimation.head_file import Estimator, load_estimator
from ticl.estimation.settings import TrainSettings
from ticl.estimation.train import train
from ticl.estimation.zero_shot import zero_shot_head
from ticl.evals.time_evaluation import evaluate
from ticl.features.curation import curate
from ticl.features.datasets import read_dataset
from ticl.features.review import write_review
from ticl.features.split import split
from ticl.tables import markdown_table

TRAINED = {
    "TICL": TrainSettings(),
    "TICL, no adaptor": TrainSettings(adaptor=False),
    "TICL, no time encoder": TrainSettings(time_encoding="none"),
    "TICL, Fourier features": TrainSettings(time_encoding="rff"),
    "TICL, Time2Vec": TrainSettings(time_encoding="time2vec"),
    "SegSort": TrainSettings(loss="segsort"),
    "scalar regressor": TrainSettings(model="scalar"),
    "cyclic regressor": TrainSettings(model="cyclic"),
    "von Mises regressor": TrainSettings(model="von-mises"),
    "cyclic, fine-tuned ResNet-18": TrainSettings(
        model="cyclic", backbone="resnet18", finetune=True, epochs=3
    ),
}
BY_NEIGHBOUR = ("TICL", "SegSort")


def main(photos: Path, webcams: Path, folder: Path) -> None:
    if not (folder / "train.csv").exists():
        curation = curate(read_dataset(photos))
        write_review(folder, curation, split(curation.accepted, test_share=0.25))
    known = read_dataset(folder / "train.csv")
    models: dict[str, Estimator] = {"zero-shot CLIP": zero_shot_head(torch.device("cpu"))}
    for name, settings in TRAINED.items():
        if not (path := folder / f"{name}.safetensors").exists():
            train(known, path, settings)
        models[name] = load_estimator(path)

    header, columns = ["Estimator"], []
    for title, source in (("Photos", folder / "test.csv"), ("Webcams", webcams)):
        unseen = read_dataset(source)
        rows = evaluate(unseen, models).rows
        rows += evaluate(unseen, {name: models[name] for name in BY_NEIGHBOUR}, known).rows[3::2]
        print(f"{title}: {len(unseen.samples)} pictures, best constant: {rows[1][0]}")
        header += [f"{title}: error", "Top-1", "Top-3"]
        columns += [
            [f"{scores.error:.0f}" for _, scores in rows],
            *(
                [f"{top:.1%}" if (top := getattr(s, key)) is not None else "" for _, s in rows]
                for key in ("top1", "top3")
            ),
        ]
    names = ["best constant" if name.startswith("always") else name for name, _ in rows]
    print(markdown_table(header, zip(names, *columns, strict=True)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
