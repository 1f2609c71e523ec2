"""What every model has."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np

from rcx._runtime import cache
from rcx._runtime.device import HOST, Device, find
from rcx.errors import ConfigError
from rcx.learning.weights import Weights
from rcx.models.arrays import as_count
from rcx.network.network import Network
from rcx.network.wiring import step_cost
from rcx.preprocessing.preprocessor import Scaler
from rcx.readouts.base import Readout
from rcx.readouts.bayesian import Bayesian
from rcx.reservoirs.base import Reservoir

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """A fit that fails, or is interrupted, must not leave a new network under the old weights."""

    @wraps(fit)
    def attempt(model: "Learner", *data: Any, **options: Any) -> Any:
        before = dict(vars(model))
        try:
            return fit(model, *data, **options)
        except BaseException:
            model.__dict__ = before
            raise

    return cast(Method, attempt)


class Saveable:
    layout: dict[str, Any]  # how the training data was read, and its columns' names

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything to an .npz file that `rcx.load` reads."""
        from rcx.models.archive import save

        if not (folder := Path(path).parent).is_dir():
            raise ConfigError(f"{path} cannot be written: make the folder {folder} first")
        save(self, Path(path))


class Learner(Saveable):
    """A reservoir and a readout: their descriptions, then the weights drawn and learnt."""

    network: Network
    weights: Weights
    unseen: tuple[int, ...] = ()  # input channels that the network is not connected to
    usual = Scaler.identity(0)  # the training targets' mean and spread, for baselines

    def __init__(
        self, reservoir: Reservoir, readout: Readout, seed: int = 0, device: str = "cpu"
    ) -> None:
        if not isinstance(reservoir, Reservoir) or not isinstance(readout, Readout):
            raise ConfigError("a model takes a reservoir, then a readout: Model(ESN(), Ridge())")
        seed = as_count(seed, "the seed")
        find(device)
        self.reservoir, self.readout, self.seed, self.device = reservoir, readout, seed, device
        self.layout = {}
        self.fitted = 0  # the samples in the last batch fit

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.reservoir!r}, {self.readout!r}, seed={self.seed})"

    @property
    def members(self) -> list[Self]:
        """The models whose predictions are averaged: this one alone."""
        return [self]

    @property
    def is_trained(self) -> bool:
        return hasattr(self, "weights")

    @property
    def direct_inputs(self) -> int:
        """How many input channels are features too."""
        return self.network.channels if self.readout.include_inputs else 0

    @property
    def width(self) -> int:
        """How many features the readout sees."""
        return 1 + self.direct_inputs + self.network.width

    def fork(self) -> Self:
        """A copy that runs and learns without changing this model."""
        twin = copy.copy(self)
        if self.is_trained:
            twin.weights = self.weights.fork()
        return twin

    def _device_for(self, rows: int, samples: int = 0, steps: int = 0) -> Device:
        """Where to read so many `rows` of input, in `steps` that follow one another.

        `samples` is how many are then summarised, or have their variance found.
        """
        device = find(self.device)
        if device is HOST:
            return HOST
        algebra = samples * self.width**2 if isinstance(self.readout, Bayesian) else 0
        return device if device.repays(rows * step_cost(self.network), algebra, steps) else HOST

    def _draw(self, channels: int, outputs: int) -> Network:
        # Weights from a file are for every channel.
        unseen = () if getattr(self.reservoir, "weights", None) else self.unseen

        def build() -> Network:
            network = self.reservoir.build(channels - len(unseen), outputs, self.seed)
            if not unseen:
                return network
            W_in = np.zeros((network.units, channels))
            W_in[:, np.delete(np.arange(channels), unseen)] = network.W_in
            return replace(network, W_in=W_in)

        key = (self.reservoir.model_dump_json(), self.seed, channels, outputs, unseen)
        return cache.recall(key, build)

    def _require_training(self) -> None:
        if not self.is_trained:
            raise ConfigError("the model has learnt nothing yet: call fit or update first")
