"""Untouched `rcx init` and `rcx run` beside MiniRocket, on the archives' own splits."""

import warnings
from pathlib import Path

import numpy as np

import rcx
import rcx.config

SEEDS = range(5)
DESIGN_SETS = ("ArrowHead", "OSULeaf", "ACSF1", "PickupGestureWiimoteZ", "UnitTest")
PARTS = {
    "nothing": {},
    "changes": {"changes": False},
    "the backward reading": {"bidirectional": False},
    "`max` and `positive`": {"pool": "mean"},
    "slow units": {"leak_rate": 1},
    "averaging": {"ensemble": 1},
}


def _config(path):
    test_path = path.with_name(path.name.replace("_TRAIN", "_TEST"))
    return {"data": {"kind": "sequences", "path": str(path), "test_path": str(test_path)}}


def _accuracy(config, keys):
    return rcx.run(config, keys).metrics["phases"]["test"]["accuracy"]


def _minirocket(train, test):
    """Each seed's accuracy. It needs equal lengths, so short sequences end in zeros."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    steps = max(part.values.shape[2] for part in (train, test))
    fit, unseen = (
        np.pad(part.values[:, 0], ((0, 0), (0, steps - part.values.shape[2]), (0, 0))).swapaxes(
            1, 2
        )
        for part in (train, test)
    )
    with warnings.catch_warnings(action="ignore"):
        models = [MiniRocketClassifier(random_state=s).fit(fit, train.labels) for s in SEEDS]
        return [model.score(unseen, test.labels) for model in models]


def report(folder):
    """Print the table for every X_TRAIN file in `folder`."""
    print("| data set | training, test | rcx | MiniRocket |\n" + "| --- " * 4 + "|")
    medians = []
    for path in sorted(Path(folder).glob("*_TRAIN.*")):
        config = _config(path)
        ours = [_accuracy(config, {"seed": seed}) for seed in SEEDS]
        data = rcx.config.load(config).data.load()
        medians.append([np.median(ours), np.median(_minirocket(data, data.test))])
        name, sizes = path.stem.removesuffix("_TRAIN"), f"{len(data)}, {len(data.test):,}"
        print(f"| {name} | {sizes} | {medians[-1][0]:.1%} | {medians[-1][1]:.1%} |")
    print("| mean | | {:.2%} | {:.2%} |".format(*np.mean(medians, axis=0)))


def ablation():
    """Print the mean accuracy with each part taken out, on the sets that the design used."""
    from aeon import datasets

    folder = Path(datasets.__file__).with_name("data")
    print("| taken out | " + " | ".join(DESIGN_SETS) + " | mean |\n" + "| --- " * 7 + "|")
    for part, keys in PARTS.items():
        configs = [_config(folder / name / f"{name}_TRAIN.ts") for name in DESIGN_SETS]
        scores = [_accuracy(config, keys) for config in configs]
        cells = [f"{score:.1%}" for score in (*scores, np.mean(scores))]
        print(f"| {part} | {' | '.join(cells)} |", flush=True)
