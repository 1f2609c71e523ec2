"""What every fitted model has. All are frozen values: running or teaching one gives another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from rcx._runtime import cache
from rcx._runtime.device import HOST, Device, find
from rcx.preprocessing.scaler import Scaler
from rcx.readouts.base import Readout
from rcx.readouts.bayesian import Bayesian
from rcx.reservoirs.base import Reservoir

if TYPE_CHECKING:
    from rcx.learning.weights import Weights
    from rcx.network.network import Network


class Blueprint(NamedTuple):
    """What a model is made from."""

    reservoir: Reservoir
    readout: Readout
    seed: int = 0
    device: str = "cpu"

    def draw(self, channels: int, outputs: int, unseen: tuple[int, ...] = ()) -> "Network":
        """The network. It is not connected to the `unseen` channels, which change no draw."""
        if self.reservoir.names_channels:
            unseen = ()

        def build() -> "Network":
            network = self.reservoir.build(channels - len(unseen), outputs, self.seed)
            if self.readout.lags:
                from rcx.network.compose import with_lags

                network = with_lags(network, outputs, self.readout.lags)
            if not unseen:
                return network
            W_in = np.zeros((len(network.W_in), channels))
            W_in[:, np.delete(np.arange(channels), unseen)] = network.W_in
            return replace(network, W_in=W_in)

        key = (self.reservoir.model_dump_json(), self.seed, channels, outputs, unseen)
        return cache.recall((*key, self.readout.lags), build)


@dataclass(frozen=True, eq=False)
class Learner:
    """One network with its readout's weights."""

    blueprint: Blueprint
    network: "Network"
    weights: "Weights"
    fitted: int  # the samples in the last batch fit

    @property
    def direct_inputs(self) -> int:
        """How many input channels are features too."""
        return self.network.channels if self.blueprint.readout.include_inputs else 0

    @property
    def width(self) -> int:
        """How many features the readout sees."""
        return 1 + self.direct_inputs + self.network.width

    def fork(self) -> Self:
        """A copy with weights of its own, which online learning may change in place."""
        return replace(self, weights=self.weights.fork())

    def with_forgetting(self, forgetting: float) -> Self:
        readout = self.blueprint.readout.replace(forgetting=forgetting)
        weights = type(self.weights)(**self.weights.pack() | {"forgetting": forgetting})
        return replace(self, blueprint=self.blueprint._replace(readout=readout), weights=weights)

    def device_for(self, rows: int, samples: int = 0, steps: int = 0) -> Device:
        """Where to read so many `rows` of input, in `steps` that follow one another.

        `samples` is how many are then summarised, or have their variance found.
        """
        device = find(self.blueprint.device)
        if device is HOST:
            return HOST
        from rcx.network.wiring import step_cost

        algebra = samples * self.width**2 if isinstance(self.blueprint.readout, Bayesian) else 0
        return device if device.repays(rows * step_cost(self.network), algebra, steps) else HOST


L = TypeVar("L", bound=Learner, covariant=True)


@dataclass(frozen=True, eq=False)
class FittedModel(ABC, Generic[L]):
    """What a task trains, tests and saves: one or more members, whose predictions are averaged."""

    members: tuple[L, ...]
    target_stats: Scaler  # the training targets' mean and spread, for baselines
    # JSON: how the training data was read, and its columns' names
    layout: dict[str, Any] = field(default_factory=dict, kw_only=True)

    @property
    def first(self) -> L:
        """The member that stands for all, where one network is shown or examined."""
        return self.members[0]

    @classmethod
    @abstractmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One model of the members of `parts`, which learnt the same data."""

    @abstractmethod
    def parts(self) -> list[Self]:
        """A model of each member."""

    def with_forgetting(self, forgetting: float) -> Self:
        return replace(self, members=tuple(m.with_forgetting(forgetting) for m in self.members))

    def describe(self) -> dict[str, Any]:
        """`model` in metrics.json."""
        first = self.first
        return {
            "members": len(self.members),
            "units": first.network.units,
            "features": first.width,
            "fitted": first.fitted,
            "ridge": getattr(first.weights, "ridge", None),
            "noise_std": [float(s) if s < np.inf else None for s in first.weights.noise],
        }


A = TypeVar("A", np.ndarray, tuple[np.ndarray, ...])


def averaged(answers: Sequence[A], median: bool = False) -> A:
    """The mean or median of the members' answers, each an array or a tuple of arrays."""
    if len(answers) == 1:
        return answers[0]
    average: Any = _median if median else np.mean
    if isinstance(answers[0], np.ndarray):
        return average(answers, axis=0)
    return tuple(average(part, axis=0) for part in zip(*answers, strict=True))


def _median(answers: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """Sorting puts NaN last, so a member that diverged is outvoted like any that strays."""
    ordered = np.sort(answers, axis=axis)
    return (ordered[(len(answers) - 1) // 2] + ordered[len(answers) // 2]) / 2
