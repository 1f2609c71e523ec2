"""The fitted model of labelled sequences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rcx.data.base import Sequences
from rcx.models.base import Blueprint, averaged
from rcx.models.pooled import PooledModel
from rcx.models.pooling import Pooling
from rcx.models.sequences import SequenceModel
from rcx.preprocessing.scaler import Scaler


@dataclass(frozen=True, eq=False)
class ClassModel(SequenceModel):
    """Each member scores one-hot labels, and a softmax makes probabilities of its scores."""

    classes: Sequence[Any]
    sharpness: tuple[float, ...]  # each member's factor on the scores inside the softmax
    offsets: np.ndarray  # (classes,): added to the scores there

    @classmethod
    def fit(
        cls,
        blueprint: Blueprint,
        pooling: Pooling,
        data: Sequences,
        scale: bool,
        changes: bool,
        balance: bool = False,
    ) -> Self:
        targets = one_hot(data)
        member = PooledModel.fit(blueprint, pooling, data, targets, scale=scale, changes=changes)
        stats = Scaler.of(targets)
        offsets = np.log(_lifts(stats.mean)) if balance else np.zeros(len(data.classes))
        return cls((member,), stats, list(data.classes), (1.0,), offsets, layout=data.layout)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        members = sum((part.members for part in parts), ())
        return replace(parts[0], members=members, sharpness=sum((p.sharpness for p in parts), ()))

    def parts(self) -> list[Self]:
        pairs = zip(self.members, self.sharpness, strict=True)
        return [replace(self, members=(member,), sharpness=(each,)) for member, each in pairs]

    def calibrated(self, train: Sequences) -> Self:
        """With the sharpness that best explains the training labels by their left-out scores."""
        return replace(self, sharpness=tuple(_sharpness(member, train) for member in self.members))

    def predict(self, data: Sequences) -> np.ndarray:
        """Each class's probability, (sequences, classes); with `vote`, its mean score."""
        return self._probabilities([member.predict(data) for member in self.members])

    def learn(self, data: Sequences) -> tuple[np.ndarray, Self]:
        """Predict each sequence, then learn its label."""
        scores, members = zip(*(m.learn(data, one_hot(data)) for m in self.members), strict=True)
        return self._probabilities(scores), replace(self, members=members)

    def _probabilities(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        members = zip(self.members, self.sharpness, scores, strict=True)
        return averaged(
            [own if m.pooling.votes else _softmax(c * own + self.offsets) for m, c, own in members]
        )


def one_hot(data: Sequences) -> np.ndarray:
    """(sequences, classes), with NaN where there is no label."""
    return np.where(data.labels[:, None] < 0, np.nan, np.eye(len(data.classes))[data.labels])


def _lifts(shares: np.ndarray) -> np.ndarray:
    """The factor on each class's odds, so that none is over 1.5 K times rarer than the commonest.

    Of two classes, neither then counts as less than a quarter. Making all equal would find more
    of the rare ones still, and cost accuracy wherever classes are merely uneven.
    """
    least = shares.max() / (1.5 * len(shares))
    return np.divide(least, shares, np.ones_like(shares), where=shares > 0).clip(1)


def _sharpness(member: PooledModel, train: Sequences) -> float:
    if member.pooling.votes:
        return 1.0
    truth, scores = member.left_out(train, one_hot(train))
    # As in Platt scaling, smoothing the labels keeps a perfect fit from certainty.
    smoothing = 1 / (len(truth) + 2)
    truth = (1 - smoothing) * truth + smoothing / truth.shape[1]
    choices = np.geomspace(0.1, 100, 61)
    losses = [-(truth * np.log(_softmax(c * scores).clip(1e-300))).sum() for c in choices]
    return float(choices[np.argmin(losses)])


def _softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
