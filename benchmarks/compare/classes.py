"""Untouched `rcx init` and `rcx run` beside the ROCKET family, on the data sets' own splits."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import rcx
import rcx.config
from rcx._runtime import threads

SEEDS = range(5)
DESIGN_SETS = ("ArrowHead", "OSULeaf", "ACSF1", "PickupGestureWiimoteZ", "UnitTest")
PARTS = {
    "nothing": {},
    "the delay lines": {"delay_lines": 0},
    "the reservoir's changes": {"changes": False},
    "its `max` and `positive`": {"pool": "mean"},
}


def _config(path, test_path=None):
    if "_TRAIN" in path.name:
        test_path = path.with_name(path.name.replace("_TRAIN", "_TEST"))
    return {"data": {"kind": "sequences", "path": path, "test_path": test_path}}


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


def _ours(path):
    return _accuracy(_config(path), {})


def _multirocket(path):
    from aeon.classification.convolution_based import MultiRocketClassifier

    data = np.load(path)
    train, test = (data[name].swapaxes(1, 2) for name in ("X_train", "X_test"))
    with warnings.catch_warnings(action="ignore"):
        model = MultiRocketClassifier(random_state=0, n_jobs=threads.count())
        return model.fit(train, data["y_train"]).score(test, data["y_test"])


def archive(folder):
    """Print each set's accuracy and seconds, from the file to the score, beside the published."""
    published = pd.read_csv(folder / "published.csv", index_col=0)[["HydraMultiRocket", "HC2"]]
    paths, rows = [folder / f"{name}.npz" for name in published.index], []
    for tool in (_ours, _multirocket):  # compiles the kernels for one channel and for several
        tool(folder / "Coffee.npz"), tool(folder / "RacketSports.npz")
    print("| data set | rcx | MultiRocket | Hydra-MultiRocket | HIVE-COTE 2 | rcx, s | peer, s |")
    print("| --- " * 7 + "|")
    line = "| {} | {:.1%} | {:.1%} | {:.1%} | {:.1%} | {:.1f} | {:.1f} |"
    for path, others in zip(paths, published.to_numpy(), strict=True):
        scores, seconds = [], []
        for tool in (_ours, _multirocket):
            start = time.perf_counter()
            scores.append(tool(path))
            seconds.append(time.perf_counter() - start)
        rows.append([*scores, *others, *seconds])
        print(line.format(path.stem, *rows[-1]), flush=True)
    means, totals = np.mean(rows, axis=0)[:4], np.sum(rows, axis=0)[4:]
    print(line.replace(".1%", ".2%").format("mean; total", *means, *totals))
    print(f"rcx takes {totals[0] / totals[1]:.2f} of MultiRocket's time.")


def digits(folder):
    """Print the accuracy on spoken digits, read from their folders."""
    config = _config(folder / "train", folder / "test")
    scores = [_accuracy(config, {"seed": seed}) for seed in SEEDS]
    print("| data set | median | lowest | highest |\n" + "| --- " * 4 + "|")
    print(f"| spoken digits | {np.median(scores):.1%} | {min(scores):.1%} | {max(scores):.1%} |")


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
