"""The model that finds anomalies: one network, and for each series a readout that learns on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from rcx._runtime import limits
from rcx._runtime.progress import track
from rcx.errors import ConfigError
from rcx.learning.posterior import Posterior
from rcx.models import detector_kernels as kernels
from rcx.models.base import Blueprint
from rcx.models.predictor import State
from rcx.models.reservoir import ReservoirModel
from rcx.models.series import Segment, SeriesModel
from rcx.network import stepping
from rcx.preprocessing import running
from rcx.preprocessing.scaler import Scaler


class Normal(NamedTuple):
    """What has been learnt of one series. Unlike a state, it outlasts a gap or a fresh start."""

    moments: np.ndarray  # (channels,) of `running.MOMENTS`: the watched ones, then the inputs
    watches: np.ndarray  # (watched,) of `kernels.WATCH`
    readout: Posterior

    def copy(self) -> "Normal":
        return Normal(self.moments.copy(), self.watches.copy(), self.readout.fork())


@dataclass(frozen=True, eq=False)
class DetectorModel(SeriesModel):
    """Its one member holds the network, and the prior that each series' readout starts from.

    The network reads the watched channels' last row and the inputs' present one, standardised.
    """

    threshold: float = 1.0
    normals: Mapping[str, Normal] = field(default_factory=dict)  # by id

    @classmethod
    def untrained(
        cls, blueprint: Blueprint, inputs: Sequence[str], watched: Sequence[str], threshold: float
    ) -> Self:
        member = ReservoirModel.untrained(blueprint, len(watched) + len(inputs), len(watched))
        if not isinstance(member.weights, Posterior) or member.network.feedback:
            raise ConfigError(
                "a detector needs a readout that knows its uncertainty (ridge, bayesian or rls), "
                "and a reservoir without feedback"
            )
        stats, names = Scaler.identity(len(watched)), (list(inputs), list(watched))
        states = (member.start(),)
        return cls((member,), stats, states, kernels.SETTLING, *names, threshold=threshold)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        raise ConfigError("alarms cannot be averaged: leave `ensemble` out, or raise `units`")

    def watch(self, segments: Sequence[Segment]) -> tuple[list[np.ndarray], Self]:
        """For each segment, the expected values, scores and alarms, as (3, steps, watched)."""
        normals, answers, ends = dict(self.normals), [], []
        if new := {segment.recording.id for segment in segments} - normals.keys():
            outputs = self.first.outputs
            size = outputs * kernels.WATCH.itemsize + 8 * (self.first.width + outputs) ** 2
            work = f"watching {len(new):,} series of {outputs:,} channels"
            limits.require_memory(4.0 * size * len(new), work, "watch fewer in each run")
        for segment in segments:
            id, x = segment.recording.id, self._start(segment)
            normal = normals[id] = normals[id].copy() if id in normals else self._blank()
            if not segment.states:
                normal.watches["unsettled"] = kernels.SETTLING
            parts = [self._score(normal, *block) for block in self._read(normal, x, segment)]
            answers.append(np.concatenate(parts, axis=1))
            ends.append((State(x),))
        return answers, replace(self.past(segments, ends), normals=normals)

    def features(self, segments: Sequence[Segment], states_only: bool = False) -> np.ndarray:
        normals, blocks = {id: own.copy() for id, own in self.normals.items()}, []
        for segment in segments:
            normal = normals.setdefault(segment.recording.id, self._blank())
            blocks += [block[2] for block in self._read(normal, self._start(segment), segment)]
        return np.vstack(blocks)[:, (1 + self.first.direct_inputs) * states_only :]

    def drive(self, values: np.ndarray) -> np.ndarray:
        """What the network reads of a new series."""
        return self._standardised(self._blank(), values)[1]

    @property
    def _prior(self) -> Posterior:
        return cast(Posterior, self.first.weights)

    def _blank(self) -> Normal:
        arrays = running.blank(self.first.channels), kernels.blank(self.first.outputs)
        return Normal(*arrays, self._prior.fork())

    def _start(self, segment: Segment) -> np.ndarray:
        return segment.states[0].x.copy() if segment.states else self.first.network.rest()

    def _standardised(self, normal: Normal, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The output of `running.standardise`, and the drive. It moves the moments on."""
        watched, standard = len(normal.watches), np.empty((3, *values.shape))
        drive = np.empty(values.shape)
        drive[0, :watched] = normal.moments["z"][:watched]
        running.standardise(normal.moments, values, standard)
        drive[1:, :watched] = standard[2, :-1, :watched]
        drive[:, watched:] = standard[2, :, watched:]
        return standard, drive / np.sqrt(values.shape[1])  # many channels would saturate the units

    def _read(
        self, normal: Normal, x: np.ndarray, segment: Segment
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Blocks of values, as they are and standardised, and their features. It moves `x` on."""
        network, direct, inputs = self.first.network, self.first.direct_inputs, segment.pairs.inputs
        size = stepping.block_rows(network)
        for start in track(range(0, len(inputs), size), "Watching"):
            values = np.ascontiguousarray(inputs[start : start + size])
            standard, drive = self._standardised(normal, values)
            yield values, standard, stepping.features(network, x, drive, direct)

    def _score(
        self, normal: Normal, values: np.ndarray, standard: np.ndarray, features: np.ndarray
    ) -> np.ndarray:
        out = np.empty((3, len(values), len(normal.watches)))

        def kernel(span: slice, *posterior: Any) -> int:
            rows = span.start, span.stop, values, standard, features, out
            return kernels.score_rows(normal.watches, float(self.threshold), *rows, *posterior)

        normal.readout.set(0, self._prior.forgetting).rotate_with(len(values), kernel)
        return out
