"""Choosing a classifier: many time scales, read in several ways, and the best few averaged."""

from itertools import product

import numpy as np

from rcx import experiment
from rcx.config.schema import Config
from rcx.data.base import Data, Sequences
from rcx.models.classes import ClassModel, one_hot
from rcx.readouts.bayesian import Bayesian
from rcx.search.tuning.search import Keys, Search

SEGMENTS, INPUT_SCALES = (1, 3, 8), (0.5, 1.5, 4.0)
POOL = ["mean", "max", "positive"]
MEMBERS, UNITS = 3, 500
# Trials see a stratified sample of at most so many sequences, and so many steps in all.
SEARCHED, SEARCHED_STEPS = 400, 100_000
# A readout has at most so many features, and with many sequences about so many values in all.
FEATURES, FEWEST_FEATURES, VALUES = 24_000, 3000, 10_000_000


def choose(search: Search) -> Keys:
    train = search.train
    assert isinstance(train, Sequences)
    candidates = search.distinct(_candidates(search, train))
    if len(candidates) == 1:
        return candidates[0]
    errors = search.scores(candidates, _error, _sample(search.config, train))
    ranked = sorted((error, index) for index, error in enumerate(errors) if error is not None)
    return search.averaged([candidates[index] for _, index in ranked[:MEMBERS] or [(0, 0)]])


def _candidates(search: Search, train: Sequences) -> list[Keys]:
    _, views, _, channels = train.values.shape
    length = float(np.median(train.lengths))
    features = int(np.clip(VALUES / len(train), FEWEST_FEATURES, FEATURES))
    candidates = []
    for segments, scale, changes in product(SEGMENTS, INPUT_SCALES, (True, False)):
        keys: Keys = {
            "task.pool": POOL,
            "task.segments": min(segments, int(length)),
            "task.bidirectional": True,
            "task.changes": changes,
            "task.precision": "float32",
            "reservoir.spectral_radius": 1.0,
            "reservoir.input_scaling": round(scale / channels**0.5, 3),
            "reservoir.leak_rate": 1.0,
        }
        if search.is_free("reservoir.leak_rate"):  # the slowest unit spans an eighth of a sequence
            keys["reservoir.slowest_leak_rate"] = float(f"{min(0.5, 8 / length):.2g}")
        readings = views * 2 * (1 + changes) * len(POOL) * segments
        candidates.append(keys | {"reservoir.units": int(np.clip(features // readings, 20, UNITS))})
    return candidates


def _sample(config: Config, train: Sequences) -> Sequences:
    affordable = max(SEARCHED_STEPS / train.lengths.mean(), 5 * len(train.classes))
    share = float(min(SEARCHED, affordable)) / len(train)
    if share >= 1:
        return train
    return config.split.replace(train=share, test=None).divide(train, config.data.seed)[0]


def _error(config: Config, data: Data) -> float:
    """The squared error of the scores on unseen sequences: steadier than a count of mistakes."""
    assert isinstance(data, Sequences)
    trainer = experiment.trainer(config.model_copy(update={"ensemble": 1}))
    if isinstance(config.readout, Bayesian) and getattr(config.task, "pool", None) != "vote":
        truth, scores = trainer.fit(data).first.left_out(data, one_hot(data))
    else:
        done = trainer.validate(data, ClassModel.predict)
        truth, scores = one_hot(done.held), done.predictions
    return float(((truth - scores) ** 2).sum(axis=1).mean())
